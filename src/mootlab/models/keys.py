"""API keys come from the environment or .env, and go only to the host that they are meant for."""

import ipaddress
import os
from urllib.parse import urlsplit

from dotenv import dotenv_values, find_dotenv

from mootlab.errors import InputError

OPENAI, ANTHROPIC = "api.openai.com", "api.anthropic.com"


def environment() -> dict[str, str | None]:
    try:
        return {**dotenv_values(find_dotenv(usecwd=True), encoding="utf-8-sig"), **os.environ}
    except UnicodeDecodeError:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from None


def api_key(urls: list[str], variable: str | None) -> str | None:
    known = environment()
    if variable and not known.get(variable):
        raise InputError(f"model.api_key_env names {variable}, which is set neither in the environment nor in .env.")
    chosen = {OPENAI, urlsplit(known.get("OPENAI_BASE_URL") or "").hostname}
    if not variable and all(is_loopback(url) or urlsplit(url).hostname in chosen for url in urls):
        variable = "OPENAI_API_KEY"
    if not variable and all(urlsplit(url).hostname == ANTHROPIC for url in urls):
        variable = "ANTHROPIC_API_KEY"
    key = (known.get(variable or "") or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds a line break or another character that no API key has.")
    return key or None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
