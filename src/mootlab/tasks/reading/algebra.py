"""Asks math-verify, which runs in a process of its own: only there can a calculation be cut short from any thread."""

import json
import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from mootlab.errors import MootlabError

log = logging.getLogger("mootlab")

MAX_LENGTH = 400  # characters; a longer expression is compared as text

_lock = threading.Lock()
_workers: dict[int, subprocess.Popen[bytes]] = {}  # by owner, so that a forked process starts its own


def simplified(latex: str) -> str | None:
    """An expression multiplied out and in SymPy's order; None for anything else."""
    return _ask("simplified", latex)


def equivalent(answer: str, reference: str) -> bool:
    return bool(_ask("equivalent", answer, reference))


@lru_cache(maxsize=2**16)
def _ask(job: str, *expressions: str) -> Any:
    if max(map(len, expressions)) > MAX_LENGTH:
        return None
    with _lock:
        worker = _workers.pop(os.getpid(), None)  # put back only after a whole exchange
        if worker is None or worker.poll() is not None:
            worker = _start()
        assert worker.stdin and worker.stdout
        with suppress(BrokenPipeError):
            worker.stdin.write(json.dumps([job, *expressions]).encode() + b"\n")
        if line := worker.stdout.readline():
            _workers[os.getpid()] = worker
        else:
            worker.communicate()
    reply = json.loads(line or "{}")
    if "value" not in reply:
        log.warning("The algebra on %r took too long, so it is compared as text.", expressions[0])
    return reply.get("value")


def _start() -> subprocess.Popen[bytes]:
    # It ends when its input closes, so it cannot outlive us. Its own session keeps Ctrl-C from reaching it.
    command = [sys.executable, "-P", str(Path(__file__).with_name("algebra_worker.py"))]
    worker = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    if not (worker.stdout and worker.stdout.readline()):
        worker.communicate()
        raise MootlabError("Maths is graded by math-verify, which did not start. Try: pip install math-verify")
    return worker
