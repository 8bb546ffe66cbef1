"""Liang et al. (2023): one side answers, the other opposes it, and a moderator may end the debate after any round."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Literal

from mootlab.episode import Episode
from mootlab.methods.debate import Rounds, solve
from mootlab.methods.decisions import DECISIONS, by_judge
from mootlab.methods.literature.du import reply_in_chat
from mootlab.methods.panel import Board, DecisionName, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.registry import Decision, method
from mootlab.replies import AnswerText, Reply
from mootlab.turns import Agent, Turn

rebut, oppose = (partial(reply_in_chat, f"literature/{name}") for name in ("rebut", "oppose"))


class Ruling(Reply):
    reasoning: str = ""
    answer: AnswerText
    settled: bool


class Opposed(Panel):
    agents: Literal[2] = 2
    rounds: Rounds = 2
    decision: DecisionName = "moderator"


async def moderate(board: Board, agent: Agent, heard: Sequence[Turn]) -> Turn:
    ask = partial(board.ep.ask, agent, "moderate", prompt="literature/moderate", reply=Ruling, pressed=False)
    ruling = await ask(sees=heard, after=board.last(agent), round=board.round)
    board.ended = ruling.ok and ruling.reply.settled
    return ruling


@DECISIONS.register("moderator")
async def by_moderator(ep: Episode, board: Board) -> Decision:
    """Its ruling if it ended the debate. If not, a fresh judge decides between the opening arguments."""
    ruling = board.last("judge") if board.ended else None
    return ruling or await by_judge(ep, board.said[: len(board)])


async def schedule(board: Board) -> AsyncGenerator[Sweep]:
    if not board.round:
        await board.options.seat_personas(board.ep)
    yield Sweep(rebut if board.round else solve, {0: board[1:]})
    yield Sweep(rebut if board.round else oppose, {1: board[:1]})
    yield Sweep(moderate, {"judge": list(board)})


@method(roles=Panel.roles, measure=measure_panel)
async def liang_debate(ep: Episode, options: Opposed) -> Decision:
    return await deliberate(Board(ep, options, range(1 + options.rounds)), schedule)
