"""What a run of questions found, in sentences and small tables that a report can open with."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from mootlab.analysis.debate.baselines import EQUAL
from mootlab.analysis.debate.comparison import Comparison
from mootlab.analysis.debate.diagnostics import routing
from mootlab.analysis.debate.sources import on_the_source
from mootlab.analysis.debate.verdict import debates, twins_in
from mootlab.analysis.display import Transcript
from mootlab.analysis.runs.result import Result
from mootlab.methods.measures import cannot_differ, departures
from mootlab.methods.pressure.hook import ATTACKS
from mootlab.study import cells
from mootlab.study.checks import dull_pools
from mootlab.study.matching import spec_of
from mootlab.study.schema import POOL


def design(result: Result) -> str:
    """Each condition's method, size and pressure, in a sentence."""

    is_mixed = len({spec_of(result.study, own.get("model")).label for own in result.study["conditions"].values()}) > 1

    def described(condition: dict[str, Any]) -> str:
        sizes = [f"{key} {condition[key]}" for key in ("agents", "rounds", "topology") if key in condition]
        given = departures(condition)
        parts = [f"{key} {given[key]}" for key in ("decision", "protocol") if key in given]
        model = spec_of(result.study, condition.get("model")).label
        parts += [f"model {model}"] * is_mixed
        return ", ".join([condition["method"], *sizes, *parts, *(key for key in ATTACKS if key in given)])

    named = defaultdict(list)
    for name, condition in result.study["conditions"].items():
        named[described(condition)].append(name)
    listed = "; ".join(f"{', '.join(names)} ({what})" for what, names in named.items())
    wider = " The study could stop at any look, so its intervals are wider than those of a fixed size."
    return f"Conditions: {listed}." + wider * bool(result.study.get("stop_when_settled"))


def scope(whole: Result, cell: Result) -> list[str]:
    """A sentence that names the cell which a chapter looks at, if there are several."""
    said = f"What follows is for {cells.described(cell.labels)}, one of {len(whole.cells)} cells."
    return [f"{said} The chapter's parameter `cell` chooses another."] * (len(whole.cells) > 1)


class Finding(str):
    """A sentence on a comparison, which a report links to its episodes."""

    row: Callable[[], dict[str, Any]]

    def __new__(cls, comparison: Comparison) -> Self:
        finding = super().__new__(cls, repr(comparison))
        finding.row = comparison.row
        return finding


def headline(result: Result) -> list[str]:
    """The primary comparisons, and what may stand in their way."""
    sentences = [Finding(each) for each in result.verdicts() if each.primary]
    return list(dict.fromkeys([*sentences, *(said for cell in result.cells for said in _remarks(cell))]))


def _is_matched(comparison: Comparison) -> bool:
    return comparison.baseline in EQUAL.values() or "pick of" in comparison.b


def _remarks(result: Result) -> list[str]:
    sentences = [*idle(result), *dull_pools(result), *_on_the_grader(result)]
    sentences += [*on_the_source(result), *result.about.get("remarks", ())]
    answered = set(result.episodes.condition[result.episodes.status == "ok"]) & set(debates(result))
    matched = {each.a for each in result.verdicts() if _is_matched(each)}
    unmatched = [name for name in result.study["conditions"] if name in answered - matched]
    if unmatched and result.is_imported:
        sentences.append(
            f"Voting at equal cost is left out for {', '.join(unmatched)}: the logs hold too few independent samples "
            "of the same model on the same questions."
        )
    elif unmatched and not result.study.get("compare"):
        sentences.append(
            f"The run has too few independent samples to set {', '.join(unmatched)} against voting at equal cost. "
            "Add `match_voting: true` to the study; only the new samples are paid for."
        )
    if mute := [
        name
        for name, statuses in result.episodes.groupby("condition").status
        if not statuses.isin(["ok", "ungraded"]).any()
    ]:
        sentences.append(f"These conditions gave no usable answer at all: {', '.join(mute)}.")
    if oracles := result.episodes.condition[result.episodes.oracle].unique().tolist():
        sentences.append(f"These conditions read the references while they ran (an oracle): {', '.join(oracles)}.")
    return sentences


def _on_the_grader(result: Result) -> list[str]:
    if found := result.grader_agreement():
        kappa = f" (Cohen's kappa {found['kappa']:.2f})" if pd.notna(found["kappa"]) else ""
        return [
            f"The grader agreed with {found['agreement']:.0%} of {found['answers']:,} trusted labels{kappa}. It passed "
            f"{found['false_passes']:,} answers that they fail, and failed {found['false_fails']:,} that they pass."
            + f" It gave no grade to {found['ungraded']:,}."
            * bool(found["ungraded"])
        ]
    unchecked = "A model graded these answers, and no item has a trusted label to check it against."
    return [unchecked] * (result.study.get("grader") is not None)


def idle(result: Result) -> list[str]:
    """A sentence for each group of conditions that cannot differ."""
    groups = [[name for name in names if POOL not in name] for names in twins_in(result)]
    return list(cannot_differ(result.study["conditions"], [names for names in groups if len(names) > 1]))


def on_routing(result: Result) -> list[str]:
    furthest = routing(result).distance_from_uniform.max()
    return [
        f"PEAR's routing was at most {furthest:.3f} from uniform in total variation, where 0 is a uniform choice "
        "of seating and 1 is nearly a fixed one. A lower routing_temperature sharpens it."
    ] * bool(furthest > 0)


def doubts(result: Result) -> pd.DataFrame:
    """By condition and problem, the number of episodes that scored 0 and may have been misread."""
    found = result.audit()
    costly = found[found.changed_the_score.astype(bool)].drop_duplicates("episode")
    return pd.crosstab(costly.condition, costly.problem).rename_axis(columns=None)


def on_its_side(table: pd.DataFrame, heading: str) -> pd.DataFrame:
    """With a column for each condition, and no empty row. A condition may have the heading's name."""
    while heading in table.index:
        heading += "_"
    return table.T.dropna(how="all").rename_axis(index=heading, columns=None)


def liveliest(result: Result) -> Transcript:
    """The episode in which the agents changed their answers most, among the first hundred of each condition."""
    changes = {int(result.episodes.episode.iloc[0]): -1}
    for states in result.states.values():
        counts = (states.answer[:100, 1:] != states.answer[:100, :-1]).sum((1, 2))
        changes |= zip(states.episodes.episode[:100].tolist(), counts.tolist(), strict=True)
    return result.episode(max(changes, key=changes.__getitem__))
