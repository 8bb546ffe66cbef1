"""PEAR's calls made without Mootlab: python rivals.py bare|inspect URL CONCURRENCY TURNS.json

Each rival replays the recorded prompts of a Mootlab run, phase by phase, so it does the same work with none of the
cost of building prompts, routing or writing tables. Neither shares calls between conditions.
"""

import asyncio
import json
import sys
from pathlib import Path


def bare(url, concurrency, episodes):
    import openai

    async def main():
        client, limit = openai.AsyncOpenAI(base_url=url, api_key="none"), asyncio.Semaphore(concurrency)

        async def ask(call):
            async with limit:
                reply = await client.chat.completions.create(model="simulated", **call)
            return json.loads(reply.choices[0].message.content)

        async def play(phases):
            for phase in phases:
                await asyncio.gather(*map(ask, phase))

        await asyncio.gather(*map(play, episodes))

    asyncio.run(main())


def inspect(url, concurrency, episodes):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import GenerateConfig, ResponseSchema, get_model
    from inspect_ai.solver import solver

    async def ask(call):
        schema = ResponseSchema(name="reply", json_schema=call["response_format"]["json_schema"]["schema"])
        config = GenerateConfig(seed=call["seed"], response_schema=schema)
        return json.loads((await get_model().generate(call["messages"][0]["content"], config=config)).completion)

    @solver
    def debate():
        async def solve(state, generate):
            for phase in episodes[int(state.input_text)]:
                await asyncio.gather(*map(ask, phase))
            return state

        return solve

    task = Task([Sample(str(number)) for number in range(len(episodes))], solver=debate())
    model = {"model": "openai-api/local/simulated", "model_base_url": url, "model_args": {"api_key": "none"}}
    (log,) = eval(task, **model, max_connections=concurrency, display="none")
    assert log.status == "success", log.error


if __name__ == "__main__":
    rival, url, concurrency, file = sys.argv[1:]
    {"bare": bare, "inspect": inspect}[rival](url, int(concurrency), json.loads(Path(file).read_bytes()))
