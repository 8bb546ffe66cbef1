"""Reading a study's YAML, the files that it names, and overrides."""

import os
from collections.abc import Iterable, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

import yaml

from mootlab.errors import InputError

MAX_VALUES = 100_000  # after aliases are expanded


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        """YAML keeps the last of two equal keys, which would lose a condition without a word."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value!r} is repeated", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            found = yaml.load(file, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise InputError(f"{path} must hold keys and values, such as `data:` and `conditions:`.")
    values: list[Any] = [found]
    for value in values:
        values.extend(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())
        if len(values) > MAX_VALUES:
            raise InputError(f"{path} expands to more than {MAX_VALUES:,} values.")
    return found


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Maps merge; anything else replaces."""
    nested = {
        key: merged(base[key], value)
        for key, value in changes.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return {**base, **changes, **nested}


def parse_overrides(settings: Iterable[str]) -> dict[str, Any]:
    """Each setting is `dotted.key=value`, with the value in YAML."""
    overrides = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"A setting looks like data.limit=20, and {key!r} has no '='.")
        try:
            overrides[key.strip()] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise InputError(f"The value set for {key} is not valid YAML; put it in quotes.") from None
    return overrides


def overridden(study: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """`conditions.*.KEY` sets a key in each condition that has it, and a condition set to null is left out."""
    study = deepcopy(study)
    for dotted, value in overrides.items():
        _set(study, dotted.split("."), deepcopy(value), dotted)
    if isinstance(study.get("conditions"), dict):
        left_out = [key.removeprefix("conditions.") for key, value in overrides.items() if value is None]
        study["conditions"] = {name: given for name, given in study["conditions"].items() if name not in left_out}
    return study


def _set(block: dict[str, Any], keys: list[str], value: Any, dotted: str) -> None:
    key, *rest = keys
    if not rest:
        block[key] = value
        return
    having = [name for name, inner in block.items() if isinstance(inner, dict) and rest[0] in inner]
    if key == "*" and not having:
        raise InputError(f"Cannot set {dotted}: none of them has the key {rest[0]!r}.")
    for name in having if key == "*" else [key]:
        if not isinstance(block.get(name) or {}, dict):
            raise InputError(f"Cannot set {dotted}: {name} has no keys.")
        block[name] = dict(block.get(name) or {})  # a copy, since YAML aliases share their blocks
        _set(block[name], rest, value, dotted)


def anchored(study: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Files are looked for beside the study, then under the working directory. Template files are read in."""

    def located(path: str) -> str:
        return os.path.relpath(folder / path) if (folder / path).exists() and not Path(path).is_absolute() else path

    study = deepcopy(study)
    data, conditions = study.get("data"), study.get("conditions")
    if isinstance(data, dict) and isinstance(data.get("path"), str | Path):
        data["path"] = located(str(data["path"]))
    for block in [study, *(conditions.values() if isinstance(conditions, dict) else ())]:
        prompts = block.get("prompts") if isinstance(block, dict) else None
        for name, template in prompts.items() if isinstance(prompts, dict) else ():
            if str(template).endswith(".j2"):
                if not (file := Path(located(str(template)))).is_file():
                    raise InputError(f"prompts.{name}: there is no file {template}.")
                block["prompts"][name] = file.read_text("utf-8-sig")
    return study
