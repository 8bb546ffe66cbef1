from pathlib import Path
from typing import Annotated

import typer

from mootlab.cli import app


@app.command()
def report(
    runs: Annotated[list[Path], typer.Argument(help="A run's folder, or several to read together.")],
    out: Annotated[
        Path | None, typer.Option(help="Where the report goes.  [default: the first folder's report/]")
    ] = None,
) -> None:
    """Say whether each debate helped, and write a page with its figures and tables. No model is needed."""
    from mootlab.analysis import debates, report
    from mootlab.analysis.result import load

    result = load(*runs)
    if out is None and not runs[0].is_dir():
        raise typer.BadParameter("a pattern needs --out.")
    path = report.report(result, out or runs[0] / "report")
    verdict = debates.headline(result) if report.gets_verdict(result) else []
    typer.echo("\n".join([*verdict, f"The report is {path}"]))
