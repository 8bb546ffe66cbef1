"""What `run` and `load` return. The analyses load on first use, so that a run starts at once."""

import glob
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from mootlab.analysis.run import Run
from mootlab.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from mootlab.analysis.display import Transcript
    from mootlab.analysis.verdict import Comparison


class Result(Run):
    """A run's tables, and what can be asked of them."""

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

    def audit(self) -> "pd.DataFrame":
        """The unreadable replies, near misses and ungraded answers, by condition."""
        from mootlab.analysis.audit import audit

        return audit(self)

    def grader_agreement(self) -> dict[str, float]:
        """How the grader agreed with the items' trusted labels; empty if they have none."""
        from mootlab.analysis.audit import agreement

        return agreement(self)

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
