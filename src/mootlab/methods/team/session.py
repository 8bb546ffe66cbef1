"""A conversation: the simulated user writes, the team answers, and the judge has the last word."""

from dataclasses import replace
from typing import Any

from mootlab.episode import Episode
from mootlab.errors import InputError, unknown
from mootlab.methods.registry import method
from mootlab.methods.team.agent import Log, Worker
from mootlab.methods.team.assessment import TEAMS, assess, roles
from mootlab.methods.team.settings import Teamwork, Work
from mootlab.methods.team.shapes import asked_as
from mootlab.replies import Reply
from mootlab.tasks.scenarios import team_of
from mootlab.tasks.teams import Event, Team
from mootlab.turns import Turn

UNSURE = "unsure"


class UserReply(Reply):
    done: bool = False
    message: str = ""

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"done": "</stop>" in text, "message": text}


class Route(Reply):
    route: str


@method(scorer=assess, roles=roles, measure=TEAMS)
async def team(ep: Episode, options: Teamwork) -> str | None:
    """A supervisor and its specialists. The answer is the last message to the user."""
    return await converse(ep, team_of(ep.question), options)


@method(scorer=assess, roles=roles, measure=TEAMS)
async def single_agent(ep: Episode, options: Work) -> str | None:
    """The baseline: one agent with all of the team's instructions and tools."""
    ep.notes["single_agent"] = True
    whole = team_of(ep.question)
    alone = whole.alone(ep.render("team/single_agent", team=whole))
    return await converse(ep, alone, Teamwork(**dict(options)))


async def converse(ep: Episode, team: Team, options: Teamwork) -> str | None:
    tools = {name for own in team.tools.values() for name in own}
    for name in sorted(options.bind.keys() - tools):
        raise InputError(f"bind, for {ep.question.id}: {unknown('tool', name, tools)}")
    supervisor = Worker(ep, team, options, (), team.primary_agent_id)
    log: Log = []
    answer = None
    ep.notes["ended"] = "turn_limit"
    try:
        asked = ep.script("user", "user", ep.question.text)
        if not asked.ok:
            ep.notes["ended"] = f"user_{asked.status}"
            return None
        text = asked.reply
        for left in reversed(range(options.max_user_turns)):
            worker = await _routed(ep, supervisor, team, text, asked, log) if options.routing else supervisor
            message = Event("message", team.human_id, worker.name, text, asked.id)
            answered = await _serve(ep, worker, supervisor, message, asked, log)
            if not answered:
                ep.notes["ended"] = supervisor.failure
                break
            answer = answered[0].content
            if not left:
                break
            asked = await _user(ep, [event for event in log if event.reaches(team.human_id)], answered[1])
            if not asked.ok or asked.reply.done:
                ep.notes["ended"] = "done" if asked.ok else f"user_{asked.status}"
                break
            text = asked.reply.message
    finally:
        ep.notes["conversation"] = [vars(event) for event in log]
    return answer


async def _serve(
    ep: Episode, worker: Worker, supervisor: Worker, message: Event, cause: Turn, log: Log
) -> tuple[Event, Turn] | None:
    """A specialist that is routed to is told what the user said before; the supervisor remembers the exchange."""
    earlier = [event for event in log if event.reaches(message.source) and not event.reaches(worker.name)]
    log.append(message)
    if worker is not supervisor:
        briefed = replace(message, content=ep.render("team/routed", earlier=earlier, message=message))
        answered = await worker.answer(briefed, cause, log)
        if answered:
            supervisor.hear(message, cause)
            supervisor.hear(*answered)
            return answered
    return await supervisor.answer(message, cause, log)


async def _routed(ep: Episode, supervisor: Worker, team: Team, text: str, cause: Turn, log: Log) -> Worker:
    """Anything but a clear choice of one specialist goes to the supervisor."""
    names = [link.agent_id for link in supervisor.links]
    if not names:
        return supervisor
    turn = await ep.ask(
        "router",
        "route",
        prompt="team/route",
        reply=asked_as(Route, route={"type": "string", "enum": [*names, UNSURE]}),
        sees=[cause],
        reasks=0,
        links=supervisor.links,
        events=[event for event in log if event.reaches(team.human_id)],
        request=text,
    )
    worker = supervisor.specialist(turn.reply.route) if turn.ok and turn.reply.route in names else supervisor
    turn.notes |= {"route": worker.name, "routed": worker is not supervisor}
    return worker


async def _user(ep: Episode, events: Log, cause: Turn) -> Turn:
    def says_something(reply: UserReply) -> None:
        if not reply.done and not reply.message.strip():
            raise ValueError("it is not done, and yet has no message")

    return await ep.ask(
        "user",
        "user",
        prompt="team/user",
        reply=UserReply,
        sees=[cause],
        check=says_something,
        charged=False,
        goals=ep.question.setting["goals"],
        events=events,
    )
