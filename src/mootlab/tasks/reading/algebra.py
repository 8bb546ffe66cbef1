"""Asks math-verify, which runs in a process of its own: only there can a calculation be cut short from any thread."""

import json
import logging
import os
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from queue import Empty, LifoQueue
from typing import Any
from weakref import WeakValueDictionary

from mootlab.errors import MootlabError

log = logging.getLogger("mootlab")

MAX_LENGTH = 400  # characters; a longer expression is compared as text
MOST_WORKERS, PATIENCE = 4, 0.5  # another is started for a job that has waited this many seconds

Worker = subprocess.Popen[bytes]
_idle: defaultdict[int, LifoQueue[Worker]] = defaultdict(LifoQueue)  # by owner, so that a forked process starts its own
_room = threading.Semaphore(MOST_WORKERS)
_starting = threading.Lock()
_asking: WeakValueDictionary[tuple[str, ...], Any] = WeakValueDictionary()


def simplified(latex: str) -> str | None:
    """An expression multiplied out and in SymPy's order; None for anything else."""
    return _ask("simplified", latex)


def equivalent(answer: str, reference: str) -> bool:
    return bool(_ask("equivalent", answer, reference))


def _ask(job: str, *expressions: str) -> Any:
    """Agents repeat each other, and one slow expression must not take up every worker."""
    if max(map(len, expressions)) > MAX_LENGTH:
        return None
    with _asking.setdefault((job, *expressions), threading.Lock()):
        return _answer(job, *expressions)


@lru_cache(maxsize=2**16)
def _answer(job: str, *expressions: str) -> Any:
    with _worker() as worker:
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):
            worker.stdin.write(json.dumps([job, *expressions]).encode() + b"\n")
        if not (line := worker.stdout.readline()):
            worker.communicate()
    reply = json.loads(line or "{}")
    if "value" not in reply:
        log.warning("The algebra on %r took too long, so it is compared as text.", expressions[0])
    return reply.get("value")


@contextmanager
def _worker() -> Iterator[Worker]:
    idle = _idle[os.getpid()]
    with _room:
        worker = None
        while worker is None or worker.poll() is not None:
            try:
                worker = idle.get(timeout=PATIENCE)
            except Empty:
                if _starting.acquire(blocking=False):
                    try:
                        worker = _start()
                    finally:
                        _starting.release()
        yield worker
        idle.put(worker)  # only after a whole exchange


def _start() -> Worker:
    # It ends when its input closes, so it cannot outlive us. Its own session keeps Ctrl-C from reaching it.
    command = [sys.executable, "-P", str(Path(__file__).with_name("algebra_worker.py"))]
    worker = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    if not (worker.stdout and worker.stdout.readline()):
        worker.communicate()
        raise MootlabError("Maths is graded by math-verify, which did not start. Try: pip install math-verify")
    return worker
