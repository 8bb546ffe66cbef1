"""What every debate shares: agents answer alone, talk for some rounds, and a decision is taken."""

from collections.abc import Awaitable, Callable
from typing import Annotated

from pydantic import AfterValidator, Field

from mootlab.episode import Episode, Turn
from mootlab.methods.registry import Decision
from mootlab.methods.stopping import Stopping
from mootlab.methods.voting import vote
from mootlab.options import Registry
from mootlab.replies import Answer

Agents = Annotated[int, Field(ge=1, le=1000)]
States = list[Turn]  # each agent's latest usable answer, or its failed opening

DECISIONS: Registry[Callable[[Episode, States], Awaitable[Decision]]] = Registry("decision")


class Panel(Stopping):
    agents: Agents = 3
    rounds: Annotated[int, Field(ge=0, le=1000)] = 2
    decision: Annotated[str, AfterValidator(DECISIONS.known)] = "vote"


async def opening(ep: Episode, agents: int) -> States:
    return await ep.each(agents, lambda agent: ep.ask(agent, "solve"))


async def deliberate(
    ep: Episode,
    panel: Panel,
    play: Callable[[int, States], Awaitable[States]],
    start: Callable[[Episode, int], Awaitable[States]] = opening,
) -> Decision:
    """`play` turns one round's states into the next one's."""
    states = await start(ep, panel.agents)
    for round in range(1, panel.rounds + 1):
        if panel.stops(ep, states, round):
            break
        states = await play(round, states)
    return await DECISIONS[panel.decision](ep, states)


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
