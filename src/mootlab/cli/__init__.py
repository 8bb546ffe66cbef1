"""The command line. Each module here adds its commands to `app`, and imports the library only inside them."""

import gc
import logging
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import typer

from mootlab.errors import Interrupted, MootlabError, own_frames

app = typer.Typer(
    help="Does this way of making language models work together help, at what cost, and why?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@contextmanager
def _telling_of_interrupts() -> Iterator[None]:
    """Typer would end without a word."""
    try:
        yield
    except Interrupted as interrupt:
        typer.echo(f"Interrupted. {interrupt}", err=True)
        raise


@app.callback()
def configure(
    context: typer.Context, verbose: bool = typer.Option(False, "--verbose", "-v", help="Also log each retry.")
) -> None:
    context.with_resource(_telling_of_interrupts())
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mootlab").setLevel(logging.INFO if verbose else logging.WARNING)


def main() -> None:
    # Walking the imported modules, while they load and at exit, would cost a quarter of a short command.
    gc.set_threshold(100_000)
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    try:
        app()
    except (MootlabError, OSError) as error:
        sys.exit(f"{''.join(own_frames(error))}Error: {error}")
    finally:
        gc.freeze()
