"""The runs that `dvc pull` brought. They hold replies that this machine's journal lacks."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

import pyarrow as pa
import pyarrow.compute as pc

from mootlab.errors import InputError
from mootlab.home import JOURNAL, kept, workspace
from mootlab.models.journal import Journal
from mootlab.study.schema import Study
from mootlab.study.stored import StoredRun


def pulled_runs(study: Study, ids: Sequence[str]) -> Iterator[StoredRun]:
    """The pipeline's runs that have such replies for these items. A study with a journal of its own takes none."""
    if not (top := workspace()) or study.journal != JOURNAL:
        return
    wanted = pc.field("item_id").isin(pa.array(ids, pa.string())) & pc.field("key").is_valid()
    profiles = sorted(file.name.split(".")[1] for file in top.glob("env.*.yaml"))
    with closing(Journal(kept())) as journal:
        for about in (file for profile in profiles for file in sorted((top / "data" / profile).rglob("run.json"))):
            with suppress(InputError, OSError):  # it is a grid, is another program's, or is being written
                run = StoredRun(about.parent)
                keys = [] if run.is_published else pc.unique(run.read("turns", ["key"], wanted)["key"]).to_pylist()
                if not journal.holds(keys):
                    yield run
