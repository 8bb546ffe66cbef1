"""Find a model's GGUF file: on disk, on the Hub, or by converting it once."""

import hashlib
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import cached_assets_path, hf_hub_download, snapshot_download

from mootlab.errors import IN_NOTEBOOK, InputError
from mootlab.home import located
from mootlab.models.bar import Bar
from mootlab.storage import replacing

log = logging.getLogger("mootlab")

MODEL_FILES = ["*.json", "*.safetensors", "*.jinja", "merges.txt"]
ADAPTER_FILES = ["adapter_config.json", "adapter_model.safetensors"]


def gguf_file(name: str) -> Path:
    """`name` is a GGUF file, owner/repository/file.gguf on the Hub, or a SmolLM2 folder or repository."""
    path = located(name)
    if path.is_file():
        return path
    if name.endswith(".gguf"):
        if name.count("/") < 2 or name.startswith(("/", ".", "~")):
            raise InputError(f"There is no file {name}. A GGUF on the Hub is named owner/repository/file.gguf.")
        owner, repository, file = name.split("/", 2)
        return _download(hf_hub_download, f"{owner}/{repository}", filename=file)
    folder = model_folder(name)

    def write(target: Path) -> None:
        from mootlab.models.convert import convert

        log.warning("Converting %s for the embedded engine. This happens once.", name)
        convert(folder, target)

    # A snapshot's folder is named after its commit.
    return _converted(f"{content_hash(folder) if path.is_dir() else folder.name}-q8_0", write)


def adapter_file(folder: Path, weights: Path) -> Path:
    """The GGUF form of a LoRA folder, for the model in the GGUF file `weights`."""
    from mootlab.models.convert import convert_adapter

    if not all((folder / name).is_file() for name in ADAPTER_FILES):
        raise InputError(f"{folder} is no LoRA adapter: it needs {' and '.join(ADAPTER_FILES)}.")
    name = f"{content_hash(folder)}-lora-{weights.stem}"
    return _converted(name, lambda target: convert_adapter(folder, weights, target))


def model_folder(name: str) -> Path:
    path = located(name)
    folder = path if path.is_dir() else _download(snapshot_download, name, allow_patterns=MODEL_FILES)
    if not (any(folder.glob("*.safetensors")) and (folder / "tokenizer.json").exists()):
        raise InputError(f"{name} has no safetensors weights with a tokenizer.json. For a GGUF, add /FILE.gguf.")
    return folder


def content_hash(path: Path) -> str:
    """The hash of a file, or of the weights and settings directly inside a folder."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    files = [path] if path.is_file() else sorted({*path.glob("*config.json"), *path.glob("*.safetensors")})
    total = hashlib.sha256()
    for file in files:
        with file.open("rb") as opened:
            total.update(hashlib.file_digest(opened, "sha256").digest())
    return total.hexdigest()[:32]


def _converted(name: str, write: Callable[[Path], None]) -> Path:
    target = cached_assets_path("mootlab") / f"{name}.gguf"
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            with replacing(target) as file:
                write(file)
    return target


class _OneBar(Bar):
    """The Hub stacks three bars for one download. This is the one for bytes, as text, which a build shows too."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        is_other = options.get("unit") != "B" or options.get("desc", "").startswith("Reconstructing")
        is_watched = IN_NOTEBOOK or sys.stderr.isatty()
        super().__init__(*arguments, **options | {"disable": is_other or not is_watched, "mininterval": 1})


def _download(fetch: Callable[..., object], repository: str, **which: object) -> Path:
    """A copy already here is used as it is, so that a study does not change model halfway."""
    try:
        held = Path(str(fetch(repository, local_files_only=True, **which)))
        if held.is_file() or (any(held.glob("*.safetensors")) and (held / "tokenizer.json").exists()):
            return held
    except OSError, ValueError:
        log.warning("Downloading %s from the Hugging Face Hub.", repository)
    try:
        return Path(str(fetch(repository, tqdm_class=_OneBar, **which)))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot get the model {repository} from the Hugging Face Hub: {str(error).strip().splitlines()[0]} "
            "(For a model on a server, set model.base_url.)"
        ) from error
