"""The training leg of the quick profile from a cold journal, then its adapter's agreement with transformers."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mootlab.models.calls import Request
from mootlab.models.journal import Journal
from mootlab.models.pool import Pool
from mootlab.models.spec import ModelSpec
from mootlab.models.weights import model_folder
from mootlab.training.checkpoints import read_record

ROOT = Path(__file__).parents[1]
PROMPTS = ["Name a colour.", "What is 12 + 30?", "Which planet is the largest?"]


def time_notebooks() -> None:
    began = time.monotonic()
    for name in ("trajectories", "training", "pressure"):
        start = time.monotonic()
        papermill = [sys.executable, "-m", "papermill", ROOT / f"notebooks/{name}.ipynb", f"{name}.ipynb"]
        subprocess.run([*papermill, "-p", "profile", "quick", "--no-progress-bar"], check=True, capture_output=True)
        print(f"{name}: {time.monotonic() - start:.0f} s", flush=True)
    print(f"The leg: {time.monotonic() - began:.0f} s (at most 180 on 2 cores)")


def compare_logprobs(adapter: Path) -> None:
    import peft
    import transformers

    name = read_record(adapter)["backbone"]
    chats = [[{"role": "user", "content": prompt}] for prompt in PROMPTS]
    specs = [
        ModelSpec(name=name, adapter=each, temperature=0, max_tokens=1, logprobs=True) for each in (None, str(adapter))
    ]

    async def served() -> list[list[float | None]]:
        async with Pool(specs, Journal(Path("journal"))) as pool:
            return [[(await pool.complete(spec, Request(chat, 0)))[1].logprob for chat in chats] for spec in specs]

    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder(name))
    model = transformers.AutoModelForCausalLM.from_pretrained(model_folder(name), dtype="float32")
    prompts = [tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt") for chat in chats]
    for spec, logprobs in zip(specs, asyncio.run(served()), strict=True):
        model = peft.PeftModel.from_pretrained(model, spec.adapter) if spec.adapter else model
        expected = [model(**prompt).logits[0, -1].log_softmax(0).max().item() for prompt in prompts]
        pairs = ", ".join(f"{ours:.3f} / {theirs:.3f}" for ours, theirs in zip(logprobs, expected, strict=True))
        print(f"{'Adapted' if spec.adapter else 'Base'} first-token log-probability, embedded / transformers: {pairs}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "studies", Path(folder, "studies"))
        for file in [*ROOT.glob("env*.yaml"), ROOT / "pipeline.yaml"]:
            shutil.copy(file, folder)
        os.chdir(folder)
        time_notebooks()
        compare_logprobs(next(Path("scratch/training").glob("*/dpo")))
