import re
from pathlib import Path
from typing import Annotated, Any

import typer

from mootlab.cli import app
from mootlab.cli.run import Offline, Settings, finish


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def pear(
    context: typer.Context,
    config: Annotated[Path, typer.Option(help="One of PEAR's YAML files.")],
    model: Annotated[str | None, typer.Option(help="A name in the model registry.")] = None,
    dataset: Annotated[list[str] | None, typer.Option(help="Repeat it for several; each gets a run.")] = None,
    split: str | None = None,
    num_examples: Annotated[int | None, typer.Option(help="0 for all.")] = None,
    mode: Annotated[str | None, typer.Option(help="Replaces every condition's mode.")] = None,
    base_topology: str | None = None,
    model_override: Annotated[list[str] | None, typer.Option(help="KEY=VALUE in the model's entry.")] = None,
    output_dir: Annotated[str | None, typer.Option(help="Replaces paths.output_dir.")] = None,
    tag: Annotated[str | None, typer.Option(help="A word for the name of the run's folder.")] = None,
    out: Annotated[Path | None, typer.Option(help="[default: in OUTPUT_DIR, named after the config and flags]")] = None,
    parallel_examples: Annotated[int | None, typer.Option(help="No effect: all examples run at once.")] = None,
    no_progress: Annotated[bool, typer.Option("--no-progress", help="No effect.")] = False,
    settings: Settings = None,
    offline: Offline = False,
) -> None:
    """Run one of PEAR's own configs. Also takes --seeds and --perm-seeds, as in `--seeds 0 1 2` or `--seeds 0,1,2`."""
    from mootlab import api
    from mootlab.formats.pear import translate
    from mootlab.seeds import digest
    from mootlab.study.files import parse_overrides

    overrides, seeds = parse_overrides(settings or []), _seed_lists(context.args)
    names: list[str | None] = [*dict.fromkeys(" ".join(dataset or []).replace(",", " ").split())] or [None]
    # Runs that differ in any flag get different folders, as PEAR's do by their time.
    others = [split, num_examples, base_topology, model_override, seeds or None, overrides or None]
    variant = digest(repr(others))[:6] if any(flag is not None for flag in others) else None
    runs = []
    for name in names:
        flags: dict[str, Any] = {
            "agents": {"model": model, "model_overrides": parse_overrides(model_override or []) or None},
            "dataset": {"name": name, "split": split, "num_examples": num_examples},
            "debate": {"mode": mode, "base_topology": base_topology},
            "paths": {"output_dir": output_dir},
            "replication": seeds,
        }
        given = {block: {key: keys[key] for key in keys if keys[key] is not None} for block, keys in flags.items()}
        study, folder = translate(config, given)
        if "model.base_url" in overrides and study["models"]:
            overrides.setdefault("models.judge.base_url", overrides["model.base_url"])
        own = folder / _slug(config.stem, tag, model, name, mode, variant)
        runs.append((study, (out / _slug(name) if len(names) > 1 else out) if out else own))
    finish(*(api.run(study, folder, overrides=overrides, offline=offline) for study, folder in runs))


def _slug(*words: str | None) -> str:
    return re.sub(r"[^\w.-]", "_", "-".join(filter(None, words)))


def _seed_lists(arguments: list[str]) -> dict[str, list[int]]:
    """Typer has no option that takes any number of values."""
    names = {"--seeds": "seeds", "--perm-seeds": "agent_perm_seeds"}
    lists: dict[str, list[int]] = {}
    current = None
    for word in " ".join(arguments).replace(",", " ").replace("=", " ").split():
        if word in names:
            current = lists.setdefault(names[word], [])
        elif word.isdigit() and current is not None:
            current.append(int(word))
        else:
            raise typer.BadParameter(f"{word!r} is neither an option nor a seed.")
    return lists
