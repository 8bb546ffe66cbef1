"""What every debate shares: agents answer alone, talk for some rounds, and a decision is taken."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from pydantic import AfterValidator, Field

from mootlab.episode import Agent, Episode, Turn
from mootlab.errors import unknown
from mootlab.methods.personas import Casting
from mootlab.methods.protocols import PROTOCOLS, Consensus, Poll, commonest
from mootlab.methods.registry import Decision
from mootlab.methods.stopping import Stopping
from mootlab.methods.voting import tally, vote
from mootlab.options import Registry
from mootlab.replies import Answer

Agents = Annotated[int, Field(ge=1, le=1000)]
States = list[Turn]  # each agent's latest usable answer, or its failed opening

DECISIONS: Registry[Callable[[Episode, States], Awaitable[Decision]]] = Registry("decision")


def _known_decision(name: str) -> str:
    if name not in DECISIONS and name not in PROTOCOLS:
        raise ValueError(unknown("decision", name, [*DECISIONS, *PROTOCOLS]))
    return name


class Panel(Stopping, Casting):
    agents: Agents = 3
    rounds: Annotated[int, Field(ge=0, le=1000)] = 2
    decision: Annotated[str, AfterValidator(_known_decision)] = "vote"

    def roles(self, _: object) -> list[Agent] | None:
        parts = [DECISIONS[self.decision]] if self.decision in DECISIONS else []
        return self.agents_with("judge", "solver", "skeptic", parts=parts)


async def opening(ep: Episode, agents: int) -> States:
    return await ep.each(agents, lambda agent: ep.ask(agent, "solve"))


async def deliberate(
    ep: Episode,
    panel: Panel,
    play: Callable[[int, States], Awaitable[States]],
    start: Callable[[Episode, int], Awaitable[States]] = opening,
) -> Decision:
    """`play` turns one round's states into the next one's."""
    await panel.cast(ep)
    states, turns = await start(ep, panel.agents), 1
    if panel.skips(ep, states):
        return vote(ep, states)
    for round in range(1, panel.rounds + 1):
        if panel.stops(ep, states, round):
            break
        if _consensus(panel, states, turns):
            ep.notes["stopped_before"] = round
            break
        states, turns = await play(round, states), turns + 1
    if panel.decision in DECISIONS:
        return await DECISIONS[panel.decision](ep, states)
    ep.notes["turns"] = turns
    if isinstance(protocol := PROTOCOLS[panel.decision], Consensus):
        return commonest(ep, states, decided=_consensus(panel, states, turns)).close(ep)
    return (await Poll.on(ep, protocol, states, panel.agents, turns - 1).decide()).close(ep)


def _consensus(panel: Panel, states: States, turn: int) -> bool:
    """Whether the decision is a threshold that the commonest answer has reached."""
    if not isinstance(protocol := PROTOCOLS.get(panel.decision), Consensus):
        return False
    return protocol.reached(max(tally(states).values(), default=0) / len(states), len(states), turn)


def carried(before: States, after: list[Turn]) -> States:
    """An agent whose new reply is unusable keeps its last state."""
    return [new if new.ok else old for old, new in zip(before, after, strict=True)]


@DECISIONS.register("vote")
async def by_vote(ep: Episode, states: States) -> Decision:
    return vote(ep, states)


@DECISIONS.register("confidence")
async def by_confidence(ep: Episode, states: States) -> Decision:
    return vote(ep, states, [state.confidence or 0 for state in states])


@DECISIONS.register("llm_judge")
async def by_judge(ep: Episode, states: States) -> Decision:
    """The agent named "judge" reads the final answers, in a seeded order, and gives its own."""
    if not any(state.ok for state in states):
        return None
    shuffled = [states[seat] for seat in ep.rng("judge").permutation(len(states))]
    return await ep.ask("judge", "judge", sees=shuffled, reply=Answer)
