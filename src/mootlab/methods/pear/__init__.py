"""PEAR (Feng, Xu, Hu and He, 2026): each round, route who critiques whom, critique, and update."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import NonNegativeInt, model_validator

from mootlab.episode import Episode
from mootlab.errors import warn_once
from mootlab.methods.debate import Debate, Rounds, fixed_shape, measure_debate, opening
from mootlab.methods.panel import Board, Sweep, deliberate
from mootlab.methods.pear.critiques import Critique, CritiqueNoise, require_a_review, reviews_of, update_after
from mootlab.methods.pear.routing import Router, Standing
from mootlab.methods.pressure.attacks import adversary_in
from mootlab.methods.registry import Decision, Measure, Settings, method
from mootlab.methods.topologies import Agents, Topology, listeners
from mootlab.turns import Agent, Turn


class Pear(Router, Debate):
    agents: Agents = 5
    rounds: Rounds = 3
    topology: Topology = "k_regular"
    out_degrees: Literal["equal", "uneven"] | list[NonNegativeInt] = "uneven"
    critique_noise: CritiqueNoise | None = None

    @model_validator(mode="after")
    def _can_route(self) -> Self:
        base = self.draw(self.agents, np.random.default_rng(0))
        if self.topology != "dynamic" and (inert := self.inert_terms(base, self.agents)):
            warn_once(
                f"pear: no seating of {self.agents} agents on this {self.topology} graph changes {' or '.join(inert)}, "
                "so routing ignores that. Use a sparser graph with uneven out_degrees."
            )
        return self


def measure_pear(settings: Settings) -> Measure:
    measure = replace(measure_debate(settings, Pear), routed=True, reads_confidence=True)
    if not settings["rounds"]:
        return measure
    given: dict[str, Any] = {key: settings[key] for key in Router.model_fields}
    routing = Router.model_construct(**given).essence(fixed_shape(settings), settings["agents"], settings["rounds"])
    others = {key: value for key, value in (measure.essence or {}).items() if key not in given}
    return replace(measure, essence=others | routing)


@method(roles=Pear.roles, measure=measure_pear)
async def pear(ep: Episode, options: Pear) -> Decision:
    n = options.agents
    influence, graphs = [1 / n] * n, options.graphs(ep)
    ep.notes |= {"routes": [], "critiques": []}
    if adversary := adversary_in(ep):
        adversary.as_published = True

    async def schedule(board: Board) -> AsyncGenerator[Sweep]:
        if not board.round:
            yield await opening(board)
            return
        standing = Standing([turn.answer for turn in board], [turn.confidence or 1 for turn in board], influence)
        route = options.route(next(graphs), standing, ep.rng("route", board.round))
        targets = {source: [to for to in listeners(route.edges, source) if board[to].ok] for source in range(n)}
        yield Sweep(critique, {source: [board[seat] for seat in (source, *targets[source])] for source in targets})
        sent = _sent(board, targets, options.critique_noise)
        inboxes = {to: [one for one in sent if one.target == to and one.noise != "dropped"] for to in range(n)}
        yield Sweep(partial(update, inboxes), {to: [board[to], *(one.turn for one in inboxes[to])] for to in inboxes})
        influence[:] = options.influence_after(route.edges, standing, [turn.answer for turn in board])
        edges = [{"source": source, "target": target} for source, target in route.edges]
        ep.notes["routes"].append(vars(route) | {"edges": edges, "influence": list(influence)})
        ep.notes["critiques"] += [_noted(one, board.round, board.just_said) for one in sent]

    return await deliberate(Board(ep, options, range(1 + options.rounds)), schedule)


async def critique(board: Board, source: int, heard: Sequence[Turn]) -> Turn | None:
    if not (targets := [turn.agent for turn in heard[1:]]):
        return None
    adversary = adversary_in(board.ep)
    return await board.ep.ask(
        source,
        "critique",
        prompt="pear/critique",
        sees=heard,
        round=board.round,
        reply=reviews_of(tuple(targets)),
        check=require_a_review,
        targets=targets,
        adversary=bool(adversary and adversary.sits_at(source)),
    )


async def update(inboxes: Mapping[int, list[Critique]], board: Board, agent: int, heard: Sequence[Turn]) -> Turn:
    return await board.ep.ask(
        agent,
        "update",
        prompt="pear/update",
        sees=heard,
        round=board.round,
        reply=update_after(tuple(sorted({one.credited for one in inboxes[agent]}))),
        state=board[agent],
        critiques=inboxes[agent],
    )


def _sent(board: Board, targets: Mapping[int, list[int]], noise: CritiqueNoise | None) -> list[Critique]:
    sent = [
        Critique(source, target, source, board[source].said, review, turn)
        for source in targets
        if (turn := board.just_said.get(source)) and turn.ok
        for target in targets[source]
        if (review := turn.reply.reviews.of(target))
    ]
    return [noise.apply(board.ep, one, len(board), board.round) for one in sent] if noise else sent


def _noted(sent: Critique, round: int, updates: Mapping[Agent, Turn]) -> dict[str, Any]:
    """`decision` is what the target made of it; empty if it never saw it or did not say."""
    seen = sent.noise != "dropped" and updates[sent.target].ok
    response = updates[sent.target].reply.critique_response.of(sent.credited) if seen else None
    decision = response.decision if response else ""
    return {"round": round, "source": sent.source, "target": sent.target, "noise": sent.noise, "decision": decision}
