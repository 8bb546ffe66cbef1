"""The `model` block of a study."""

from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from mootlab.options import Options

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


class ModelSpec(Options):
    base_url: str | None = None  # None: the embedded engine
    name: str | None = None  # None: the embedded default, or the only model that the endpoint lists
    adapter: str | None = None  # a LoRA folder; its content is part of the journal key
    revision: str | None = None  # your own label, for weights that the server's report does not tell apart
    api_key_env: Annotated[str, Field(pattern=r"^[A-Z][A-Z0-9_]*$")] | None = None

    temperature: NonNegativeFloat | None = 0.7
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: PositiveInt = 1024
    max_field_chars: PositiveInt | None = None  # bounds each free-text field of a typed reply
    logprobs: bool = False
    extra_body: dict[str, Any] = {}

    concurrency: Annotated[int, Field(gt=0, le=4096)] | None = None
    context: PositiveInt = 4096  # tokens per call, for a server that Mootlab starts
    timeout: PositiveFloat = 600
    retries: NonNegativeInt = 6

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must look like http://127.0.0.1:8000/v1")
        if parts.username or parts.password or parts.query:
            raise ValueError("must hold no credentials or query; keys come from the environment or .env")
        return url.rstrip("/")

    def changed(self, changes: dict[str, Any]) -> Self:
        """This model with other settings. A key stays with its host, and an adapter with its weights."""
        kept = self.model_dump()
        if changes.get("base_url", self.base_url) != self.base_url:
            kept |= {"api_key_env": None, "name": None, "adapter": None, "revision": None, "concurrency": None}
        if changes.get("name", self.name) != self.name:
            kept |= {"adapter": None, "revision": None}
        return self.parse(kept | changes, "model")

    @property
    def address(self) -> str:
        """How the study names the weights. An offline replay looks up their identity under it."""
        return " ".join(filter(None, [self.base_url or "embedded", self.name, self.adapter, self.revision]))

    @property
    def label(self) -> str:
        """The model's name in the tables."""
        name = self.name or ("default" if self.base_url else DEFAULT_MODEL)
        return "+".join(filter(None, [name, self.adapter, self.revision]))

    @property
    def sampling(self) -> dict[str, Any]:
        settings = {"temperature": self.temperature, "top_p": self.top_p, "logprobs": self.logprobs or None}
        given = {name: value for name, value in settings.items() if value is not None}
        return given | {"max_tokens": self.max_tokens} | dict(sorted(self.extra_body.items()))
