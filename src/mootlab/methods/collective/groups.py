"""Who sees whose attempts, step by step."""

from collections.abc import Iterator
from itertools import repeat
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator

from mootlab.episode import Episode
from mootlab.errors import unknown
from mootlab.methods.panel import Agents
from mootlab.methods.topologies import TOPOLOGIES, Edges, Network

Neighbours = list[list[int]]  # for each seat, the seats that it sees


class Group(Network):
    agents: Agents = 1
    topology: str = "clique"  # any that a debate can have, or dynamic, or isolated
    visit_prob: Annotated[float, Field(ge=0, le=1)] = 0.1
    visit_duration: PositiveInt = 5

    @field_validator("topology")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in (known := [*TOPOLOGIES, "dynamic", "isolated"]):
            raise ValueError(unknown("topology", name, known))
        return name

    @model_validator(mode="after")
    def _graph_exists(self) -> Self:
        if self.topology in TOPOLOGIES:
            self.draw(self.agents, np.random.default_rng(0))
        return self

    def neighbourhoods(self, ep: Episode) -> Iterator[Neighbours]:
        if self.topology == "dynamic":
            return self._visiting(ep.rng("visits"), ep.notes.setdefault("visits", []))
        if self.topology == "random":
            return map(self._heard, self.graphs(ep, self.agents))
        return repeat(self._heard([] if self.topology == "isolated" else next(self.graphs(ep, self.agents))))

    def _heard(self, edges: Edges) -> Neighbours:
        heard: Neighbours = [[] for _ in range(self.agents)]
        for speaker, listener in edges:
            heard[listener].append(speaker)
        return heard

    def _visiting(self, rng: np.random.Generator, visits: list[dict[str, Any]]) -> Iterator[Neighbours]:
        """Fixed pairs, of which one agent at a time leaves its own to visit another. An odd agent lives alone."""
        homes = [seat // 2 for seat in range(self.agents)]
        at_home = _together(homes)
        step = 1
        while True:
            keen = np.flatnonzero(rng.random(self.agents) < self.visit_prob)
            if len(keen) == 0 or self.agents <= 2:
                yield at_home
                step += 1
                continue
            visitor = int(rng.choice(keen))
            places = homes.copy()
            places[visitor] = int(rng.choice(sorted(set(homes) - {homes[visitor]})))
            away = _together(places)
            visits.append({"step": step, "visitor": visitor, "hosts": away[visitor]})
            yield from repeat(away, self.visit_duration)
            step += self.visit_duration


def _together(places: list[int]) -> Neighbours:
    seats = range(len(places))
    return [[other for other in seats if other != seat and places[other] == places[seat]] for seat in seats]
