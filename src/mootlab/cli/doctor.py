from typing import Annotated

import typer

from mootlab.cli import app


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
