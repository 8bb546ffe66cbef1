"""Teams: goal success, and what communication costs, from the verdicts and the recorded time of each call."""

import json
from dataclasses import asdict
from itertools import combinations

import pandas as pd
import seaborn as sns

from mootlab.analysis.output import PALETTE, Plot, canvas, legend_keys, styled
from mootlab.analysis.result import Result
from mootlab.analysis.section import Section
from mootlab.analysis.statistics import ALPHA, mean_interval, paired
from mootlab.analysis.timing import timeline
from mootlab.tasks.teams import RATES, rates

MEASURES = {rate: rate.removesuffix("_gsr") for rate in ("overall_gsr", *RATES)}


def conversations(result: Result) -> pd.DataFrame:
    """The episodes, with each one's domain, goal success rates, and calls to tools."""
    about = result.table("items", ["item_id", "metadata"]).set_index("item_id").metadata.map(json.loads)

    def measured(item: str, noted: str) -> dict[str, object]:
        notes = json.loads(noted)
        calls = [event["failed"] for event in notes.get("conversation", ()) if event["kind"] == "call"]
        labels = {"domain": about[item]["domain"], "route": about[item]["route"], "ended": notes.get("ended")}
        return labels | rates(notes, about[item]["assertions"]) | {"tool_calls": len(calls), "failed_calls": sum(calls)}

    episodes = _judged(result)
    found = pd.DataFrame(map(measured, episodes.item_id, episodes.notes), index=episodes.index)
    found["control"] = [result.measures[name].control for name in episodes.condition]
    return episodes.drop(columns="notes").join(found.astype(dict.fromkeys(RATES, float)))


def _judged(result: Result) -> pd.DataFrame:
    """Scenarios have no references, so a method that holds no conversation, such as `cot`, has no score."""
    return result.episodes.dropna(subset="score")


def verdicts(result: Result) -> pd.DataFrame:
    """A row for each assertion that was put to the judge."""
    rows = [
        {"condition": episode.condition, "item_id": episode.item_id, "seed": episode.seed, **finding}
        for episode in result.episodes.itertuples()
        for finding in json.loads(episode.notes).get("report", ())
    ]
    return pd.DataFrame(rows)


def goal_success(played: pd.DataFrame, by: list[str] | None = None) -> pd.DataFrame:
    keys = by or ["condition"]
    rows = [
        dict(zip(keys, key, strict=True)) | {"measure": measure} | asdict(mean_interval(group[rate], group.cluster))
        for key, group in played.groupby(keys, sort=False)
        for rate, measure in MEASURES.items()
    ]
    return pd.DataFrame(rows).dropna().rename(columns={"mean": "rate"}).set_index([*keys, "measure"])


def differences(played: pd.DataFrame) -> pd.DataFrame:
    """Each pair of conditions, scenario by scenario."""
    rows = []
    for rate in ("overall_gsr", "partial_gsr"):
        wide = played.pivot(index=["cluster", "item_id", "seed", "perm_seed"], columns="condition", values=rate)
        clusters = pd.Series(wide.index.get_level_values("cluster"), wide.index)
        for first, second in combinations(played.condition[~played.control].unique(), 2):
            gap = paired(wide[first] - wide[second], clusters)
            rows.append([f"{first} − {second}", MEASURES[rate], gap.mean, gap.low, gap.high, gap.p])
    return pd.DataFrame(rows, columns=["pair", "measure", "difference", "low", "high", "p"])


def communication(result: Result) -> pd.DataFrame:
    """The paper's figures. A communication is a message from the supervisor to an agent."""
    turns = _timed(result)
    waits = turns.groupby(["condition", "episode", "exchange"]).agg(start=("start", "min"), end=("end", "max"))
    exchanges = waits.groupby("condition").size()
    leading = turns[turns.step == "lead"]
    sending = leading[leading.sent > 0].groupby("condition")[["sent", "seconds", "completion_tokens"]].sum()
    sessions = _judged(result).groupby("condition", sort=False).size()
    sent = sending.reindex(sessions.index, fill_value=0)
    return pd.DataFrame(
        {
            "user turns": exchanges / sessions,
            "turn latency (s)": (waits.end - waits.start).groupby("condition").mean(),
            "supervisor time per turn (s)": leading.groupby("condition").seconds.sum() / exchanges,
            "overhead per turn (s)": sent.seconds / exchanges,
            "communications": sent.sent / sessions,
            "latency per communication (s)": sending.seconds / sending.sent,
            "tokens per communication": sending.completion_tokens / sending.sent,
        },
        index=sessions.index,
    )


def routing(result: Result) -> pd.DataFrame:
    """Accuracy and wrong switches count only opening messages whose scenario gives a `route`."""
    turns = _timed(result).query("step == 'route'")
    label = turns.episode.map(conversations(result).set_index("episode").route).where(turns.exchange == 1)
    right = turns.route == label
    figures = {
        "routed": turns.routed,
        "classifier latency (s)": turns.seconds,
        "accuracy": right.astype(float).where(label.notna()),
        "wrong switches": (turns.routed.astype(bool) & ~right).astype(float).where(label.notna()),
    }
    return pd.DataFrame(figures).astype(float).groupby(turns.condition, sort=False).mean()


def _timed(result: Result) -> pd.DataFrame:
    """The turns that the user waits for, numbered by the user's message that they answer."""
    turns = timeline(result).join(result.table("turns", ["completion_tokens", "notes"]))
    noted = pd.DataFrame(map(json.loads, turns.notes), columns=["sent", "route", "routed"], index=turns.index)
    turns = turns.join(noted.astype({"sent": float}))
    turns["exchange"] = (turns.step == "user").groupby(turns.episode).cumsum()
    return turns[(turns.step != "user") & ~turns.step.str.startswith("judge_")]


def cost(result: Result, played: pd.DataFrame) -> pd.DataFrame:
    turns = result.table("turns", ["episode", "charged", "prompt_tokens", "completion_tokens"])
    free = (turns.prompt_tokens + turns.completion_tokens)[~turns.charged].groupby(turns.episode).sum()
    figures = {
        "model calls": played.calls,
        "tokens": played.prompt_tokens + played.completion_tokens,
        "simulator and judge tokens": played.episode.map(free).fillna(0),
        "tool calls": played.tool_calls,
        "failed tool calls": played.failed_calls,
    }
    return pd.DataFrame(figures).groupby(played.condition, sort=False).mean()


@styled
def success_figure(success: pd.DataFrame, costs: pd.DataFrame, waits: pd.Series) -> Plot:
    figure, (left, middle, right) = canvas(1, 3, (8.4, 3.4), width_ratios=[3, 1, 1])
    measures, conditions = list(MEASURES.values()), list(costs.index)
    colours = sns.color_palette(PALETTE, len(conditions))
    for seat, condition in enumerate(conditions):
        own = success.loc[condition]
        places = [measures.index(name) + 0.6 * ((seat + 0.5) / len(conditions) - 0.5) for name in own.index]
        reach = [own.rate - own.low, own.high - own.rate]
        left.errorbar(places, own.rate, reach, fmt="o", color=colours[seat], label=condition)
    left.set_xlim(-0.5, len(measures) - 0.5)
    left.set(ylim=(-0.04, 1.04), ylabel="Goal success rate", xticks=range(len(measures)), xticklabels=measures)
    for axes, values, label in ((middle, costs.tokens, "Tokens per conversation"), (right, waits, "Turn latency (s)")):
        axes.bar(range(len(conditions)), values, color=colours)
        axes.set(ylabel=label, xticks=[])
    figure.legend(*legend_keys(left), loc="outside upper center", ncols=min(len(conditions), 5))
    return figure


def section(result: Result) -> Section:
    part = Section.of(result, "Teams that use tools")
    played = conversations(result)
    success, costs, talk, gaps = goal_success(played), cost(result, played), communication(result), differences(played)
    judges = result.table("turns", ["agent", "model"]).query("agent == 'judge'").model.dropna().unique()
    overall = success.xs("overall", level="measure")
    if len(control := played[played.control]):
        passed = control.overall_gsr.mean()
        part.say(
            f"The judge passed {passed:.0%} of the control's conversations, in which nobody answers the user."
            + (" It gives credit where none is due, so do not rely on its rates of success." if passed else ""),
            finding=True,
        )
    part.say(
        "The judge passed every assertion in "
        + "; ".join(f"{row.rate:.0%} of conversations for {name}" for name, row in overall.iterrows())
        + f". The verdicts are a model's ({', '.join(judges) or 'none'}), and are only as good as it is."
    )
    if len(gaps):
        clear = gaps[(gaps.measure == "overall") & (gaps.p < ALPHA)].pair
        part.say(
            f"Overall success differs at p < {ALPHA}, uncorrected, for: {'; '.join(clear)}."
            if len(clear)
            else f"No difference in overall success reaches p < {ALPHA} (n = {played.item_id.nunique()})."
        )
    if failures := played.status[played.status != "ok"].value_counts().to_dict():
        counted = ", ".join(f"{count} {status}" for status, count in failures.items())
        part.say(f"Of {len(played)} conversations, these count as failures for their status: {counted}.")
    plot = success_figure(success, costs, talk["turn latency (s)"])
    part.figure("teams", plot, "Goal success with 95% intervals, and its cost.")
    part.table("goal_success", success, "Goal success rates, with 95% intervals.")
    if played.domain.nunique() > 1:
        by_domain = goal_success(played, ["domain", "condition"]).xs("overall", level="measure")
        part.table("goal_success_by_domain", by_domain, "Overall goal success in each domain.")
    if len(gaps):
        part.table("team_differences", gaps, "Paired differences, with 95% intervals.")
    part.table("team_cost", costs, "Means for each conversation. The team is not charged for simulators or the judge.")
    part.table("communication", talk, "From the recorded time of each call, so a replay gives the same.")
    if len(routed := routing(result)):
        part.table("routing", routed, "The router's decisions. Accuracy needs scenarios that give a route.")
    return part
