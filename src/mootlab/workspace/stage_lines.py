"""One line of progress for each stage of a build. All else that a notebook prints stays in its executed copy."""

import logging
import os
import re
import signal
import sys
import time
from pathlib import Path
from typing import Any

from papermill.exceptions import PapermillExecutionError, strip_color
from ploomber.exceptions import DAGBuildError
from ploomber.executors import Serial
from tqdm import tqdm

from mootlab.errors import NOTE
from mootlab.home import shown

QUIET_SECONDS = 60  # between two lines of progress in a log
UP_A_LINE = "\x1b[A"  # a download's bar stands under the run's, and ends with this
_PAID = re.compile(r"([\d,]+) calls paid for")


class InTurn(Serial):
    """Builds the stages one after another, without Ploomber's own bar."""

    def __init__(self) -> None:
        super().__init__(build_in_subprocess=False)

    def __call__(self, dag: Any, show_progress: bool) -> Any:
        try:
            return super().__call__(dag, show_progress=False)
        except DAGBuildError as error:
            failed = [task for task in dag.values() if task.exec_status.name == "Errored"]
            if all(hasattr(task, "reason") for task in failed):
                error.args = (_reasons(failed),)  # Ploomber sets each reason among a dozen lines of banners
            raise


def _reasons(failed: list[Any]) -> str:
    """Each reason once, since a server that is down fails every stage in the same way."""
    stages: dict[str, list[str]] = {}
    for task in failed:
        stages.setdefault(task.reason, []).append(task.name)
    return "\n".join(f"\n{', '.join(names)} failed:\n{reason}" for reason, names in stages.items())


def show(task: Any) -> None:
    """A task's `on_render`. Ploomber has no hook for a task's start, so this wraps its `run`."""

    def run() -> None:
        line = _Line(task.name)
        task.executor_params.update(stdout_file=line, stderr_file=line, progress_bar=False)
        task.executor_params.setdefault("engine_name", "ipc")
        products = task.product.to_json_serializable()
        products = products if isinstance(products, dict) else {}
        try:
            type(task).run(task)
        except KeyboardInterrupt:
            line.end("interrupted after", ["The replies so far are in the journal, so building again resumes."])
            logging.getLogger("asyncio").disabled = True  # it would report the cell that papermill left running
            sys.exit(128 + signal.SIGINT)
        except Exception as error:
            line.end("failed after", line.said, products.get("nb"))
            if isinstance(error.__cause__, PapermillExecutionError):
                task.reason = strip_color("\n".join(error.__cause__.traceback))
            raise
        notes = [said for said in line.said if said.startswith(NOTE) and "earlier replies" not in said]
        verdict = Path(products["verdict"]).read_text("utf-8").splitlines() if "verdict" in products else []
        line.end("done in", notes + verdict, products.get("report"))

    task.run = run


class _Line:
    """Takes a notebook's output as a file would, and shows only its latest bar."""

    def __init__(self, stage: str) -> None:
        self.said: list[str] = []
        self._stage, self._unfinished, self._calls = stage, "", 0
        self._started = self._shown = time.monotonic()
        self._show("running")

    def write(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + text).replace(UP_A_LINE, "").split("\n")
        for line in (line.rpartition("\r")[2] for line in lines):
            if paid := _PAID.search(line):
                self._calls += int(paid[1].replace(",", ""))
            else:
                self.said.append(line)
        _, is_bar, bar = self._unfinished.rpartition("\r")
        if is_bar:
            self._unfinished = is_bar + bar
            self._show(bar.strip())

    def flush(self) -> None:
        sys.stderr.flush()

    def end(self, outcome: str, remarks: list[str], folder: str | None = None) -> None:
        paid = f", and paid for {self._calls:,} calls" * bool(self._calls)
        spent = tqdm.format_interval(time.monotonic() - self._started)
        self._show(f"{outcome} {spent}{paid}" + (f"; see {shown(folder)}" if folder else ""), is_last=True)
        sys.stderr.writelines(f"  {remark}\n" for remark in dict.fromkeys(remarks) if remark.strip())

    def _show(self, status: str, is_last: bool = False) -> None:
        line = f"{self._stage:<13} {status}"
        if sys.stderr.isatty():
            width = os.get_terminal_size(sys.stderr.fileno()).columns  # a line that wraps cannot be written over
            sys.stderr.write("\r\x1b[K" + (f"{line}\n" if is_last else line[: width - 1]))
        elif is_last or time.monotonic() - self._shown > QUIET_SECONDS:
            self._shown = time.monotonic()
            sys.stderr.write(f"{line}\n")
        self.flush()
