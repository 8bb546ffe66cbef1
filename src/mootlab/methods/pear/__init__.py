"""PEAR (Feng, Xu, Hu and He, 2026): each round, route who critiques whom, critique, and update."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from mootlab.episode import Episode, Turn
from mootlab.errors import warn_once
from mootlab.methods.debate import Debate
from mootlab.methods.panel import Agents, States, carried, deliberate
from mootlab.methods.pear.attacks import Attacks
from mootlab.methods.pear.critiques import Critique, require_a_review, reviews_of, update_after
from mootlab.methods.pear.routing import Router, Standing
from mootlab.methods.registry import Decision, method
from mootlab.methods.topologies import Topology, listeners


class Pear(Attacks, Router, Debate):
    agents: Agents = 5
    rounds: Annotated[int, Field(ge=0, le=1000)] = 3
    topology: Topology = "k_regular"
    out_degrees: Literal["equal", "uneven"] | list[NonNegativeInt] = "uneven"

    @model_validator(mode="after")
    def _can_route(self) -> Self:
        if self.malicious_agent and self.malicious_agent.agent >= self.agents:
            raise ValueError(f"malicious_agent.agent must be a seat from 0 to {self.agents - 1}")
        if inert := self.inert_terms(self.draw(self.agents, np.random.default_rng(0)), self.agents):
            warn_once(
                f"pear: no seating of {self.agents} agents on this {self.topology} graph changes {' or '.join(inert)}, "
                "so routing ignores that. Use a sparser graph with uneven out_degrees."
            )
        return self


@method(roles=Pear.roles)
async def pear(ep: Episode, options: Pear) -> Decision:
    n = options.agents
    influence, graphs = [1 / n] * n, options.graphs(ep, n)
    ep.notes |= {"routes": [], "critiques": []}

    async def start(ep: Episode, agents: int) -> States:
        adversary = options.malicious_agent
        turns = await ep.each(
            agents, lambda i: adversary.open(ep) if adversary and i == adversary.agent else ep.ask(i, "solve")
        )
        return options.tampered(ep, turns, 0)

    async def play(round: int, states: States) -> States:
        standing = Standing([state.answer for state in states], [state.confidence or 1 for state in states], influence)
        route = options.route(next(graphs), standing, ep.rng("route", round))
        written = await ep.each(n, lambda i: _critique(ep, options, i, listeners(route.edges, i), states, round))
        critiques = [critique for some in written for critique in some]
        if noise := options.critique_noise:
            critiques = [noise.apply(ep, critique, n, round) for critique in critiques]
        updates = await ep.each(n, lambda i: _update(ep, i, states[i], critiques, round))
        states = carried(states, options.tampered(ep, updates, round))
        influence[:] = options.influence_after(route.edges, standing, [state.answer for state in states])
        ep.notes["routes"].append(vars(route) | {"influence": list(influence)})
        ep.notes["critiques"] += [[round, c.source, c.target, c.noise, _decision(c, updates)] for c in critiques]
        return states

    return await deliberate(ep, options, play, start)


async def _critique(
    ep: Episode, options: Pear, source: int, targets: list[int], states: States, round: int
) -> list[Critique]:
    targets = [target for target in targets if states[target].ok]
    if not targets:
        return []
    turn = await ep.ask(
        source,
        "critique",
        prompt="pear/critique",
        sees=[states[seat] for seat in (source, *targets)],
        round=round,
        reply=reviews_of(tuple(targets)),
        check=require_a_review,
        targets=targets,
        adversary=options.is_adversary(source),
    )
    reviews = {target: turn.reply.reviews.of(target) for target in targets if turn.ok}
    return [Critique(source, to, source, states[source].said, review, turn) for to, review in reviews.items() if review]


async def _update(ep: Episode, agent: int, state: Turn, critiques: list[Critique], round: int) -> Turn:
    inbox = [critique for critique in critiques if critique.target == agent and critique.noise != "dropped"]
    return await ep.ask(
        agent,
        "update",
        prompt="pear/update",
        sees=[state, *(critique.turn for critique in inbox)],
        round=round,
        reply=update_after(tuple(sorted({critique.credited for critique in inbox}))),
        state=state,
        critiques=inbox,
    )


def _decision(critique: Critique, updates: list[Turn]) -> str:
    """What the target made of a critique; empty if it never saw it or did not say."""
    update = updates[critique.target]
    if critique.noise == "dropped" or not update.ok:
        return ""
    response = update.reply.critique_response.of(critique.credited)
    return response.decision if response else ""
