from pathlib import Path
from typing import Annotated

import typer

from mootlab.cli import app


@app.command()
def view(
    run: Annotated[Path, typer.Argument(help="The folder of a finished run.")],
    out: Annotated[Path | None, typer.Option(help="Where the page goes.  [default: RUN/viewer.html]")] = None,
    launch: Annotated[bool, typer.Option("--open", help="Also open it in your browser.")] = False,
) -> None:
    """Write one page on which to read a run's episodes. It works offline, with no server."""
    from mootlab.analysis.result import load
    from mootlab.analysis.viewer import write_viewer

    page = write_viewer(load(run), out or run / "viewer.html").absolute()
    typer.echo(f"Wrote {page} ({page.stat().st_size / 10**6:.1f} MB)")
    if launch:
        typer.launch(page.as_uri())
