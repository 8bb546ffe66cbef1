"""ReConcile (Chen et al. 2023): agents read the answers in groups until they agree, and vote by confidence."""

from collections.abc import AsyncGenerator, Sequence

from mootlab.episode import Episode
from mootlab.methods.debate import Rounds, opening
from mootlab.methods.decisions import DECISIONS
from mootlab.methods.panel import Board, DecisionName, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.registry import Decision, method
from mootlab.methods.stopping import Share
from mootlab.methods.voting import tally, vote
from mootlab.turns import Turn

WEIGHTS = (0.1, 0.3, 0.5, 0.8, 1.0)  # the paper's five, for a confidence of 1 to 5


class RoundTable(Panel):
    rounds: Rounds = 2
    decision: DecisionName = "rescaled_confidence"
    stop_at_agreement: Share | None = 1


@DECISIONS.register("rescaled_confidence")
async def by_rescaled_confidence(ep: Episode, board: Board) -> Decision:
    return vote(ep, board, [WEIGHTS[min(5, max(1, round(turn.confidence or 1))) - 1] for turn in board])


async def reconsider(board: Board, agent: int, heard: Sequence[Turn]) -> Turn:
    support = tally(heard)
    groups = [[turn for turn in heard if turn.answer == answer] for answer in support]
    groups.sort(key=len, reverse=True)
    return await board.ep.ask(agent, "revise", prompt="literature/groups", sees=heard, round=board.round, groups=groups)


async def schedule(board: Board) -> AsyncGenerator[Sweep]:
    yield Sweep(reconsider, dict.fromkeys(range(len(board)), tuple(board))) if board.round else await opening(board)


@method(roles=Panel.roles, measure=lambda settings: measure_panel(settings, shows_confidence=True))
async def reconcile(ep: Episode, options: RoundTable) -> Decision:
    return await deliberate(Board(ep, options, range(1 + options.rounds)), schedule)
