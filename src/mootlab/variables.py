"""Variables from the environment and from .env, which is never loaded into the environment."""

import os

from dotenv import dotenv_values, find_dotenv

from mootlab.errors import InputError


def environment() -> dict[str, str | None]:
    try:
        return {**dotenv_values(find_dotenv(usecwd=True), encoding="utf-8-sig", interpolate=False), **os.environ}
    except UnicodeDecodeError:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from None


def secret(variable: str) -> str | None:
    """Checked here, since an HTTP client would quote a malformed key in its error."""
    key = (environment().get(variable) or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or another character that no API key has.")
    return key or None
