"""Runs a command until this process's standard input closes, which no death of its parent can skip.

It must lead its own process group, since it ends the whole group: vLLM's workers would otherwise keep the GPU.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable

GRACE_SECONDS = 10


def tether(command: list[str]) -> None:
    over = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: over.set())
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    def watch(wait: Callable[[], object]) -> None:
        wait()
        over.set()

    for wait in (sys.stdin.read, child.wait):
        threading.Thread(target=watch, args=[wait], daemon=True).start()
    over.wait()
    try:
        child.terminate()
        child.wait(GRACE_SECONDS)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    tether(sys.argv[1:])
