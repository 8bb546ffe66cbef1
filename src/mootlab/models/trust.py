"""What the user allows, and a study cannot: a key's going to a host, or a flag of vLLM's for a model.

Pairs are kept in the user's own settings, outside any workspace, so that no shared file brings one along.
"""

import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

from platformdirs import user_config_path

from mootlab.errors import InputError
from mootlab.storage import require_format, write_json

Pair = tuple[str, str]  # a key's variable and a server's origin, or a flag and a model's name

VARIABLE, FORMAT = "MOOTLAB_TRUST", 1


def pair(what: str, whom: str) -> Pair:
    """As it is kept: variables are in capitals, and anything else is a flag."""
    if not what.isupper():
        if "://" in whom:  # perhaps the key itself, which must not be saved
            raise InputError("Give the name of the variable that holds the key, in capitals, and not the key.")
        return what.lstrip("-").replace("_", "-"), whom
    if urlsplit(whom).scheme not in ("http", "https") or not urlsplit(whom).hostname:
        raise InputError("A key is trusted to a URL, such as http://127.0.0.1:8000/v1.")
    return what, origin(whom)


def origin(url: str) -> str:
    parts = urlsplit(url.strip())
    default_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower().removesuffix(default_port)}"


def pairs(variables: Mapping[str, str | None]) -> list[Pair]:
    """Those that MOOTLAB_TRUST names among these variables, then the saved ones."""
    written = [word.partition("=") for word in (variables.get(VARIABLE) or "").replace(",", " ").split()]
    if not all(whom for *_, whom in written):
        raise InputError(f"{VARIABLE} holds pairs such as MY_KEY=http://127.0.0.1:8000, with spaces between them.")
    return [pair(what, whom) for what, _, whom in written] + saved()


def saved() -> list[Pair]:
    if not settings_file().exists():
        return []
    settings = json.loads(settings_file().read_bytes())
    require_format(str(settings_file()), settings["format"], FORMAT)
    return [(what, whom) for what, whom in settings["pairs"]]


def save(trusted: list[Pair]) -> None:
    write_json(settings_file(), {"format": FORMAT, "pairs": list(dict.fromkeys(trusted))}, indent=2)


def for_this_process(variable: str, url: str) -> None:
    """For a command that was given a key and its host together."""
    os.environ[VARIABLE] = f"{os.environ.get(VARIABLE, '')} {variable}={origin(url)}".strip()


def how_to(what: str, whom: str) -> str:
    command, setting = shlex.join(["mootlab", "trust", what, whom]), shlex.quote(f"{what}={whom}")
    return f"If you want that, run `{command}` once, or set {VARIABLE}={setting} in a script."


def settings_file() -> Path:
    return user_config_path("mootlab") / "trust.json"
