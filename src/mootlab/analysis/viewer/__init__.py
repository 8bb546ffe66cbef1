"""A whole run as one page that needs no server.

Episodes are rendered here, by the templates that a notebook uses, and packed a few at a time. The page holds a small
index, and unpacks only the episodes that are opened.
"""

import base64
import hashlib
import json
import logging
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from joblib import Parallel, cpu_count, delayed
from markupsafe import Markup, escape

from mootlab.analysis.debate.comparison import Comparison
from mootlab.analysis.display import Hues, Transcript, hues_for, records, result_html
from mootlab.analysis.display.explanations import score_in_words
from mootlab.analysis.display.turn_card import Row
from mootlab.analysis.runs.result import Result
from mootlab.analysis.viewer.filters import COLUMNS, OUTCOMES, PAIRED, READY, ready_filters
from mootlab.errors import InputError, unknown
from mootlab.pages import TEMPLATES, asset, clipped
from mootlab.storage import replacing
from mootlab.study.schema import POOL

log = logging.getLogger("mootlab")

TOKENS_PER_TURN = 1000  # a turn with a longer prompt counts as several
TURNS_PER_JOB, JOBS_PER_READ, MAX_WORKERS = 1000, 16, 8
PACK_CHARACTERS = 1_000_000  # of HTML; about as much is unpacked to open one episode
MAX_MEGABYTES = 250  # of packed episodes; later ones are listed without their turns
SHARED, SHORTEST_SHARED = "<!--context-->", 2000  # a context of this many characters is stored once
LISTED = ["episode", "condition", "item_id", "seed", "perm_seed", "status", "score"]
Pack = tuple[int, Markup]  # the number of its last episode, and the episodes' HTML as JSON, deflated, in base64


def link(
    *,
    condition: str | None = None,
    against: str | None = None,
    outcome: str | None = None,
    status: str | None = None,
    ready: str | None = None,
    item: str | None = None,
    search: str | None = None,
    episodes: Iterable[int] | None = None,
    episode: int | None = None,
    beside: int | None = None,
) -> str:
    """The URL fragment that lists the episodes which pass every filter, and opens `episode`, with `beside` next to it.

    `against` pairs each episode with its partner under that condition, or with a baseline of the verdict.
    `episodes` chooses by number.
    """
    for what, name, known in (("outcome", outcome, OUTCOMES), ("ready filter", ready, [*READY, *PAIRED])):
        if name is not None and name not in known:
            raise InputError(unknown(what, name, known))
    if ready in PAIRED and against is None:
        raise InputError(f"The filter {ready!r} compares two conditions, so it needs `against`.")
    numbers = None if episodes is None else ".".join(str(int(number)) for number in episodes) or "none"
    filters = {"condition": condition, "against": against, "outcome": outcome, "status": status, "ready": ready}
    given = {**filters, "item": item, "search": search, "episodes": numbers, "episode": episode, "beside": beside}
    return "#" + urlencode({name: value for name, value in given.items() if value is not None})


def write_viewer(result: Result, path: str | Path, most_turns: float = math.inf) -> Path:
    """Past `most_turns`, episodes are listed without their turns. Those behind a primary verdict are the last to go."""
    path, result = Path(path), result.only()
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The viewer is one HTML file, so {path} cannot be its name. Try viewer.html.")
    episodes, turns = result.episodes.sort_values("episode"), result.table("turns", [*COLUMNS, "prompt_tokens"])
    contexts = [text for text in result.items.context.unique() if len(text) >= SHORTEST_SHARED]
    baselines = [each for each in result.verdicts() if each.baseline] if episodes.score.notna().any() else []
    script = asset("viewer.js")
    page = TEMPLATES.get_template("viewer.html").generate(
        conditions=episodes.condition.unique(),
        baselines=dict.fromkeys(each.b for each in baselines),
        contexts=(_packed(str(escape(text))) for text in contexts),
        statuses=sorted(episodes.status.unique()),
        outcomes=OUTCOMES,
        ready=READY,
        paired=PAIRED,
        overview=result_html(result),
        index=_index(episodes, result.items, turns) | _shared(result.items, contexts, baselines),
        style=asset("viewer.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        packs=_packs(result, _shown(result, turns, most_turns), turns),
    )
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(page)
    return path


def _index(episodes: pd.DataFrame, items: pd.DataFrame, turns: pd.DataFrame) -> dict[str, Any]:
    """What the page needs to list and filter episodes, by column."""
    passes = ready_filters(episodes, turns)
    listed = episodes[LISTED].astype({"seed": str, "perm_seed": str})  # a seed may be too large for JavaScript
    listed = listed.assign(
        answer=episodes.answer.factorize()[0],
        response=episodes.response.map(lambda words: clipped(words, 60), na_action="ignore"),
        expected=episodes.expected_score,
        gist=[score_in_words(json.loads(notes)) for notes in episodes.notes.where(episodes.answer.isna()).fillna("{}")],
        ready=passes.to_numpy() @ [1 << bit for bit in range(len(READY))],
    )
    return {
        "episodes": {name: json.loads(column.to_json(orient="values")) for name, column in listed.items()},
        "questions": list(zip(items.item_id, items.question, strict=True)),
        "ready": list(READY),
    }


def _shared(items: pd.DataFrame, contexts: list[str], baselines: list[Comparison]) -> dict[str, Any]:
    """Which long context each item has, and what the report's baselines score beside each episode."""
    numbers = {text: number for number, text in enumerate(contexts)}
    return {
        "contexts": [
            (id, numbers[text]) for id, text in zip(items.item_id, items.context, strict=True) if text in numbers
        ],
        "baselines": [
            (each.b, each.scores.episode.tolist(), each.scores.score_b.round(6).tolist()) for each in baselines
        ],
    }


def _shown(result: Result, turns: pd.DataFrame, most_turns: float) -> pd.DataFrame:
    """The episodes whose turns go into the page, each with the `job` that renders it."""
    episodes = result.episodes.sort_values("episode")
    weights = (turns.prompt_tokens // TOKENS_PER_TURN).clip(lower=1)
    episodes["size"] = weights.groupby(turns.episode).sum().reindex(episodes.episode, fill_value=0).to_numpy() + 1
    if episodes["size"].sum() > most_turns:
        primary = (each.scores for each in result.verdicts() if each.primary)
        telling = {number for own in primary for number in own.episode[(own.score - own.score_b).abs() > 1e-6]}
        pools = [name for name, measure in result.measures.items() if measure.pool and name.startswith(POOL)]
        rank = episodes.condition.isin(pools).astype(int) - episodes.episode.isin(telling)
        total = episodes["size"][rank.sort_values(kind="stable").index].cumsum().reindex(episodes.index)
        kept = episodes[(total - episodes["size"] < most_turns) | ((rank < 0) & (total <= 2 * most_turns))]
        if left_out := len(episodes) - len(kept):
            log.warning("%s episodes are listed without their turns; `mootlab view` has them.", f"{left_out:,}")
        episodes = kept
    return episodes.assign(job=episodes["size"].cumsum() // TURNS_PER_JOB).drop(columns="size")


def _packs(result: Result, episodes: pd.DataFrame, turns: pd.DataFrame) -> Iterator[Pack]:
    """The episodes in order, until the page is full. Text is read a part at a time, and rendered on several cores."""
    items = {item["item_id"]: item for item in records(result.items)}
    hues = _hues(episodes, turns)
    written = 0
    with Parallel(min(MAX_WORKERS, cpu_count()) if episodes.job.max() > JOBS_PER_READ else 1) as parallel:
        for _, part in episodes.groupby(episodes.job // JOBS_PER_READ):
            span = [("episode", ">=", int(part.episode.min())), ("episode", "<=", int(part.episode.max()))]
            spoken = result.table("turns", filters=[*span, ("episode", "in", part.episode.tolist())])
            jobs = (
                delayed(_render)(
                    rows, spoken[spoken.episode.isin(rows.episode)], {id: (items[id], hues[id]) for id in rows.item_id}
                )
                for _, rows in part.groupby("job")
            )
            for last, pack in chain.from_iterable(parallel(jobs)):
                yield last, pack
                written += len(pack)
                if written >= MAX_MEGABYTES * 10**6 and last < episodes.episode.max():
                    log.warning("The page is full: episodes after %d are listed, but their turns are left out.", last)
                    return


def _hues(episodes: pd.DataFrame, turns: pd.DataFrame) -> Mapping[str, Hues]:
    """An answer to an item has one colour under every condition, so that any two episodes can stand side by side."""
    answers = turns.assign(item_id=turns.episode.map(episodes.set_index("episode").item_id))
    given: dict[str, list[str]] = {item_id: [] for item_id in episodes.item_id}
    for item_id, answer in answers[["item_id", "answer"]].dropna().drop_duplicates().itertuples(index=False):
        given[item_id].append(answer)
    return {item_id: hues_for(answers) for item_id, answers in given.items()}


def _render(episodes: pd.DataFrame, turns: pd.DataFrame, items: Mapping[str, tuple[Row, Hues]]) -> list[Pack]:
    spoken = defaultdict(list)
    for turn in records(turns):
        spoken[turn["episode"]].append(turn)
    packs: dict[int, dict[int, str]] = defaultdict(dict)
    size = 0
    for episode in records(episodes):
        item, hues = items[episode["item_id"]]
        html = Transcript(episode, item, spoken[episode["episode"]]).article(hues)
        if len(item["context"]) >= SHORTEST_SHARED:
            html = Markup(str(html).replace(str(escape(item["context"])), SHARED))
        size += len(html)
        packs[size // PACK_CHARACTERS][episode["episode"]] = html
    return [(max(pack), _packed(pack)) for pack in packs.values()]


def _packed(data: object) -> Markup:
    return _base64(zlib.compress(json.dumps(data).encode()))


def _base64(data: bytes) -> Markup:
    return Markup(base64.b64encode(data).decode())
