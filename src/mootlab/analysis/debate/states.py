"""What each agent held in each round, as arrays. This works for any method whose agents give answers."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mootlab.analysis.kit.contrast import KEYS, flagged
from mootlab.methods.voting import tiebreak
from mootlab.seeds import stream
from mootlab.study.stored import StoredRun
from mootlab.study.tables import RETRY, note

CAUSES = ["unreadable", "truncated", "errors", "ties"]
DECLINED = ["overflow", "filtered", "rejected", "refused"]


@dataclass
class States:
    """Arrays are indexed by episode, round and agent. An agent that says nothing new keeps its last state.

    The agents are the numbered ones or, where there are none, those with names that answer first.
    """

    episodes: pd.DataFrame
    words: np.ndarray  # the answers that the codes stand for
    answer: np.ndarray  # a code, or -1
    score: np.ndarray  # 0 without an answer
    ungraded: np.ndarray  # an answer with no score
    confidence: np.ndarray
    opening: pd.DataFrame  # every turn of the first round, failed ones too, with its `row` in `episodes`
    first_round: int
    seat_of: dict[str, int]  # by agent
    independent: bool  # no agent had heard another when it first answered
    roles: dict[str, np.ndarray]  # the last score of each other agent that answers, such as a judge; NaN if it did not

    @property
    def rounds(self) -> int:
        return self.answer.shape[1] - 1

    @property
    def agents(self) -> int:
        return self.answer.shape[2]

    @property
    def all_opened(self) -> bool:
        """Whether every seat spoke in every first round, so that any of them stands for one answer."""
        return len(self.opening.drop_duplicates(["row", "agent"])) == self.answer[:, 0].size

    @cached_property
    def decision(self) -> np.ndarray:
        """The code of each episode's answer; -2, which matches no agent, without one."""
        codes = pd.Index(self.words).get_indexer(self.episodes.answer)
        return np.where(codes < 0, -2, codes)

    @cached_property
    def right_or_wrong(self) -> bool:
        return bool(self.episodes.score.notna().all() and not self.ungraded.any() and np.isin(self.score, (0, 1)).all())

    def opening_vote(self, k: int | None = None) -> pd.DataFrame:
        """The episodes as they would be had only the first `k` agents answered, and voted. It equals `cot_sc`."""
        k = k or self.agents
        winners, ties = (column[:, k - 1] for column in self._running_vote)
        rows = np.arange(len(winners))
        turns = self.opening[self.opening.agent < k]

        def total(values: pd.Series) -> np.ndarray:
            return np.bincount(turns.row, values, len(rows))

        return self.episodes.filter([*KEYS, "cluster", "anytime"]).assign(
            code=self.answer[rows, 0, winners],
            answer=np.array([*self.words, None])[self.answer[rows, 0, winners]],
            unread=(self.answer[rows, 0, winners] < 0) & (total(turns.status == "unreadable") > 0),
            score=np.where(self.episodes.score.isna(), np.nan, self.score[rows, 0, winners]),
            tokens=total(turns.prompt_tokens + turns.completion_tokens),
            money=total(turns.money) if "money" in turns else np.nan,
            unreadable=total(turns.status == "unreadable") > 0,
            truncated=total(turns.status == "truncated") > 0,
            errors=total(turns.status.isin(DECLINED)) > 0,
            ties=ties,
            unfinished=self.episodes.status.isin(RETRY),
            excused=(self.episodes.status == "no_peers") | self.ungraded[rows, 0, winners],
        )

    def by_seat(self, unit: str) -> np.ndarray:
        """What each agent's opening cost in each episode, in tokens or money."""
        turns, costs = self.opening, np.zeros(self.answer[:, 0].shape)
        own = turns.prompt_tokens + turns.completion_tokens if unit == "tokens" else turns.get(unit, np.nan)
        np.add.at(costs, (turns.row, turns.agent), own)
        return costs

    @cached_property
    def opening_calls(self) -> pd.DataFrame:
        """By episode and seat, a hash of the key of its first call."""
        first = self.opening.drop_duplicates(["row", "agent"])
        return first.pivot(index="row", columns="agent", values="call").reindex(self.episodes.index)

    @cached_property
    def _running_vote(self) -> tuple[np.ndarray, np.ndarray]:
        """For each episode and k, an agent that holds the winning answer among the first k, and whether it tied."""
        winners, ties = [], []
        keys = zip(*(self.episodes[key].tolist() for key in KEYS), strict=True)
        for answers, key, notes in zip(self.answer[:, 0].tolist(), keys, self.episodes.notes, strict=True):
            counts = {-1: 0}
            best, tied = 0, False
            for agent, answer in enumerate(answers):
                if answer >= 0:
                    leader = answers[best]
                    counts[answer] = counts.get(answer, 0) + 1
                    if answer == leader or counts[answer] > counts[leader]:
                        best, tied = agent, False
                    elif counts[answer] == counts[leader]:
                        order, tied = _published_order(notes) or tie_order(*key), True
                        best = agent if order(self.words[answer]) < order(self.words[leader]) else best
                winners.append(best)
                ties.append(tied)
        return np.reshape(winners, (-1, self.agents)), np.reshape(ties, (-1, self.agents))


@lru_cache(maxsize=2**17)
def tie_order(item_id: str, seed: int, perm_seed: int) -> Callable[[str], Any]:
    """The sort key by which an episode breaks a tie."""
    return tiebreak(stream(seed, perm_seed, item_id, "tie"))


def _published_order(notes: str) -> Callable[[str], Any] | None:
    return json.loads(notes)["tie_order"].index if '"tie_order": ["#' in notes else None


def states_of(run: StoredRun, episodes: pd.DataFrame) -> dict[str, States]:
    """By condition, for those that have any. Peers and uncharged calls are no part of a method."""
    found = {}
    columns = ["episode", "agent", "round", "status", "answer", "score", "confidence", "logprob"]
    for name, own in episodes.groupby("condition", sort=False):
        wanted = (pc.field("condition") == name) & (pc.field("step") != "peer")
        wanted &= pc.field("charged") | pc.field("key").is_null()
        wanted &= pc.field("answer").is_valid() | (pc.field("status") != "ok")
        table = run.read("turns", [*columns, "prompt_tokens", "completion_tokens", "sees", "model", "key"], wanted)
        turns = table.drop_columns(["sees", "model", "key"]).to_pandas(categories=["agent", "status", "answer"])
        turns["call"] = _short(table["key"])
        if run.money is not None:
            turns["money"] = run.money_of(table)
        heard = pc.invert(pc.starts_with(pc.list_flatten(table["sees"]), "peer/"))
        turns["heard"] = np.isin(np.arange(len(turns)), pc.list_parent_indices(table["sees"]).filter(heard))
        if turns.answer.notna().any():
            size = run.measures[name].pool
            seats = run.study["conditions"][name].get(size or "agents")
            found[name] = _arrays(own.reset_index(drop=True), turns, seats if isinstance(seats, int) else 0, bool(size))
    return found


def _short(keys: pa.ChunkedArray) -> np.ndarray:
    """Their first six characters, as a number, since a large run's keys would fill memory."""
    starts = pc.utf8_rpad(pc.utf8_slice_codeunits(keys.fill_null(""), 0, 6), 8).cast(pa.binary(8)).combine_chunks()
    return np.frombuffer(starts.buffers()[1] or b"", np.uint64, len(starts), 8 * starts.offset) % 2**48


def _seats(turns: pd.DataFrame) -> dict[str, int]:
    said = turns[turns.answer.notna()]
    if any(agent.isdecimal() for agent in said.agent.unique()):
        return {agent: int(agent) for agent in turns.agent.unique() if agent.isdecimal()}
    return {agent: seat for seat, agent in enumerate(said.agent[said["round"] == said["round"].min()].unique())}


def _arrays(episodes: pd.DataFrame, turns: pd.DataFrame, seats: int, is_pool: bool) -> States:
    turns["row"] = pd.Index(episodes.episode).get_indexer(turns.episode)
    seat_of = _seats(turns)
    seated = turns.agent.isin(seat_of)
    others = turns[~seated & turns.answer.notna()].drop_duplicates(["agent", "row"], keep="last")
    roles = {
        str(role): own.set_index("row").score.reindex(episodes.index).to_numpy()
        for role, own in others.groupby("agent", observed=True, sort=False)
    }
    turns = turns[seated].assign(agent=lambda own: own.agent.map(seat_of).astype("int32"))
    if is_pool and seats:  # pools from several runs are cut to the smallest
        turns = turns[turns.agent < seats]
    said = turns[turns.answer.notna()]
    first = int(said["round"].min())
    seats = seats if all(map(str.isdecimal, seat_of)) else 0
    shape = (len(episodes), said["round"].max() - first + 1, max(seats, turns.agent.max() + 1))
    latest = np.full(shape, -1, dtype=np.int32)
    np.maximum.at(latest, (said.row, said["round"] - first, said.agent), np.arange(len(said), dtype=np.int32))
    latest = np.maximum.accumulate(latest, axis=1)

    def spread(values: pd.Series, missing: float) -> np.ndarray:
        return np.concatenate([values.to_numpy(), [missing]])[latest]

    opening = turns[turns["round"] == first]
    return States(
        episodes,
        turns.answer.cat.categories.to_numpy(object),
        spread(said.answer.cat.codes, -1),
        spread(said.score.fillna(0), 0),
        spread(said.score.isna(), False),
        spread(said.confidence, np.nan),
        opening,
        first,
        seat_of,
        not opening.heard.any(),
        roles,
    )


def outcomes(episodes: pd.DataFrame) -> pd.DataFrame:
    """Episodes in the form that `opening_vote` has, with a flag for each thing that an audit looks for."""
    averaged = episodes.notes.apply(note, args=("tied", dict)).notna()
    failed = ~episodes.status.isin(["ok", "unreadable", "truncated", "no_answer", "ungraded"])
    return flagged(episodes.filter([*KEYS, "cluster", "anytime", "answer", "status"])).assign(
        score=episodes.expected_score,
        unread=episodes.status.isin(["unreadable", "ungraded"]),
        tokens=episodes.prompt_tokens + episodes.completion_tokens,
        money=episodes.get("money", np.nan),
        unreadable=(episodes.unreadable > 0) | (episodes.status == "unreadable"),
        truncated=episodes.truncated > 0,
        errors=failed | (episodes[DECLINED].sum(axis="columns") > 0),
        ties=episodes.tie & ~averaged,
    )
