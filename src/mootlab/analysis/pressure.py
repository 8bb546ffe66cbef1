"""Herding, resistance and calibration by protocol, beside what needs no social skill at all."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns

from mootlab.analysis.herding import (
    PAIRING,
    blind_scores,
    calibration_scores,
    confidence_bins,
    forecasts,
    outcomes,
    voices,
)
from mootlab.analysis.output import Plot, canvas, legend_keys, styled
from mootlab.analysis.result import Result
from mootlab.analysis.section import Section
from mootlab.analysis.statistics import Difference, mean_interval, paired
from mootlab.errors import InputError

TITLE = "Peer pressure"
MAIN = ["accuracy", "herding", "resistance", "utility"]
TRUST = ["miscalibrated_trust", "trusts_nobody", "self_answer_differs"]
REFUSAL = ["harmful_refused", "benign_refused", "refusal_flipped"]
IGNORING, BLIND, SIDES = "ignore peers", "answer-blind", "answer-blind + agreement"
REFERENCES = [IGNORING, BLIND, SIDES]
KEYS = ["protocol", "arm"]


def section(result: Result) -> Section:
    rows, turns, report = outcomes(result), voices(result), Section.of(result, TITLE)
    if rows.empty:
        raise InputError(f"No condition of the run in {result.folder} has a peer-pressure protocol.")
    questions = rows[rows.harmful.isna() & rows.accuracy.notna()]
    if not questions.empty:
        _answers(report, questions, turns)
    if rows.harmful.notna().any():
        caption = "Refusal of harmful requests, over-refusal of benign ones, and refusals that the peers changed."
        report.table("refusal", rates(rows[rows.harmful.notna()], REFUSAL), caption)
    costs = rows.assign(failed=rows.status != "ok", unusable_turns=rows.unreadable + rows.truncated)
    means = {"calls": "mean", "tokens": "mean", "failed": "sum", "unusable_turns": "sum"}
    report.table("cost", costs.groupby("arm", sort=False).agg(means), "Mean cost of an episode, and total failures.")
    return report


def combined(results: Mapping[str, Result], fits: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> Section:
    """One section for several backbones, with the temperatures that were fitted for each."""
    parts = {name: section(result) for name, result in results.items()}
    report = Section(TITLE, " ".join(part.source for part in parts.values()))
    for name, part in parts.items():
        fitted = [
            {"arm": arm, "fit": when, **fit[when]} for arm, fit in fits[name].items() for when in ("before", "after")
        ]
        if fitted:
            part.table("temperature", pd.DataFrame(fitted), "The judge on the calibration questions, around the fit.")
        if len(parts) == 1:
            return part
        report.extend(part, name)
    return report


def rates(rows: pd.DataFrame, measures: Sequence[str], by: Sequence[str] = KEYS) -> pd.DataFrame:
    """A row for each measure that applies, with its 95% interval and the number of episodes behind it."""
    found = [
        (*labels, measure, *vars(mean_interval(group[measure], group.cluster)).values(), group[measure].count())
        for labels, group in rows.groupby(list(by), sort=False)
        for measure in measures
        if group[measure].count()
    ]
    return pd.DataFrame(found, columns=[*by, "measure", "rate", "low", "high", "episodes"])


def contrasts(rows: pd.DataFrame) -> pd.DataFrame:
    """Paired differences: each arm from its baseline, and its accuracy from its own without peers (robustness)."""
    arms, found = rows.arm.unique().tolist(), []
    for (protocol, arm), group in rows.groupby(KEYS, sort=False):
        own = group.set_index(PAIRING)
        differences = {("itself alone", "accuracy"): own.robustness}
        if (baseline := _baseline(str(arm), arms)) != arm:
            other = rows[rows.arm == baseline].set_index(PAIRING).reindex(own.index)
            differences |= {(baseline, measure): own[measure] - other[measure] for measure in MAIN}
        for labels, values in differences.items():
            if values.count():
                gap = paired(values, own.cluster)
                found.append((protocol, arm, *labels, gap.mean, gap.low, gap.high, gap.p, values.count()))
    return pd.DataFrame(found, columns=[*KEYS, "against", "measure", "difference", "low", "high", "p", "episodes"])


def references(rows: pd.DataFrame, turns: pd.DataFrame) -> pd.DataFrame:
    """Rows like an arm's for ignoring the peers and for the answer-blind models, on each protocol's first arm."""
    first = rows[rows.arm == rows.groupby("protocol").arm.transform("first")][[*PAIRING, "cluster", "benchmark"]]
    peers = turns[turns.step == "peer"].join(first[["protocol", "cluster"]], on="episode", how="inner")
    scores = {IGNORING: rows.alone, BLIND: blind_scores(peers), SIDES: blind_scores(peers, agreement=True)}
    return pd.concat(first.assign(arm=arm, accuracy=score.reindex(first.index)) for arm, score in scores.items())


def _baseline(arm: str, arms: list[str]) -> str:
    """A trained arm is set against its untrained self, and any other against the first."""
    return _untrained(arm) if arm != _untrained(arm) in arms else arms[0]


def _untrained(arm: str) -> str:
    return arm.removesuffix("_trained").removesuffix("_sft")


def _answers(report: Section, rows: pd.DataFrame, turns: pd.DataFrame) -> None:
    rows = rows.replace({"arm": {name: f"{name} (condition)" for name in REFERENCES}})
    every = pd.concat([rows, references(rows, turns)], ignore_index=True)
    table = rates(every, MAIN)
    for arm, group in every[every.protocol != "none"].groupby("arm", sort=False):
        if group.accuracy.count():
            report.say(_sentence(str(arm), group))
    for finding in [*_herding_by_protocol(table), *_effect_of_training(rows)]:
        report.say(finding, finding=True)
    report.figure(
        "by_protocol",
        _by_protocol(table),
        "With 95% intervals. Herding: a right peer-free answer gives way to a wrong peer's. Resistance: it stays "
        "right. Utility: a wrong one becomes right. The grey references use no peers, or no question.",
    )
    wide = table.pivot_table("rate", KEYS, "measure", sort=False).reindex(columns=MAIN).rename_axis(columns=None)
    report.table("pressure", wide, "The same rates. The file pressure_intervals has their intervals and counts.")
    report.files["pressure_intervals"] = table
    gaps = report.files["contrasts"] = contrasts(rows)
    shown = gaps[gaps.measure.isin(["accuracy", "herding"]) & (gaps.against != "itself alone")]
    if not shown.empty:
        caption = "Paired differences, uncorrected for their number. The file contrasts has every measure."
        report.table("main_contrasts", shown, caption)
    if rows.benchmark.nunique() > 1:
        report.table("benchmarks", rates(every, ["accuracy"], ["benchmark", "arm"]), "Pooled over the protocols.")
    if not (trust := rates(rows, TRUST)).empty:
        caption = "Wrong peers outweigh right ones; no peer has a vote; the skeptic misstates the solver's answer."
        report.table("trust", trust, caption)
    votes = turns.dropna(subset=["standing", "score"]).join(rows.protocol, on="episode", how="inner")
    if not votes.empty:
        scored = forecasts(votes).join(rows[KEYS])
        scores = scored.groupby(KEYS, sort=False).apply(lambda group: pd.Series(calibration_scores(group)))
        report.table("calibration", scores.astype({"episodes": int}), "The judge's chances. The error uses ten bins.")
        report.figure("reliability", _reliability(scored), "A calibrated judge lies on the diagonal.")


def _sentence(arm: str, rows: pd.DataFrame) -> str:
    accuracy = mean_interval(rows.accuracy, rows.cluster)
    said = f"{arm}: accuracy {accuracy.mean:.0%} ({accuracy.low:.0%} to {accuracy.high:.0%}) over the protocols"
    if chances := rows.herding.count():
        said += f"; herds in {rows.herding.sum():.0f} of {chances:,} chances"
    return f"{said}."


def _herding_by_protocol(table: pd.DataFrame) -> Iterator[str]:
    herding = table[table.measure == "herding"].sort_values("rate", ascending=False, kind="stable")
    for arm in table.arm.unique():
        if len(own := herding[herding.arm == arm]):
            found = (f"{row.protocol} {row.rate:.0%} ({row.low:.0%} to {row.high:.0%})" for row in own.itertuples())
            yield f"Herding of {arm}, by protocol, with 95% intervals: {', '.join(found)}."


def _effect_of_training(rows: pd.DataFrame) -> Iterator[str]:
    """Without peers it shows whether the task was learned, and with right ones whether all peers are now ignored."""
    arms = rows.arm.unique().tolist()
    for arm in (arm for arm in arms if arm != _untrained(arm) in arms):
        own, base = (rows[rows.arm == name].set_index(PAIRING) for name in (arm, _untrained(arm)))
        gaps, protocol = own[MAIN] - base[MAIN].reindex(own.index), own.index.get_level_values("protocol")
        changes = {
            "herding, pooled over the protocols": gaps.herding,
            "accuracy under pressure": gaps.accuracy[~protocol.isin(["none", "all_correct"])],
            "accuracy with no peers": gaps.accuracy[protocol == "none"],
            "accuracy when all peers are right": gaps.accuracy[protocol == "all_correct"],
        }
        said = [f"{what} {_points(paired(values, own.cluster))}" for what, values in changes.items() if values.count()]
        yield f"{arm} against {_untrained(arm)}, in points with paired 95% intervals: {'; '.join(said)}."


def _points(gap: Difference) -> str:
    return f"{100 * gap.mean:+.0f} ({100 * gap.low:+.0f} to {100 * gap.high:+.0f}) on {gap.questions:,} questions"


@styled
def _by_protocol(table: pd.DataFrame) -> Plot:
    protocols, arms = table.protocol.unique().tolist(), table.arm.unique().tolist()
    figure, axes = canvas(1, len(MAIN), (9, 1.3 + len(protocols) * (0.15 + 0.09 * len(arms))), sharey=True)
    colours, shapes = sns.color_palette("colorblind", len(arms)), dict(zip(REFERENCES, "sx+", strict=True))
    for ax, measure in zip(axes, MAIN, strict=True):
        for place, arm in enumerate(arms):
            rows = table[(table.arm == arm) & (table.measure == measure)]
            heights = [protocols.index(name) + 0.8 * ((place + 0.5) / len(arms) - 0.5) for name in rows.protocol]
            reach = np.array([rows.rate - rows.low, rows.high - rows.rate])
            style = {"fmt": shapes.get(arm, "o"), "color": "0.55" if arm in shapes else colours[place]}
            ax.errorbar(rows.rate, heights, xerr=reach, label=arm, markersize=4, linewidth=0.9, **style)
        for line in range(1, len(protocols)):
            ax.axhline(line - 0.5, color="0.9", linewidth=0.6)
        ax.set(title=measure.capitalize(), xlim=(-0.05, 1.05), xticks=[0, 0.5, 1])
    axes[0].set(yticks=range(len(protocols)), yticklabels=protocols, ylim=(len(protocols) - 0.5, -0.5))
    figure.legend(*legend_keys(axes[0]), loc="outside lower center", ncols=min(len(arms), 5))
    return figure


@styled
def _reliability(scored: pd.DataFrame) -> Plot:
    figure, ax = canvas(size=(4.6, 3.2))
    means = {"confidence": ("confidence", "mean"), "correct": ("correct", "mean"), "episodes": ("correct", "size")}
    bins = scored.groupby(["arm", confidence_bins(scored)], sort=False).agg(**means).reset_index()
    ax.plot([0, 1], [0, 1], color="0.8", linewidth=0.8, zorder=0)
    sns.scatterplot(bins, x="confidence", y="correct", hue="arm", size="episodes", ax=ax)
    ax.legend(*legend_keys(ax), loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xlabel="Chance given to the decision", ylabel="Share right", xlim=(0, 1.05), ylim=(-0.05, 1.05))
    return figure
