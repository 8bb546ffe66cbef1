"""A finished run, as data frames."""

import glob
import json
import shutil
import tempfile
import weakref
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mootlab.errors import InputError
from mootlab.study.stored import StoredRun
from mootlab.study.tables import RETRY

if TYPE_CHECKING:
    import pandas as pd

    from mootlab.analysis.display import Transcript
    from mootlab.analysis.states import States
    from mootlab.analysis.verdict import Comparison


class Result(StoredRun):
    """Tables are read when first used."""

    @classmethod
    def temporary(cls, write: Callable[[Path], None]) -> "Result":
        """The run that `write` puts into a folder, which lasts as long as the result does."""
        folder = Path(tempfile.mkdtemp(prefix="mootlab-"))
        result = cls.__new__(cls)
        weakref.finalize(result, shutil.rmtree, folder, ignore_errors=True)
        write(folder)
        cls.__init__(result, folder)
        return result

    @cached_property
    def episodes(self) -> "pd.DataFrame":
        return self.table("episodes")

    @cached_property
    def turns(self) -> "pd.DataFrame":
        return self.table("turns")

    @cached_property
    def calls(self) -> "pd.DataFrame":
        """One row for each distinct call, with its time and cached tokens."""
        return self.table("calls")

    @cached_property
    def items(self) -> "pd.DataFrame":
        return self.table("items")

    @property
    def left_to_retry(self) -> int:
        return sum(self.about["statuses"].get(status, 0) for status in RETRY)

    def table(self, name: str, columns: list[str] | None = None, filters: list[Any] | None = None) -> "pd.DataFrame":
        """Part of a table. The text of `turns` is most of a large run, so name the columns that you need."""
        return self.read(name, columns, filters).to_pandas()

    def notes(self) -> "pd.DataFrame":
        """The episodes, with a column for each thing that their methods noted."""
        import pandas as pd

        noted = pd.DataFrame([json.loads(notes) for notes in self.episodes.notes], index=self.episodes.index)
        return self.episodes.drop(columns="notes").join(noted[noted.columns.difference(self.episodes.columns)])

    def summary(self) -> "pd.DataFrame":
        """Each condition's mean score with its 95% interval, its cost for each episode, and its failures."""
        from mootlab.analysis.statistics import summarise

        return summarise(self.episodes)

    @cached_property
    def states(self) -> "dict[str, States]":
        from mootlab.analysis.states import states_of

        return states_of(self)

    def compare(self, a: str, b: str) -> "Comparison":
        """Is condition `a` better than `b`? The difference is paired and clustered by question."""
        from mootlab.analysis.verdict import compare

        return compare(self, a, b)

    def verdicts(self) -> "list[Comparison]":
        """Each debate against one answer, its opening vote and voting at equal tokens, corrected for their number."""
        return list(self._verdicts)

    @cached_property
    def _verdicts(self) -> "list[Comparison]":
        from mootlab.analysis.verdict import verdicts

        return verdicts(self)

    def diagnostics(self) -> "pd.DataFrame":
        from mootlab.analysis.diagnostics import diagnostics

        return diagnostics(self)

    def episode(self, which: int | str, item_id: str | None = None, seed: int | None = None) -> "Transcript":
        """One episode, by its number, or the first with this condition, item and seed."""
        from mootlab.analysis.display import Transcript

        wanted = {"condition" if isinstance(which, str) else "episode": which, "item_id": item_id, "seed": seed}
        found = self.episodes
        for column, value in wanted.items():
            if value is not None and (found := found[found[column] == value]).empty:
                raise InputError(f"No episode has {column} {value!r}.")
        return Transcript.of(self, int(found.episode.iloc[0]))

    def __repr__(self) -> str:
        return f"<Result: {sum(self.about['statuses'].values())} episodes of {', '.join(self.study['conditions'])}>"

    def _repr_html_(self) -> str:
        from mootlab.analysis.display import result_html

        return result_html(self)


def load(*folders: str | Path) -> Result:
    """One run, or several as one: name their folders, a pattern such as "sweep/*", or the folder that holds them."""
    runs = [Result(found) for folder in folders for found in _runs_at(Path(folder))]
    if len(runs) == 1:
        return runs[0]
    from mootlab.analysis.merge import merge

    return Result.temporary(lambda out: merge(runs, out))


def _runs_at(path: Path) -> list[Path]:
    if (path / "run.json").exists():
        return [path]
    pattern = f"{glob.escape(str(path))}/*" if path.is_dir() else str(path)
    return sorted(Path(found).parent for found in glob.glob(f"{pattern}/run.json")) or [path]  # noqa: PTH207
