"""A study: models, data, seeds and conditions. All of it is checked before any call."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, TypeAdapter, field_validator, model_validator

from mootlab.errors import InputError, unknown
from mootlab.home import JOURNAL, located
from mootlab.lab import load_lab
from mootlab.methods.measures import measure_of
from mootlab.methods.pressure.hook import Pressure
from mootlab.methods.registry import METHODS, Measure
from mootlab.models.spec import ModelSpec
from mootlab.options import Options, is_ours
from mootlab.pages import study_html
from mootlab.prompts import Prompts, built_in
from mootlab.study.files import anchored, overridden, read_yaml
from mootlab.study.spending import Cap, Price, price_of
from mootlab.tasks.data import DataSpec
from mootlab.turns import Edits

_BLOCK, _BLOCKS = TypeAdapter(DataSpec), TypeAdapter(list[DataSpec], config=ConfigDict(hide_input_in_errors=True))
MARGIN, POOL = 0.02, "voting_pool"
BASELINES = (POOL, "one answer", "opening vote")  # what `compare` may name besides conditions
ModelChoice = str | dict[str, Any]  # a name from the study's `models`, or changes to its `model`
Seeds = Annotated[list[Annotated[int, Field(ge=0, lt=2**63)]], Field(min_length=1)]


class Condition(Options):
    """A method and its settings. Keys other than those below are the method's own, or the pressure on it."""

    model_config = ConfigDict(extra="allow")

    method: str
    model: ModelChoice = {}
    models: dict[str, ModelChoice] = {}  # by seat or role; a list gives the seats in order
    prompts: dict[str, str] = {}
    reasks: NonNegativeInt = 1
    max_calls: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    edits: Edits | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_the_methods_defaults(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        method = given.get("method")
        method = getattr(method, "__name__", method)
        if not method:
            raise ValueError(
                "a condition needs a `method`" + "".join(f", not {key!r}" for key in given if "meth" in key)
            )
        chosen, known = METHODS[str(method)], keys_of({"method": method})
        if strays := [key for key in given if key not in known]:
            raise ValueError(unknown("key", strays[0], known))
        own = chosen.options.parse({key: given[key] for key in given if key in chosen.options.model_fields}, method)
        settings = given | own.model_dump(mode="json") | {"method": method}
        measure = chosen.measure(settings)
        for key in (key for key in measure.refuses if settings.get(key) not in (None, False)):
            raise ValueError(f"`{key}` has no meaning in this {method}: {measure.refuses[key]}")
        pressure = Pressure.parse({key: given[key] for key in given if key in chosen.pressure_keys}, method)
        pressed = pressure.settings(measure.reads_confidence)
        return settings | {key: pressed[key] for key in pressed if key in chosen.pressure_keys}

    @field_validator("models", mode="before")
    @classmethod
    def _seats_in_order(cls, given: Any) -> Any:
        return dict(enumerate(given)) if isinstance(given, list) else given

    @model_validator(mode="after")
    def _seats_exist(self) -> Self:
        agents = (self.model_extra or {}).get("agents")
        if isinstance(agents, int) and any(seat.isdigit() and int(seat) >= agents for seat in self.models):
            raise ValueError(f"`models` names a seat that does not exist: {agents} agents sit at 0 to {agents - 1}")
        seat = self.pressure.malicious_agent and self.pressure.malicious_agent.agent
        if isinstance(agents, int) and isinstance(seat, int) and seat >= agents:
            raise ValueError(f"malicious_agent.agent must be a seat from 0 to {agents - 1}")
        return self

    @property
    def options(self) -> Options:
        return self._read_as(METHODS[self.method].options, METHODS[self.method].options.model_fields)

    @property
    def pressure(self) -> Pressure:
        return self._read_as(Pressure, METHODS[self.method].pressure_keys)

    @property
    def measure(self) -> Measure:
        return measure_of(self.model_dump(mode="json"))

    @property
    def refused(self) -> set[str]:
        """The keys that have no meaning in it."""
        return set(METHODS[self.method].measure(self.model_dump(mode="json")).refuses)

    def _read_as[T: Options](self, kind: type[T], keys: Collection[str]) -> T:
        return kind.model_validate({key: value for key, value in (self.model_extra or {}).items() if key in keys})


class Study(Options):
    """A model, data, seeds and conditions, all checked. `Study.read("studies/debate.yaml")` makes one."""

    model: ModelSpec = ModelSpec()
    models: dict[str, dict[str, Any]] = {}  # named changes to `model`
    grader: ModelChoice | None = None  # scores rubrics; by default, `model` does
    data: DataSpec | list[DataSpec]
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}  # keys as for overrides
    seeds: Seeds = [0]
    perm_seeds: Seeds = [0]  # vary graphs, routing and ties, while the models' samples stay the same
    journal: str = JOURNAL
    trained_questions: Literal["refuse", "skip", "keep"] = "refuse"  # those that an adapter was trained on
    prompts: dict[str, str] = {}
    match_voting: bool = False  # adds as many independent samples as the costliest debate's tokens would buy
    voting_model: dict[str, Any] = {}  # changes to a debate's model, for the vote that it is set against
    compare: list[tuple[str, str]] = []  # the primary comparisons; by default, each method against that vote
    margin: Annotated[float, Field(ge=0, lt=0.5)] = MARGIN  # a gap that is surely smaller counts as none
    stop_when_settled: bool = False
    prices: dict[str, Price] = {}  # by model name
    cap: Cap | None = None
    conditions: Annotated[dict[str, Condition], Field(min_length=1)]

    @classmethod
    def read(cls, source: Study | Mapping[str, Any] | str | Path, overrides: Mapping[str, Any] | None = None) -> Self:
        """From a YAML file or a mapping. `overrides` has dotted keys, such as `data.limit`."""
        load_lab()
        if isinstance(source, Study):
            given, where = source.model_dump(exclude_unset=True), "study"
        elif isinstance(source, Mapping):
            given, where = dict(source), "study"
        else:
            given, where = anchored(read_yaml(located(source)), located(source).parent), str(source)
        return cls.parse(anchored(overridden(given, overrides or {}, keys_of), Path()), where)

    def only(self, conditions: Collection[str]) -> Self:
        return self.model_copy(
            update={"conditions": {name: self.conditions[name] for name in conditions}, "compare": []}
        )

    def __repr__(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json", exclude_defaults=True), sort_keys=False)

    def _repr_html_(self) -> str:
        return study_html(self.model_dump(mode="json"))

    @model_validator(mode="before")
    @classmethod
    def _named_by_the_grid(cls, given: Any) -> Any:
        """vLLM needs a model's name, which a study may leave to its grid."""
        with suppress(LookupError, TypeError, AttributeError):
            if given["model"]["backend"] == "vllm" and not given["model"].get("name"):
                first = (given["grid"].get("model") or given["grid"]["model.name"])[0]
                first = given.get("models", {}).get(first, {"name": first}) if isinstance(first, str) else first
                return given | {"model": given["model"] | {"name": first["name"]}}
        return given

    @field_validator("compare", mode="before")
    @classmethod
    def _pairs(cls, given: Any) -> Any:
        if not (isinstance(given, list) and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in given)):
            raise ValueError("must be a list of pairs, such as [[mine, ring]]")
        return given

    @field_validator("margin", mode="before")
    @classmethod
    def _a_share(cls, given: Any) -> Any:
        if isinstance(given, int | float) and given >= 0.5:
            raise ValueError("is a share of the score, so two points are 0.02")
        return given

    @field_validator("data", mode="before")
    @classmethod
    def _one_block_or_several(cls, given: Any) -> Any:
        if given == []:
            raise ValueError("the list is empty")
        return (_BLOCKS if isinstance(given, list) else _BLOCK).validate_python(given)

    @field_validator("model", mode="before")
    @classmethod
    def _embedded_when_empty(cls, given: Any) -> Any:
        return given or {}

    @field_validator("seeds", "perm_seeds", mode="before")
    @classmethod
    def _distinct(cls, given: Any) -> Any:
        seeds = [given] if isinstance(given, int) else given
        if isinstance(seeds, list) and len(set(map(str, seeds))) < len(seeds):
            raise ValueError("a seed is repeated, which would count the same replies twice")
        return seeds

    @model_validator(mode="after")
    def _parts_resolve(self) -> Self:
        for a, b in self.compare:
            if a not in self.conditions or b not in (*self.conditions, *BASELINES):
                raise ValueError(
                    f"compare: {unknown('condition', b if a in self.conditions else a, [*self.conditions, *BASELINES])}"
                )
            if a == b or sum({a, b} == set(pair) for pair in self.compare) > 1:
                raise ValueError(f"compare: {a} against {b} is {'no comparison' if a == b else 'listed twice'}")
        for choice in (*self.models, self.grader or {}, self.voting_model):
            self.model_for(choice)
        for condition in self.conditions.values():
            self.models_for(condition)
            self.prompts_for(condition)
        for spec in self.specs if self.cap and self.cap.money and not self.grid else ():
            if price_of(spec.label, self.prices) is None:
                raise ValueError(f"cap.money needs the price of {spec.label!r} under `prices`")
        return self

    @property
    def sources(self) -> list[DataSpec]:
        return self.data if isinstance(self.data, list) else [self.data]

    @property
    def specs(self) -> list[ModelSpec]:
        """Every model that some agent or the grader uses."""
        models = map(self.models_for, self.conditions.values())
        grader = [] if self.grader is None else [self.grader_model]
        return [*(spec for shared, own in models for spec in (shared, *own.values())), *grader]

    @property
    def grader_model(self) -> ModelSpec:
        """It is held to JSON, which small models follow far better, unless it is itself set to prose."""
        chosen = self.models[self.grader] if isinstance(self.grader, str) else self.grader or {}
        return self.model.changed({"replies": "json"} | chosen)

    def model_for(self, choice: ModelChoice, base: ModelSpec | None = None) -> ModelSpec:
        if isinstance(choice, dict):
            return (base or self.model).changed(choice)
        if choice not in self.models:
            raise InputError(unknown("model", choice, self.models) + " Models are named under the study's `models`.")
        return self.model.changed(self.models[choice])

    def models_for(self, condition: Condition) -> tuple[ModelSpec, dict[str, ModelSpec]]:
        """The condition's model, and those of the agents that have their own."""
        shared = self.model_for(condition.model)
        return shared, {agent: self.model_for(choice, shared) for agent, choice in condition.models.items()}

    def prompts_for(self, condition: Condition) -> Prompts:
        replaced = self.prompts | condition.prompts
        # Only a user's own method can ask for a template that is not ours.
        if all(is_ours(METHODS[each.method].function) for each in self.conditions.values()):
            for name in replaced.keys() - built_in():
                raise InputError(unknown("prompt", name, built_in()))
        return Prompts(replaced)


def keys_of(condition: Any) -> list[str]:
    method = METHODS.get(str(condition.get("method"))) if isinstance(condition, dict) else None
    return [*Condition.model_fields, *method.options.model_fields, *method.pressure_keys] if method else []
