"""Waiting for a task that others wait for too."""

import asyncio


async def shared[T](task: asyncio.Task[T]) -> T:
    """The task's result. It goes on if this waiter is cancelled.

    `asyncio.shield` would log its failure for each waiter that had left, and so bury the reason why a run stopped.
    """
    if not task.done():
        await asyncio.wait([task])
    return task.result()
