"""The errors that Mootlab raises on purpose. The command line prints them without a traceback."""

import difflib
import logging
from collections.abc import Iterable
from functools import cache

warn_once = cache(logging.getLogger("mootlab").warning)


class MootlabError(Exception):
    """Something that the user can put right; the message says what."""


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
