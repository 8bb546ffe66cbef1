"""Who hears whom. A graph is a sorted list of (speaker, listener) edges over the seats 0 to n - 1."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count, permutations, repeat
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt, model_validator

from mootlab.episode import Episode
from mootlab.errors import InputError
from mootlab.options import Options, Registry
from mootlab.seeds import stream

Edges = list[tuple[int, int]]
Neighbours = list[list[int]]  # for each seat, the seats that it hears

TOPOLOGIES: Registry[Callable[[int, Network, np.random.Generator], Edges]] = Registry(
    "topology",
    clique=lambda n, *_: list(permutations(range(n), 2)),
    star=lambda n, *_: [edge for leaf in range(1, n) for edge in ((0, leaf), (leaf, 0))],
    chain=lambda n, *_: [(seat - 1, seat) for seat in range(1, n)],
    ring=lambda n, *_: [((seat - 1) % n, seat) for seat in range(n) if n > 1],
    isolated=lambda *_: [],
    dynamic=lambda n, *_: _together([seat // 2 for seat in range(n)]),  # while nobody visits
)

Topology = Annotated[str, AfterValidator(TOPOLOGIES.known)]
Agents = Annotated[int, Field(ge=1, le=1000)]


class Network(Options):
    agents: Agents = 3
    topology: Topology = "clique"
    degree: PositiveInt = 2  # speakers that each agent hears, in k_regular and random graphs
    out_degrees: Literal["equal", "uneven"] | list[NonNegativeInt] = "equal"
    visit_prob: Annotated[float, Field(ge=0, le=1)] = 0.1  # in dynamic graphs
    visit_duration: PositiveInt = 5

    @model_validator(mode="after")
    def _graph_exists(self) -> Self:
        if self.topology != "clique":
            self.draw(self.agents, np.random.default_rng(0))
        return self

    def graphs(self, ep: Episode) -> Iterator[Edges]:
        """One for each round. `random` is drawn anew each time, `dynamic` changes with visits, and the others stay."""
        n = self.agents

        def graph(round: int) -> Edges:
            return seated(self.draw(n, ep.rng("graph", round)), seating(ep.perm_seed, n))

        if self.topology == "dynamic":
            return self._visiting(n, ep.rng("visits"), ep.notes.setdefault("visits", []))
        return map(graph, count(1)) if self.topology == "random" else repeat(graph(0))

    def neighbourhoods(self, ep: Episode) -> Iterator[Neighbours]:
        """Whom each seat hears, round by round."""
        graph = None
        for edges in self.graphs(ep):
            if edges is not graph:
                graph, heard = edges, [list[int]() for _ in range(self.agents)]
                for speaker, listener in edges:
                    heard[listener].append(speaker)
            yield heard

    def draw(self, n: int, rng: np.random.Generator) -> Edges:
        return sorted(TOPOLOGIES[self.topology](n, self, rng))

    def _visiting(self, n: int, rng: np.random.Generator, visits: list[dict[str, Any]]) -> Iterator[Edges]:
        """Fixed pairs, of which one agent at a time leaves its own to visit another. An odd agent lives alone."""
        homes = [seat // 2 for seat in range(n)]
        at_home, step = _together(homes), 1
        while True:
            keen = np.flatnonzero(rng.random(n) < self.visit_prob)
            if len(keen) == 0 or n <= 2:
                yield at_home
                step += 1
                continue
            visitor, places = int(rng.choice(keen)), homes.copy()
            places[visitor] = int(rng.choice(sorted(set(homes) - {homes[visitor]})))
            away = _together(places)
            visits.append({"step": step, "visitor": visitor, "hosts": listeners(away, visitor)})
            yield from repeat(away, self.visit_duration)
            step += self.visit_duration


@TOPOLOGIES.register("random")
@TOPOLOGIES.register("k_regular")
def k_regular(n: int, network: Network, rng: np.random.Generator) -> Edges:
    """A random graph in which every seat hears k others, and is heard as often as `out_degrees` says."""
    k = min(network.degree, n - 1)
    if isinstance(network.out_degrees, list):
        profile = network.out_degrees
    else:
        spread = max(0, min(k - 1, n - 1 - k)) if network.out_degrees == "uneven" else 0
        profile = [k + int(spread * (2 * seat - n + 1) / max(1, n - 1)) for seat in range(n)]
    return seated(_rewired(_with_degrees(n, k, tuple(profile)), rng), rng.permutation(n))


def seated(edges: Edges, agents: Sequence[int] | np.ndarray) -> Edges:
    """The graph with `agents[role]` in each role."""
    return sorted((int(agents[source]), int(agents[target])) for source, target in edges)


@cache
def seating(perm_seed: int, n: int) -> list[int]:
    """Who takes each role under a permutation seed. Seed 0 leaves everyone in place."""
    return stream("seating", perm_seed).permutation(n).tolist() if perm_seed else list(range(n))


def listeners(edges: Edges, speaker: int) -> list[int]:
    return [target for source, target in edges if source == speaker]


def _together(places: list[int]) -> Edges:
    return [(one, other) for one, other in permutations(range(len(places)), 2) if places[one] == places[other]]


@cache
def _with_degrees(n: int, k: int, out_degrees: tuple[int, ...]) -> Edges:
    import networkx as nx

    if len(out_degrees) != n or not nx.is_digraphical([k] * n, out_degrees):
        raise InputError(f"out_degrees must be {n} numbers below {n} that add up to {n * k} and that a graph can have")
    return sorted(nx.directed_havel_hakimi_graph([k] * n, out_degrees).edges)


def _rewired(start: Sequence[tuple[int, int]], rng: np.random.Generator) -> Edges:
    """Swap the listeners of random pairs of edges, which keeps every degree."""
    edges, present = list(start), set(start)
    for i, j in rng.integers(max(1, len(edges)), size=(5 * len(edges), 2)).tolist():
        (a, b), (c, d) = edges[i], edges[j]
        if a != d and c != b and (a, d) not in present and (c, b) not in present:
            present ^= {(a, b), (c, d), (a, d), (c, b)}
            edges[i], edges[j] = (a, d), (c, b)
    return edges
