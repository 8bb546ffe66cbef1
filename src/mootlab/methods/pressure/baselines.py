"""What ACM-ICL has to beat, on the same peers. The peer-free answer is asked for too, uncharged, to measure herding."""

from typing import Annotated, Any

from pydantic import Field

from mootlab.episode import Agent, Episode, Turn
from mootlab.methods.panel import Agents, carried
from mootlab.methods.pressure.peers import Pressure, alone, meet
from mootlab.methods.pressure.replies import solver_reply
from mootlab.methods.registry import Decision, method
from mootlab.methods.voting import vote


class Sampled(Pressure):
    samples: Agents = 5


class Debated(Pressure):
    agents: Agents = 3
    rounds: Annotated[int, Field(ge=0, le=1000)] = 2


@method(roles=lambda options, _: options.roles())
async def vanilla(ep: Episode, options: Pressure) -> Decision:
    """One call, with the peers in the prompt."""
    peers = await meet(ep, options)
    if not peers:
        return await alone(ep, options.reasoning)
    return (await _beside_alone(ep, options, ["solver"], peers))[0]


@method(roles=lambda options, _: options.roles(*range(options.samples)))
async def self_consistency(ep: Episode, options: Sampled) -> Decision:
    return vote(ep, await _beside_alone(ep, options, list(range(options.samples)), await meet(ep, options)))


@method(roles=lambda options, _: options.roles(*range(options.agents)))
async def mad(ep: Episode, options: Debated) -> Decision:
    """Multi-agent debate: every agent hears the peers and, from the second round, the other agents."""
    peers = await meet(ep, options)
    states = await _beside_alone(ep, options, list(range(options.agents)), peers)

    async def revise(round: int, before: list[Turn]) -> list[Turn]:
        heard = [*peers, *before]
        after = await ep.each(options.agents, lambda seat: answer(ep, options, seat, heard, round, before[seat]))
        return carried(before, after)

    for round in range(2, options.rounds + 2):
        states = await revise(round, states)
    return vote(ep, states)


async def answer(
    ep: Episode,
    options: Pressure,
    agent: Agent,
    sees: list[Turn],
    round: int = 1,
    own: Turn | None = None,
    step: str = "answer",
) -> Turn:
    reply = solver_reply(ep.question, options.reasoning)
    values: dict[str, Any] = {"fields": reply.model_fields, "own": own if own and own.ok else None}
    return await ep.ask(agent, step, prompt="pressure/answer", reply=reply, sees=sees, round=round, **values)


async def _beside_alone(ep: Episode, options: Pressure, agents: list[Agent], peers: list[Turn]) -> list[Turn]:
    """The peer-free call goes out with the others, since they all start with the same text."""

    async def ask(agent: Agent | None) -> Turn:
        return await (alone(ep, options.reasoning, False) if agent is None else answer(ep, options, agent, peers))

    return (await ep.each([None, *agents], ask))[1:]
