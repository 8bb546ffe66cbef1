"""Recipe books, in the format of Little Alchemy 2: {"entities": {name: {"recipes": [[a, b], ...]}}}."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from mootlab.errors import InputError
from mootlab.options import explain
from mootlab.seeds import stream
from mootlab.tasks.environment import Move, plain

log = logging.getLogger("mootlab")

BUILT_IN = Path(__file__).with_name("recipes.json")
MAX_BYTES = 10 * 2**20
CONSONANTS = list("bcdfghjklmnpqrstvwxz")  # without vowels, a code is never a word

Recipe = tuple[str, str, str]  # two ingredients and their product


class RecipeBook:
    """Pairs are unordered, may use one item twice, and may have several products."""

    def __init__(self, recipes: Iterable[Recipe]) -> None:
        self.recipes = list(dict.fromkeys((min(a, b), max(a, b), made) for a, b, made in recipes if made not in (a, b)))
        self.items = sorted({item for recipe in self.recipes for item in recipe})
        self.products: dict[Move, list[str]] = {}
        self.ingredients: dict[str, list[Move]] = {item: [] for item in self.items}
        for a, b, made in self.recipes:
            self.products.setdefault((a, b), []).append(made)
            self.ingredients[made].append((a, b))

    @cached_property
    def text(self) -> str:
        """The book as a task stores it. All tasks share the one string, and `from_text` reads it once."""
        return json.dumps(self.recipes, separators=(",", ":"))

    def last_products(self) -> RecipeBook:
        """The book in which each pair gives only the last of its products."""
        return RecipeBook((a, b, made[-1]) for (a, b), made in self.products.items())

    def reachable(self, start: Iterable[str]) -> set[str]:
        owned = set(start)
        while new := {made for a, b, made in self.recipes if a in owned and b in owned} - owned:
            owned |= new
        return owned

    @cached_property
    def uses(self) -> Counter[str]:
        """How many recipes call for each item."""
        return Counter(item for a, b, _ in self.recipes for item in {a, b})

    @cached_property
    def by_empowerment(self) -> list[Recipe]:
        """The recipes, first those whose product is an ingredient of most items. Ties go to the later pair."""
        leads_to = defaultdict(set)
        for a, b, made in self.recipes:
            leads_to[a].add(made)
            leads_to[b].add(made)
        return sorted(self.recipes, key=lambda recipe: (len(leads_to[recipe[2]]), recipe), reverse=True)

    @cached_property
    def codes(self) -> dict[str, str]:
        """A different five-letter string for each item, the same in every task and run."""
        named: dict[str, str] = {}
        for item in self.items:
            drawn = ("".join(stream("code", item, attempt).choice(CONSONANTS, 5)) for attempt in count())
            named[next(code for code in drawn if code not in named)] = item
        return {item: code for code, item in named.items()}

    @cached_property
    def encoded(self) -> RecipeBook:
        return RecipeBook((self.codes[a], self.codes[b], self.codes[made]) for a, b, made in self.recipes)


@lru_cache(maxsize=8)
def from_text(text: str) -> RecipeBook:
    return RecipeBook(json.loads(text))


def _named(name: str) -> str:
    if not plain(name):
        raise ValueError("a name is empty")
    return plain(name)


Name = Annotated[str, Field(max_length=200), AfterValidator(_named)]


class _Entity(BaseModel):
    recipes: Annotated[list[tuple[Name, Name]], Field(fail_fast=True)]


class _File(BaseModel):
    entities: Annotated[dict[Name, _Entity], Field(fail_fast=True)]


def read_book(path: str | Path = BUILT_IN) -> RecipeBook:
    """A recipe that needs its own product is left out."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES // 2**20} MiB")
        entities = _File.model_validate(json.loads(content, object_pairs_hook=_without_repeats)).entities
    except OSError as error:
        raise InputError(f"Cannot read the recipe book {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        reason = explain(error) if isinstance(error, ValidationError) else error
        shape = '{"entities": {"steam": {"recipes": [["water", "fire"]]}}}'
        raise InputError(f"{path} is not a recipe book: {reason}. One is JSON, as in {shape}") from None
    book = RecipeBook((a, b, made) for made, entity in entities.items() for a, b in entity.recipes)
    if not book.recipes:
        raise InputError(f"The recipe book {path} holds no recipe that can be used.")
    if unlisted := [item for item in book.items if item not in entities]:
        log.warning("%s has no entry for these ingredients, so nothing makes them: %s", path, ", ".join(unlisted[:10]))
    return book


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps the last of two equal keys, which would lose recipes without a word."""
    for key, times in Counter(plain(key) for key, _ in pairs).most_common(1):
        if times > 1:
            raise ValueError(f"{key!r} is listed twice")
    return dict(pairs)
