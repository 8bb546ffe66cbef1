"""Metrics for short answers."""

import re
import string
from collections import Counter

from mootlab.tasks.grading import canonical, score
from mootlab.tasks.items import Item

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ABSTAINS = re.compile(r"\W*(?:(?:the )?answer(?: is)?\W+)?(?:unknown|unanswerable|no answer)\W*", re.I)


def multichoice(response: str | None, item: Item) -> dict[str, float]:
    answer = canonical(response or "", item.question.kind, item.question.choices or None)
    return {"correct": score(item, answer, response) or 0.0}


def includes_answer(response: str | None, item: Item) -> dict[str, float]:
    text = (response or "").casefold()
    found = (re.search(rf"(?<!\w){re.escape(each.casefold())}(?!\w)", text) for each in item.references or ())
    return {"includes_answer": float(any(found))}


def answerability(response: str | None, item: Item) -> dict[str, float]:
    return {"answerability_correct": float(response is not None and _abstains(response) == (not item.references))}


def squad(response: str | None, item: Item) -> dict[str, float]:
    golds = [words for words in map(_words, item.references or ()) if words] or [[]]
    f1 = exact = 0.0
    if response is not None:
        words = [] if _abstains(response) else _words(response)
        f1, exact = max(_f1(words, gold) for gold in golds), float(words in golds)
    part = "HasAns" if item.references else "NoAns"
    return {"f1": f1, "exact": exact, f"{part}_f1": f1, f"{part}_exact": exact}


def _abstains(response: str) -> bool:
    return not response.strip() or bool(_ABSTAINS.fullmatch(response))


def _words(text: str) -> list[str]:
    return re.sub(r"\b(?:a|an|the)\b", " ", text.lower().translate(_NO_PUNCTUATION)).split()


def _f1(words: list[str], gold: list[str]) -> float:
    if not words or not gold:
        return float(words == gold)
    return 2 * (Counter(words) & Counter(gold)).total() / (len(words) + len(gold))
