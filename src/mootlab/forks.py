"""Replay one episode with something changed. Only the calls that depend on the change are made."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mootlab.analysis.display import Transcript, side_by_side
from mootlab.analysis.kit.statistics import paired
from mootlab.analysis.runs.result import Result
from mootlab.api import perform, prepared, study_of
from mootlab.errors import InputError, RunStopped, unknown
from mootlab.study.cells import answers_of
from mootlab.study.schema import Study
from mootlab.study.tables import RETRY


@dataclass(frozen=True)
class Fork:
    result: Result  # a run of its own, with the conditions `original` and `fork`
    original: Transcript
    forked: Transcript

    def _repr_html_(self) -> str:
        return side_by_side(self.original, self.forked)._repr_html_()

    def __repr__(self) -> str:
        return f"{self.original!r}\n\n{self.forked!r}"


def fork(
    result: Result,
    episode: int | Transcript,
    *,
    replace: Mapping[str, str | Mapping[str, Any]] | None = None,
    drop: str | Sequence[str] = (),
    models: Mapping[int | str, str | Mapping[str, Any]] | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Fork:
    """Fork an episode, given by its number or as `result.episode(...)` returns it.

    Turns are named by their ids, such as "solve/0/2".

    `replace` gives a turn another reply, as text or as its fields; `drop` leaves turns unsaid; `models` gives an
    agent another model. `overrides` changes the study, as when the server has moved.

    Example:
        mootlab.fork(result, result.episode("ring"), drop="solve/0/1")
    """
    origin = _Origin(result, episode, overrides)
    dropped = [drop] if isinstance(drop, str) else list(drop)
    texts = {turn: text if isinstance(text, str) else json.dumps(text) for turn, text in (replace or {}).items()}
    swapped = {str(agent): model for agent, model in (models or {}).items()}
    for what, names in (("turn", [*dropped, *texts]), ("agent", swapped)):
        for name in set(names) - set(origin.turns[what]):
            raise InputError(unknown(what, name, origin.turns[what].unique()))
    forked = origin.edited(replace=texts, drop=dropped)
    forked["models"] = forked["models"] | swapped
    rerun, episodes = origin.rerun({"original": origin.edited(drop=[]), "fork": forked})
    return Fork(rerun, *(Transcript.of(rerun, int(episodes.episode[name])) for name in ("original", "fork")))


def influence(
    result: Result, episode: int | Transcript, resamples: int = 8, overrides: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """For each message, how the outcome changes without it. Those that move the score most come first.

    All that follows the message is sampled anew, `resamples` times, with it and without it, on the same seeds.
    `changed` is how often the answer then differs from the original without the message, `noise` how often it does
    with it, and `effect` their difference, with a 95% interval. `score_effect` is what the message adds to the score.
    """
    if resamples < 2:
        raise InputError("Influence needs at least 2 resamples.")
    origin = _Origin(result, episode, overrides)
    messages = origin.turns[(origin.turns.status == "ok") & (origin.turns.agent != "grader")]
    if messages.empty:
        raise InputError(f"Episode {origin.row.episode} has no usable message whose influence could be measured.")
    conditions = {
        f"{arm} {message.turn} {sample}": origin.edited(drop=drop, resample=sample, after=message.position.split("."))
        for message in messages.itertuples()
        for arm, drop in (("with", []), ("without", [message.turn]))
        for sample in range(1, resamples + 1)
    }
    _, episodes = origin.rerun(conditions)
    episodes["differs"] = episodes.answer.fillna("") != (origin.row.answer if pd.notna(origin.row.answer) else "")
    rows = []
    for message in messages.itertuples():
        kept, dropped = (
            episodes.loc[[f"{arm} {message.turn} {sample}" for sample in range(1, resamples + 1)]].reset_index()
            for arm in ("with", "without")
        )
        effect = paired(dropped.differs.astype(int) - kept.differs, kept.index.to_series())
        rows.append(
            {
                "turn": message.turn,
                "answer": message.response,
                "score_effect": kept.expected_score.mean() - dropped.expected_score.mean(),
                "effect": effect.mean,
                "low": effect.low,
                "high": effect.high,
                "changed": dropped.differs.mean(),
                "noise": kept.differs.mean(),
                "score_without": dropped.score.mean(),
                "score_with": kept.score.mean(),
            }
        )
    ranked = pd.DataFrame(rows).set_index("turn").sort_values("effect", ascending=False, kind="stable")
    return ranked.sort_values("score_effect", key=lambda own: own.abs().round(9), ascending=False, kind="stable")


class _Origin:
    """The episode that is forked."""

    def __init__(self, result: Result, episode: int | Transcript, overrides: Mapping[str, Any] | None) -> None:
        if result.axes:  # an episode is forked within its cell
            episode = episode if isinstance(episode, Transcript) else result.episode(episode)
            result = next((cell for cell in result.cells if cell.folder == episode.folder), result.cells[0])
        named = {"episode": episode}
        if isinstance(episode, Transcript):
            named = {key: episode.episode[key] for key in ("episode", "condition", "item_id", "seed")}
        found = result.episodes[(result.episodes[list(named)] == pd.Series(named)).all(axis="columns")]
        if found.empty:
            raise InputError(f"This run has no such episode: {named}. To fork a fork, pass its `result`.")
        self.row, self._result, self._overrides = found.iloc[0], result, overrides
        self.condition = result.study["conditions"][self.row.condition]
        self.turns = result.table("turns", filters=[("episode", "==", int(self.row.episode))])
        if self.row.status not in RETRY:
            self._require_the_same()

    def _require_the_same(self) -> None:
        """Replays the episode at no cost. Otherwise a fork would be set beside an original that never was."""

        def course(transcript: Transcript) -> object:
            turns = [(turn["turn"], turn["key"], turn["answer"]) for turn in transcript.turns]
            return turns, transcript.episode["answer"]

        with suppress(RunStopped):
            again, episodes = self.rerun({"original": self.edited(drop=[])}, offline=True)
            if course(again.episode(int(episodes.episode.iloc[0]))) == course(self._result.episode(self.row.episode)):
                return
        overridden = ", or `overrides` changes it" if self._overrides else ""
        raise InputError(
            f"Episode {self.row.episode} no longer replays as it ran, so it cannot be forked: its method, "
            f"{self.row.method}, has changed since{overridden}. Run the study again and fork an episode of the new "
            "run, or undo the change."
        )

    def edited(self, **edits: Any) -> dict[str, Any]:
        earlier = self.condition.get("edits") or {"replace": {}, "drop": []}
        edits["drop"] = [turn for turn in earlier["drop"] if turn not in edits.get("replace", {})] + edits["drop"]
        edits["replace"] = earlier["replace"] | edits.get("replace", {})
        original = earlier.get("of") or self.row.condition
        return self.condition | {"edits": earlier | {"item": self.row.item_id, "of": original, **edits}}

    def rerun(self, conditions: dict[str, Any], offline: bool = False) -> tuple[Result, pd.DataFrame]:
        """The new run, and its episodes on this item by condition. Earlier items of the group are replayed too."""
        row = self.row
        every = self._result.read_items()
        cluster = next(item.cluster for item in every if item.id == row.item_id)
        group = [item for item in every if item.cluster == cluster]
        items = group[: [item.id for item in group].index(row.item_id) + 1]
        study = study_of(self._result) | {
            "conditions": conditions,
            "compare": [],
            "stop_when_settled": False,
            "seeds": int(row.seed),
            "perm_seeds": int(row.perm_seed),
        }
        servers = {key: value for key, value in (self._overrides or {}).items() if key.endswith(".base_url")}
        before, after = (Study.read(study, changes).specs for changes in ({}, servers))
        moved = {old.address: new.address for old, new in zip(before, after, strict=False)}
        with prepared(study, self._overrides, items, [self._result], offline, moved) as work:
            [cell] = work.cells
            with_answers = dataclasses.replace(cell, answers=answers_of(every))
            rerun = perform(dataclasses.replace(work, cells=[with_answers]))
        if rerun.left_to_retry:
            raise RunStopped(f"The fork failed: {rerun.episodes.error.dropna().iloc[0]}")
        return rerun, rerun.episodes[rerun.episodes.item_id == row.item_id].set_index("condition")
