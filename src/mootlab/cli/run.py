import runpy
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mootlab.cli import app
from mootlab.home import located
from mootlab.lab import load_lab

if TYPE_CHECKING:
    from mootlab.analysis.runs.result import Result

StudyFile = Annotated[Path, typer.Argument(help="A study's YAML file, or the folder of a finished run.")]
Settings = Annotated[list[str] | None, typer.Option("--set", help="Override a key, as in data.limit=20.")]
Offline = Annotated[bool, typer.Option("--offline", help="Replay the journal; fail if a reply is missing.")]
Plugins = Annotated[list[Path] | None, typer.Option("--plugin", help="A Python file that defines your own parts.")]


@app.command()
def run(
    study: StudyFile,
    out: Annotated[Path | None, typer.Option(help="Where the tables go.  [default: runs/STUDY]")] = None,
    settings: Settings = None,
    offline: Offline = False,
    plugins: Plugins = None,
    executor: Annotated[str, typer.Option(help="local, or ray to shard the study over a cluster.")] = "local",
) -> None:
    """Run a study. Run it again to resume: no call is paid for twice."""
    from mootlab import api
    from mootlab.study.files import parse_overrides

    if located(study).is_dir() and out is None:
        raise typer.BadParameter("a run's folder needs --out, so that it is not overwritten by accident.")
    load_plugins(plugins)
    overrides = parse_overrides(settings or [])
    finish(api.run(study, out or Path("runs", study.stem), overrides=overrides, offline=offline, executor=executor))


@app.command()
def plan(
    study: Annotated[Path | None, typer.Argument(help="A study's YAML file, or the folder of a finished run.")] = None,
    settings: Settings = None,
    plugins: Plugins = None,
    profile: Annotated[str | None, typer.Option(help="Plan every stage of the pipeline under this profile.")] = None,
    rate: Annotated[float, typer.Option(min=1, help="With --profile: the tokens written each second.")] = 2000,
) -> None:
    """Show what a study or a whole profile would cost, and what the study could detect. No model is called."""
    from mootlab import planning
    from mootlab.study.files import parse_overrides

    load_plugins(plugins)
    overrides = parse_overrides(settings or [])
    if profile and not study:
        from mootlab.workspace.budget import budget

        typer.echo(budget(profile, rate, overrides))
    elif study:
        from mootlab.workspace.profiles import environment, settings_for

        sized = settings_for(str(study), environment(profile)) if profile else {}
        typer.echo(repr(planning.plan(study, overrides=sized | overrides)))
    else:
        raise typer.BadParameter("name a study, or a --profile.")


def load_plugins(files: list[Path] | None) -> None:
    """The workspace's `lab`, and then these files."""
    load_lab()
    for file in files or []:
        runpy.run_path(str(located(file)))


def finish(*results: Result) -> None:
    """Print each run's summary and cost, and fail if episodes are left to retry."""
    for result in results:
        typer.echo(repr(result.summary()))
        used, paid = result.about["used"], result.about["paid"]
        tokens = paid["prompt_tokens"] + paid["completion_tokens"]
        billed = f", which are billed at {paid['money']:,.4g}" if "money" in paid else ""
        typer.echo(f"\nUsed {used['calls']:,} calls; paid now for {paid['calls']:,} ({tokens:,} tokens){billed}.")
        typer.echo(f"Tables are in {result.folder}")
        typer.echo(f"For the verdict, run: mootlab report {shlex.quote(str(result.folder))}")
    if any(result.left_to_retry for result in results):
        raise typer.Exit(1)
