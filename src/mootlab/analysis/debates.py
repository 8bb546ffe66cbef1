"""The report's sections on a run of questions: scores, the verdict, diagnostics and one transcript."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import pandas as pd

from mootlab.analysis import figures
from mootlab.analysis.diagnostics import Diagnosis, diagnoses
from mootlab.analysis.display import Transcript
from mootlab.analysis.result import Result
from mootlab.analysis.section import VIEWER, Section
from mootlab.analysis.stability import stability
from mootlab.analysis.states import CAUSES
from mootlab.analysis.verdict import Comparison, corrected, debates, pool_for, twins_in, voting_curve
from mootlab.analysis.viewer import link
from mootlab.methods.measures import cannot_differ, departures
from mootlab.methods.pressure.hook import ATTACKS
from mootlab.study.matching import POOL


def section(result: Result, title: str = "Does debate help?", viewer: str = VIEWER) -> Section:
    """`viewer` is the address of the page that the numbers link to."""
    part = Section.of(result, title)
    if result.episodes.score.notna().any():
        part.say(design(result))
        for sentence in headline(result):
            part.say(sentence, finding=True)
        add_scores(part, result, viewer)
        add_comparisons(part, result.verdicts(), viewer)
        add_doubts(part, result)
    else:
        part.say("These questions have no references, so nothing is scored.")
        part.table("summary", result.summary().drop(columns=["score", "low", "high"]), "Cost for each question.")
    add_diagnostics(part, result)
    add_spread(part, result)
    add_transcript(part, result)
    return part


def design(result: Result) -> str:
    """Each condition's method, size and pressure, in a sentence."""

    def described(condition: dict[str, Any]) -> str:
        sizes = [f"{key} {condition[key]}" for key in ("agents", "rounds", "topology") if key in condition]
        given = departures(condition)
        parts = [f"{key} {given[key]}" for key in ("decision", "protocol") if key in given]
        return ", ".join([condition["method"], *sizes, *parts, *(key for key in ATTACKS if key in given)])

    named = defaultdict(list)
    for name, condition in result.study["conditions"].items():
        named[described(condition)].append(name)
    return "Conditions: " + "; ".join(f"{', '.join(names)} ({what})" for what, names in named.items()) + "."


def headline(result: Result) -> list[str]:
    """Each debate against the strongest baseline that the run has."""
    strongest = _strongest(result)
    sentences = [repr(each) for each in strongest.values()]
    sentences += [*_idle(result), *_on_the_grader(result)]
    answered = set(result.episodes.condition[result.episodes.status == "ok"]) & set(debates(result))
    matched = {name for name, each in strongest.items() if each.baseline == "equal tokens" or "pick of" in each.b}
    if unmatched := [name for name in result.study["conditions"] if name in answered - matched]:
        sentences.append(
            f"The run has too few independent samples to set {', '.join(unmatched)} against voting at equal tokens. "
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


def _idle(result: Result) -> list[str]:
    groups = [[name for name in names if POOL not in name] for names in twins_in(result)]
    return list(cannot_differ(result.study["conditions"], [names for names in groups if len(names) > 1]))


def _strongest(result: Result) -> dict[str, Comparison]:
    return {each.a: each for each in result.verdicts()}


def ablations(result: Result, reference: str, viewer: str = VIEWER) -> Section:
    """Every other debate against one, such as PEAR's ablations against uniform routing."""
    part = Section.of(result, "Which of PEAR's terms matter?")
    others = [result.compare(name, reference) for name in debates(result) if name != reference]
    comparisons = corrected([*others, *_strongest(result).values()])
    settled = [each for each in comparisons[: len(others)] if each.verdict in ("better", "worse")]
    part.say(design(result))
    part.say(f"{len(settled)} of {len(others)} conditions can be told apart from {reference}.", finding=True)
    for sentence in [*map(repr, settled), *_idle(result)]:
        part.say(sentence, finding=True)
    used, distinct = result.about["used"]["calls"], len(result.table("calls", ["key"]))
    part.say(f"The conditions used {used:,} calls, of which {distinct:,} were distinct and had to be paid for.")
    add_scores(part, result, viewer)
    add_comparisons(part, comparisons, viewer)
    _add_routing(part, pd.DataFrame({name: each.summary() for name, each in diagnoses(result)}).T)
    return part


def add_scores(part: Section, result: Result, viewer: str) -> None:
    summary = result.summary()
    voted = not result.has_open_answers
    pools = dict.fromkeys(filter(None, (pool_for(result, name) for name in debates(result))))
    curves = {name: voting_curve(result.states[name]) for name in pools if result.states[name].agents > 1 and voted}
    part.figure(
        "accuracy",
        figures.accuracy_against_tokens(summary.drop(index=list(curves)).dropna(subset="score"), curves),
        "Score against prompt and completion tokens, with 95% intervals. A failed episode scores 0.",
    )
    links = pd.DataFrame({"score": [f"{viewer}{link(condition=name)}" for name in summary.index]})
    part.table(
        "summary",
        summary,
        "Calls and tokens are means for one episode, charged as if it had run alone.",
        links,
    )
    if curves:
        part.files["voting_curve"] = pd.concat(curves, names=["pool"]).droplevel(1)


def add_comparisons(part: Section, comparisons: list[Comparison], viewer: str) -> None:
    if not comparisons:
        return
    table = pd.DataFrame([each.row() for each in comparisons]).astype({"questions_needed": "Int64"})
    tested = sum(not each.cannot_differ for each in comparisons)
    part.figure(
        "differences",
        figures.forest(table),
        "Differences paired and clustered by question, with 95% intervals. The colours allow for all "
        f"{tested} comparisons{' that can differ' * (tested < len(table))} (Holm), "
        "so an interval that just clears zero may still be grey.",
    )
    targets = [
        link(condition=each.a) if each.baseline else link(condition=each.a, against=each.b, ready="disagree")
        for each in comparisons
    ]
    part.table(
        "verdicts",
        table.drop(columns=[*CAUSES, "questions", "tokens", "their_tokens"]),
        "Questions needed: to show the observed gap, or two points if it is smaller, four times in five.",
        pd.DataFrame({"difference": [f"{viewer}{target}" for target in targets]}),
    )
    part.table(
        "audit",
        table[["condition", "against", "tokens", "their_tokens", *CAUSES]],
        "What each side cost, and the most of each gap that lies in episodes where either had an unreadable or "
        "truncated reply, an error or a tie.",
    )


def add_doubts(part: Section, result: Result) -> None:
    doubts = result.audit()
    if len(costly := doubts[doubts.changed_the_score.astype(bool)].drop_duplicates("episode")):
        counts = pd.crosstab(costly.condition, costly.problem).rename_axis(columns=None)
        part.table("doubts", counts, "Episodes that scored 0 and may have been misread. `audit()` lists them.")


def add_diagnostics(part: Section, result: Result) -> None:
    found = dict(diagnoses(result))
    if not found:
        return

    def gathered(measure: Callable[[Diagnosis], pd.DataFrame], among: dict[str, Diagnosis]) -> pd.DataFrame:
        frames = [measure(each).assign(condition=name) for name, each in among.items()]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    graded = {name: each for name, each in found.items() if each.states.right_or_wrong}
    routed = {name: each for name, each in graded.items() if each.routed}
    if revised := {name: each for name, each in graded.items() if each.states.rounds}:
        flows = part.files["flows_by_round"] = gathered(Diagnosis.flows, revised)
        part.figure("flows", figures.flows(flows), "Agents that changed between a right and a wrong answer.")
    sway, influence = gathered(Diagnosis.sway, found), gathered(Diagnosis.influence_by_round, routed)
    part.figure("influence", figures.influence(sway, influence), "Whose answer prevailed.")
    if len(calibration := gathered(Diagnosis.calibration, graded)):
        part.files["calibration_by_confidence"] = calibration
        part.figure("calibration", figures.calibration(calibration), "Whether stated confidence tells of accuracy.")
    if routed:
        part.files["confidence_calibration"] = gathered(Diagnosis.confidence_calibration, routed)
    table = pd.DataFrame({name: each.summary() for name, each in found.items()})
    _add_routing(part, table.T)
    part.table(
        "diagnostics", _headed(table.dropna(how="all"), "diagnostic"), "Rates pool their counts over all episodes."
    )


def add_spread(part: Section, result: Result) -> None:
    if len(spread := stability(result)):
        part.files["stability"] = spread
        if (spread.replicates > 1).any() or spread.poisoning_drop.notna().any():
            shown = _headed(spread.dropna(axis="columns", how="all").T, "measure")
            part.table("spread", shown, "The spread over seeds and seatings, and the drop under attack.")


def _headed(table: pd.DataFrame, heading: str) -> pd.DataFrame:
    """The other columns are conditions, and one may have the same name."""
    return _headed(table, f"{heading}_") if heading in table else table.rename_axis(heading)


def _add_routing(part: Section, diagnostics: pd.DataFrame) -> None:
    columns = ["distance_from_uniform", "targeted_edges", "targeted_edges_if_uniform"]
    routing = diagnostics.reindex(columns=columns).dropna().rename_axis("condition")
    if len(routing) and (furthest := routing.distance_from_uniform.max()) > 0:
        part.say(
            f"PEAR's routing was at most {furthest:.3f} from uniform in total variation, where 0 is a uniform choice "
            "of seating and 1 is nearly a fixed one. A lower routing_temperature sharpens it."
        )
        part.table("routing", routing, "Distance from uniform, and the expected share of targeted edges.")


def add_transcript(part: Section, result: Result) -> None:
    """Shows the debate in which the agents changed their answers most, among the first hundred of each condition."""
    changes = {
        int(episode): int(count)
        for states in result.states.values()
        for episode, count in zip(
            states.episodes.episode[:100],
            (states.answer[:100, 1:] != states.answer[:100, :-1]).sum((1, 2)),
            strict=True,
        )
    }
    if changes:
        transcript = Transcript.of(result, max(changes, key=changes.__getitem__))
        part.embed(transcript.html(), "One transcript, chosen because its agents changed their answers most:")
