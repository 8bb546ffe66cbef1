"""A study's calls made without Mootlab: python rivals.py bare|inspect URL CONCURRENCY CALLS.json

Each rival sends the recorded requests of a Mootlab run, as many at once as the method allows. So it does the same work,
with none of the cost of building prompts, routing or writing tables. Neither shares calls between conditions.
"""

import asyncio
import json
import sys
from pathlib import Path


async def play(steps, ask):
    """A step is a request, or a list of branches that run at once. A branch is a list of steps."""
    for step in steps:
        await (ask(step) if isinstance(step, dict) else asyncio.gather(*(play(branch, ask) for branch in step)))


def bare(url, concurrency, episodes):
    import openai

    async def main():
        client, limit = openai.AsyncOpenAI(base_url=url, api_key="none"), asyncio.Semaphore(concurrency)

        async def ask(call):
            async with limit:
                reply = await client.chat.completions.create(model="simulated", **call)
            return reply.choices[0].message.content

        await play([episodes], ask)

    asyncio.run(main())


def inspect(url, concurrency, episodes):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessage, GenerateConfig, ResponseSchema, get_model
    from inspect_ai.solver import solver
    from pydantic import TypeAdapter

    messages = TypeAdapter(list[ChatMessage]).validate_python

    async def ask(call):
        form = call.get("response_format")
        schema = form and ResponseSchema(name="reply", json_schema=form["json_schema"]["schema"])
        config = GenerateConfig(seed=call["seed"], response_schema=schema)
        return (await get_model().generate(messages(call["messages"]), config=config)).completion

    @solver
    def debate():
        async def solve(state, generate):
            await play(episodes[int(state.input_text)], ask)
            return state

        return solve

    task = Task([Sample(str(number)) for number in range(len(episodes))], solver=debate())
    model = {"model": "openai-api/local/simulated", "model_base_url": url, "model_args": {"api_key": "none"}}
    (log,) = eval(task, **model, max_connections=concurrency, display="none")
    assert log.status == "success", log.error


if __name__ == "__main__":
    rival, url, concurrency, file = sys.argv[1:]
    {"bare": bare, "inspect": inspect}[rival](url, int(concurrency), json.loads(Path(file).read_bytes()))
