"""A record as an episode: its replies are read, counted and scored as a run's own would be."""

import json
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any, cast

from joblib import cpu_count

from mootlab.episode import Episode, Setup
from mootlab.errors import InputError
from mootlab.formats.logs.records import Record, Reply
from mootlab.methods.registry import Settings
from mootlab.methods.voting import playing, plurality
from mootlab.models.calls import ESTIMATED, Completion, estimated_tokens, storable, storable_json
from mootlab.models.pool import Pool
from mootlab.models.spec import ModelSpec
from mootlab.prompts import Prompts
from mootlab.seeds import digest
from mootlab.study.tables import Rows
from mootlab.tasks.grading import score, worded
from mootlab.tasks.items import Item
from mootlab.tasks.reading import as_ordered
from mootlab.tasks.reading.algebra import MOST_WORKERS
from mootlab.turns import Turn

_UNSERVED = Setup(cast(Pool, None), Prompts({}), ModelSpec(), {})  # scripted turns call no model
BARE = 3  # words; a reply no longer than this, with no prompt, is an answer that was taken from the real one


def rows_of(
    records: Sequence[Record], items: Mapping[str, Item], conditions: Mapping[str, Settings], by_source: Set[str]
) -> Generator[Rows]:
    """The tables' rows, an item at a time. The items in `by_source` keep the logs' own scores."""
    groups = _by_item(records)

    def rows(name: str, first: int) -> Rows:
        found = Rows()
        for number, record in enumerate(groups[name], first):
            ep, outcome = _replayed(record, items[name], name in by_source)
            labels = {"episode": number, "condition": record.condition, "item_id": name, "seed": record.seed}
            outcome["method"] = conditions[record.condition]["method"]
            found.add(labels | {"perm_seed": 0}, outcome, ep, items[name])
        return found

    firsts = accumulate(map(len, groups.values()), initial=0)
    if not any(item.question.kind == "math" for item in items.values()):
        yield from map(rows, groups, firsts, strict=False)
        return
    # Algebra takes most of the time, and runs in other processes.
    with ThreadPoolExecutor(min(MOST_WORKERS, cpu_count() + 1)) as pool:
        yield from pool.map(rows, groups, firsts)


def _by_item(records: Sequence[Record]) -> dict[str, list[Record]]:
    """A run's episodes are in the order of their items."""
    found: dict[str, dict[tuple[str, int], Record]] = defaultdict(dict)
    for record in records:
        if (first := found[record.item_id].setdefault((record.condition, record.seed), record)) is not record:
            raise InputError(
                f"{record.place} repeats the question and seed of {first.place} under the same condition, "
                f"{record.condition}. If they are two conditions, rename one of the files."
            )
    return {name: list(own.values()) for name, own in found.items()}


def _replayed(record: Record, item: Item, by_source: bool) -> tuple[Episode, dict[str, Any]]:
    """The episode, and its outcome. With `by_source`, its score is the log's own."""
    ep = Episode(item, record.seed, 0, _UNSERVED)
    ep.notes |= storable_json(record.notes)
    turns: dict[Reply, Turn] = {}
    for reply in record.replies:
        step = reply.step or ("revise" if reply.sees else "solve")
        turn = ep.script(
            reply.agent, step, storable(reply.text), sees=[turns[each] for each in reply.sees], round=reply.round
        )
        _fill(turn, reply, ep, record)
        turns[reply] = turn
    outcome = _decision(record, ep)
    theirs = _source_score(record, turns, outcome["answer"])
    ours = score(item, outcome["answer"], outcome["response"])
    is_read = bool(record.replies) or record.final is not None
    if theirs is not None:
        ep.notes |= {"source_score": theirs} | ({"our_score": ours} if ours is not None and is_read else {})
    if not by_source:
        return ep, outcome | {"score": ours}
    if theirs is not None and not 0 <= theirs <= 1:
        raise InputError(f"{record.place}: the score {theirs:g} is not between 0 and 1. Rescale it, or choose another.")
    ep.lots.clear()  # a tie would be averaged over our scores
    status = "failed" if record.error else "no_answer" if theirs is None else "ok"
    return ep, outcome | {"score": theirs or 0.0, "status": status}


def has_cost(reply: Reply) -> bool:
    """Whether its tokens are known, or can be estimated."""
    return bool(reply.tokens or reply.messages or reply.answer or len(reply.text.split(maxsplit=BARE)) > BARE)


def _fill(turn: Turn, reply: Reply, ep: Episode, record: Record) -> None:
    text = turn.completion.text
    turn.model, turn.notes = reply.model or record.model, turn.notes | reply.notes
    turn.messages = [message | {"content": storable(message["content"])} for message in reply.messages]
    if reply.asked:
        turn.answer, turn.said = _reading(ep, storable(reply.answer or text))
        turn.status = "ok" if turn.answer is not None else "truncated" if reply.truncated else "unreadable"
    if reply.source_score is not None:
        turn.notes["source_score"] = reply.source_score
    if not has_cost(reply):
        return
    question = ep.question
    heard = [each.text for each in reply.sees]
    parts = [question.instruction, question.context, question.text, *question.choices, *heard]
    sent = turn.messages or [{"content": part} for part in parts]
    prompt, completion = reply.tokens or (estimated_tokens(sent), estimated_tokens([{"content": text}]))
    if not reply.tokens:
        turn.notes["tokens"] = "estimated"
    turn.key = digest("imported", record.condition, question.id, record.seed, turn.id, text)
    adjustments = "" if reply.tokens else ESTIMATED
    if reply.answer:  # as a run keeps a typed reply, so that regrading reads the answer and not the reasoning
        text = json.dumps({"reasoning": text, "answer": storable(reply.answer)}, ensure_ascii=False)
    turn.completion = Completion(text=text, prompt_tokens=prompt, completion_tokens=completion, adjustments=adjustments)


def _reading(ep: Episode, text: str) -> tuple[str | None, str | None]:
    """The canonical answer, and its words."""
    if not text.strip() or (answer := ep.read(text)) is None:
        return None, None
    return answer, worded(answer, ep.question, as_ordered(text, "math") if ep.question.kind == "math" else text)


def _decision(record: Record, ep: Episode) -> dict[str, Any]:
    if record.error:
        return {"answer": None, "response": None, "status": "failed", "error": storable(record.error)}
    if record.final is not None:
        answer, response = _reading(ep, said := storable(record.final))
    else:
        end = max((turn.round for turn in ep.turns), default=0)
        last = [turn for turn in ep.turns if turn.round == end]
        token = playing.set(ep)  # so that a tie is noted, and averaged
        answer = plurality(last, ep.rng("tie"))
        playing.reset(token)
        response = next((turn.said for turn in last if turn.answer == answer), None)
        said = last[-1].completion.text if last else ""
    status = "ok" if answer is not None else "unreadable" if said.strip() else "no_answer"
    return {"answer": answer, "response": response or said or None, "status": status}


def _source_score(record: Record, turns: dict[Reply, Turn], answer: str | None) -> float | None:
    """Where the log scores each reply, that of the last one to give the episode's answer."""
    scored = [reply for reply in turns if reply.source_score is not None]
    holders = [reply for reply in scored if turns[reply].answer == answer] or scored
    return holders[-1].source_score if holders else record.source_score
