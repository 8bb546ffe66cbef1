"""Text environments: games that each agent of a collective plays on a copy of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from mootlab.errors import InputError
from mootlab.options import Registry
from mootlab.storage import require_format
from mootlab.tasks.data import SOURCES, DataSpec
from mootlab.tasks.items import Item, Question

FORMAT = 1  # of a task's setting
DEFAULT_TASKS = 20

Move = tuple[str, ...]  # a word for each of the environment's `parts`
Setting = dict[str, Any]  # plain JSON, and all that is needed to play one task


class Environment(ABC):
    """One agent's copy of one task. A subclass needs only `choices` and `step`."""

    rules = ""
    prompt = "collective/move"
    parts: tuple[str, ...] = ("move",)

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.goal: str | None = setting.get("goal")  # None: open-ended
        self.inventory: list[str] = list(setting.get("inventory", ()))

    @classmethod
    def tasks(cls, spec: DataSpec, count: int) -> Iterable[Setting]:
        """The settings of a study's tasks. By default, each is the study's `data.options` with the task's number."""
        return (spec.options | {"number": number} for number in range(count))

    @abstractmethod
    def choices(self) -> Sequence[str]:
        """The words that a move can be made of now."""

    @abstractmethod
    def step(self, move: Move) -> Sequence[str]:
        """Make a legal move, and return what it yields. Whatever is new is then added to the inventory."""

    def observe(self) -> str:
        """The state, as the agent is told it."""
        return f"You have: {', '.join(self.inventory) or 'nothing'}."

    def move(self, words: Iterable[str]) -> Move:
        """The one form of all the ways to write a move."""
        return tuple(words)

    def read(self, words: Iterable[str]) -> Move:
        """The move that a reply names, or a ValueError with a reason that the agent can be shown."""
        known = {plain(choice): choice for choice in self.choices()}
        try:
            return self.move([known[plain(word)] for word in words])
        except KeyError as stray:
            raise ValueError(f"you cannot use {stray}") from None

    def sample(self, rng: np.random.Generator) -> Move:
        """An independent, uniform draw for each part."""
        choices = self.choices()
        return self.move([choices[int(rng.random() * len(choices))] for _ in self.parts])

    def encoded(self) -> Environment:
        """A fresh copy whose words mean nothing."""
        raise InputError(f"The environment {self.setting['environment']} has no encoded form.")

    @property
    def solved(self) -> bool:
        return self.goal is not None and self.goal in self.inventory

    @property
    def score(self) -> float | None:
        """From 0 to 1. An open-ended game is unscored unless it says otherwise."""
        return None if self.goal is None else float(self.solved)


ENVIRONMENTS: Registry[type[Environment]] = Registry("environment")


def environment(name: str) -> Callable[[type[Environment]], type[Environment]]:
    """Register an environment, so that `data: {name: NAME}` gives its tasks."""

    def add(kind: type[Environment]) -> type[Environment]:
        def items(spec: DataSpec) -> list[Item]:
            about = {"environment": name, "format": FORMAT}
            games = (kind(setting | about) for setting in kind.tasks(spec, spec.limit or DEFAULT_TASKS))
            return [
                Item(Question(f"{name}-{number}", game.observe(), instruction=game.rules, setting=game.setting))
                for number, game in enumerate(games)
            ]

        items.__doc__ = kind.__doc__  # for `mootlab data list`
        ENVIRONMENTS[name], SOURCES[name] = kind, items
        return kind

    return add


def start(question: Question) -> Environment:
    """A fresh copy of the game that a task sets."""
    setting = question.setting
    if "environment" not in setting:
        raise InputError(f"Item {question.id} is not a game. A collective needs data such as {{name: crafting}}.")
    require_format(f"Item {question.id}", setting["format"], FORMAT)
    return ENVIRONMENTS[setting["environment"]](setting)


def plain(word: str) -> str:
    """A name without the case, spacing and quotation marks that writers differ in."""
    return " ".join(normalize("NFKC", word).replace("’", "'").casefold().split()).strip("'\"“”")
