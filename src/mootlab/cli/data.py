from pathlib import Path
from typing import Annotated

import typer

from mootlab.cli import app
from mootlab.errors import InputError
from mootlab.lab import load_lab

data = typer.Typer(help="List data sets, and save them for use offline.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(data, name="data")


@data.command("list")
def list_sets(
    details: Annotated[
        bool, typer.Option("--details", help="Add source, licence, credit and a local copy's place.")
    ] = False,
) -> None:
    """List the names that a study's `data` can give."""
    from mootlab.methods import load_built_in
    from mootlab.tasks.overview import listing

    load_built_in()
    load_lab()
    rows = listing()
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        typer.echo(f"{row['name']:{width}}  {row.get('metric') or row.get('kind', ''):7}  {row['about']}")
        if details and "source" in row:
            typer.echo(f"{'':{width + 11}}{row['source']}, {row['split']}. Licence: {row['licence']}. {row['credit']}.")
            typer.echo(f"{'':{width + 11}}A local copy goes in $MOOTLAB_DATA/{row['copy']}")


@data.command()
def get(
    name: Annotated[str, typer.Argument(help="A name from `mootlab data list`, or a repository on the Hub.")],
    split: Annotated[str | None, typer.Option(help="[default: the set's own]")] = None,
    path: Annotated[Path | None, typer.Option(help="A local copy to read instead of the source.")] = None,
    out: Annotated[Path, typer.Option(help="A folder, or a name that ends in .parquet.")] = Path("data/sets"),
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="A key of `data`, as in columns.answer=label.")
    ] = None,
) -> None:
    """Fetch and check a data set, and save its items with their source's revision."""
    from mootlab.methods import load_built_in
    from mootlab.study.files import overridden, parse_overrides
    from mootlab.tasks.data import DataSpec, load_items
    from mootlab.tasks.items import holds_items, write_items
    from mootlab.tasks.origins import copy_name
    from mootlab.tasks.overview import overview

    load_built_in()
    load_lab()
    changes = {key.removeprefix("data."): value for key, value in parse_overrides(settings or []).items()}
    spec = DataSpec.parse(overridden({"name": name, "split": split, "path": path}, changes), "data")
    items = load_items(spec)
    file = out if out.suffix == ".parquet" else out / copy_name(spec)
    if file.exists() and (not holds_items(file) or (path and path.samefile(file))):
        raise InputError(f"{file} is a file of your own, so nothing was written. Choose another --out.")
    write_items(items, file)
    for key, value in overview(items).items():
        if value != "":
            typer.echo(f"{key + ':':17}{value}")
    typer.echo(f"\nSaved. A study reads it with `data: {{path: {file}}}`.")
