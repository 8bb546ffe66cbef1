"""One verdict, with evidence, for each assertion. One that is missing or unreadable is never a pass."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationError, create_model, field_validator

from mootlab.episode import Episode
from mootlab.errors import EpisodeFailed
from mootlab.methods.registry import Measure, method
from mootlab.options import Options
from mootlab.replies import Reply, json_object
from mootlab.tasks.items import Item, Question
from mootlab.tasks.scenarios import team_of
from mootlab.tasks.teams import Event, rates

UNJUDGED = "UNJUDGED"
Finding = dict[str, str]  # a row of the report in results.json


class Verdict(Reply):
    evidence: str
    verdict: Annotated[Literal["TRUE", "FALSE"], BeforeValidator(lambda given: str(given).strip().upper())]

    @field_validator("evidence")
    @classmethod
    def _given(cls, evidence: str) -> str:
        if evidence.strip(" .\n").upper() in ("", "TRUE", "FALSE"):
            raise ValueError("it must say what the record shows")
        return evidence


async def assess(ep: Episode, item: Item, options: Options) -> float | None:
    """Note the verdicts, and return the overall goal success."""
    team, single = team_of(item.question), ep.notes.get("single_agent")
    events = [Event(**event) for event in ep.notes["conversation"]]
    shown = {"user": [event for event in events if event.reaches(team.human_id)], "system": events}
    last = max((turn.round + 1 for turn in ep.turns), default=0)
    values = {"goals": item.question.setting["goals"], "primary": team.primary_agent_id, "round": last}

    async def side(name: str) -> list[Finding]:
        claims = [team.for_one_agent(claim) if single else claim for claim in item.metadata["assertions"][name]]
        found = await _verdicts(ep, f"judge_{name}", "team/judge", claims, shown[name], values)
        return [finding | {"assertion_type": name} for finding in found]

    user, system = await ep.each(shown, side)
    report = ep.notes["report"] = user + system
    overall = rates(ep.notes, item.metadata["assertions"])["overall_gsr"]
    failed = [finding for finding in report if finding["answer"] == "FALSE"]
    if failed and not single:
        values |= {"failed": failed, "round": last + 1}
        claim = ep.render("team/reliable", **values)
        found = await _verdicts(ep, "judge_supervisor", "team/blame", [claim], events, values)
        ep.notes["supervisor_report"] = found[0]
    if unjudged := sum(finding["answer"] == UNJUDGED for finding in report):
        raise EpisodeFailed("unjudged", f"the judge gave no readable verdict on {unjudged} of {len(report)} assertions")
    if not overall and (ended := ep.notes.get("ended", "done")) not in ("done", "turn_limit"):
        raise EpisodeFailed(ended, "the conversation broke off")
    return overall


async def _verdicts(
    ep: Episode, step: str, prompt: str, claims: Sequence[str], events: Sequence[Event], values: dict[str, Any]
) -> list[Finding]:
    """Verdicts are matched to claims by name. Those that can be read count, even if others cannot."""
    if not claims:
        return []
    form = _form(len(claims))
    named = dict(zip(form.model_fields, claims, strict=True))
    written = {event.turn for event in events}
    sees = sorted((turn for turn in ep.turns if turn.id in written), key=lambda turn: turn.position)
    turn = await ep.ask(
        "judge", step, prompt=prompt, reply=form, sees=sees, charged=False, claims=named, events=events, **values
    )
    given = json_object(turn.completion.text) if turn.status in ("ok", "unreadable") else {}
    given = {name.lower(): verdict for name, verdict in given.items()}
    findings = []
    for name, claim in named.items():
        finding = {"assertion": claim, "answer": UNJUDGED, "evidence": f"No readable verdict ({turn.status})."}
        with suppress(ValidationError):
            verdict = Verdict.model_validate(given.get(name))
            finding |= {"answer": verdict.verdict, "evidence": verdict.evidence}
        findings.append(finding)
    return findings


@cache
def _form(claims: int) -> type[Reply]:
    fields: dict[str, Any] = {f"a{number}": (Verdict, ...) for number in range(1, claims + 1)}
    return create_model("Verdicts", __base__=Reply, **fields)


def roles(options: Options, questions: Sequence[Question]) -> set[str]:
    return {"user", "tools", "router", "judge", *(name for question in questions for name in team_of(question).members)}


TEAMS = Measure(sections=["teams"])


@method(scorer=assess, roles=roles, measure=replace(TEAMS, control=True))
async def silent(ep: Episode) -> None:
    """A control for the judge: nobody answers the user, so whatever success it gets is the judge's leniency."""
    team, asked = team_of(ep.question), ep.script("user", "user", ep.question.text)
    ep.notes["single_agent"] = True
    request = Event("message", team.human_id, team.primary_agent_id, asked.reply, asked.id)
    ep.notes["conversation"] = [vars(request)] if asked.ok else []


class Recorded(Options):
    single_agent: bool = False  # judge by the assertions as they are rewritten for one agent


@method(scorer=assess, roles=roles, measure=TEAMS)
async def recorded_conversation(ep: Episode, options: Recorded) -> None:
    """A conversation that took place elsewhere, and is only judged here."""
    ep.notes["single_agent"] = options.single_agent
    if "conversation" not in ep.question.setting:
        raise EpisodeFailed("missing", "there is no conversation for this scenario")
    ep.notes["conversation"] = ep.question.setting["conversation"]
