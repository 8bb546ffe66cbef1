"""The crafting game: combine two items to discover another, either to collect many or to reach one goal."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from mootlab.errors import InputError, unknown
from mootlab.options import Options
from mootlab.seeds import stream
from mootlab.tasks.data import DataSpec
from mootlab.tasks.environment import Environment, Move, Setting, environment, plain
from mootlab.tasks.recipes import BUILT_IN, RecipeBook, from_text, read_book

MAX_DRAWS = 1000  # of a goal, before the book is taken to have none that is deep enough


class CraftingTasks(Options):
    """A study's `data.options`."""

    task: Literal["open", "targeted"] = "open"
    start: Annotated[list[str], Field(min_length=1)] = [
        "water", "fire", "wood", "plant", "stone", "dust", "air", "metal",
    ]  # fmt: skip
    depth: Annotated[int, Field(ge=1, le=50)] = 1  # each task draws its own, from 1 to this
    distractors: NonNegativeInt = 6
    products: Literal["all", "last"] = "all"  # what a pair with several products gives

    @model_validator(mode="after")
    def _keys_suit_the_task(self) -> Self:
        idle = {"depth", "distractors"} if self.task == "open" else {"start"}
        for key in sorted(idle & self.model_fields_set):
            raise ValueError(f"`{key}` has no effect with `task: {self.task}`; tasks are open or targeted")
        return self


@environment("crafting")
class Crafting(Environment):
    """A game for collectives: combine items to discover others, from model-written recipes."""

    prompt = "collective/crafting"
    parts = ("first", "second")

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self.book = from_text(setting["recipes"])

    @classmethod
    def tasks(cls, spec: DataSpec, count: int) -> Iterable[Setting]:
        options = CraftingTasks.parse(spec.options, "data.options")
        book = read_book(spec.path or BUILT_IN)
        book = book.last_products() if options.products == "last" else book
        rngs = (stream("crafting", spec.seed, number) for number in range(count))
        tasks = _open(book, options, rngs) if options.task == "open" else (_targeted(book, options, r) for r in rngs)
        return (task | {"recipes": book.text} for task in tasks)

    def choices(self) -> Sequence[str]:
        return self.inventory

    def move(self, words: Iterable[str]) -> Move:
        return tuple(sorted(words))

    def step(self, move: Move) -> Sequence[str]:
        return self.book.products.get(move, ())

    def observe(self) -> str:
        if self.goal is None:
            return super().observe()
        return f"Goal: {self.goal}. Items to make on the way: {self.setting['depth'] - 1}.\n{super().observe()}"

    def encoded(self) -> Crafting:
        """The whole game is renamed before play, so no real name is left to leak."""
        codes = self.book.codes
        renamed = {"inventory": [codes[item] for item in self.setting["inventory"]], "recipes": self.book.encoded.text}
        return Crafting(self.setting | renamed | {"goal": self.goal and codes[self.goal]})

    @property
    def score(self) -> float | None:
        """In open-ended play, the share of all that could be discovered."""
        if self.goal is not None:
            return super().score
        return (len(self.inventory) - len(self.setting["inventory"])) / self.setting["discoverable"]


def _open(book: RecipeBook, options: CraftingTasks, rngs: Iterable[np.random.Generator]) -> Iterable[Setting]:
    """Open-ended tasks differ only in the order of their items."""
    start = list(dict.fromkeys(map(plain, options.start)))
    for item in start:
        if item not in book.ingredients:
            raise InputError(f"data.options.start: {unknown('item', item, book.items)}")
    if not (discoverable := len(book.reachable(start)) - len(start)):
        raise InputError(f"data.options.start: nothing new can be made from {', '.join(start)}.")
    return ({"inventory": rng.permutation(start).tolist(), "discoverable": discoverable} for rng in rngs)


def _targeted(book: RecipeBook, options: CraftingTasks, rng: np.random.Generator) -> Setting:
    depth = int(rng.integers(1, options.depth + 1))
    made, leaves = _plan(book, depth, rng)
    others = [item for item in book.items if item not in made and item not in leaves]
    if len(others) < options.distractors:
        raise InputError(f"data.options.distractors: the recipe book has only {len(others)} items to spare.")
    # The largest of log weight plus Gumbel noise are a weighted sample without replacement.
    keys = np.log([1 + book.uses[item] for item in others]) + rng.gumbel(size=len(others))
    distractors = [others[index] for index in np.argsort(-keys)[: options.distractors]]
    return {"goal": made[0], "depth": depth, "inventory": rng.permutation(leaves + distractors).tolist()}


def _plan(book: RecipeBook, depth: int, rng: np.random.Generator) -> tuple[list[str], list[str]]:
    """`depth` items to make, the goal first, and what they are made from. None calls for one before it in the list."""
    for _ in range(MAX_DRAWS):
        a, b, goal = book.recipes[rng.integers(len(book.recipes))]
        made, leaves = [goal], {a, b}
        while len(made) < depth:
            ways = [(leaf, pair) for leaf in sorted(leaves) for pair in book.ingredients[leaf] if not {*pair} & {*made}]
            if not ways:
                break
            leaf, pair = ways[rng.integers(len(ways))]
            made.append(leaf)
            leaves = (leaves - {leaf}) | {*pair}
        else:
            return made, sorted(leaves)
    raise InputError(f"data.options.depth: no goal that takes {depth} combinations was found in the recipe book.")
