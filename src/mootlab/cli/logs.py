"""Other tools' logs in; training data and public tables out."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mootlab.cli import app


def _option(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help)


@app.command("import")
def import_(
    format: Annotated[str, typer.Argument(help="du, mallm, inspect, lm-eval or table.")],
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or archives; files may be compressed.")],
    out: Annotated[Path, _option("Where the tables go.")],
    columns: Annotated[
        list[str] | None, _option("A table's column, as in reply=pred.", "--column", "--columns")
    ] = None,
    kind: Annotated[str | None, _option("choice, number, math or text.  [default: by the references]")] = None,
    metric: Annotated[str | None, _option("The main score.  [default: accuracy]")] = None,
    scores: Annotated[str | None, _option("Whose scores the verdicts use: ours or source.")] = None,
    scorer: Annotated[str | None, _option("Which of the source's scores to keep.  [default: the first]")] = None,
    against: Annotated[str | None, _option("The condition to compare the others with.  [default: the first]")] = None,
    skip_bad: Annotated[bool, _option("Leave out bad records, and list them.", "--skip-bad")] = False,
    encoding: Annotated[str | None, _option("Of text that is not Unicode, as in cp1252.")] = None,
    sheet: Annotated[str | None, _option("Of a workbook.")] = None,
) -> None:
    """Turn another tool's logs into a run, and give the verdict on it. No model is needed."""
    from mootlab.analysis.debate.findings import headline
    from mootlab.formats.logs import import_logs

    named = [each.partition("=") for given in columns or () for each in given.split(",")]
    if not all(equals for _, equals, _ in named):
        raise typer.BadParameter("a column is given as PART=NAME, such as reply=pred.")
    options: dict[str, Any] = {"kind": kind, "metric": metric, "scores": scores, "scorer": scorer, "against": against}
    options |= {"skip_bad": skip_bad, "encoding": encoding, "sheet": sheet}
    result = import_logs(format, paths, out, columns={part.strip(): name or None for part, _, name in named}, **options)
    found = [sentence for sentence in headline(result) if sentence not in result.about["remarks"]]
    typer.echo("\n".join([repr(result.summary()), "", *found, f"Tables are in {result.folder}"]))


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    out: Annotated[Path, _option("A new file of JSON Lines.")],
    layout: Annotated[str, _option("messages or completion, for SFT; preference, for DPO.")] = "messages",
    episodes: Annotated[str | None, _option("A pandas query that chooses episodes, as in 'score == 1'.")] = None,
    turns: Annotated[str | None, _option("One that chooses turns.  [default for SFT: the right ones]")] = None,
) -> None:
    """Write a run's replies as chats or preference pairs, in the layouts that TRL reads."""
    from mootlab.formats import trl

    typer.echo(f"Wrote {trl.export(run, out, layout, episodes=episodes, turns=turns):,} lines to {out}")


@app.command()
def publish(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    out: Annotated[Path, _option("Where the copy goes, such as data/published/NAME.")],
) -> None:
    """Copy a run without its questions, references, prompts and replies. The copy gives the same statistics."""
    from mootlab.formats import published

    published.publish(run, out)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    typer.echo(f"The copy is in {out} ({size / 1000:,.0f} kB).")
