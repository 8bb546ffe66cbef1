"""DyLAN (Liu et al. 2023): a ranker drops the weaker agents, and over two thirds in agreement end the debate."""

from collections.abc import AsyncGenerator
from functools import partial

from mootlab.episode import Episode
from mootlab.methods.ballots import ballot_form, borda
from mootlab.methods.debate import Rounds, revise, solve
from mootlab.methods.decisions import DECISIONS
from mootlab.methods.panel import Board, DecisionName, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.registry import Decision, method
from mootlab.methods.topologies import Agents
from mootlab.methods.voting import tally, vote
from mootlab.turns import Agent, Turn


class Pruned(Panel):
    agents: Agents = 4
    rounds: Rounds = 2
    keep: Agents = 2
    decision: DecisionName = "last_layer"


def layer(board: Board, round: int) -> list[Turn]:
    return [turn for turn in board.said if turn.round == round and turn.answer is not None]


@DECISIONS.register("last_layer")
async def by_last_layer(ep: Episode, board: Board) -> Decision:
    """A vote among those who answered in the last round."""
    return vote(ep, layer(board, board.round) or board)


async def best(board: Board, turns: list[Turn], keep: int) -> list[Turn]:
    """The ranker reads them in a seeded order, which also fills the places that its ballot leaves."""
    shuffled = [turns[at] for at in board.ep.rng("rank", board.round).permutation(len(turns))]
    ask = partial(board.ep.ask, "judge", "rank", prompt="literature/rank", sees=shuffled, pressed=False, keep=keep)
    ballot = await ask(reply=ballot_form("votes", len(turns)), check=lambda reply: borda(reply.votes, len(turns)))
    order = dict.fromkeys([*(ballot.reply.votes if ballot.ok else ()), *range(len(turns))])
    return [shuffled[at] for at in order][:keep]


@method(roles=Panel.roles, measure=measure_panel)
async def dylan(ep: Episode, options: Pruned) -> Decision:
    async def schedule(board: Board) -> AsyncGenerator[Sweep]:
        heard, waiting = layer(board, board.round - 1), list[Agent](range(options.agents))
        if board.round >= 2 and heard:
            heard = await best(board, heard, options.keep) if len(heard) > options.keep + 1 else heard
            waiting = sorted(turn.agent for turn in heard)
        needed = 2 * len(waiting) // 3 + 1
        # No fewer could agree, so asking these at once stops just where asking one at a time would.
        while (more := needed - int(max(tally(layer(board, board.round)).values(), default=0))) > 0 and waiting:
            yield Sweep(revise if board.round else solve, dict.fromkeys(waiting[:more], heard))
            waiting = waiting[more:]
        board.ended = more <= 0

    await options.seat_personas(ep)
    return await deliberate(Board(ep, options, range(1 + options.rounds)), schedule)
