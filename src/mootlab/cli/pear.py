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
    dataset: str | None = None,
    num_examples: Annotated[int | None, typer.Option(help="0 for all.")] = None,
    mode: Annotated[str | None, typer.Option(help="Replaces every condition's mode.")] = None,
    out: Annotated[Path | None, typer.Option(help="[default: OUTPUT_DIR/CONFIG]")] = None,
    settings: Settings = None,
    offline: Offline = False,
) -> None:
    """Run one of PEAR's own configs. Also takes --seeds and --perm-seeds, as in `--seeds 0 1 2` or `--seeds 0,1,2`."""
    from mootlab import api
    from mootlab.formats.pear import translate
    from mootlab.study.files import parse_overrides

    flags: dict[str, Any] = {
        "agents": {"model": model},
        "dataset": {"name": dataset, "num_examples": num_examples},
        "debate": {"mode": mode},
        "replication": _seed_lists(context.args),
    }
    given = {
        section: {key: value for key, value in keys.items() if value is not None} for section, keys in flags.items()
    }
    study, folder = translate(config, given)
    overrides = parse_overrides(settings or [])
    if "model.base_url" in overrides and study["models"]:
        overrides.setdefault("models.judge.base_url", overrides["model.base_url"])
    finish(api.run(study, out or folder, overrides=overrides, offline=offline))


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
