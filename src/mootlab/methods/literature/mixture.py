"""Mixture-of-Agents (Wang et al. 2024): each layer merges all the answers of the one before it."""

from collections.abc import AsyncGenerator, Sequence
from typing import Annotated

from pydantic import Field

from mootlab.episode import Episode
from mootlab.methods.debate import opening
from mootlab.methods.decisions import DECISIONS
from mootlab.methods.panel import Board, DecisionName, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.registry import Decision, method
from mootlab.methods.topologies import Agents
from mootlab.turns import Turn


class Layers(Panel):
    agents: Agents = 6
    layers: Annotated[int, Field(ge=2, le=1000)] = 3  # the last is the aggregator alone
    decision: DecisionName = "aggregate"


async def merge(board: Board, agent: int, heard: Sequence[Turn]) -> Turn:
    return await board.ep.ask(agent, "merge", prompt="literature/merge", sees=heard, round=board.round)


@DECISIONS.register("aggregate")
async def by_aggregator(ep: Episode, board: Board) -> Decision:
    """The agent named "judge" merges the last answers into its own."""
    if not any(turn.ok for turn in board):
        return None
    return await ep.ask("judge", "merge", prompt="literature/merge", sees=board, pressed=False)


async def schedule(board: Board) -> AsyncGenerator[Sweep]:
    yield Sweep(merge, dict.fromkeys(range(len(board)), tuple(board))) if board.round else await opening(board)


@method(roles=Panel.roles, measure=measure_panel)
async def mixture_of_agents(ep: Episode, options: Layers) -> Decision:
    return await deliberate(Board(ep, options, range(options.layers - 1)), schedule)
