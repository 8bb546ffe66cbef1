"""The errors that Mootlab raises on purpose. The command line and notebooks show them without our traceback."""

import difflib
import logging
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from itertools import dropwhile
from pathlib import Path

IN_NOTEBOOK = "ipykernel" in sys.modules
NOTE = "Note: "  # starts what we log in a notebook
warn_once = cache(logging.getLogger("mootlab").warning)

_LIBRARY = str(Path(__file__).parent)
_INSTALLED = (_LIBRARY, "<frozen", "uvloop/", *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))

if IN_NOTEBOOK and not logging.getLogger("mootlab").hasHandlers():
    # A notebook shows standard error as an alarm, and most of what we say is none.
    _handler = logging.StreamHandler(sys.stdout)
    _handler.setFormatter(logging.Formatter(f"{NOTE}%(message)s"))
    logging.getLogger("mootlab").addHandler(_handler)


def own_frames(error: BaseException) -> list[str]:
    """The frames of the user's code that Mootlab had called when the error was raised."""
    called = dropwhile(lambda frame: not frame.filename.startswith(_LIBRARY), traceback.extract_tb(error.__traceback__))
    return traceback.format_list([frame for frame in called if not frame.filename.startswith(_INSTALLED)])


class MootlabError(Exception):
    """Something that the user can put right; the message says what."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows."""
        return [*(frame.rstrip() for frame in own_frames(self)), f"{type(self).__name__}: {self}"]


class Interrupted(KeyboardInterrupt):
    def _render_traceback_(self) -> list[str]:
        return [f"Interrupted. {self}"]


class InputError(MootlabError, ValueError):
    """A study, data file or argument is refused."""


class RunStopped(MootlabError):
    """No further call can succeed. Replies so far are in the journal, so the same command resumes."""


class NotRecorded(RunStopped):
    """An offline replay needs a reply that the journal lacks."""


class EpisodeFailed(MootlabError):
    """One episode cannot go on. It becomes a row with this status, and the run continues."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Crashed(ValueError):
    """A function of the user's broke down, and may work if it is run again."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Word the refusal of a name, with the nearest known one."""
    known = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    return f"unknown {what} {name!r}. " + (f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}.")
