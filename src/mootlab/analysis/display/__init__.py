"""Studies, results and episodes as HTML with no script, for a notebook, the report and the viewer."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from types import SimpleNamespace
from typing import TYPE_CHECKING, Self

import pyarrow as pa
from markupsafe import Markup

from mootlab.analysis.display.explanations import explained, score_in_words
from mootlab.analysis.display.turn_card import Row, cards_for, checksum, words_of
from mootlab.analysis.display.turn_grid import lay_out
from mootlab.errors import InputError
from mootlab.pages import TEMPLATES, plain, study_table, styled_html

if TYPE_CHECKING:
    import pandas as pd

    from mootlab.analysis.runs.run import Run

Hues = Mapping[str, int]  # by answer
GREEN, HUES = 150, (28, 215, 320, 262, 52, 0, 190)  # green is kept for right answers
JSON_COLUMNS = {"messages", "notes", "setting", "metadata"}
OPEN_TURNS = 60  # a longer episode starts with all rounds but the first folded


@dataclass(frozen=True, repr=False)
class Transcript:
    """One episode as plain data: its row, its item's and those of its turns, with JSON columns parsed."""

    episode: Row
    item: Row
    turns: list[Row]
    folder: Path | None = field(default=None, compare=False)  # of its run

    @classmethod
    def of(cls, result: Run, episode: int) -> Self:
        result, episode = result.locate(episode)
        only = [("episode", "==", int(episode))]
        if not (found := records(result.table("episodes", filters=only))):
            raise InputError(f"The run has no episode {episode}. The `episode` column of `episodes` has the numbers.")
        item = records(result.table("items", filters=[("item_id", "==", found[0]["item_id"])]))[0]
        return cls(found[0], item, records(result.table("turns", filters=only)), result.folder)

    def html(self) -> Markup:
        return styled_html(self.article(hues_for(turn["answer"] for turn in self.turns)))

    def article(self, hues: Hues, marks: Mapping[str, str] | None = None) -> Markup:
        """The episode without its style sheet. `hues` colours the wrong answers; `marks` says how turns differ."""
        episode, lettered = self.episode, self.item["kind"] == "choice"

        def hue(row: Row) -> int | str:
            if row["answer"] is None:
                return "initial"
            return GREEN if row["score"] == 1 else hues.get(row["answer"], HUES[0])

        cards = cards_for(self.turns, lettered, episode["notes"].get("personas"))
        explanations = explained(episode["notes"], cards)
        # Anchors must differ between the episodes on one page, among them a fork and its original.
        prefix = checksum(episode["episode"], episode["condition"], *(card.said + card.sent for card in cards))
        rounds = defaultdict(list)
        for card in cards:
            rounds[card.turn["round"]].append(card)
        html = TEMPLATES.get_template("transcript.html").render(
            episode=SimpleNamespace(**episode, hue=hue(episode), words=words_of(episode, lettered)),
            gist=score_in_words(episode["notes"]),
            explanations=explanations,
            item=SimpleNamespace(**self.item),
            letters=ascii_uppercase,
            grid=lay_out(cards),
            rounds=sorted(rounds.items()),
            hues={card: GREEN if card.gains else hue(card.turn) for card in cards},
            anchors={card: f"ml{prefix}-{index}" for index, card in enumerate(cards)},
            marks=marks or {},
            unfolded=len(cards) <= OPEN_TURNS,
        )
        return Markup(html)

    def _repr_html_(self) -> str:
        return str(self.html())

    def __repr__(self) -> str:
        return self.text()

    def text(self, marks: Mapping[str, str] | None = None) -> str:
        """A line for each turn."""
        episode = self.episode
        outcome = (
            (score_in_words(episode["notes"]) or episode["response"])
            if episode["status"] == "ok"
            else f"[{episode['status']}]"
        )
        lines = [
            f"Episode {episode['episode']}: {episode['condition']} on {episode['item_id']}, seed {episode['seed']}",
            f"Question: {self.item['question']}",
            f"Outcome: {outcome}" + ("" if episode["score"] is None else f" (score {episode['score']:.3g})"),
        ]
        for card in cards_for(self.turns, lettered=False):
            turn, parts = card.turn, [card.prose, *(f"{key}: {plain(value)}" for key, value in card.fields)]
            said = " ".join(filter(None, [*parts, turn["response"] and f"Answer: {turn['response']}"]))
            said = (said or turn["text"]) if turn["status"] == "ok" else f"[{turn['status']}]"
            heard = f" (heard {', '.join(turn['sees'])})" if turn["sees"] else ""
            mark = "*" if turn["turn"] in (marks or {}) else " "
            lines.append(f"{mark} {turn['turn']}: {said}{heard}")
        # A terminal would obey the control characters in a model's text.
        return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", line) for line in lines)


@dataclass(frozen=True, repr=False)
class SideBySide:
    left: Transcript
    right: Transcript

    @property
    def marks(self) -> dict[str, str]:
        """For each turn that differs: `said` something else, was only `sent` something else, or is `alone`."""
        left, right = (
            {card.turn["turn"]: (card.said, card.sent) for card in cards_for(side.turns, lettered=False)}
            for side in (self.left, self.right)
        )
        return {
            id: "alone" if id not in left or id not in right else "said" if left[id][0] != right[id][0] else "sent"
            for id in left | right
            if left.get(id) != right.get(id)
        }

    def html(self) -> Markup:
        sides, marks = (self.left, self.right), self.marks
        hues = hues_for(turn["answer"] for side in sides for turn in side.turns)
        shared = " ml-one-question" if self.left.item == self.right.item else ""
        articles = Markup().join(side.article(hues, marks) for side in sides)
        return styled_html(Markup('<div class="ml-pair{}">{}</div>').format(shared, articles))

    def _repr_html_(self) -> str:
        return str(self.html())

    def __repr__(self) -> str:
        return "\n\n".join([self.left.text(self.marks), self.right.text(self.marks), "* differs"])


def side_by_side(a: Transcript, b: Transcript) -> SideBySide:
    """Two episodes, such as a fork and its original, with the turns that differ marked."""
    return SideBySide(a, b)


def result_html(result: Run) -> Markup:
    """Each condition's score with its interval, its cost and its failures, above the study behind them."""
    episodes = result.episodes
    failures = episodes[episodes.status != "ok"].groupby("condition").status.value_counts()
    summary = [
        SimpleNamespace(**row, failures=dict(failures.get(row["condition"], {})))
        for row in records(result.summary().reset_index())
    ]
    template = TEMPLATES.get_template("result.html")
    counts = {"episodes": len(episodes), "items": episodes.item_id.nunique(), "anytime": "anytime" in episodes}
    return styled_html(Markup(template.render(summary=summary, study=study_table(result.study), **counts)))


def records(table: pd.DataFrame) -> list[Row]:
    """Rows as plain Python values, with None for what is missing."""
    rows = pa.Table.from_pandas(table, preserve_index=False).to_pylist()
    for name in JSON_COLUMNS.intersection(table.columns):
        for row in rows:
            row[name] = json.loads(row[name])
    return rows


def hues_for(answers: Iterable[str | None]) -> Hues:
    """A hue for each answer, in order of appearance. Each pass through the palette is shifted a little."""
    distinct = dict.fromkeys(answer for answer in answers if answer is not None)
    return {answer: HUES[rank % len(HUES)] + rank // len(HUES) * 13 % 30 for rank, answer in enumerate(distinct)}
