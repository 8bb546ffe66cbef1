"""Plain debate: each round, every agent reads its neighbours' answers and answers again."""

from typing import Self

import numpy as np
from pydantic import model_validator

from mootlab.episode import Episode, Turn
from mootlab.methods.panel import Panel, States, carried, deliberate
from mootlab.methods.registry import Decision, method
from mootlab.methods.topologies import Network, speakers


class Debate(Panel, Network):
    @model_validator(mode="after")
    def _graph_exists(self) -> Self:
        self.draw(self.agents, np.random.default_rng(0))
        return self


@method(roles=Panel.roles)
async def debate(ep: Episode, options: Debate) -> Decision:
    graphs = options.graphs(ep, options.agents)

    async def play(round: int, states: States) -> States:
        edges = next(graphs)

        async def revise(agent: int) -> Turn:
            sees = [states[seat] for seat in sorted([agent, *speakers(edges, agent)])]
            return await ep.ask(agent, "revise", sees=sees, round=round)

        return carried(states, await ep.each(options.agents, revise))

    return await deliberate(ep, options, play)
