from typing import Annotated

import typer

from mootlab.cli import app
from mootlab.errors import InputError


@app.command()
def trust(
    what: Annotated[str | None, typer.Argument(help="A key's variable, such as MY_KEY, or a flag of vLLM's.")] = None,
    whom: Annotated[str | None, typer.Argument(help="The URL that may get the key, or the flag's model.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Withdraw this trust.")] = False,
) -> None:
    """Let studies send a key to a host, or set a flag for a model. With no arguments, list what is allowed."""
    from mootlab.models import trust

    pairs = trust.saved()
    if what and not whom:
        raise typer.BadParameter("give both, as in `mootlab trust MY_KEY http://127.0.0.1:8000/v1`.")
    if what and whom:
        pair = trust.pair(what, whom)
        if remove and pair not in pairs:
            raise InputError(f"{' '.join(pair)} is not among the trusted pairs, so nothing was changed.")
        trust.save([each for each in pairs if each != pair] + [pair] * (not remove))
    typer.echo("\n".join(" ".join(pair) for pair in trust.saved()) or "Nothing is trusted.")
