"""Metrics: a reply (None if there was none) and its item give named values from 0 to 1, the main one first."""

import threading
from collections.abc import Callable, Mapping
from numbers import Real

from mootlab.errors import InputError
from mootlab.options import Registry
from mootlab.tasks.items import Item
from mootlab.tasks.metrics import answers, overlap
from mootlab.tasks.metrics.ifeval import ifeval
from mootlab.tasks.metrics.refusal import refusal, refuses
from mootlab.tasks.reading import split_thinking

__all__ = ["METRICS", "measure", "refuses"]

METRICS: Registry[Callable[[str | None, Item], dict[str, float]]] = Registry(
    "metric",
    multichoice=answers.multichoice,
    includes_answer=answers.includes_answer,
    answerability=answers.answerability,
    squad=answers.squad,
    bleu=overlap.bleu,
    rouge=overlap.rouge,
    meteor=overlap.meteor,
    bertscore=overlap.bertscore,
    ifeval=ifeval,
    refusal=refusal,
)
_one_at_a_time = threading.RLock()  # a run scores in threads, and a metric need not expect that


def measure(metric: str, response: str | None, item: Item) -> dict[str, float]:
    """A metric's values for a reply without its hidden reasoning. They are checked, since users add metrics."""
    with _one_at_a_time:
        values = METRICS[metric](response and split_thinking(response)[1], item)
    if not (isinstance(values, Mapping) and values and all(map(_is_share, values.values()))):
        raise InputError(
            f"The metric {metric} must give a dict of values from 0 to 1. On {item.id} it gave {values!r}."
        )
    return {name: float(value) for name, value in values.items()}


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1
