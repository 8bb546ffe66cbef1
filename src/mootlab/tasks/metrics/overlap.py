"""Metrics for free text: how much a reply shares with its references. Each library loads on first use."""

import logging
from functools import cache, lru_cache
from typing import Any

from mootlab.errors import MootlabError
from mootlab.tasks.items import Item

log = logging.getLogger("mootlab")

ROUGES = ["rougeL", "rouge1", "rouge2", "rouge3"]
BERT, BERT_LAYER = "google-bert/bert-base-uncased", 9


def bleu(response: str | None, item: Item) -> dict[str, float]:
    if not response or not item.references:
        return {"bleu": 0.0}
    return {"bleu": min(1.0, _bleu().sentence_score(response, item.references).score / 100)}


def rouge(response: str | None, item: Item) -> dict[str, float]:
    scores = _rouge().score_multi(item.references or [""], response or "")
    return {name: float(scores[name].fmeasure) for name in ROUGES}


def meteor(response: str | None, item: Item) -> dict[str, float]:
    from nltk.tokenize import NLTKWordTokenizer
    from nltk.translate.meteor_score import meteor_score

    words = NLTKWordTokenizer().tokenize
    references = [words(reference) for reference in item.references or [""]]
    return {"meteor": meteor_score(references, words(response or ""), wordnet=_wordnet())}


def bertscore(response: str | None, item: Item) -> dict[str, float]:
    references = tuple(reference for reference in item.references or () if reference.strip())
    return {"bertscore": _bert_f1(response, references) if response and response.strip() and references else 0.0}


@cache
def _bleu() -> Any:
    from sacrebleu import BLEU

    return BLEU(smooth_method="none", effective_order=True)


@cache
def _rouge() -> Any:
    from rouge_score.rouge_scorer import RougeScorer

    return RougeScorer(ROUGES, use_stemmer=True)


def _wordnet() -> Any:
    from nltk.corpus import wordnet

    try:
        wordnet.ensure_loaded()
    except LookupError:
        raise MootlabError("The metric meteor needs WordNet. Get it with: python -m nltk.downloader wordnet") from None
    return wordnet


@lru_cache(maxsize=4096)  # an episode's reply is also one of its turns
def _bert_f1(response: str, references: tuple[str, ...]) -> float:
    return min(1.0, max(0.0, _bert().score([response], [list(references)])[2].item()))


@cache
def _bert() -> Any:
    try:
        from bert_score import BERTScorer
    except ImportError:
        raise MootlabError(
            "The metric bertscore needs an extra. In Mootlab's folder: pip install '.[bertscore]'"
        ) from None
    log.warning("bertscore uses %s (440 MB), from the Hugging Face Hub or its local cache.", BERT)
    return BERTScorer(model_type=BERT, num_layers=BERT_LAYER)
