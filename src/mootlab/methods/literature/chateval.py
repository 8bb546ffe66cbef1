"""ChatEval (Chan et al. 2023): referees in different roles talk in turn, at once, or through a summariser."""

from collections.abc import AsyncGenerator, Sequence
from typing import Literal

from mootlab.episode import Episode
from mootlab.methods.debate import Rounds, solve
from mootlab.methods.panel import Board, Panel, Sweep, deliberate, measure_panel
from mootlab.methods.personas import PERSONAS, Persona
from mootlab.methods.registry import Decision, method
from mootlab.methods.topologies import Agents
from mootlab.replies import Remark
from mootlab.turns import Agent, Turn

REFEREES = {
    "General public": "You are an interested reader with no special training, who forms an opinion unaided.",
    "Critic": "You question the others' judgements, and offer another where theirs are weak.",
    "News author": "You check every claim against the source.",
    "Psychologist": "You attend to how people think and behave.",
    "Scientist": "You ask for method and evidence.",
}


@PERSONAS.register("referee")
async def referee(ep: Episode, earlier: Sequence[Persona]) -> Persona:
    return Persona(*list(REFEREES.items())[len(earlier) % len(REFEREES)])


class Referees(Panel):
    agents: Agents = 2
    rounds: Rounds = 1
    personas: str | list[str] | None = "referee"
    talk: Literal["one_by_one", "simultaneous", "summarised"] = "one_by_one"


async def speak(board: Board, agent: int, heard: Sequence[Turn]) -> Turn:
    if not heard:
        return await solve(board, agent, heard)
    return await board.ep.ask(agent, "revise", prompt="literature/referee", sees=heard, round=board.round)


async def summarise(board: Board, agent: Agent, heard: Sequence[Turn]) -> Turn:
    prompt = "literature/summarise"
    return await board.ep.ask(agent, "summarise", prompt=prompt, reply=Remark, sees=heard, pressed=False)


@method(roles=Panel.roles, measure=measure_panel)
async def chateval(ep: Episode, options: Referees) -> Decision:
    async def schedule(board: Board) -> AsyncGenerator[Sweep]:
        seats, summarised = range(options.agents), options.talk == "summarised"
        if summarised and board.round:
            yield Sweep(summarise, {"judge": list(board)})
        for speakers in [[seat] for seat in seats] if options.talk == "one_by_one" else [list(seats)]:
            heard = [turn for turn in board.said if turn.ok and (turn.agent == "judge" or not summarised)]
            yield Sweep(speak, dict.fromkeys(speakers, heard))

    await options.seat_personas(ep)
    return await deliberate(Board(ep, options, range(1 + options.rounds)), schedule)
