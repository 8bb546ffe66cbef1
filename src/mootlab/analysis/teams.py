"""Teams: goal success, and what communication costs, from the verdicts and the recorded time of each call."""

import json
from collections.abc import Iterator

import pandas as pd

from mootlab.analysis.kit.canvas import styled
from mootlab.analysis.kit.plots import dotplot
from mootlab.analysis.kit.tables import contrasts, estimates, in_words
from mootlab.analysis.reporting.section import Section
from mootlab.analysis.runs.result import Result
from mootlab.analysis.runs.timing import timeline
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
    found = pd.DataFrame(map(measured, episodes.item_id, episodes.notes, strict=True), index=episodes.index)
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
    """Each rate of goal success, with its interval."""
    keys = by or ["condition"]
    found = estimates(played.rename(columns=MEASURES), list(MEASURES.values()), keys)
    return found.rename(columns={"estimate": "rate"}).set_index([*keys, "measure"])[["rate", "low", "high"]]


def differences(played: pd.DataFrame) -> pd.DataFrame:
    """Each pair of conditions, scenario by scenario. A control competes with nothing."""
    gaps = contrasts(played[~played.control].rename(columns=MEASURES), ["overall", "partial"])
    return gaps.assign(pair=[f"{a} − {b}" for a, b in zip(gaps.condition, gaps.against, strict=True)])


def communication(result: Result, by: list[str] | None = None) -> pd.DataFrame:
    """The paper's figures, `by` columns of `conversations`. A communication is a supervisor's message to an agent."""
    keys, played = by or ["condition"], conversations(result).set_index("episode")
    turns = _timed(result).drop(columns=keys, errors="ignore").join(played[keys], on="episode")
    waits = turns.groupby([*keys, "episode", "exchange"]).agg(start=("start", "min"), end=("end", "max"))
    exchanges = waits.groupby(keys).size()
    leading = turns[turns.step == "lead"]
    sending = leading[leading.sent > 0].groupby(keys)[["sent", "seconds", "completion_tokens"]].sum()
    sessions = played.groupby(keys, sort=False).size()
    sent = sending.reindex(sessions.index, fill_value=0)
    return pd.DataFrame(
        {
            "user turns": exchanges / sessions,
            "turn latency (s)": (waits.end - waits.start).groupby(keys).mean(),
            "supervisor time per turn (s)": leading.groupby(keys).seconds.sum() / exchanges,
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


def on_the_judge(result: Result, played: pd.DataFrame) -> Iterator[str]:
    """How far the rates of success can be trusted."""
    judges = result.table("turns", ["agent", "model"]).query("agent == 'judge'").model.dropna().unique()
    yield f"The verdicts are a model's ({', '.join(judges) or 'none'}), and are only as good as it is."
    if len(control := played[played.control]):
        passed = control.overall_gsr.mean()
        yield (
            f"The judge passed {passed:.0%} of the control's conversations, in which nobody answers the user."
            + (" It gives credit where none is due, so do not rely on its rates of success." if passed else "")
        )
    if failures := played.status[played.status != "ok"].value_counts().to_dict():
        counted = ", ".join(f"{count} {status}" for status, count in failures.items())
        yield f"Of {len(played)} conversations, these count as failures for their status: {counted}."


@styled()
def section(result: Result) -> Section:
    part, played = Section.of(result, "Teams that use tools"), conversations(result)
    success, gaps = goal_success(played), differences(played).drop(columns="pair")
    part.keep([*in_words(gaps[gaps.measure == "overall"]), *on_the_judge(result, played)], "findings", finding=True)
    part.keep(dotplot(success, "measure", "condition", percent=True), "teams", "Goal success, with 95% intervals.")
    part.keep(success, "goal_success", "Goal success rates, with 95% intervals.")
    if played.domain.nunique() > 1:
        by_domain = goal_success(played, ["domain", "condition"]).xs("overall", level="measure")
        part.keep(by_domain, "goal_success_by_domain", "Overall goal success in each domain.")
    part.keep(gaps, "team_differences", "Differences paired by scenario. Each interval allows for the others.")
    part.keep(cost(result, played), "team_cost", "Means. The team is not charged for simulators or the judge.")
    part.keep(communication(result), "communication", "From the recorded time of each call, so a replay agrees.")
    part.keep(routing(result), "routing", "The router's decisions. Accuracy needs scenarios that give a route.")
    return part
