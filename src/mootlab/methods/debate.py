"""Plain debate, in which every agent reads its neighbours' answers and answers again, and what it has to beat."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from mootlab.episode import Episode
from mootlab.methods.decisions import DECISIONS, WEIGH_CONFIDENCE, Consensus
from mootlab.methods.panel import Board, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.pressure.attacks import adversary_in
from mootlab.methods.pressure.hook import ALONE, Pressure
from mootlab.methods.registry import Decision, Measure, Settings, method
from mootlab.methods.topologies import TOPOLOGIES, Agents, Edges, Network
from mootlab.options import is_ours
from mootlab.turns import Turn

Rounds = Annotated[int, Field(ge=0, le=1000)]


class Vote(Panel):
    agents: Agents = 5


class Debate(Panel, Network):
    rounds: Rounds = 2


async def solve(board: Board, agent: int, _: Sequence[Turn]) -> Turn:
    adversary = adversary_in(board.ep)
    return await (adversary.open() if adversary and adversary.sits_at(agent) else board.ep.ask(agent, "solve"))


async def revise(board: Board, agent: int, heard: Sequence[Turn]) -> Turn:
    return await board.ep.ask(agent, "revise", sees=heard, round=board.round)


async def opening(board: Board) -> Sweep:
    """Everyone takes a persona, if there are any, and answers alone."""
    await board.options.seat_personas(board.ep)
    return Sweep(solve, dict.fromkeys(range(board.options.agents), ()))


def among(board: Board, neighbours: list[list[int]]) -> dict[int, list[Turn]]:
    """What each seat hears: its own answer and its neighbours'."""
    return {agent: [board[seat] for seat in sorted([agent, *heard])] for agent, heard in enumerate(neighbours)}


def measure_vote(settings: Settings) -> Measure:
    decision = settings.get("decision", "vote")
    refuses = {"stop_at_agreement": "there are no rounds for it to save"}
    if decision == "vote" or isinstance(DECISIONS.get(decision), Consensus):
        refuses["gate"] = f"a gate falls back on a plain vote, and `{decision}` costs no more"
        refuses |= dict.fromkeys(
            ["confidence_perturbation", "show_confidence"],
            f"nobody hears another agent, and `{decision}` does not weigh confidence",
        )
    return Measure(
        pool="agents"
        if decision in ("vote", "pick") and not (settings.get("personas") or settings.get("gate"))
        else "",
        only_votes=decision == "vote",
        reads_confidence=decision in WEIGH_CONFIDENCE,
        refuses=refuses,
    )


def measure_debate(settings: Settings, network: type[Network] = Debate) -> Measure:
    """With no rounds it is a vote, and graphs that are complete are all the same graph."""
    measure = measure_panel(settings)
    if settings.get("rounds") == 0:
        idle = network.model_fields.keys() - Vote.model_fields.keys() | {"stop_at_agreement"}
        essence = {key: value for key, value in settings.items() if key not in idle} | {"method": "cot_sc"}
        return replace(measure, only_votes=settings.get("decision") == "vote", essence=essence)
    essence, edges = dict(settings), fixed_shape(settings)
    if edges is not None and len(edges) == settings["agents"] * (settings["agents"] - 1):
        essence["topology"] = "clique"
    used = {"k_regular": "degree out_degrees", "random": "degree out_degrees", "dynamic": "visit_prob visit_duration"}
    if is_ours(TOPOLOGIES.get(essence.get("topology", ""))):
        for key in Network.model_fields.keys() - {"agents", "topology", *used.get(essence["topology"], "").split()}:
            essence.pop(key, None)
    if settings.get("visit_prob") == 0:
        essence.pop("visit_duration", None)
    return replace(measure, essence=essence)


def fixed_shape(settings: Settings) -> Edges | None:
    """A graph with the degrees that every round's has; None if they may vary."""
    if not is_ours(TOPOLOGIES.get(settings.get("topology", ""))) or settings["topology"] == "dynamic":
        return None
    given: dict[str, Any] = {key: settings[key] for key in Network.model_fields if key in settings}
    return Network.model_construct(**given).draw(settings["agents"], np.random.default_rng(0))


@method(roles=Panel.roles, measure=measure_debate)
async def debate(ep: Episode, options: Debate) -> Decision:
    neighbourhoods = options.neighbourhoods(ep)

    async def schedule(board: Board) -> AsyncGenerator[Sweep]:
        yield Sweep(revise, among(board, next(neighbourhoods))) if board.round else await opening(board)

    return await deliberate(Board(ep, options, range(1 + options.rounds)), schedule)


@method(roles=Panel.roles, measure=measure_vote)
async def cot_sc(ep: Episode, options: Vote) -> Decision:
    """Self-consistency: independent answers, then a decision."""

    async def schedule(board: Board) -> AsyncGenerator[Sweep]:
        yield await opening(board)

    return await deliberate(Board(ep, options, range(1)), schedule)


@method(roles=[0], measure=Measure(pool="agents", only_votes=True, refuses=ALONE))
async def cot(ep: Episode) -> Turn:
    """One reasoned answer: the same call as the first agent's opening in every debate."""
    return await ep.ask(0, "solve")


@method(name="random", roles=[], measure=Measure(None, refuses=dict.fromkeys(Pressure.keys(), "no agent is asked")))
async def guess(ep: Episode) -> str | None:
    """Chance, with no call: any option, or else the reference of any item in the study."""
    answers = ep.question.choices or ep.oracle_answers()
    return answers[int(ep.rng("guess").integers(len(answers)))] if answers else None
