"""The study behind some logs: what each condition is, which comparisons they support, and why not the others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mootlab.errors import InputError, unknown
from mootlab.formats.logs.episodes import has_cost
from mootlab.formats.logs.records import Record
from mootlab.formats.logs.source import Choices, some
from mootlab.methods.measures import measure_of
from mootlab.methods.registry import Measure
from mootlab.study.schema import POOL
from mootlab.tasks.items import Item


class Design:
    def __init__(self, records: Sequence[Record], items: Mapping[str, Item], choices: Choices) -> None:
        self._records: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            self._records[record.condition].append(record)
        self._items, self._choices = items, choices
        self._asked = {name: {record.item_id for record in own} for name, own in self._records.items()}
        self.by_source = self._scored_by_source(records)  # the ids of items
        self.conditions = {name: self._settings(name) for name in self._records}
        self.measures = {name: self._measure(name) for name in self._records}
        self._debates = [name for name, own in self.measures.items() if own.baseline and not own.pool]
        # Beside a debate, a pool is only its baseline.
        self._rivals = [name for name, own in self.measures.items() if not (self._debates and own.pool)]
        self.compare = self._pairs()

    def _scored_by_source(self, records: Sequence[Record]) -> set[str]:
        """By item, so that the two sides of a pair have one grader."""
        choices = self._choices
        scored = {record.item_id for record in records if _has_score(record)}
        if choices.scores == "source" and not scored:
            raise InputError("These logs hold no scores of their own, so --scores source cannot be used.")
        if choices.scores == "source":
            return {*self._items}

        def is_beyond_us(item: Item) -> bool:
            is_free = item.question.kind == "text" and not (choices.kind or item.metadata.get("metric"))
            return item.references is None or is_free

        unread = {record.item_id for record in records if not record.replies and record.final is None}
        return {name for name in scored if name in unread or (not choices.scores and is_beyond_us(self._items[name]))}

    def _settings(self, name: str) -> dict[str, Any]:
        records = self._records[name]
        replies = [reply for record in records for reply in record.replies]
        models = sorted({each.model for each in (replies or records) if each.model} or {records[0].model or ""})
        seats = {reply.agent for reply in replies if isinstance(reply.agent, int)}
        sizes = {"agents": len(seats), "rounds": max(reply.round for reply in replies)} if seats else {}
        model = {"model": {"name": ", ".join(models)}} if any(models) else {}
        # `log` keeps two conditions of one shape from passing for the same.
        return {"method": "imported", "log": name} | model | sizes | records[0].settings

    def _measure(self, name: str) -> Measure:
        records, settings = self._records[name], self.conditions[name]
        measure = measure_of(settings)
        if self._asked[name] & self.by_source or all(len(record.replies) < 2 for record in records):
            return replace(measure, baseline=None)
        samples = all(
            record.final is None
            and len(record.replies) == settings.get("agents")
            and not any(reply.round or reply.sees for reply in record.replies)
            for record in records
        )
        return replace(measure, pool="agents", only_votes=True) if samples else measure

    def _pairs(self) -> list[list[str]]:
        """Each condition against the first that met any of its questions."""
        against = self._choices.against
        if against is not None and against not in self.conditions:
            raise InputError(f"--against: {unknown('condition', against, self.conditions)}")
        order, pairs = list(dict.fromkeys([against, *self._rivals] if against else self._rivals)), []
        for at, name in enumerate(order):
            pairs += [[name, other] for other in order[:at] if self._asked[name] & self._asked[other]][:1]
        return pairs and pairs + [[name, POOL] for name in self._debates]

    def remarks(self) -> Iterator[str]:
        """What the logs lack, and what follows from that."""
        records = [record for own in self._records.values() for record in own]
        replies = [reply for record in records for reply in record.replies if has_cost(reply)]
        if estimated := sum(not reply.tokens for reply in replies):
            yield (
                f"The logs give no token counts for {estimated:,} of {len(replies):,} replies, so these are estimated "
                "at four bytes a token. Calls that were not logged are not counted."
            )
        if free := [name for name, own in self._records.items() if not any(map(_has_cost, own))]:
            yield f"The cost of {some(free)} is unknown, since the logs hold neither token counts nor whole replies."
        if self.by_source:
            why = "" if self._choices.scores == "source" else ", since they lack a reply or an exact reference"
            yield f"The source's scores are used for {len(self.by_source):,} of {len(self._items):,} questions{why}."
        theirs = [record for record in records if record.item_id in self.by_source]
        if blank := [record for record in theirs if not (record.error or _has_score(record))]:
            yield f"Episodes that the source did not score count as 0: {_named(blank)}."
        bare = [name for name, item in self._items.items() if item.references is None]
        if unscored := [name for name in bare if name not in self.by_source]:
            yield f"Questions with no reference are not scored: {some(unscored)}."
        if failed := [record for record in records if record.error]:
            yield f"Episodes that ended in an error score 0: {_named(failed)}."
        yield from self._on_comparisons()

    def _on_comparisons(self) -> Iterator[str]:
        talkative = [name for name, own in self._records.items() if any(len(each.replies) > 1 for each in own)]
        if mixed := [name for name in talkative if self._asked[name] & self.by_source]:
            yield (
                f"One answer and the opening vote are left out for {some(mixed)}: our grader would score them, and the "
                "source's the end."
            )
        heard = [
            name
            for name in self._debates
            if any(reply.sees and not reply.round for record in self._records[name] for reply in record.replies)
        ]
        if heard:
            yield (
                f"The agents of {some(heard)} heard each other in the first round, so the vote of that round is not "
                "one of independent answers."
            )
        paired = {name for pair in self.compare for name in pair}
        if alone := [name for name in self._rivals if name not in {*paired, *self._debates}]:
            yield f"There is no verdict on {some(alone)}, since no other condition met the same questions."
        apart = {a: len(self._asked[a] ^ self._asked[b]) for a, b in self.compare if b in self._asked}
        if uneven := [f"{count:,} for {name}" for name, count in apart.items() if count]:
            yield f"A comparison leaves out the questions that only one side met: {some(uneven)}."


def _named(records: Sequence[Record]) -> str:
    return some([f"question {record.item_id} of {record.condition}" for record in records])


def _has_score(record: Record) -> bool:
    return record.source_score is not None or any(reply.source_score is not None for reply in record.replies)


def _has_cost(record: Record) -> bool:
    return any(map(has_cost, record.replies))
