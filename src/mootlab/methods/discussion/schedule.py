"""A discussion's schedule: its paradigm, and a judge who steps in when a turn leaves the draft worse."""

import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from mootlab.episode import Episode
from mootlab.methods.decisions import Consensus
from mootlab.methods.discussion.board import DraftBoard, contribute
from mootlab.methods.panel import Sweep
from mootlab.methods.topologies import Neighbours
from mootlab.replies import Reply
from mootlab.tasks.grading import score
from mootlab.turns import Agent, Turn

REGENERATIONS = 2  # of one turn; the last attempt stands


class Preference(Reply):
    reasoning: str = ""
    better: Literal["A", "B", "equal"]

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        marks = re.findall(r"\[\[([AB])\]\]", text)
        return {"better": marks[-1]} if marks else super().from_prose(text)


class Advice(Reply):
    reasoning: str

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"reasoning": text}


async def schedule(board: DraftBoard) -> AsyncGenerator[Sweep]:
    """One turn of the paradigm. If the judge objects to it, it is held again, or advice follows."""
    options, before, neighbours = board.options, board.latest(), next(board.neighbourhoods)
    for left in reversed(range(1 + REGENERATIONS)):
        for sweep in _sweeps(board, neighbours):
            yield sweep
        if not options.intervention or board.has_consensus() or not await _objects(board, before):
            return
        if options.intervention == "policy":
            if board.round != board.rounds[-1]:
                said = [message.turn for message in board.messages if message.turn.round == board.round]
                yield Sweep(_advise, {"judge": said}, {"judge": board.seats}, together=False)
            return
        if left:
            board.discard()


def _sweeps(board: DraftBoard, neighbours: Neighbours) -> Iterator[Sweep]:
    options, seats = board.options, board.seats
    drafts_alone = options.independent_drafts == "all" or (options.independent_drafts, board.round) == ("first", 0)
    blind = set(seats) if drafts_alone else set()
    watched = isinstance(board.decider, Consensus) and options.order.check == "message"

    def heard_by(agent: Agent) -> list[Turn]:
        return [] if agent in blind else board.remembered(agent)

    def linked(speaker: Agent, listener: Agent) -> bool:
        between_panelists = isinstance(speaker, int) and isinstance(listener, int) and speaker != listener
        return not between_panelists or speaker in neighbours[int(listener)]

    for phase, audiences in options.order.turn(len(seats), options.debate_rounds):
        speak = partial(contribute, phase.act)
        reaches = {
            seats[speaker]: [seats[seat] for seat in sorted(audience) if linked(seats[speaker], seats[seat])]
            for speaker, audience in audiences.items()
        }
        together = phase.together or blind.issuperset(reaches)
        hears = {agent: heard_by(agent) for agent in reaches if together}
        if together and not watched:
            yield Sweep(speak, hears, reaches)
        else:  # where any message may be the last, even those who speak together are asked one by one
            for agent in reaches:
                heard = hears[agent] if together else heard_by(agent)
                yield Sweep(speak, {agent: heard}, reaches, together=False, may_end=watched)
        if options.independent_drafts == "first":
            blind -= set(reaches)


async def _objects(board: DraftBoard, before: Turn | None) -> bool:
    """Whether the judge intervenes. The comparison is noted; `worse` is None when it could not be made."""
    ep, options, after, round = board.ep, board.options, board.latest(), board.round
    if before is None or after is None:
        return False
    if options.judge_metric:
        worse = _scores_lower(ep, options.judge_metric, before, after)
    else:
        worse = before.answer != after.answer and await _seems_worse(ep, before, after, round)
    objection = options.always_intervene or bool(worse)
    noted = {"turn": round + 1, "before": before.id, "after": after.id, "worse": worse, "objected": objection}
    ep.notes.setdefault("judgements", []).append(noted)
    return objection


async def _advise(board: DraftBoard, agent: Agent, said: Sequence[Turn]) -> Turn:
    turn = await board.ep.ask(
        agent,
        "advise",
        prompt="discussion/advise",
        reply=Advice,
        sees=said,
        round=board.round,
        pressed=False,
        history=said,
    )
    turn.notes["act"] = "judge"
    return turn


def _scores_lower(ep: Episode, metric: str, before: Turn, after: Turn) -> bool | None:
    item = ep.oracle()
    item = replace(item, metadata=item.metadata | {"metric": metric})
    old, new = (score(item, turn.answer, turn.said) for turn in (before, after))
    return None if old is None or new is None else new < old


async def _seems_worse(ep: Episode, before: Turn, after: Turn, round: int) -> bool | None:
    """The order is seeded, since judges favour a position."""
    pair = [before, after] if ep.rng("judge", round).random() < 0.5 else [after, before]
    turn = await ep.ask(
        "judge", "compare", prompt="discussion/compare", reply=Preference, sees=pair, round=round, pressed=False
    )
    return turn.reply.better == ("A" if pair[0] is before else "B") if turn.ok else None
