"""Which adapters need training, and the process that trains them."""

import codecs
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mootlab.errors import IN_NOTEBOOK, InputError, RunStopped
from mootlab.home import located
from mootlab.models.weights import content_hash
from mootlab.options import Options
from mootlab.seeds import digest
from mootlab.storage import require_format
from mootlab.study.checks import TRAINING_RECORD as RECORD
from mootlab.training.pairs import read_pairs
from mootlab.training.recipe import PhaseName, Recipe

FORMAT = 1


class Job(Options):
    """One phase of training. Its adapter goes to `folder`/`phase`, and DPO starts from the SFT adapter beside it."""

    phase: PhaseName
    backbone: str
    pairs: Path
    folder: Path
    recipe: Recipe

    @property
    def target(self) -> Path:
        return self.folder / self.phase

    def fingerprint(self) -> str:
        """The content of all that shapes the adapter, wherever it is kept."""
        weights = located(self.backbone)
        return digest(
            content_hash(weights) if weights.is_dir() else self.backbone,
            content_hash(self.pairs),
            content_hash(self.folder / "sft") if self.phase == "dpo" else None,
            self.recipe.phase(self.phase).model_dump(),
            self.recipe.model_dump(include={"lora", "max_length", "seed"}),
        )

    def is_done(self) -> bool:
        if not (self.target / RECORD).is_file():
            return False
        record = read_record(self.target)
        return (record["fingerprint"], record["adapter"]) == (self.fingerprint(), content_hash(self.target))


def read_record(adapter: Path) -> dict[str, Any]:
    """What an adapter was trained on, and its losses."""
    if not (adapter / RECORD).is_file():
        raise InputError(f"There is no trained adapter in {adapter}. Run the stage `{adapter.name}` first.")
    record = json.loads((adapter / RECORD).read_bytes())
    require_format(f"The adapter in {adapter}", record["format"], FORMAT)
    return record


def train(jobs: Sequence[Job], offline: bool = False) -> None:
    """Run one backbone's jobs in order, in a process of its own, so that a GPU is left empty for the server."""
    read_pairs(jobs[0].pairs)
    if jobs[0].phase == "dpo":
        read_record(jobs[0].folder / "sft")
    if all(job.is_done() for job in jobs):
        return
    if offline:
        raise RunStopped(f"Offline replay: the adapters in {jobs[0].folder} are missing or out of date.")
    command, environment = launcher(jobs[0].recipe.accelerate)
    with tempfile.TemporaryDirectory() as scratch:
        listing, refusal = Path(scratch, "jobs.json"), Path(scratch, "refusal.txt")
        listing.write_text(json.dumps([job.model_dump(mode="json") for job in jobs]))
        status = _relayed([*command, listing, refusal], environment)
        if refusal.exists():
            raise InputError(refusal.read_text("utf-8"))
    if status:
        raise RunStopped(f"Training stopped with status {status}. Run it again to resume from its last checkpoint.")


def _relayed(command: Sequence[str | Path], environment: dict[str, str]) -> int:
    """A kernel would copy a child's own output to the terminal too, so it passes through Python's."""
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        chunks = iter(partial(os.read, process.stdout.fileno(), 4096), b"")
        try:
            for text in codecs.iterdecode(chunks, "utf-8", "replace"):
                print(text, end="", file=sys.stdout if IN_NOTEBOOK else sys.stderr, flush=True)
        except BaseException:
            process.terminate()
            raise
    return process.returncode


def missing_packages(*more: str) -> list[str]:
    return [package for package in ("trl", "peft", *more) if not find_spec(package)]


def launcher(accelerate: str | None) -> tuple[list[str], dict[str, str]]:
    """The command that starts training, and its environment."""
    if missing := missing_packages(*["deepspeed"] * (accelerate == "zero2")):
        extra = "gpu" if missing == ["deepspeed"] else "train"
        raise InputError(f"Training needs {' and '.join(missing)}: install Mootlab with its `{extra}` extra.")
    # peft writes a set into an adapter's settings, whose order would otherwise change the adapter's hash.
    environment = os.environ | {"PYTHONHASHSEED": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
    command = ["-m", "mootlab.training.fit"]
    if accelerate is None:
        environment["CUDA_VISIBLE_DEVICES"] = environment.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        return [sys.executable, *command], environment
    if accelerate == "zero2":
        import torch

        if not (gpus := torch.cuda.device_count()):
            raise InputError("training.accelerate: zero2 needs a GPU, and torch finds none.")
        options = ["--config_file", str(Path(__file__).with_name("zero2.yaml")), "--num_processes", str(gpus)]
    elif located(accelerate).is_file():
        options = ["--config_file", str(located(accelerate))]
    else:
        raise InputError(f"training.accelerate is zero2 or a config file, and there is no file {accelerate}.")
    return [sys.executable, "-m", "accelerate.commands.launch", *options, *command], environment
