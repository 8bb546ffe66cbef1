"""Du et al. (2023): each agent keeps its own chat, and is given the last answers of all the others."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial

from mootlab.episode import Episode
from mootlab.methods.debate import Rounds, opening
from mootlab.methods.panel import Board, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.registry import Decision, method
from mootlab.turns import Agent, Turn


class Chats(Panel):
    rounds: Rounds = 1


async def reply_in_chat(prompt: str, board: Board, agent: Agent, heard: Sequence[Turn]) -> Turn:
    return await board.ep.ask(agent, "revise", prompt=prompt, sees=heard, after=board.last(agent), round=board.round)


async def chats(prompt: str, board: Board) -> AsyncGenerator[Sweep]:
    others = {seat: [*board[:seat], *board[seat + 1 :]] for seat in range(len(board))}
    yield Sweep(partial(reply_in_chat, prompt), others) if board.round else await opening(board)


@method(roles=Panel.roles, measure=measure_panel)
async def du_debate(ep: Episode, options: Chats) -> Decision:
    return await deliberate(Board(ep, options, range(1 + options.rounds)), partial(chats, "literature/du"))
