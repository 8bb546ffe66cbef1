"""Metrics for short answers."""

import re
import string
from collections import Counter

from mootlab.tasks.items import Item
from mootlab.tasks.matching import expected, is_right
from mootlab.tasks.reading import canonical
from mootlab.tasks.reading.number import exactly, numbers_in
from mootlab.tasks.reading.text import abstains, read_text, stated_text

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)


def multichoice(response: str | None, item: Item) -> dict[str, float]:
    answer = canonical(response or "", item.question.kind, item.question.choices)
    return {"correct": float(is_right(answer, item, response))}


def includes_answer(response: str | None, item: Item) -> dict[str, float]:
    """Whether a reference occurs in the reply as whole words, or as a number: 142 does not include 42."""
    if item.question.kind == "choice":  # any text includes the letter A
        return {"includes_answer": multichoice(response, item)["correct"]}
    text = " ".join((response or "").casefold().split())

    def included(reference: str) -> bool:
        if number := expected(reference, "number") if item.question.kind == "number" else exactly(reference):
            return number in numbers_in(text)
        words = " ".join(reference.casefold().split())
        return bool(words and re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text))

    return {"includes_answer": float(any(map(included, item.references or ())))}


def answerability(response: str | None, item: Item) -> dict[str, float]:
    return {"answerability_correct": float(response is not None and _is_blank(response) == (not item.references))}


def squad(response: str | None, item: Item) -> dict[str, float]:
    golds = [words for words in map(_words, item.references or ()) if words] or [[]]
    f1 = exact = 0.0
    if response is not None:
        words = _words(stated_text(response))
        if words not in golds and _is_blank(response):
            words = []
        f1, exact = max(_f1(words, gold) for gold in golds), float(words in golds)
    part = "HasAns" if item.references else "NoAns"
    return {"f1": f1, "exact": exact, f"{part}_f1": f1, f"{part}_exact": exact}


def _is_blank(response: str) -> bool:
    return not response.strip() or abstains(read_text(response))


def _words(text: str) -> list[str]:
    return re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def _f1(words: list[str], gold: list[str]) -> float:
    if not words or not gold:
        return float(words == gold)
    return 2 * (Counter(words) & Counter(gold)).total() / (len(words) + len(gold))
