"""Learn from a finished run when a debate is worth its tokens."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

from mootlab.analysis.debate.states import States, outcomes
from mootlab.analysis.debate.verdict import debates
from mootlab.analysis.debate.votes import vote_of
from mootlab.analysis.kit.contrast import KEYS
from mootlab.analysis.kit.frame import Frame
from mootlab.analysis.kit.statistics import folds
from mootlab.analysis.kit.tables import contrasts, estimates
from mootlab.analysis.runs.result import Result
from mootlab.errors import InputError, unknown
from mootlab.methods.stopping import Gate, features
from mootlab.study.tables import note

ALWAYS = "always debate"


@dataclass(frozen=True)
class FittedGate:
    gate: Gate  # fitted on every question: the value of a debate's `gate` option
    policies: pd.DataFrame  # the gate is judged on questions held out from its fit and its threshold
    curve: pd.DataFrame  # held-out score and tokens at every threshold


def fit_gate(result: Result, condition: str, tolerance: float = 0.002) -> FittedGate:
    """Learn from a finished run when to skip a condition's debate, and judge that on held-out questions.

    The threshold skips as many debates as it can while giving up at most `tolerance` of the mean score.

    Example:
        mootlab.fit_gate(result, "ring").policies
    """
    result = result.only()
    if condition not in (known := [name for name in debates(result) if name in result.states]):
        raise InputError(unknown("scored debate", condition, known))
    states = result.states[condition]
    if states.episodes.notes.apply(note, args=("stopped_before",)).eq(1).any():
        raise InputError(f"{condition} skipped some debates, so it cannot show what they would have gained.")
    scored = states.episodes.score.notna()
    debated, skipped = outcomes(states.episodes)[scored], vote_of(states, states.agents)[scored]
    skipped = skipped.assign(tokens=skipped.tokens + _before_the_gate(result, condition, states))
    if debated.cluster.nunique() < 2:
        raise InputError("A gate needs at least two questions, so that one can be held out.")
    known, gains = _features(states)[scored], debated.score - skipped.score
    predicted, chosen = np.zeros(len(known)), np.zeros(len(known), dtype=bool)
    for train, test in folds(debated.cluster):
        gate = _fit(known.iloc[train], gains.iloc[train], tolerance)
        predicted[test] = _predict(gate, known.iloc[test])
        chosen[test] = predicted[test] > gate.threshold

    def under(rules: dict[Any, np.ndarray | pd.Series]) -> pd.DataFrame:
        frames = {
            name: debated.filter([*KEYS, "cluster", "anytime"]).assign(
                debated=np.asarray(debating),
                score=debated.score.where(debating, skipped.score),
                tokens=debated.tokens.where(debating, skipped.tokens),
            )
            for name, debating in rules.items()
        }
        return pd.concat(frames, names=["policy"]).reset_index(0)

    always = np.ones(len(known), dtype=bool)
    rules = {ALWAYS: always, "never debate": ~always, "unless unanimous": known.agreement < 1, "gate": chosen}
    thresholds = [-np.inf, *np.unique(np.quantile(predicted, np.linspace(0, 1, 41)))]
    played = under(rules)
    changes = contrasts(played, against=ALWAYS, compare="policy").set_index("policy")
    names = {"difference": "change", "low": "change_low", "high": "change_high", "verdict": "verdict"}
    policies = _summary(played).join(changes[list(names)].rename(columns=names)).fillna({"change": 0})
    curve = _summary(under({threshold: predicted > threshold for threshold in thresholds}))
    curve = curve.rename_axis("threshold").reset_index().assign(label="the gate, at every threshold")
    return FittedGate(_fit(known, gains, tolerance), Frame(policies), Frame(curve))


def _summary(played: pd.DataFrame) -> pd.DataFrame:
    scores = estimates(played, "score", "policy").set_index("policy")[["estimate", "low", "high"]]
    means = played.groupby("policy", sort=False)[["debated", "tokens"]].mean()
    return means.join(scores.rename(columns={"estimate": "score"}))


def _before_the_gate(result: Result, condition: str, states: States) -> pd.Series:
    """The tokens of personas and moderators, which a skipped debate has paid for beside its opening answers."""
    early = [("condition", "==", condition), ("charged", "==", True), ("round", "<=", states.first_round)]
    turns = result.table("turns", ["episode", "agent", "prompt_tokens", "completion_tokens"], early)
    turns = turns[turns.agent.str.match("recruiter|moderator_")]
    return states.episodes.episode.map(
        (turns.prompt_tokens + turns.completion_tokens).groupby(turns.episode).sum()
    ).fillna(0)


def _features(states: States) -> pd.DataFrame:
    logprobs = np.full(states.answer[:, 0].shape, np.nan)
    said = states.opening[states.opening.answer.notna()]
    logprobs[said.row, said.agent] = said.logprob
    answers = np.array([*states.words, None])[states.answer[:, 0]]
    asked = np.zeros(answers.shape, bool)  # an imported debate may have fewer agents than the others
    asked[states.opening.row, states.opening.agent] = True
    asked[~asked.any(1)] = True
    parts = (answers, states.confidence[:, 0], logprobs)
    rounds = ([part[row, seats].tolist() for part in parts] for row, seats in enumerate(asked))
    return pd.DataFrame([features(*opening) for opening in rounds]).dropna(axis="columns", how="all")


def _fit(known: pd.DataFrame, gains: pd.Series, tolerance: float) -> Gate:
    centres, scales = known.mean().fillna(0), known.std().replace(0, 1).fillna(1)
    model = Ridge(alpha=10).fit(((known - centres) / scales).fillna(0), gains)
    weights = (model.coef_ / scales).to_dict()
    gate = Gate(weights=weights, centres=centres.to_dict(), intercept=float(model.intercept_), threshold=0)
    given_up = gains.groupby(_predict(gate, known).round(9)).sum().cumsum().cummax() / len(gains)
    # A loss that later debates make up for may be luck, so it ends the skipping, unless skipping all is affordable.
    affordable = given_up.index[(given_up <= tolerance) | (gains.mean() <= tolerance)]
    return gate.model_copy(
        update={"threshold": float(affordable.max() + 1e-9 if len(affordable) else given_up.index[0] - 1)}
    )


def _predict(gate: Gate, known: pd.DataFrame) -> np.ndarray:
    return np.array([gate.gain(row) for row in known.to_dict("records")])
