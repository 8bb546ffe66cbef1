"""From questions to a tested adapter, for one backbone. A step that is run again pays only for what has changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from mootlab.analysis.herding import calibration_scores, forecasts, voters
from mootlab.analysis.kit.frame import Frame
from mootlab.analysis.runs.result import Result
from mootlab.api import run_to_the_end
from mootlab.methods.pressure.baselines import Solver
from mootlab.seeds import digest
from mootlab.storage import write_json
from mootlab.study.schema import Study
from mootlab.tasks.items import Item
from mootlab.training import checkpoints
from mootlab.training.calibration import fit_temperature
from mootlab.training.conditions import UNTRAINED, Conditions, across, pupils, trained
from mootlab.training.pairs import pairs_from, read_pairs, selected, write_pairs
from mootlab.training.recipe import PhaseName, Recipe
from mootlab.training.splits import Splits, require_disjoint, split

FORMAT = 1
SPLITS, PAIRS = "questions", "pairs.jsonl"
PHASES: tuple[PhaseName, ...] = ("sft", "dpo")


def split_questions(study: Study, recipe: Recipe, folder: Path, offline: bool = False, save: bool = False) -> Splits:
    """The questions to train, calibrate and test on. Offline, those saved in `folder` stand in for a source."""
    drawing = {"data", "test_only", "train_questions", "calibration_questions"}
    drawing |= {"train_only"} if recipe.train_only else set()
    asked = digest(study.sources[0].model_dump(), recipe.model_dump(include=drawing))
    fetched = not any(spec.path for spec in [study.sources[0], *recipe.data, *recipe.train_only, *recipe.test_only])
    splits = (offline and fetched and Splits.saved(folder / SPLITS, asked)) or split(study.sources[0], recipe)
    if save:
        splits.save(folder / SPLITS, asked)
    return splits


def trace(study: Study, recipe: Recipe, splits: Splits, folder: Path, offline: bool = False) -> Result:
    """Have the model answer the training questions alone, and then meet peers under each protocol of `train_on`."""
    return _run(study, traces(study, recipe), splits.train, folder / "trajectories", offline)


def traces(study: Study, recipe: Recipe) -> Conditions:
    pupil = next(iter(pupils(study, recipe).values()))
    given = {key: pupil[key] for key in [*Solver.model_fields, "model", "models", "prompts"]}
    given |= {"method": "pressure_traces", "role": recipe.role, "samples": recipe.samples, "defect_at": None}
    return across({"traces": given}, recipe.train_on)


def build_pairs(traces: Result, recipe: Recipe, splits: Splits, folder: Path) -> pd.DataFrame:
    """Write the examples to train on, from the traces and any runs that the recipe names, and return them."""
    held_out = splits.calibration + splits.test
    found = [pair for run in (traces, *map(Result, recipe.runs)) for pair in pairs_from(run, held_out)]
    write_pairs(selected(found, recipe.pairs_per_question, recipe.seed), folder / PAIRS)
    return pairs_in(folder)


def pairs_in(folder: Path) -> pd.DataFrame:
    """A row for each example, with its `prompt` and its `chosen` and `rejected` replies. The last may be missing."""
    columns = ["question_id", "protocol", "kind", "prompt", "chosen", "rejected"]
    return pd.DataFrame(read_pairs(folder / PAIRS), columns=columns)


def pair_counts(pairs: pd.DataFrame) -> Frame:
    """By protocol, the examples that keep a right answer, that give up a wrong one, and that have a rejected reply."""
    kinds = {"resist": pairs.kind == "resist", "follow": pairs.kind == "follow", "contrasted": pairs.rejected.notna()}
    return Frame(pd.DataFrame(kinds).groupby(pairs.protocol).sum())


def train(
    study: Study,
    recipe: Recipe,
    splits: Splits,
    pairs: Path,
    folder: Path,
    offline: bool = False,
    phases: Sequence[PhaseName] = PHASES,
) -> Frame:
    """Train an adapter for each phase into `folder`, on the examples in the folder `pairs`. Returns the losses."""
    require_disjoint((pair["question_hash"] for pair in read_pairs(pairs / PAIRS)), splits.test)
    shared = {"backbone": study.model.name, "pairs": pairs / PAIRS, "folder": folder, "recipe": recipe}
    checkpoints.train([checkpoints.Job.model_validate(shared | {"phase": phase}) for phase in phases], offline)
    (folder / UNTRAINED).unlink(missing_ok=True)
    records = {phase: checkpoints.read_record(folder / phase) for phase in phases}
    return Frame(
        (phase.upper(), entry["step"], entry["loss"], record["examples"], record["too_long"])
        for phase, record in records.items()
        for entry in record["history"]
    ).set_axis(["phase", "step", "loss", "examples", "too_long"], axis="columns")


def skipped(folder: Path) -> bool:
    """Whether there is neither torch nor an adapter. The folder is then marked, and the base model is tested alone."""
    if not checkpoints.missing_packages() or any(folder.glob(f"*/{checkpoints.RECORD}")):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    (folder / UNTRAINED).touch()
    return True


def phase_summary(losses: pd.DataFrame) -> Frame:
    """Each phase's examples, those left out for their length, its steps, and its first and last loss."""
    counts = {name: (name, "first") for name in ("examples", "too_long")}
    ends = {"steps": ("step", "max"), "first_loss": ("loss", "first"), "last_loss": ("loss", "last")}
    return Frame(
        losses.groupby([name for name in ("backbone", "phase") if name in losses], sort=False).agg(**counts, **ends)
    )


def calibrate(
    study: Study, recipe: Recipe, splits: Splits, adapters: Path, folder: Path, offline: bool = False
) -> Frame:
    """Fit the judge's temperature for each trained condition. Returns it and its scores, before and after."""
    conditions, fits = trained(study, recipe, splits, adapters), {}
    if recipe.role == "skeptic" and conditions and splits.calibration:
        asked = across(conditions, recipe.calibrate_on)
        for arm, votes in voters(_run(study, asked, splits.calibration, folder / "calibration", offline)).groupby(
            "arm"
        ):
            temperatures = {"before": conditions[str(arm)]["temperature"], "after": fit_temperature(votes)}
            fits[str(arm)] = {
                when: {"temperature": temperature, **calibration_scores(forecasts(votes, temperature))}
                for when, temperature in temperatures.items()
            }
        write_json(folder / "calibration.json", {"format": FORMAT, "fits": fits}, indent=2)
    return Frame([{"arm": arm, "fit": when, **scores} for arm, fit in fits.items() for when, scores in fit.items()])


def evaluate(
    study: Study,
    recipe: Recipe,
    splits: Splits,
    adapters: Path,
    fits: pd.DataFrame,
    folder: Path,
    offline: bool = False,
) -> Result:
    """Run the study's conditions and the trained ones on the test questions, under each protocol of `evaluate_on`."""
    conditions = study.model_dump()["conditions"] | trained(study, recipe, splits, adapters)
    for fit in (fit for fit in fits.to_dict("records") if fit["fit"] == "after"):
        conditions[fit["arm"]]["temperature"] = fit["temperature"]
    asked = across(conditions, recipe.evaluate_on)
    compare = [pair for pair in recipe.compare if set(pair) <= asked.keys()]  # without torch, nothing was trained
    return _run(
        study, asked, splits.test, folder / "evaluation", offline, match_voting=study.match_voting, compare=compare
    )


def _run(study: Study, conditions: Conditions, items: Sequence[Item], out: Path, offline: bool, **keys: Any) -> Result:
    given = study.model_dump() | {"conditions": conditions, "match_voting": False} | keys
    return run_to_the_end(given, out, items, offline)
