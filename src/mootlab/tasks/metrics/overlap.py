"""Metrics for free text: how much a reply shares with its references."""

from functools import cache
from typing import Any

from mootlab.tasks.items import Item

ROUGES = ["rougeL", "rouge1", "rouge2", "rouge3"]


def bleu(response: str | None, item: Item) -> dict[str, float]:
    if not response or not item.references:
        return {"bleu": 0.0}
    return {"bleu": min(1.0, _bleu().sentence_score(response, item.references).score / 100)}


def rouge(response: str | None, item: Item) -> dict[str, float]:
    scores = _rouge().score_multi(item.references or [""], response or "")
    return {name: float(scores[name].fmeasure) for name in ROUGES}


@cache
def _bleu() -> Any:
    from sacrebleu import BLEU

    return BLEU(smooth_method="none", effective_order=True)


@cache
def _rouge() -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(ROUGES, use_stemmer=True)
