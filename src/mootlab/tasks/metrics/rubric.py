"""A model grades an open answer against criteria."""

from statistics import fmean
from typing import Any

from pydantic import BaseModel

from mootlab.errors import InputError
from mootlab.tasks.items import Item


class Grade(BaseModel):
    reasoning: str = ""
    met: bool


def criteria(item: Item) -> list[str]:
    given = item.metadata.get("rubric")
    if not (listed := [str(each).strip() for each in (given if isinstance(given, list) else [given]) if each]):
        raise InputError(f"The metric rubric needs data.rubric, or a column `rubric`, and item {item.id} has neither.")
    return listed


async def rubric(response: str | None, item: Item, grader: Any) -> dict[str, float]:
    """The share of the criteria that the answer meets. The grader sees any references, and not who answered."""
    if not response:
        return {"rubric": 0.0}
    shown = {"prompt": "rubric", "reply": Grade, "response": response, "references": item.references or ()}
    return {"rubric": fmean([(await grader(criterion=criterion, **shown)).met for criterion in criteria(item)])}
