"""Commands that read a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mootlab.cli import app
from mootlab.cli.run import Plugins, load_plugins

if TYPE_CHECKING:
    from mootlab.analysis.rescore import Scores


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(help="A run's folder, or several to read together.")],
    out: Annotated[
        Path | None, typer.Option(help="Where the report goes.  [default: the first folder's report/]")
    ] = None,
) -> None:
    """Say whether each debate helped, and write a page with its figures and tables. No model is needed."""
    from mootlab.analysis.debate.findings import headline
    from mootlab.analysis.reporting import report
    from mootlab.analysis.runs.loading import load

    result = load(*runs)
    if out is None and not runs[0].is_dir():
        raise typer.BadParameter("a pattern needs --out.")
    path = report.report(result, out or runs[0] / "report")
    verdict = headline(result) if report.gets_verdict(result) else []
    typer.echo("\n".join([*verdict, f"The report is {path}"]))


@app.command(context_settings={"allow_extra_args": True})
def score(
    context: typer.Context,
    folder: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    metrics: Annotated[list[str] | None, typer.Option("--metrics", help="Names, as in bleu,rouge.")] = None,
    turns: Annotated[bool, typer.Option("--turns", help="Also score each turn that was asked for an answer.")] = False,
    regrade: Annotated[bool, typer.Option("--regrade", help="Read the answers again from the replies' text.")] = False,
    out: Annotated[Path | None, typer.Option(help="Where the new tables go.  [default: FOLDER]")] = None,
    plugins: Plugins = None,
) -> None:
    """Score a finished run again, with no model call. Its own tables stay as they are."""
    from mootlab.analysis.rescore import rescore
    from mootlab.study.stored import cell_folders

    load_plugins(plugins)
    names = " ".join([*(metrics or []), *context.args]).replace(",", " ").split()
    for cell in (cells := cell_folders(folder)):
        target = out / cell.name if out and len(cells) > 1 else out or cell
        _show_scores(rescore(cell, names, turns=turns, regrade=regrade), target, turns)


def _show_scores(scores: Scores, out: Path, turns: bool) -> None:
    saved = scores.save(out)
    for by_round in (False, True) if turns else (False,):
        summary = scores.summary(by_round).round(3)
        typer.echo(
            "Nothing here has a reference to score against.\n"
            if summary.empty
            else summary.to_string(index=False) + "\n"
        )
    changed = (scores.episodes.score - scores.episodes.old_score).abs() > 1e-9
    typer.echo(f"The score of {changed.sum():,} of {len(changed):,} episodes changed.")
    typer.echo(f"Wrote {' and '.join(map(str, saved))}")


@app.command()
def view(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    out: Annotated[Path | None, typer.Option(help="Where the page goes.  [default: RUN/viewer.html]")] = None,
    launch: Annotated[bool, typer.Option("--open", help="Also open it in your browser.")] = False,
) -> None:
    """Write one page on which to read a run's episodes. It works offline, with no server."""
    from mootlab.analysis.runs.loading import load
    from mootlab.analysis.viewer import write_viewer

    cells, target = load(run).cells, out or run / "viewer.html"
    for cell in cells:
        name = f"{target.stem}-{'_'.join(map(str, cell.labels.values()))}{target.suffix}".replace("/", "-")
        page = write_viewer(cell, target if len(cells) == 1 else target.with_name(name)).absolute()
        typer.echo(f"Wrote {page} ({page.stat().st_size / 10**6:.2f} MB)")
    if launch:
        typer.launch(page.as_uri())
