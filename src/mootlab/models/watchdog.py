"""`watchdog.py PARENT_PID COMMAND...` runs the command until it is told to stop, or the parent dies in any way.

It must lead its own process group, since it ends the whole group: vLLM's workers would otherwise keep the GPU.
"""

import os
import signal
import subprocess
import sys
import time

GRACE_SECONDS = 10


def watch(parent: int, command: list[str]) -> None:
    stops = []
    signal.signal(signal.SIGTERM, lambda *_: stops.append(True))
    child = subprocess.Popen(command)
    try:
        while not stops and os.getppid() == parent and child.poll() is None:
            time.sleep(0.1)
        child.terminate()
        child.wait(GRACE_SECONDS)
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    watch(int(sys.argv[1]), sys.argv[2:])
