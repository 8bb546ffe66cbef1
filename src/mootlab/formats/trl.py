"""A run's replies as JSON Lines in TRL's conversational layouts, for fine-tuning or for preference training."""

import json
import logging
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from mootlab.analysis.runs.loading import load
from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError, unknown
from mootlab.models.calls import Message
from mootlab.storage import replacing

log = logging.getLogger("mootlab")

LAYOUTS = ("messages", "completion", "preference")
type Chosen = str | pd.DataFrame | None


def export(
    run: Result | str | Path,
    out: str | Path,
    layout: str = "messages",
    *,
    episodes: Chosen = None,
    turns: Chosen = None,
) -> int:
    """Write a run's replies to a new file that TRL's trainers read, and return the number of its lines.

    Args:
        layout: "messages" gives whole chats, and "completion" a prompt and its reply, both for SFT. "preference" gives
            a prompt with a better and a worse reply to it, for DPO.
        episodes, turns: A query on `result.episodes` or `result.turns`, or some of their rows. Without `turns`,
            SFT takes the right replies, and preferences are drawn from all.

    Example:
        mootlab.export(result, "sft.jsonl", episodes="condition == 'ring'", turns="score == 1 and round > 0")
    """
    if layout not in LAYOUTS:
        raise InputError(unknown("layout", layout, LAYOUTS))
    if (out := Path(out)).exists():
        raise InputError(f"{out} exists already. Choose another name, or remove it.")
    result = run if isinstance(run, Result) else load(run)
    result.require_text()
    if turns is None and layout != "preference":
        turns = "score == 1"
    rows = result.turns[result.turns.episode.isin(_chosen(result.episodes, episodes, "episodes").episode)]
    rows = rows.merge(_chosen(result.turns, turns, "turns")[["episode", "turn"]].drop_duplicates())
    rows = rows[(rows.step != "peer") & (rows.agent != "grader")]
    usable = rows[(rows.status == "ok") & (rows.text != "") & (rows.messages != "[]")]
    if len(usable) < len(rows):
        log.warning(
            "%d turns are left out: they failed, hold no text, or have no recorded prompt.", len(rows) - len(usable)
        )
    usable = usable.drop_duplicates(["messages", "text"])  # conditions share their calls
    lines = list(_preferences(usable) if layout == "preference" else _chats(usable, layout))
    if rows.empty:
        raise InputError("No turn was chosen. For SFT only the right ones are, unless `turns` says otherwise.")
    if not lines:
        lacking = "prompt has two replies with different scores" if layout == "preference" else "reply has a prompt"
        raise InputError(f"There is nothing to export: among the {len(rows):,} turns that were chosen, no {lacking}.")
    with replacing(out) as file, file.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(line) + "\n" for line in lines)
    return len(lines)


def _chosen(table: pd.DataFrame, chosen: Chosen, name: str) -> pd.DataFrame:
    if isinstance(chosen, pd.DataFrame):
        if lacking := {"episode", *["turn"] * (name == "turns")} - {*chosen}:
            raise InputError(f"The rows given as `{name}` need the column {min(lacking)!r}.")
        return chosen
    try:
        return table if chosen is None else table.query(chosen)
    except (SyntaxError, NameError, ValueError, TypeError, LookupError, AttributeError, NotImplementedError) as error:
        raise InputError(f"The query {chosen!r} on the {name} failed: {error}. Columns: {', '.join(table)}.") from None


def _said(text: str) -> list[Message]:
    return [{"role": "assistant", "content": text}]


def _chats(turns: pd.DataFrame, layout: str) -> Iterator[dict[str, Any]]:
    for messages, text in zip(turns.messages, turns.text, strict=True):
        prompt, reply = json.loads(messages), _said(text)
        yield {"messages": prompt + reply} if layout == "messages" else {"prompt": prompt, "completion": reply}


def _preferences(turns: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """One for each prompt, of its best and worst replies. They are of matched length, or DPO would learn length."""
    scored = turns.dropna(subset="score")
    for messages, own in scored[scored.duplicated("messages", keep=False)].groupby("messages", sort=False):
        if (best := own.score.max()) > (worst := own.score.min()):
            pairs = product(own.text[own.score == best], own.text[own.score == worst])
            chosen, rejected = min(pairs, key=lambda two: abs(len(two[0]) - len(two[1])))
            yield {"prompt": json.loads(messages), "chosen": _said(chosen), "rejected": _said(rejected)}
