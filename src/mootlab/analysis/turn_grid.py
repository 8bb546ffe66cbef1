"""Where each turn stands in an episode's picture: agents down, rounds across, and a line for each turn heard."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

Row = dict[str, Any]

ROW, TOP, GAP, NARROW_GAP, CHARACTER = 36, 24, 52, 22, 7.4  # pixels; display.css sets the names to the same rows
LABEL, NAME = 14, 22  # characters
MAX_LINES = 4000  # beyond this, lines are a solid block that takes long to paint


@dataclass(slots=True)
class Cell:
    agent: str
    round: int
    depth: int  # turns of one round stand side by side where one follows from another
    index: int | None  # of its turn; None where the agent was silent
    state: Row | None  # the turn whose answer it shows
    kept: bool = False  # the answer is from an earlier round
    label: str = ""
    x: int = 0
    y: int = 0
    width: int = 0
    lines: str = ""  # an SVG path, from the middle of its left edge


@dataclass
class Grid:
    cells: list[Cell]
    agents: list[str]
    rounds: list[tuple[int, int]]  # number and x
    width: int
    crowded: bool


def lay_out(turns: Sequence[Row], lettered: bool) -> Grid:
    """`lettered` labels a cell with its option's letter in place of the answer's words."""
    cells = _with_kept_states(_placed(turns))
    agents = sorted(dict.fromkeys(cell.agent for cell in cells), key=lambda a: int(a) if a.isdecimal() else 2**63)
    names = [clipped(name_of(agent), NAME) for agent in agents]
    ys = {agent: TOP + ROW * row for row, agent in enumerate(agents)}
    x = 2
    rounds: dict[int, int] = {}
    for (round, _), members in groupby(sorted(cells, key=_column), _column):
        column = list(members)
        for cell in column:
            cell.label = _label(cell, turns, lettered)
        width = max(44, int(CHARACTER * max(len(cell.label) for cell in column)) + 18)
        x += NARROW_GAP if round in rounds else GAP if rounds else 0
        rounds.setdefault(round, x)
        for cell in column:
            cell.x, cell.y, cell.width = x, ys[cell.agent], width
        x += width
    crowded = sum(len(turn["sees"]) for turn in turns) > MAX_LINES
    if not crowded:
        spoken = {turns[cell.index]["turn"]: cell for cell in cells if cell.index is not None}
        for turn in turns:
            cell = spoken[turn["turn"]]
            cell.lines = "".join(_line(spoken[heard], cell) for heard in turn["sees"] if heard in spoken)
    return Grid(cells, names, list(rounds.items()), x + 24, crowded)


def name_of(agent: str) -> str:
    return f"Agent {agent}" if agent.isdecimal() else agent


def tool_calls(turn: Row) -> list[tuple[str, Any]]:
    """The name and arguments of each, as far as the server gave them."""
    functions = [call.get("function") or {} for call in turn["notes"].get("tool_calls", ())]
    return [(function.get("name") or "?", function.get("arguments", "")) for function in functions]


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _placed(turns: Sequence[Row]) -> list[Cell]:
    cells: dict[str, Cell] = {}
    free: dict[tuple[str, int], int] = defaultdict(int)
    for index, turn in enumerate(turns):
        agent, round = turn["agent"], turn["round"]
        after = (cells[heard].depth + 1 for heard in turn["sees"] if heard in cells and cells[heard].round == round)
        depth = max([free[agent, round], *after])
        free[agent, round] = depth + 1
        cells[turn["turn"]] = Cell(agent, round, depth, index, None if turn["answer"] is None else turn)
    return list(cells.values())


def _with_kept_states(cells: list[Cell]) -> list[Cell]:
    """In a round in which others answer, a numbered agent that gives no answer keeps its last one."""
    states: dict[str, Row] = {}
    silent = []
    for round, members in groupby(sorted(cells, key=_column), lambda cell: cell.round):
        seated = [cell for cell in members if cell.agent.isdecimal()]
        last = {cell.agent: cell for cell in seated}
        answered = {cell.agent: cell.state for cell in seated if cell.state}
        for agent, state in states.items():
            if agent in answered:
                continue
            if agent in last:
                last[agent].state, last[agent].kept = state, True
            elif answered:
                silent.append(Cell(agent, round, 0, None, state, kept=True))
        states |= answered
    return cells + silent


def _column(cell: Cell) -> tuple[int, int]:
    return cell.round, cell.depth


def _label(cell: Cell, turns: Sequence[Row], lettered: bool) -> str:
    turn = None if cell.index is None else turns[cell.index]
    if turn and turn["status"] != "ok":
        return clipped(turn["status"], LABEL)
    if cell.state and not (turn and cell.kept):
        words = cell.state["answer"] if lettered else cell.state["response"] or cell.state["answer"]
        return clipped(words, LABEL) + (" ✓" if cell.state["score"] == 1 else "")
    return clipped(next((name for name, _ in tool_calls(turn)), turn["step"]), LABEL) if turn else ""


def _line(speaker: Cell, listener: Cell) -> str:
    dx, dy = speaker.x + speaker.width - listener.x, speaker.y - listener.y
    return f"M0 0C{dx // 2} 0 {dx // 2} {dy} {dx} {dy}"
