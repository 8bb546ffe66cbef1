from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mootlab.cli import app
from mootlab.errors import InputError
from mootlab.home import kept

if TYPE_CHECKING:
    from mootlab.models.journal import Journal

journal = typer.Typer(rich_markup_mode=None)
app.add_typer(journal, name="journal")

Folder = Annotated[Path | None, typer.Option("--journal", help="The journal's folder.  [default: data/journal]")]


@journal.callback(invoke_without_command=True)
def choose(context: typer.Context, folder: Folder = None) -> None:
    """List the journal's replies by model, forget a model's, or take in more. With no command, it lists them."""
    context.obj = folder or kept()
    if not context.invoked_subcommand:
        list_models(context)


@journal.command("list")
def list_models(context: typer.Context, folder: Folder = None) -> None:
    """List each model, with the number and the dates of its replies."""
    import pandas as pd

    from mootlab.models.holdings import holdings

    with closing(_existing(folder or context.obj)) as opened:
        rows = [
            {"id": each.id, "model": each.name, "at": ", ".join(each.places)}
            | {"replies": f"{each.replies:,}", "tokens": f"{each.tokens:,}"}
            | {"first": _date(min(each.dates, default=None)), "last": _date(max(each.dates, default=None))}
            for each in holdings(opened)
        ]
    typer.echo(pd.DataFrame(rows).to_string(index=False) if rows else "The journal holds no replies.")


@journal.command()
def forget(
    context: typer.Context,
    model: Annotated[str, typer.Argument(help="A model's name, id or URL, as `mootlab journal` lists it.")],
    folder: Folder = None,
) -> None:
    """Delete a model's replies, so that the next run asks again. Finished runs keep theirs."""
    from mootlab.models import holdings

    with closing(_existing(folder or context.obj)) as opened:
        forgotten = holdings.forget(opened, model)
    typer.echo(f"Deleted {forgotten.replies:,} replies of {forgotten.name}. The next run asks again.")


@journal.command()
def merge(
    context: typer.Context,
    sources: Annotated[list[Path], typer.Argument(help="Other journals, or the folders of finished runs.")],
    folder: Folder = None,
) -> None:
    """Take in the replies of other journals and runs. Where both have a reply to a call, this journal's stands."""
    from mootlab.models import holdings
    from mootlab.models.journal import FILE, Journal
    from mootlab.study.stored import StoredRun, cell_folders

    for source in (source.parent if source.name == FILE else source for source in sources):
        with closing(Journal(folder or context.obj)) as opened, closing(Journal(source)) as other:
            if other.path.resolve() == opened.path.resolve():
                raise InputError(f"{source} is the journal itself. Name the one to add to with --journal.")
            if not other.path.exists() and not (source / "run.json").exists():
                raise InputError(f"{source} holds neither a journal nor a finished run.")
            held: list[Any] = [other] if other.path.exists() else list(map(StoredRun, cell_folders(source)))
            added = sum(holdings.merge(opened, each.models(), each.replies()) for each in held)
            typer.echo(f"Added {added:,} replies from {source}.")


@journal.command()
def moved(
    context: typer.Context,
    old: Annotated[str, typer.Argument(help="The URL that the replies came from.")],
    new: Annotated[str, typer.Argument(help="A URL that serves the same weights.")],
    folder: Folder = None,
) -> None:
    """Declare that a server has the same weights as an earlier one, so that its replies are reused."""
    from mootlab.models import holdings
    from mootlab.models.spec import ModelSpec

    old, new = (ModelSpec.parse({"base_url": url}, "journal moved").where for url in (old, new))
    with closing(_existing(folder or context.obj)) as opened:
        for model in holdings.moved(opened, old, new):
            typer.echo(f"The replies of {model.name} now also serve {new}.")


def _existing(folder: Path) -> Journal:
    from mootlab.models.journal import FILE, Journal

    if not (folder / FILE).is_file():
        raise InputError(f"There is no journal in {folder}. Name its folder with --journal.")
    return Journal(folder)


def _date(seconds: float | None) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}" if seconds else "unknown"


@app.command()
def salvage(
    journal: Annotated[Path | None, typer.Argument(help="The journal's folder.  [default: data/journal]")] = None,
) -> None:
    """Rebuild a damaged journal from the replies that can still be read. Stop any run that uses it first."""
    from mootlab.models import salvage

    saved, damaged = salvage.salvage(journal or kept())
    typer.echo(f"Saved {saved:,} replies. The old files are in {damaged}")
