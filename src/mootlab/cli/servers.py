"""Commands about endpoints."""

from typing import Annotated

import typer

from mootlab.cli import app
from mootlab.errors import InputError


@app.command()
def doctor(
    base_url: Annotated[str, typer.Argument(help="The endpoint, such as http://127.0.0.1:8000/v1.")],
    model: Annotated[str | None, typer.Option(help="The model's name, if the endpoint has several.")] = None,
    api_key_env: Annotated[str | None, typer.Option(help="The variable that holds the key.")] = None,
    long_prompt: Annotated[int, typer.Option(min=0, max=2_000_000, help="Words in the longest call.")] = 6000,
) -> None:
    """Say what an endpoint supports. It takes about a dozen calls, of which one is long."""
    import asyncio

    from mootlab.models import trust
    from mootlab.models.doctor import examine
    from mootlab.models.spec import ModelSpec

    given = {"base_url": base_url, "name": model, "api_key_env": api_key_env}
    spec = ModelSpec.parse(given | {"max_tokens": 256, "retries": 2, "timeout": 300}, "doctor")
    if api_key_env:
        trust.for_this_process(api_key_env, base_url)

    async def report() -> None:
        async for feature, finding in examine(spec, long_prompt):
            typer.echo(f"{feature:<19}{finding}")

    asyncio.run(report())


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
