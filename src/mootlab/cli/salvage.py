from pathlib import Path
from typing import Annotated

import typer

from mootlab.cli import app


@app.command()
def salvage(journal: Annotated[Path, typer.Argument(help="The journal's folder.")] = Path("data/journal")) -> None:
    """Rebuild a damaged journal from the replies that can still be read. Stop any run that uses it first."""
    from mootlab.models import salvage

    saved, kept = salvage.salvage(journal)
    typer.echo(f"Saved {saved:,} replies. The old files are in {kept}")
