"""SFT and DPO with trl and peft. As a program: `fit JOBS.json REFUSAL.txt`, which `checkpoints.train` starts."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import datasets
import peft
import torch
import transformers
import trl
from accelerate import PartialState

from mootlab.errors import InputError
from mootlab.models.weights import content_hash, model_folder
from mootlab.training.checkpoints import FORMAT, RECORD, Job, read_record
from mootlab.training.pairs import read_pairs

CURVE_POINTS = 200


def fit(job: Job, callbacks: list[Any] | None = None) -> None:
    """Train one phase, from its last checkpoint if it was interrupted. An older adapter stands until the end."""
    fingerprint, weights = job.fingerprint(), model_folder(job.backbone)
    partial = job.folder / f".{job.phase}-{fingerprint}"
    settings = _settings(job, partial)
    tokenizer = transformers.AutoTokenizer.from_pretrained(weights)
    examples, questions, too_long = _examples(job, tokenizer)
    transformers.set_seed(job.recipe.seed)
    trainer = (trl.DPOTrainer if job.phase == "dpo" else trl.SFTTrainer)(
        _adapted(job, weights),
        args=settings,
        train_dataset=datasets.Dataset.from_list(examples),
        processing_class=tokenizer,
        callbacks=callbacks,
    )
    # The trainer's state is the last file of a checkpoint, so one that has it is whole.
    whole = [state.parent for state in partial.glob("checkpoint-*/trainer_state.json") if state.stat().st_size]
    latest = max(whole, key=lambda folder: int(folder.name.removeprefix("checkpoint-")), default=None)
    trainer.train(resume_from_checkpoint=latest and str(latest))
    if trainer.is_world_process_zero():
        record = {
            "format": FORMAT,
            "fingerprint": fingerprint,
            "backbone": job.backbone,
            "examples": len(examples),
            "too_long": too_long,
            "steps": trainer.state.global_step,
            "questions": sorted(questions),
            "history": [entry for entry in trainer.state.log_history if "loss" in entry],
        }
        _publish(job, trainer.accelerator.unwrap_model(trainer.model), partial / "adapter", record)
    trainer.accelerator.wait_for_everyone()


def _settings(job: Job, partial: Path) -> Any:
    phase, gpu = job.recipe.phase(job.phase), torch.cuda.is_available()
    settings = {
        "output_dir": str(partial),
        "learning_rate": phase.learning_rate,
        "num_train_epochs": phase.epochs,
        "per_device_train_batch_size": phase.batch_size,
        "gradient_accumulation_steps": phase.accumulate,
        "max_length": None,  # long examples are counted and left out beforehand, never cut
        "use_cpu": not gpu,
        "bf16": gpu,  # on a CPU it is several times slower than fp32
        "activation_checkpointing": gpu,
        "dataloader_pin_memory": gpu,
        "logging_steps": 1 / CURVE_POINTS,
        "save_steps": job.recipe.save_every,
        "save_total_limit": 2,
        "seed": job.recipe.seed,
        "report_to": "none",
    }
    return trl.DPOConfig(beta=job.recipe.dpo.beta, **settings) if job.phase == "dpo" else trl.SFTConfig(**settings)


def _examples(job: Job, tokenizer: Any) -> tuple[list[dict[str, Any]], set[str], int]:
    """The rows to train on, every question behind the adapter, and how many rows were too long."""
    columns = {"chosen": "chosen", "rejected": "rejected"} if job.phase == "dpo" else {"completion": "chosen"}
    pairs = [pair for pair in read_pairs(job.pairs) if all(pair[source] for source in columns.values())]
    questions = set(read_record(job.folder / "sft")["questions"] if job.phase == "dpo" else ())
    examples: list[dict[str, Any]] = []
    too_long = 0
    for pair in pairs:
        if len(examples) == job.recipe.phase(job.phase).examples:
            break
        replies = {name: [{"role": "assistant", "content": pair[source]}] for name, source in columns.items()}
        tokens = tokenizer.apply_chat_template([pair["prompt"] + reply for reply in replies.values()])["input_ids"]
        if max(map(len, tokens)) > job.recipe.max_length:
            too_long += 1
        else:
            examples.append({"prompt": pair["prompt"], **replies})
            questions.add(pair["question_hash"])
    if not examples:
        raise InputError(
            f"No example is left for {job.phase.upper()}: of {len(pairs)} in {job.pairs}, {too_long} are longer than "
            f"training.max_length ({job.recipe.max_length} tokens). Raise it, or add questions or samples."
        )
    return examples, questions, too_long


def _adapted(job: Job, weights: Path) -> Any:
    lora, gpu = job.recipe.lora, torch.cuda.is_available()
    dtype = torch.bfloat16 if gpu else torch.float32
    nf4 = {"load_in_4bit": True, "bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": dtype}
    model = transformers.AutoModelForCausalLM.from_pretrained(
        weights,
        dtype=dtype,
        device_map={"": PartialState().device if gpu else "cpu"},
        quantization_config=transformers.BitsAndBytesConfig(**nf4) if lora.nf4 else None,
    )
    if job.phase == "dpo":
        # trl keeps a frozen copy of this adapter as DPO's reference.
        return peft.PeftModel.from_pretrained(model, job.folder / "sft", is_trainable=True)
    layers = list(range(model.config.num_hidden_layers))
    config = peft.LoraConfig(
        task_type="CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha or 2 * lora.rank,
        target_modules=[f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")],
        layers_to_transform=layers[-lora.top_layers :] if lora.top_layers else None,
    )
    return peft.get_peft_model(model, config)


def _publish(job: Job, model: Any, staged: Path, record: dict[str, Any]) -> None:
    # The cache's path would make the adapter's hash depend on the machine.
    model.peft_config["default"].base_model_name_or_path = job.backbone
    model.save_pretrained(staged, selected_adapters=["default"], save_embedding_layers=False)
    (staged / "README.md").unlink(missing_ok=True)
    (staged / RECORD).write_text(json.dumps(record | {"adapter": content_hash(staged)}))
    shutil.rmtree(job.target, ignore_errors=True)
    staged.replace(job.target)
    for partial in job.folder.glob(f".{job.phase}-*"):
        shutil.rmtree(partial)


def main(listing: Path, refusal: Path) -> None:
    datasets.disable_progress_bars()
    transformers.utils.logging.disable_progress_bar()
    try:
        for job in map(Job.model_validate, json.loads(listing.read_bytes())):
            if not job.is_done():
                fit(job)
    except InputError as error:
        refusal.write_text(str(error), "utf-8")
        sys.exit(1)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
