"""API keys come from the environment or .env, and go only to their own provider or to a host that the user trusts."""

import ipaddress
import os
from fnmatch import fnmatch
from urllib.parse import urlsplit

from mootlab.errors import InputError
from mootlab.models import trust
from mootlab.variables import environment, secret

OPENAI, ANTHROPIC = "api.openai.com", "api.anthropic.com"
PROVIDERS = {
    "OPENAI_API_KEY": OPENAI,
    "ANTHROPIC_API_KEY": ANTHROPIC,
    "GEMINI_API_KEY": "generativelanguage.googleapis.com",
    "GOOGLE_API_KEY": "generativelanguage.googleapis.com",
    "XAI_API_KEY": "api.x.ai",
    "MISTRAL_API_KEY": "api.mistral.ai",
    "DEEPSEEK_API_KEY": "api.deepseek.com",
    "GROQ_API_KEY": "api.groq.com",
    "TOGETHER_API_KEY": "api.together.xyz",
    "FIREWORKS_API_KEY": "api.fireworks.ai",
    "OPENROUTER_API_KEY": "openrouter.ai",
    "HF_TOKEN": "router.huggingface.co",
    "AWS_BEARER_TOKEN_BEDROCK": "bedrock-runtime.[a-z][a-z]-*-[0-9].amazonaws.com",
}


def api_key(urls: list[str], variable: str | None) -> str | None:
    """The key in `variable`. With none named, it is the first that is set and that may go to these servers."""
    known = environment()
    if variable and not known.get(variable):
        raise InputError(f"model.api_key_env names {variable}, which is set neither in the environment nor in .env.")
    for url in urls if variable else ():
        if not _may_go(str(variable), url):
            raise InputError(
                f"The study would send {variable} to {trust.origin(url)}, which is not that key's own provider. "
                f"Nothing was sent. {trust.how_to(str(variable), trust.origin(url))}"
            )
    offered = (name for name in [*(what for what, _ in _pairs(known)), *PROVIDERS] if known.get(name))
    variable = variable or next((name for name in offered if all(_may_go(name, url) for url in urls)), "")
    return secret(variable)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _may_go(variable: str, url: str) -> bool:
    parts, provider = urlsplit(url), PROVIDERS.get(variable, "")
    host = parts.hostname or ""
    if parts.scheme == "https" and fnmatch(host, provider) and host.count(".") == provider.count("."):
        return True
    # A .env may have come with someone's study, so it speaks only for the keys that it holds itself.
    return (variable, trust.origin(url)) in _pairs(dict(os.environ) if variable in os.environ else environment())


def _pairs(variables: dict[str, str | None]) -> list[trust.Pair]:
    gateway = variables.get("OPENAI_BASE_URL")
    return trust.pairs(variables) + ([("OPENAI_API_KEY", trust.origin(gateway))] if gateway else [])
