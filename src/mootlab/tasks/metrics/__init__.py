"""Metrics: a reply (None if there was none) and its item give named values from 0 to 1, the main one first.

One may be async, and with a parameter `grader` it may ask that model.
"""

import inspect
import threading
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from mootlab.errors import InputError
from mootlab.options import Registry
from mootlab.tasks.items import Item
from mootlab.tasks.metrics import answers, overlap
from mootlab.tasks.metrics.ifeval import ifeval
from mootlab.tasks.metrics.refusal import refusal, refuses
from mootlab.tasks.metrics.rubric import rubric
from mootlab.tasks.reading import split_thinking

__all__ = ["METRICS", "measure", "refuses"]

METRICS: Registry[Callable[..., Any]] = Registry(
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
    rubric=rubric,
)
SHORT_ANSWERS = ("multichoice", "includes_answer", "answerability", "squad", "refusal")  # which can be voted on
_one_at_a_time = threading.RLock()  # a run scores in threads, and a metric need not expect that


def measure(metric: str, response: str | None, item: Item) -> dict[str, float]:
    """A metric's values for a reply without its hidden reasoning."""
    if is_async(metric):
        raise InputError(
            f"The metric {metric} is async, so only a run can use it. Run the study with it as data.metric."
        )
    with _one_at_a_time:
        return checked(METRICS[metric](response and split_thinking(response)[1], item), metric, item)


def is_async(metric: str | None) -> bool:
    return inspect.iscoroutinefunction(METRICS.get(metric or ""))


def asks_the_grader(metric: str | None) -> bool:
    asks = metric in METRICS and "grader" in inspect.signature(METRICS[str(metric)]).parameters
    if asks and not is_async(metric):
        raise InputError(f"The metric {metric} asks the grader, so it must be defined with `async def`.")
    return asks


def checked(values: object, metric: str, item: Item) -> dict[str, float]:
    """Users add metrics. One may give a single value, which is then named like it."""
    values = {metric: values} if _is_share(values) else values
    if not (isinstance(values, Mapping) and values and all(map(_is_share, values.values()))):
        raise InputError(
            f"The metric {metric} must give a dict of values from 0 to 1. On {item.id} it gave {values!r}."
        )
    return {name: float(value) for name, value in values.items()}


def _is_share(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1
