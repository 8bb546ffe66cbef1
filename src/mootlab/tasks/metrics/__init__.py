"""Metrics: a reply (None if there was none) and its item give named values from 0 to 1, the main one first."""

from collections.abc import Callable

from mootlab.options import Registry
from mootlab.tasks.items import Item
from mootlab.tasks.metrics import answers, overlap
from mootlab.tasks.metrics.refusal import refusal, refuses

__all__ = ["METRICS", "refuses"]

METRICS: Registry[Callable[[str | None, Item], dict[str, float]]] = Registry(
    "metric",
    multichoice=answers.multichoice,
    includes_answer=answers.includes_answer,
    answerability=answers.answerability,
    squad=answers.squad,
    bleu=overlap.bleu,
    rouge=overlap.rouge,
    refusal=refusal,
)
