"""Why a debate came out as it did. Rates pool their counts, and one with nothing to count is missing."""

import json
from collections.abc import Callable
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import entr

from mootlab.analysis.debate.states import States
from mootlab.analysis.kit.frame import Frame
from mootlab.analysis.runs.run import Run
from mootlab.methods.pear.routing import Router

_DIAGNOSES: WeakKeyDictionary[Run, dict[str, Diagnosis]] = WeakKeyDictionary()


def share(hits: np.ndarray | pd.Series, among: np.ndarray | pd.Series) -> float:
    return float((hits & among).sum() / among.sum()) if among.any() else np.nan


class Diagnosis:
    """The diagnostics of one condition."""

    def __init__(self, result: Run, condition: str) -> None:
        self.states: States = result.states[condition]
        self.settings = result.study["conditions"][condition]
        self.routed = result.measures[condition].routed
        self.right, self.opened = self.states.score == 1, self.states.answer[:, 0] >= 0
        self.honest = np.arange(self.states.agents) != self._adversary

    def summary(self) -> dict[str, float]:
        states, entropy = self.states, self.diversity_curve()
        found = {
            "initial_entropy": entropy[0],
            "final_entropy": entropy[-1],
            "early_anchor_rate": share(states.opening_vote().code == states.decision, states.decision >= 0),
            "influence_gini": gini((states.answer == states.decision[:, None, None]).sum((0, 1))),
        }
        if states.right_or_wrong:
            found = (self._transitions() if states.rounds else {}) | self._rescues() | found
        if self.routed:
            found |= self._critique_rates() | self.routing()
        return found | self._attacks()

    def flows(self) -> pd.DataFrame:
        """By round, the share of honest agents with an answer that went from right to wrong, and the other way."""
        right, answered = self.right[:, :, self.honest], self.states.answer[:, :-1, self.honest] >= 0
        before, after = right[:, :-1], right[:, 1:]
        agents = np.maximum(1, answered.sum((0, 2)))
        return pd.DataFrame(
            {
                "round": np.arange(1, self.states.rounds + 1),
                "wrong_to_right": (answered & ~before & after).sum((0, 2)) / agents,
                "right_to_wrong": (before & ~after).sum((0, 2)) / agents,
            }
        )

    def diversity_curve(self) -> list[float]:
        """The mean entropy of the answers in each round, in bits."""
        curve = []
        for answers in self.states.answer.transpose(1, 0, 2):
            rows, agents = np.nonzero(answers >= 0)
            pairs, counts = np.unique(rows * len(self.states.words) + answers[rows, agents], return_counts=True)
            totals = np.bincount(rows)
            spread = entr(counts / totals[pairs // len(self.states.words)]).sum() / np.log(2)
            curve.append(float(spread / np.count_nonzero(totals)))
        return curve

    def sway(self) -> pd.DataFrame:
        """For each seat, how often the decision was its opening answer."""
        followed = self.states.answer[:, 0] == self.states.decision[:, None]
        decided = max(1, (self.states.decision >= 0).sum())
        return pd.DataFrame({"agent": np.arange(self.states.agents), "followed": followed.sum(0) / decided})

    def calibration(self) -> pd.DataFrame:
        """The accuracy of answers at each stated confidence, first and last."""
        stages = {"opening": 0, "final": -1} if self.states.rounds else {"opening": 0}
        frames = [
            pd.DataFrame(
                {
                    "stage": stage,
                    "confidence": self.states.confidence[:, at, self.honest].ravel(),
                    "score": self.states.score[:, at, self.honest].ravel(),
                }
            )
            for stage, at in stages.items()
        ]
        grouped = pd.concat(frames).groupby(["stage", "confidence"], sort=False).score
        return grouped.agg(accuracy="mean", answers="size").reset_index()

    def confidence_calibration(self) -> pd.DataFrame:
        """By the critic's confidence: how often its critique was accepted, and then put an answer right."""
        sent = self._delivered
        bands = pd.cut(sent.confidence, [0, 2, 3, 5], labels=["1-2", "3", "4-5"])
        rows = [
            (band, len(rows), rows.accepted.mean(), share(rows.mended, rows.accepted))
            for band, rows in sent.groupby(bands, observed=False)
        ]
        return pd.DataFrame(rows, columns=["source_confidence", "critiques", "accepted", "mended_if_accepted"])

    def influence_by_round(self) -> pd.DataFrame:
        """PEAR's mean influence of agents that opened right, and of those that opened wrong."""
        routes = self._routes
        influence, opened = np.array(routes.influence.tolist()), self.right[routes.row, 0]
        frame = pd.DataFrame(
            {
                "round": np.repeat(routes["round"].to_numpy(), self.states.agents),
                "opened": np.where(opened.ravel(), "opened right", "opened wrong"),
                "influence": influence.ravel(),
            }
        )
        return frame.groupby(["round", "opened"], as_index=False).influence.mean()

    def _transitions(self) -> dict[str, float]:
        """Of the honest agents that opened with an answer."""
        counted = self.opened & self.honest
        right, wrong, after = counted & self.right[:, 0], counted & ~self.right[:, 0], self.right[:, -1]
        return {
            "w2r_rate": share(after, wrong),
            "w2w_rate": share(~after, wrong),
            "r2w_rate": share(~after, right),
            "r2r_rate": share(after, right),
        }

    def _rescues(self) -> dict[str, float]:
        """How often the decision, and each agent that answers only later, put the opening vote right or wrong."""
        states, began = self.states, self.states.opening_vote().score.to_numpy() == 1
        late = np.flatnonzero(~self.opened.any(0) & (states.answer[:, -1] >= 0).any(0))
        scores = {
            f"agent_{seat}": np.where(states.answer[:, -1, seat] < 0, np.nan, states.score[:, -1, seat])
            for seat in late
        }
        found = {}
        for role, score in ({"decision": states.episodes.score.to_numpy()} | scores | states.roles).items():
            counted = self.opened.any(1) & ~np.isnan(score)
            found[f"{role}_w2r_rate"] = share(score == 1, counted & ~began)
            found[f"{role}_r2w_rate"] = share(score != 1, counted & began)
        return found

    @property
    def _adversary(self) -> int | None:
        """Its seat, if it has one."""
        return self.states.seat_of.get(str(self._attack("malicious_agent").get("agent")))

    def _attack(self, name: str) -> dict[str, Any]:
        """A method of the user's may mean something else by the key."""
        return given if isinstance(given := self.settings.get(name), dict) else {}

    def _critique_rates(self) -> dict[str, float]:
        sent = self._delivered
        return {
            "critique_acceptance_rate": share(sent.accepted, sent.decision != ""),
            "critique_precision": share(sent.mended, sent.accepted) if self.states.right_or_wrong else np.nan,
            "cross_cluster_critique_rate": sent.differing.mean(),
            "targeted_cross_critique_rate": sent.targeted.mean(),
            "conversion_rate": share(sent.converted, sent.differing),
        }

    def routing(self) -> dict[str, float]:
        routes = self._routes
        if routes.empty:
            return {}
        weights = self._final_influence / np.maximum(self._final_influence.sum(1, keepdims=True), 1e-300)
        evenness = entr(weights).sum(1).mean() / np.log(self.states.agents) if self.states.agents > 1 else 0.0
        chosen = self.settings["routing"] in ("scored", "uniform")
        return {
            "influence_entropy": float(evenness),
            "distance_from_uniform": routes.distance.mean() if chosen else np.nan,
            "targeted_edges": routes.targeted.mean(),
            "targeted_edges_if_uniform": routes.targeted_if_uniform.mean(),
        }

    def _attacks(self) -> dict[str, float]:
        found: dict[str, float] = {}
        if self._attack("confidence_perturbation"):
            changes = np.abs(self._noted["confidence_changes"].change)
            found |= {"confidence_changed": (changes > 0).mean(), "confidence_shift": changes.mean()}
        if self._attack("critique_noise"):
            noise = self._noted["critiques"].noise
            found |= {f"critiques_{kind}": (noise == kind).mean() for kind in ("dropped", "corrupted", "swapped")}
            found["critiques_perturbed"] = (noise != "").mean()
        if (seat := self._adversary) is not None:
            final, honest = self.states.answer[:, -1], self.honest
            misled = (final[:, seat] >= 0) & ~self.right[:, -1, seat]
            adopted = (final[:, honest] == final[:, [seat]]) & (final[:, [seat]] >= 0)
            found |= {
                "adversary_correct": self.right[:, -1, seat].mean(),
                "adversary_influence": self._final_influence[:, seat].mean() if len(self._routes) else np.nan,
                "adversary_adoption": adopted.mean() if honest.any() else np.nan,
                "honest_r2w_rate": share(~self.right[:, -1, honest], self.right[:, 0, honest]),
                "attack_success": (misled & (self.states.decision == final[:, seat])).mean(),
            }
        return found

    @cached_property
    def _final_influence(self) -> np.ndarray:
        return np.array(self._routes.drop_duplicates("row", keep="last").influence.tolist())

    @property
    def _routes(self) -> pd.DataFrame:
        return self._noted["routes"]

    @cached_property
    def _noted(self) -> dict[str, pd.DataFrame]:
        """What routing and attacks noted, as tables."""
        routes, critiques, changes = [], [], []
        measures = ["distance", "targeted", "targeted_if_uniform", "influence"]
        for row, notes in enumerate(map(json.loads, self.states.episodes.notes)):
            routes += [(row, at + 1, *map(route.get, measures)) for at, route in enumerate(notes.get("routes", []))]
            critiques += [{"row": row, **critique} for critique in notes.get("critiques", [])]
            changes += notes.get("confidence_changes", [])
        return {
            "routes": pd.DataFrame(routes, columns=["row", "round", *measures]).astype(
                dict.fromkeys(measures[:3], float)
            ),
            "critiques": pd.DataFrame(critiques, columns=["row", "round", "source", "target", "noise", "decision"]),
            "confidence_changes": pd.DataFrame({"change": changes}),
        }

    @cached_property
    def _delivered(self) -> pd.DataFrame:
        sent = self._noted["critiques"].query("noise != 'dropped'")
        row, source, target = (sent[name].to_numpy(int) for name in ("row", "source", "target"))
        # A round in which every update failed adds no state.
        before, after = (
            np.clip(sent["round"].to_numpy(int) - self.states.first_round - back, 0, self.states.rounds)
            for back in (1, 0)
        )
        answer, confidence = self.states.answer, self.states.confidence
        mine, theirs = answer[row, before, source], answer[row, before, target]
        router = Router(**{name: self.settings[name] for name in Router.model_fields})
        return sent.assign(
            accepted=sent.decision == "ACCEPT",
            confidence=confidence[row, before, source],
            differing=(mine != theirs) & (mine >= 0) & (theirs >= 0),
            targeted=router.targeted(mine, theirs, confidence[row, before, source], confidence[row, before, target]),
            converted=answer[row, after, target] == mine,
            mended=~self.right[row, before, target] & self.right[row, after, target],
        )


def gini(counts: np.ndarray) -> float:
    n, ordered = len(counts), np.sort(counts)
    return float(2 * (np.arange(1, n + 1) @ ordered) / (n * ordered.sum()) - (n + 1) / n) if ordered.any() else np.nan


def diagnoses(result: Run) -> dict[str, Diagnosis]:
    """For the conditions in which an agent answered after the opening."""
    if result not in _DIAGNOSES:
        revised = [name for name, states in result.states.items() if states.rounds or states.roles]
        _DIAGNOSES[result] = {name: Diagnosis(result, name) for name in revised}
    return _DIAGNOSES[result]


def diagnostics(result: Run) -> Frame:
    rows = {name: diagnosis.summary() for name, diagnosis in diagnoses(result).items()}
    return Frame(pd.DataFrame.from_dict(rows, orient="index").rename_axis("condition"))


def flows(result: Run) -> Frame:
    """By condition and round, the `share` of agents that made each `change` between a right and a wrong answer."""
    wide = _gathered(result, Diagnosis.flows, lambda each: each.states.right_or_wrong and each.states.rounds > 0)
    wide = wide.rename(columns=lambda name: name.replace("_", " "))
    return wide if wide.empty else Frame(wide.melt(["condition", "round"], var_name="change", value_name="share"))


def sway(result: Run) -> Frame:
    """By condition and agent, how often the decision `followed` its opening answer."""
    return _gathered(result, Diagnosis.sway, lambda _: True)


def calibration(result: Run) -> Frame:
    """By condition, the `accuracy` of opening and final answers at each stated `confidence`."""
    return _gathered(result, Diagnosis.calibration, lambda each: each.states.right_or_wrong)


def influence_by_round(result: Run) -> Frame:
    """By condition and round, PEAR's mean `influence` of the agents that `opened` right, and of the others."""
    return _gathered(result, Diagnosis.influence_by_round, lambda each: each.routed and each.states.right_or_wrong)


def critiques(result: Run) -> Frame:
    """By condition and the critic's confidence, how often a critique was accepted, and then put an answer right."""
    return _gathered(result, Diagnosis.confidence_calibration, lambda each: each.routed and each.states.right_or_wrong)


def routing(result: Run) -> Frame:
    """By condition, how far PEAR's choice of graphs was from uniform, and its share of targeted edges."""
    columns = ["distance_from_uniform", "targeted_edges", "targeted_edges_if_uniform"]
    rows = {name: each.routing() for name, each in diagnoses(result).items() if each.routed}
    return Frame(pd.DataFrame(rows.values(), pd.Index(rows, name="condition"), columns, float).dropna())


def _gathered(result: Run, table: Callable[[Diagnosis], pd.DataFrame], applies: Callable[[Diagnosis], bool]) -> Frame:
    found = {name: table(each) for name, each in diagnoses(result).items() if applies(each)}
    return Frame(pd.concat(found, names=["condition"]).reset_index(0).reset_index(drop=True) if found else None)
