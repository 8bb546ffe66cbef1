"""What pipeline.yaml calls. Ploomber sees changes to notebooks and parameters only, so `watch` hashes the rest."""

import hashlib
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from mootlab.errors import InputError
from mootlab.lab import lab_folder
from mootlab.seeds import digest
from mootlab.study.files import read_yaml
from mootlab.workspace.profiles import environment, settings_for, study_file

LIBRARY = Path(__file__).parents[1]

# `watch` and `plots` are for Ploomber and DVC, so no notebook uses them.
warnings.filterwarnings("ignore", "These parameters are not used in the task's source code")
warnings.filterwarnings("ignore", ".*unused in the spec: {'revision'}")  # it reaches the studies through `watch`


def watch(studies: Sequence[str] = (), paths: Sequence[str] = (), read: Mapping[str, Any] | None = None) -> list[str]:
    """`PATH@HASH` for src/lab, each study, the files that it names and `paths`; then a hash of all the settings.

    That covers the library too. `read` holds the blocks of the profile that the task's notebook reads for itself.
    """
    env, read = environment(), dict(read or {})
    for key in (key for key, value in read.items() if _spelling(value) != _spelling(env.get(key))):
        raise InputError(f"Notebooks read `{key}` from the profile's file. Set it in env.yaml, not with --env--{key}.")
    found = [
        *[Path("src/lab")] * bool(lab_folder()),
        *map(Path, paths),
        *(file for study in studies for file in _files_of(study, env)),
    ]
    found += _named_in(read, Path())
    settings = [settings_for(study, env) for study in studies] + [read]
    stamps = [f"{path.as_posix()}@{_content(path)}" for path in dict.fromkeys(found)]
    return [*stamps, digest(library_hash(), repr(settings))[:16]]


def _spelling(value: object) -> str:
    """Ploomber reads the word none as None, and a quoted number as a number."""
    return repr(value).replace("'", "").lower()


def _files_of(study: str, env: dict[str, Any]) -> Iterator[Path]:
    file = study_file(study, env)
    yield file
    yield from _named_in({"study": read_yaml(file), "profile": settings_for(study, env)}, file.parent)


def _named_in(settings: dict[str, Any], beside: Path) -> Iterator[Path]:
    """The data, prompts, weights and adapters that some settings name."""
    blocks = [settings]
    for block in blocks:
        for key, value in block.items():
            inner = value if isinstance(value, list) else [value]
            blocks += [each for each in inner if isinstance(each, dict)]
            for name in (each for each in inner if isinstance(each, str)):
                if str(key).rpartition(".")[2] in ("path", "adapter") or name.endswith((".j2", ".gguf")):
                    places = [Path(os.path.relpath(folder / name)) for folder in (beside, Path())]
                    yield from [place for place in places if place.exists()][:1]


@cache
def library_hash() -> str:
    """The same for a wheel as for the checkout that it was built from."""
    return _content(LIBRARY, "template")


def _content(path: Path, *left_out: str) -> str:
    total = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file() and not {"__pycache__", ".ipynb_checkpoints", *left_out} & set(file.relative_to(path).parts):
            with file.open("rb") as opened:
                total.update(
                    file.relative_to(path).as_posix().encode() + hashlib.file_digest(opened, "sha256").digest()
                )
    return total.hexdigest()[:16]
