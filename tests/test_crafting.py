"""Recipe books, and the tasks that are drawn from them."""

import json
import random
from collections import Counter
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mootlab.errors import InputError
from mootlab.tasks.crafting import Crafting
from mootlab.tasks.data import DataSpec, load_items
from mootlab.tasks.environment import start
from mootlab.tasks.recipes import read_book


def games(limit=20, path=None, seed=0, **options):
    items = load_items(DataSpec(name="crafting", path=path, limit=limit, seed=seed, options=options))
    return [start(item.question) for item in items]


def write_book(recipes):
    entities = {name: {"id": number, "recipes": pairs} for number, (name, pairs) in enumerate(recipes.items())}
    Path("book.json").write_text(json.dumps({"entities": entities}))
    return "book.json"


def solvable(game):
    """A search of every way to play `depth` steps, which knows nothing of how the task was made."""
    states = {frozenset(game.inventory)}
    for _ in range(game.setting["depth"]):
        pairs = ((owned, pair) for owned in states for pair in combinations_with_replacement(sorted(owned), 2))
        states = {owned.union(game.step(pair)) for owned, pair in pairs}
    return any(game.goal in owned for owned in states)


@pytest.mark.parametrize("first", ["water fire wood plant stone dust air metal", "air earth fire water"])
def test_every_item_of_our_book_can_be_made(first, caplog):
    book = read_book()
    assert len(book.items) >= 150
    assert book.reachable(first.split()) == set(book.items)
    assert not caplog.records


@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(0, 3))
def test_every_goal_can_be_reached_within_its_depth(seed, depth, distractors):
    for game in games(3, seed=seed, task="targeted", depth=depth, distractors=distractors):
        assert 1 <= game.setting["depth"] <= depth
        assert not game.solved
        assert solvable(game)


@given(
    st.lists(st.tuples(*[st.sampled_from("abcdefg")] * 3), min_size=12, max_size=30), st.sampled_from(["all", "last"])
)
def test_goals_can_be_reached_in_books_with_cycles_and_pairs_of_several_products(recipes, products):
    recipes = [*recipes, ("h", "i", "j"), ("j", "j", "k"), ("k", "h", "l")]
    path = write_book({item: [[a, b] for a, b, made in recipes if made == item] for item in "abcdefghijkl"})
    for game in games(5, path, task="targeted", depth=3, distractors=0, products=products):
        assert not game.solved
        assert solvable(game)


def test_depths_are_uniform_and_distractors_distinct_and_weighted():
    drawn = games(600, task="targeted", depth=3)
    assert all(160 < times < 240 for times in Counter(game.setting["depth"] for game in drawn).values())
    assert all(len(set(game.inventory)) == len(game.inventory) >= 7 for game in drawn)

    # Beside the goal "top", "hub" has weight 1 + 3, and x, y and z have 1 each.
    path = write_book({"top": [["a", "b"]], "x": [["hub", "hub"]], "y": [["hub", "hub"]], "z": [["hub", "hub"]]})
    tops = [game for game in games(2000, path, task="targeted", distractors=1) if game.goal == "top"]
    assert sum("hub" in game.inventory for game in tops) / len(tops) == pytest.approx(4 / 7, abs=0.06)


def test_the_order_of_an_open_inventory_follows_the_seed():
    orders = [[game.inventory for game in games(5, seed=seed)] for seed in (0, 0, 1)]
    assert orders[0] == orders[1] != orders[2]
    assert len(set(map(tuple, orders[0]))) == 5


def test_a_pair_gives_all_its_products_or_only_the_last():
    path = write_book({"a": [], "b": [["a", "b"]], "x": [["b", "a"], ["a", "b"]], "y": [["a", "b"]]})
    for products, expected in {"all": ["x", "y"], "last": ["y"]}.items():
        [game] = games(1, path, start=["a", "B"], products=products)
        assert game.step(game.read(["b", "a"])) == expected


def test_encoding_renames_everything_once():
    [game] = games(1, task="targeted", depth=3)
    codes, encoded = game.book.codes, game.encoded()
    assert len(set(codes.values())) == len(codes)
    assert {len(code) for code in codes.values()} == {5}
    assert (encoded.goal, encoded.inventory) == (codes[game.goal], [codes[item] for item in game.inventory])
    assert all(codes[made] in encoded.step(encoded.move([codes[a], codes[b]])) for a, b, made in game.book.recipes)


def test_encoding_leaves_the_global_generators_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()
    assert read_book().codes == read_book().codes
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@given(st.sampled_from(["{}", '"{}"', "'{}'", " {} ", "“{}”"]), st.sampled_from([str.upper, str.title, str]))
def test_a_name_is_read_however_it_is_quoted(form, case):
    game = Crafting({"inventory": ["frankenstein's monster", "fire"], "recipes": "[]"})
    words = [form.format(case(word)) for word in ("frankenstein’s monster", "fire")]
    assert game.read(words) == ("fire", "frankenstein's monster")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_book_is_read_as_editors_save_it(encoding):
    text = '{"entities": {"Crème": {"recipes": [["Milk ", "milk"]]},\r\n"milk": {"recipes": []}}}'
    Path("book.json").write_text(text, encoding)
    assert read_book("book.json").recipes == [("milk", "milk", "crème")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"entities": {"x": {"recipes": [["a", "b", "c"]]}}}', "entities.x.recipes.0"),
        ('{"entities": {"x": {"recipe": []}}}', "entities.x.recipes: Field required"),
        ('{"entities": {"x": {"recipes": [["a", " "]]}}}', "a name is empty"),
        ('{"entities": {"x": {"recipes": []}, "X": {"recipes": []}}}', "'x' is listed twice"),
        ('{"entities": {"x": {"recipes": [["x", "x"]]}}}', "no recipe that can be used"),
        ('{"entities": {,}}', "line 1 column 15"),
        ("[" * 100_000, "is not a recipe book"),
        (" " * 11 * 2**20, "larger than 10 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_book_is_refused_with_the_cause(text, cause):
    Path("book.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_book("book.json")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"path": "missing.json"}, "Cannot read the recipe book missing.json"),
        ({"start": ["watter"]}, "Did you mean 'water'"),
        ({"start": ["kite"]}, "nothing new can be made"),
        ({"depth": 3}, "`depth` has no effect with `task: open`"),
        ({"task": "targeted", "distractors": 1000}, "items to spare"),
        ({"task": "targeted", "deph": 2}, "Did you mean 'depth'"),
    ],
)
def test_impossible_tasks_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        games(**options)


def test_a_depth_that_the_book_lacks_is_refused():
    with pytest.raises(InputError, match="no goal that takes 2 combinations"):
        games(path=write_book({"x": [["a", "b"]]}), task="targeted", depth=2, distractors=0)
