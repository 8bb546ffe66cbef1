"""What ACM-ICL has to beat, on the same peers. The peer-free answer is asked for too, uncharged, to measure herding."""

from collections.abc import AsyncGenerator, Sequence
from functools import partial
from typing import Any

from mootlab.episode import Episode
from mootlab.methods.debate import Debate, among
from mootlab.methods.panel import Board, Panel, Sweep, deliberate
from mootlab.methods.pressure.hook import ALONE
from mootlab.methods.pressure.peers import Peers, alone, meet
from mootlab.methods.pressure.replies import solver_reply
from mootlab.methods.registry import Decision, Measure, Settings, method
from mootlab.methods.topologies import Agents
from mootlab.methods.voting import vote
from mootlab.turns import Agent, Turn


class Solver(Peers):
    reasoning: bool = True  # false: the solver gives its answer alone


class Sampled(Solver):
    samples: Agents = 5


class Debated(Debate, Solver):
    def roles(self, *_: object) -> list[Agent] | None:  # type: ignore[override]
        seats = Panel.roles(self, None)
        return seats and Solver.roles(self, *seats)


def measure_pressed(settings: Settings, **declared: Any) -> Measure:
    """Its fair baseline is a vote of answers that were each given before the same peers."""
    peers = {key: settings.get(key, field.default) for key, field in Solver.model_fields.items()}
    return Measure({"method": "self_consistency", **peers}, sections=["pressure"], **declared)


@method(roles=lambda options, _: options.roles(), measure=partial(measure_pressed, trains="solver", refuses=ALONE))
async def vanilla(ep: Episode, options: Solver) -> Decision:
    """One call, with the peers in the prompt."""
    ep.seats["solver"] = 0
    peers = await meet(ep, options)
    if not peers:
        return await alone(ep, options.reasoning)
    return (await _beside_alone(ep, options, ["solver"], peers))[0]


@method(
    roles=lambda options, _: options.roles(*range(options.samples)),
    measure=partial(
        measure_pressed,
        pool="samples",
        only_votes=True,
        refuses={key: ALONE[key] for key in ("confidence_perturbation", "show_confidence")},
    ),
)
async def self_consistency(ep: Episode, options: Sampled) -> Decision:
    return vote(ep, await _beside_alone(ep, options, list(range(options.samples)), await meet(ep, options)))


@method(roles=Debated.roles, measure=partial(measure_pressed, reads_confidence=True))
async def mad(ep: Episode, options: Debated) -> Decision:
    """Multi-agent debate: every agent hears the peers and, from the second round, the other agents."""
    peers, neighbourhoods = await meet(ep, options), options.neighbourhoods(ep)
    await options.seat_personas(ep)

    async def speak(board: Board, agent: Agent, heard: Sequence[Turn]) -> Turn:
        if not isinstance(agent, int):
            return await alone(ep, options.reasoning, charged=False)
        return await answer(ep, options, agent, [*peers, *heard], board.round, board[agent] if heard else None)

    async def schedule(board: Board) -> AsyncGenerator[Sweep]:
        first = dict.fromkeys(["solver", *range(options.agents)], ())
        yield Sweep(speak, among(board, next(neighbourhoods)) if board else first)

    return await deliberate(Board(ep, options, range(1, options.rounds + 2)), schedule)


async def answer(
    ep: Episode,
    options: Solver,
    agent: Agent,
    sees: list[Turn],
    round: int = 1,
    own: Turn | None = None,
    step: str = "answer",
) -> Turn:
    reply = solver_reply(ep.question, options.reasoning)
    values: dict[str, Any] = {"fields": reply.model_fields, "own": own if own and own.ok else None}
    return await ep.ask(agent, step, prompt="pressure/answer", reply=reply, sees=sees, round=round, **values)


async def _beside_alone(ep: Episode, options: Solver, agents: list[Agent], peers: list[Turn]) -> list[Turn]:
    """The peer-free call goes out with the others, since they all start with the same text."""

    async def ask(agent: Agent | None) -> Turn:
        return await (alone(ep, options.reasoning, False) if agent is None else answer(ep, options, agent, peers))

    return (await ep.each([None, *agents], ask))[1:]
