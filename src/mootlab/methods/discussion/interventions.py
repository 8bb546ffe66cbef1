"""A judge who steps in when a turn leaves the draft worse than it found it."""

import re
from dataclasses import replace
from typing import Any, Literal

from mootlab.episode import Episode, Turn
from mootlab.methods.discussion.floor import Floor
from mootlab.replies import Reply
from mootlab.tasks.grading import score

REGENERATIONS = 2  # of one turn; the last attempt stands


class Preference(Reply):
    reasoning: str = ""
    better: Literal["A", "B", "equal"]

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        marks = re.findall(r"\[\[([AB])\]\]", text)
        return {"better": marks[-1]} if marks else super().from_prose(text)


class Advice(Reply):
    reasoning: str

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"reasoning": text}


async def objects(floor: Floor, before: Turn | None, round: int) -> bool:
    """Whether the judge intervenes. The comparison is noted; `worse` is None when it could not be made."""
    ep, options, after = floor.ep, floor.options, floor.latest()
    if before is None or after is None:
        return False
    if options.judge_metric:
        worse = _scores_lower(ep, options.judge_metric, before, after)
    else:
        worse = before.answer != after.answer and await _seems_worse(ep, before, after, round)
    objection = options.always_intervene or bool(worse)
    noted = {"turn": round + 1, "before": before.id, "after": after.id, "worse": worse, "objected": objection}
    ep.notes.setdefault("judgements", []).append(noted)
    return objection


async def advise(floor: Floor, round: int) -> None:
    said = [message.turn for message in floor.messages if message.turn.round == round]
    turn = await floor.ep.ask(
        "judge", "advise", prompt="discussion/advise", reply=Advice, sees=said, round=round, history=said
    )
    turn.notes["act"] = "judge"
    floor.add(turn, [], floor.seats)


def _scores_lower(ep: Episode, metric: str, before: Turn, after: Turn) -> bool | None:
    item = ep.oracle()
    item = replace(item, metadata=item.metadata | {"metric": metric})
    old, new = (score(item, turn.answer, turn.said) for turn in (before, after))
    return None if old is None or new is None else new < old


async def _seems_worse(ep: Episode, before: Turn, after: Turn, round: int) -> bool | None:
    """The order is seeded, since judges favour a position."""
    pair = [before, after] if ep.rng("judge", round).random() < 0.5 else [after, before]
    turn = await ep.ask("judge", "compare", prompt="discussion/compare", reply=Preference, sees=pair, round=round)
    return turn.reply.better == ("A" if pair[0] is before else "B") if turn.ok else None
