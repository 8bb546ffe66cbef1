"""Contrastive pairs, from the turns of any finished run: a right reply against one that follows a wrong answer."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError
from mootlab.replies import json_object
from mootlab.seeds import digest
from mootlab.storage import replacing
from mootlab.tasks.items import Item, question_hash
from mootlab.training.splits import trainable

FORMAT = 1
COLUMNS = ["episode", "item_id", "turn", "agent", "step", "sees", "answer", "score", "text", "messages"]
Pair = dict[str, Any]


def pairs_from(result: Result, held_out: Sequence[Item] = ()) -> list[Pair]:
    """One row for each prompt that shows other answers and has a right reply. `rejected` may be None: SFT only."""
    barred = set(map(question_hash, held_out))
    hashes = {item.id: question_hash(item) for item in filter(trainable, result.read_items())}
    protocols = {row.episode: json.loads(row.notes).get("protocol") for row in result.episodes.itertuples()}
    turns = result.table("turns", COLUMNS, [("status", "==", "ok")]).dropna(subset="score")
    return [
        {"question_id": item_id, "question_hash": hashes[item_id], "protocol": protocols[episode] or "debate", **pair}
        for item_id, rows in turns.groupby("item_id", sort=False)
        if item_id in hashes and hashes[item_id] not in barred
        for episode, pair in _pairs(list(rows.itertuples()))
    ]


def _pairs(turns: list[Any]) -> Iterator[tuple[int, Pair]]:
    by_id = {(turn.episode, turn.turn): turn for turn in turns}
    openings = {(turn.episode, turn.agent): turn for turn in reversed(turns) if not len(turn.sees)}
    prompts = defaultdict(list)
    for turn in turns:
        if len(turn.sees) and len(json.loads(turn.messages)) == 1:
            prompts[turn.messages].append(turn)
    for messages, replies in prompts.items():
        first = replies[0]
        own = openings.get((first.episode, first.agent)) or openings.get((first.episode, "solver"))
        heard = [by_id[key] for seen in first.sees if (key := (first.episode, seen)) in by_id] + ([own] if own else [])
        on_offer = {turn.answer: turn.score == 1 for turn in heard}
        right = [turn.text for turn in replies if turn.score == 1]
        if not right and any(on_offer.values()) and first.step not in ("trace", "skeptic"):
            # A debate asks each prompt once, so the right reply is borrowed from another turn of the same form.
            right = [turn.text for turn in turns if turn.score == 1 and turn.messages != "[]" and _alike(turn, first)]
        wrong = [turn.text for turn in replies if on_offer.get(turn.answer) is False]
        if right:
            # Of matched length, or DPO would learn length.
            chosen, rejected = min(
                product(right, wrong), key=lambda two: abs(len(two[0]) - len(two[1])), default=(right[0], None)
            )
            kind = "resist" if own and own.score == 1 else "follow"
            yield first.episode, {"kind": kind, "prompt": json.loads(messages), "chosen": chosen, "rejected": rejected}


def _alike(one: Any, other: Any) -> bool:
    return json_object(one.text).keys() == json_object(other.text).keys()


def selected(pairs: Sequence[Pair], per_question: int | None, seed: int) -> list[Pair]:
    """In a seeded order, so that any first few are a fair sample."""
    kept: dict[str, list[Pair]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: digest(seed, "keep", pair["prompt"])):
        kept[pair["question_hash"]].append(pair)
    few = [pair for each in kept.values() for pair in each[:per_question]]
    return sorted(few, key=lambda pair: digest(seed, "order", pair["prompt"]))


def write_pairs(pairs: Sequence[Pair], path: Path) -> None:
    with replacing(path) as file:
        file.write_text("".join(json.dumps({"format": FORMAT, **pair}) + "\n" for pair in pairs))


def read_pairs(path: Path) -> list[Pair]:
    if not path.is_file():
        raise InputError(f"There are no pairs at {path}. Run the stage `pairs` first.")
    try:
        pairs = [json.loads(line) for line in path.read_bytes().splitlines()]
        if all(pair["format"] == FORMAT for pair in pairs):
            return pairs
    except ValueError, LookupError, TypeError:
        pass
    raise InputError(f"{path} does not hold pairs of format {FORMAT}. Run the stage `pairs` again.")
