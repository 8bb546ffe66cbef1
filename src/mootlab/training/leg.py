"""The training leg, stage by stage. Each backbone has a subfolder in each stage's folder."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

from mootlab import api
from mootlab.analysis import pressure, training
from mootlab.analysis.herding import calibration_scores, forecasts, voters
from mootlab.analysis.result import Result
from mootlab.analysis.section import Section
from mootlab.errors import InputError, RunStopped
from mootlab.methods.pressure.baselines import Solver
from mootlab.models.spec import DEFAULT_MODEL, repository
from mootlab.seeds import digest
from mootlab.storage import write_json
from mootlab.study.files import anchored, overridden, read_yaml
from mootlab.study.schema import Study
from mootlab.tasks.items import Item
from mootlab.tasks.spec import data_name
from mootlab.training import checkpoints
from mootlab.training.calibration import fit_temperature
from mootlab.training.pairs import pairs_from, read_pairs, selected, write_pairs
from mootlab.training.recipe import PhaseName, Recipe
from mootlab.training.splits import Splits, require_disjoint, split

FORMAT = 1
SPLITS = "questions"
UNTRAINED = "untrained"  # marks a folder whose training was skipped
PHASES: tuple[PhaseName, ...] = ("sft", "dpo")
Conditions = dict[str, dict[str, Any]]


def across(conditions: Conditions, protocols: Sequence[str]) -> Conditions:
    """Every condition under every protocol, named CONDITION@PROTOCOL."""
    return {f"{name}@{each}": given | {"protocol": each} for name, given in conditions.items() for each in protocols}


class Leg:
    """A pressure study and a recipe. A stage that is run again pays only for what has changed."""

    def __init__(self, study: Study, recipe: Mapping[str, Any] | None = None, offline: bool = False) -> None:
        self.study, self.offline = study, offline
        self.pairs_folder: Path | None = None  # where `build_pairs` keeps the questions, for an offline replay
        self.recipe = Recipe.parse(recipe or {}, "training")
        self._conditions = {name: condition.model_dump() for name, condition in study.conditions.items()}
        pupils = [name for name, condition in study.conditions.items() if condition.measure.trains == self.recipe.role]
        self._pupils = {name: self._conditions[name] for name in pupils}
        if not self._pupils:
            raise InputError(
                f"No condition has a {self.recipe.role} to train. Add one of acm_icl for the skeptic, or of vanilla "
                "for the solver."
            )
        if strays := [name for name, each in study.conditions.items() if "pressure" not in each.measure.sections]:
            raise InputError(f"Training is evaluated under peer pressure, and the condition {strays[0]} has no peers.")
        if study.model.base_url:
            raise InputError("An endpoint's weights cannot be trained. Leave out model.base_url, and name the weights.")
        for condition in self._pupils:
            self._role_of(condition)
        names = list(map(repository, self.recipe.backbones or [study.model.name or DEFAULT_MODEL]))
        self.backbones = {re.sub(r"[^\w.-]", "-", Path(name).resolve().name): name for name in names}
        if len(self.backbones) < len(names):
            raise InputError("training.backbones must differ in the last part of their names.")

    @classmethod
    def read(cls, file: Path, overrides: Mapping[str, Any], offline: bool = False) -> Self:
        """From a study's file, which may have a `training` block."""
        given = overridden(anchored(read_yaml(file), file.parent), overrides)
        recipe = given.pop("training", None)
        return cls(Study.parse(anchored(given, Path()), str(file)), recipe, offline)

    @cached_property
    def splits(self) -> Splits:
        """Offline, questions that were fetched under the same settings are kept, so that no source is contacted."""
        fetched = not any(spec.path for spec in [self.study.data, *self.recipe.data, *self.recipe.test_only])
        folder = self.pairs_folder if self.offline and fetched else None
        return (folder and Splits.saved(folder / SPLITS, self._asked)) or split(self.study.data, self.recipe)

    @property
    def _asked(self) -> str:
        drawing = {"data", "test_only", "train_questions", "calibration_questions"}
        return digest(self.study.data.model_dump(), self.recipe.model_dump(include=drawing))

    @property
    def _source(self) -> str:
        data = "; ".join(data_name(spec.model_dump()) for spec in self.recipe.data or [self.study.data])
        return (
            f"Model: {', '.join(self.backbones.values())}. Data: {data}. Items: {len(self.splits.train):,}. "
            f"Traces: {'sampled' if self.recipe.samples else 'composed'}."
        )

    def build_pairs(self, folder: Path) -> Section:
        self.pairs_folder = folder
        self.splits.save(folder / SPLITS, self._asked)
        recipe, held_out = self.recipe, self.splits.calibration + self.splits.test
        pupil = next(iter(self._pupils.values()))
        traces = {key: pupil[key] for key in [*Solver.model_fields, "model", "models", "prompts"]}
        traces |= {"method": "pressure_traces", "role": recipe.role, "samples": recipe.samples, "defect_at": None}
        borrowed = [pair for run in recipe.runs for pair in pairs_from(Result(run), held_out)]
        conditions, built = across({"traces": traces}, recipe.train_on), {}
        for name in self.backbones:
            result = self._run(name, conditions, self.splits.train, folder / name / "trajectories")
            built[name] = selected(pairs_from(result, held_out) + borrowed, recipe.pairs_per_question, recipe.seed)
            write_pairs(built[name], folder / name / "pairs.jsonl")
        sizes = {part: len(items) for part, items in vars(self.splits).items()}
        return training.pairs_section(built, sizes, self._source)

    def train(self, pairs: Path, folder: Path, phases: Sequence[PhaseName] = PHASES) -> Section:
        for name, backbone in self.backbones.items():
            file = pairs / name / "pairs.jsonl"
            require_disjoint((pair["question_hash"] for pair in read_pairs(file)), self.splits.test)
            shared: dict[str, Any] = {
                "backbone": backbone,
                "pairs": file,
                "folder": folder / name,
                "recipe": self.recipe,
            }
            checkpoints.train([checkpoints.Job(phase=phase, **shared) for phase in phases], self.offline)
        trained = product(self.backbones, phases)
        records = {(name, phase): checkpoints.read_record(folder / name / phase) for name, phase in trained}
        return training.section(records, self._source)

    def train_if_installed(self, pairs: Path, folder: Path) -> Section:
        """For the pipeline, which must also build without torch. The evaluation then has the base model alone."""
        if not checkpoints.missing_packages() or any(folder.glob(f"*/*/{checkpoints.RECORD}")):
            (folder / UNTRAINED).unlink(missing_ok=True)
            return self.train(pairs, folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / UNTRAINED).touch()
        section = Section("Training")
        section.say("Nothing was trained. Install Mootlab's `train` extra, and run `ploomber task training --force`.")
        return section

    def calibrate(self, adapters: Path, folder: Path) -> dict[str, dict[str, dict[str, Any]]]:
        """By backbone and trained condition: the judge's temperature, and its scores before and after."""
        return {name: self._calibrate(name, adapters, folder) for name in self.backbones}

    def evaluate(self, adapters: Path, folder: Path) -> Section:
        """Calibrates, then runs the study's conditions and the trained ones on the test questions."""
        results, fits = {}, self.calibrate(adapters, folder)
        for name in self.backbones:
            trained = self._trained(name, adapters)
            for condition, fitted in fits[name].items():
                trained[condition]["temperature"] = fitted["after"]["temperature"]
            conditions = across(self._conditions | trained, self.recipe.evaluate_on)
            results[name] = self._run(name, conditions, self.splits.test, folder / name / "evaluation")
        return pressure.combined(results, fits)

    def _calibrate(self, name: str, adapters: Path, folder: Path) -> dict[str, dict[str, Any]]:
        trained, fits = self._trained(name, adapters), {}
        if self.recipe.role != "skeptic" or not trained or not self.splits.calibration:
            return {}
        conditions = across(trained, self.recipe.calibrate_on)
        result = self._run(name, conditions, self.splits.calibration, folder / name / "calibration")
        for condition, votes in voters(result).groupby("arm", sort=False):
            temperatures = {"before": trained[str(condition)]["temperature"], "after": fit_temperature(votes)}
            fits[str(condition)] = {
                when: {"temperature": temperature, **calibration_scores(forecasts(votes, temperature))}
                for when, temperature in temperatures.items()
            }
        write_json(folder / name / "calibration.json", {"format": FORMAT, "fits": fits}, indent=2)
        return fits

    def _trained(self, name: str, adapters: Path) -> Conditions:
        """Only the trained role gets the adapter, so peers and distractors stay as they are for the base model."""
        trained, role = {}, self.recipe.role
        for phase in () if (adapters / UNTRAINED).exists() else self.recipe.evaluate_adapters:
            adapter = adapters / name / phase
            require_disjoint(checkpoints.read_record(adapter)["questions"], self.splits.calibration + self.splits.test)
            for condition, given in self._pupils.items():
                models = given["models"] | {role: self._role_of(condition) | {"adapter": str(adapter)}}
                trained[f"{condition}_{'trained' if phase == 'dpo' else phase}"] = given | {"models": models}
        return trained

    def _role_of(self, condition: str) -> dict[str, Any]:
        """How the trained role's model differs from its condition's."""
        shared, own = self.study.models_for(self.study.conditions[condition])
        spec = own.get(self.recipe.role, shared)
        if (spec.where, spec.name) != (self.study.model.where, self.study.model.name):
            raise InputError(
                f"In {condition}, the {self.recipe.role} has weights of its own, so the adapter would not be for "
                "them. Name those weights in the study's `model`, or in training.backbones."
            )
        return {key: value for key, value in spec if value != getattr(shared, key) and key != "embedded_limits"}

    def _run(self, name: str, conditions: Conditions, items: Sequence[Item], out: Path) -> Result:
        model = self.study.model.changed({"name": self.backbones[name]})
        study = self.study.model_dump() | {"model": model.model_dump(), "conditions": conditions}
        # A run fetched with `dvc pull` holds replies that this machine's journal may lack.
        earlier = [out] if (out / "run.json").exists() else []
        result = api.run(study, out, offline=self.offline, items=items, replies_from=earlier)
        if result.left_to_retry:
            raise RunStopped(f"{result.left_to_retry} episodes in {out} are left to retry. Run this stage again.")
        return result
