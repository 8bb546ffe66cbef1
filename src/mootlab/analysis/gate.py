"""Learn from a finished run when a debate is worth its tokens."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold

from mootlab.analysis.figures import looks
from mootlab.analysis.output import Plot, canvas, styled
from mootlab.analysis.result import Result
from mootlab.analysis.section import Section
from mootlab.analysis.states import States, outcomes
from mootlab.analysis.statistics import mean_interval, paired
from mootlab.analysis.verdict import debates
from mootlab.errors import InputError, unknown
from mootlab.methods.stopping import Gate, features

FOLDS = 5


@dataclass(frozen=True)
class FittedGate:
    gate: Gate  # fitted on every question: the value of a debate's `gate` option
    policies: pd.DataFrame  # the gate is judged on questions held out from its fit and its threshold
    curve: pd.DataFrame  # held-out score and tokens at every threshold


def fit_gate(result: Result, condition: str, tolerance: float = 0.002) -> FittedGate:
    """The threshold skips as many debates as it can while giving up at most `tolerance` of the mean score."""
    if condition not in (known := [name for name in debates(result) if name in result.states]):
        raise InputError(unknown("scored debate", condition, known))
    states = result.states[condition]
    if states.episodes.notes.str.contains('"stopped_before": 1[,}]').any():
        raise InputError(f"{condition} skipped some debates, so it cannot show what they would have gained.")
    scored = states.episodes.score.notna()
    debated, skipped = outcomes(states.episodes)[scored], states.opening_vote()[scored]
    skipped = skipped.assign(tokens=skipped.tokens + _before_the_gate(result, condition, states))
    if debated.cluster.nunique() < 2:
        raise InputError("A gate needs at least two questions, so that one can be held out.")
    known, gains = _features(states)[scored], debated.score - skipped.score
    predicted, chosen = np.zeros(len(known)), np.zeros(len(known), dtype=bool)
    for train, test in GroupKFold(min(FOLDS, debated.cluster.nunique())).split(known, groups=debated.cluster):
        gate = _fit(known.iloc[train], gains.iloc[train], tolerance)
        predicted[test] = _predict(gate, known.iloc[test])
        chosen[test] = predicted[test] > gate.threshold

    def policy(debating: np.ndarray | pd.Series) -> dict[str, float]:
        scores = debated.score.where(debating, skipped.score)
        estimate, change = mean_interval(scores, debated.cluster), paired(scores - debated.score, debated.cluster)
        return {
            "debated": float(np.mean(debating)),
            "tokens": debated.tokens.where(debating, skipped.tokens).mean(),
            "score": estimate.mean,
            "low": estimate.low,
            "high": estimate.high,
            "change": change.mean,
            "change_low": change.low,
            "change_high": change.high,
        }

    always = np.ones(len(known), dtype=bool)
    rules = {"always debate": always, "never debate": ~always, "unless unanimous": known.agreement < 1, "gate": chosen}
    thresholds = [-np.inf, *np.unique(np.quantile(predicted, np.linspace(0, 1, 41)))]
    return FittedGate(
        _fit(known, gains, tolerance),
        pd.DataFrame({name: policy(rule) for name, rule in rules.items()}).T.rename_axis("policy"),
        pd.DataFrame([policy(predicted > threshold) for threshold in thresholds]),
    )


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
    rounds = zip(answers.tolist(), states.confidence[:, 0].tolist(), logprobs.tolist(), strict=True)
    return pd.DataFrame([features(*opening) for opening in rounds]).dropna(axis="columns", how="all")


def _fit(known: pd.DataFrame, gains: pd.Series, tolerance: float) -> Gate:
    centres, scales = known.mean().fillna(0), known.std().replace(0, 1).fillna(1)
    model = Ridge(alpha=10).fit(((known - centres) / scales).fillna(0), gains)
    weights = (model.coef_ / scales).to_dict()
    gate = Gate(weights=weights, centres=centres.to_dict(), intercept=float(model.intercept_), threshold=0)
    given_up = gains.groupby(_predict(gate, known).round(9)).sum().cumsum().cummax() / len(gains)
    affordable = given_up.index[given_up <= tolerance]
    return gate.model_copy(
        update={"threshold": float(affordable.max() + 1e-9 if len(affordable) else given_up.index[0] - 1)}
    )


def _predict(gate: Gate, known: pd.DataFrame) -> np.ndarray:
    return np.array([gate.gain(row) for row in known.to_dict("records")])


def section(result: Result, condition: str, fitted: FittedGate) -> Section:
    part = Section.of(result, "When is a debate worth its tokens?")
    gate, always = fitted.policies.loc["gate"], fitted.policies.loc["always debate"]
    part.say(
        f"On held-out questions, the gate let {gate.debated:.0%} of the debates of {condition} go ahead. It used "
        f"{gate.tokens / always.tokens:.0%} of the tokens, and changed the score by {100 * gate.change:+.1f} points "
        f"(95% interval {100 * gate.change_low:+.1f} to {100 * gate.change_high:+.1f}).",
        finding=True,
    )
    part.figure(
        "gate", _plot(fitted), "Score against tokens, with 95% intervals. A skipped debate ends in its opening vote."
    )
    part.table("policies", fitted.policies, "Change is paired against always debating.")
    return part


@styled
def _plot(fitted: FittedGate) -> Plot:
    figure, axes = canvas()
    axes.plot(fitted.curve.tokens, fitted.curve.score, color="0.45", label="gate, at every threshold")
    for (name, row), look in zip(fitted.policies.iterrows(), looks(list(fitted.policies.index)).values(), strict=True):
        spread = [[row.score - row.low], [row.high - row.score]]
        axes.errorbar(
            row.tokens, row.score, spread, linestyle="", capsize=2, markersize=7, alpha=0.8, label=name, **look
        )
    axes.set(xlabel="Tokens per question", ylabel="Score", xlim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside right upper")
    return figure
