"""Where the reader or the grader may have been wrong."""

import math
import re
import unicodedata
from contextlib import suppress
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from mootlab.analysis.runs.run import Run
from mootlab.study.grader import UNGRADED
from mootlab.study.tables import note
from mootlab.tasks.grading import canonical
from mootlab.tasks.items import Item

CLOSE_NUMBERS, CLOSE_TEXTS, LONGEST = 0.005, 0.9, 300
CLOSE_CODES = "published_near_misses"  # in the metadata of a published run's items, which have no references
_NEGATION = re.compile(r"\b(?:no|not|never|t)\b")
COLUMNS = ["condition", "problem", "item_id", "seed", "episode", "turn", "reference", "response", "changed_the_score"]


def audit(run: Run) -> pd.DataFrame:
    """A row for each unreadable reply, near miss and ungraded answer, by condition."""
    episodes, items = run.episodes, run.items_by_id
    unreadable = run.table(
        "turns",
        ["condition", "item_id", "seed", "episode", "turn", "text"],
        [("status", "==", "unreadable"), ("agent", "!=", "grader")],
    )
    lost = episodes.episode[episodes.status == "unreadable"]
    found = [
        unreadable.rename(columns={"text": "response"}).assign(
            problem="unreadable", changed_the_score=unreadable.episode.isin(lost)
        ),
        episodes[episodes.episode.isin(lost) & ~episodes.episode.isin(unreadable.episode)].assign(
            problem="unreadable", changed_the_score=True
        ),
        episodes[near_misses(run, episodes)].assign(problem="near miss", changed_the_score=True),
        episodes[episodes.status == UNGRADED].assign(problem=UNGRADED, changed_the_score=True),
    ]
    rows = pd.concat([frame.reindex(columns=COLUMNS).astype(object) for frame in found], ignore_index=True)
    rows["reference"] = [" | ".join(items[item].references or ()) for item in rows.item_id]
    order = {name: place for place, name in enumerate(run.study["conditions"])}
    return rows.sort_values(
        "condition", key=lambda names: names.map(order), kind="stable", ignore_index=True
    ).infer_objects()


def near_misses(run: Run, rows: pd.DataFrame) -> np.ndarray:
    """Which rows scored 0 with an answer that is close to a reference."""
    wrong = ((rows.score == 0) & rows.answer.notna()).to_numpy()
    pairs = list(zip(rows.item_id[wrong], rows.answer[wrong], strict=True))
    close = {pair: _is_close(pair[1], run.items_by_id[pair[0]]) for pair in set(pairs)}
    flags = np.zeros(len(rows), dtype=bool)
    flags[wrong] = [close[pair] for pair in pairs]
    return flags


def _is_close(answer: str, item: Item) -> bool:
    """A number that is rounded or a percentage, or text that holds the reference or is spelt nearly like it."""
    if CLOSE_CODES in item.metadata:
        return answer in item.metadata[CLOSE_CODES]
    if item.question.kind == "choice" or item.metadata.get("metric"):
        return False
    for reference in item.references or ():
        given, right = _number(answer), _number(reference)
        if given is not None and right is not None:
            rounded = (given % 1 or right % 1) and math.isclose(
                given, right, rel_tol=CLOSE_NUMBERS, abs_tol=CLOSE_NUMBERS
            )
            if rounded or round(right) == given or any(math.isclose(given, right * scale) for scale in (1, 100, 0.01)):
                return True
            continue
        mine, theirs = _words(answer), _words(reference)
        holds = item.question.kind == "text" and (f" {theirs} " in f" {mine} " or f" {mine} " in f" {theirs} ")
        if _NEGATION.findall(mine) != _NEGATION.findall(theirs):
            continue
        same_digits = re.findall(r"\d", mine) == re.findall(r"\d", theirs)
        reordered = sorted(mine.split()) == sorted(theirs.split())
        if (
            mine
            and theirs
            and (holds or reordered or (same_digits and SequenceMatcher(None, mine, theirs).ratio() >= CLOSE_TEXTS))
        ):
            return True
    return False


def _words(text: str) -> str:
    """Without case, accents or punctuation."""
    letters = (each for each in unicodedata.normalize("NFKD", text[:LONGEST]) if not unicodedata.combining(each))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters).casefold()))


def _number(text: str) -> float | None:
    in_words = re.fullmatch(r"[\d.,]* ?[a-z-]+", text) and canonical(text, "number")
    top, _, bottom = re.sub(r"[\\$,%\s]", "", in_words or text[:LONGEST]).partition("/")
    with suppress(ValueError, ZeroDivisionError):
        return value if math.isfinite(value := float(top) / float(bottom or 1)) else None
    return None


def agreement(run: Run) -> dict[str, float]:
    """How the grader's scores of the labelled answers agree with their trusted labels. Half or more is a pass.

    An answer that it failed to grade counts against it.
    """
    noted = run.episodes.notes.apply(note, args=("grader_check", dict)).dropna()
    if noted.empty:
        return {}
    checks = pd.DataFrame(noted.groupby(run.episodes.item_id).first().tolist(), dtype=float)
    passes = checks.dropna() >= 0.5
    agreed, (labelled, graded) = (passes.label == passes.score).sum() / len(checks), passes[["label", "score"]].mean()
    chance = labelled * graded + (1 - labelled) * (1 - graded)
    return {
        "answers": len(checks),
        "ungraded": len(checks) - len(passes),
        "agreement": float(agreed),
        "kappa": float((agreed - chance) / (1 - chance)) if chance < 1 else np.nan,
        "false_passes": int((passes.score & ~passes.label).sum()),
        "false_fails": int((passes.label & ~passes.score).sum()),
    }
