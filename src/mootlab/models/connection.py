"""One server, through the `openai` SDK: a single attempt at a time, with every error as a `Failure`."""

import asyncio
import json
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import httpx2
import openai
from openai._models import FinalRequestOptions

from mootlab.models.faults import PASSING, Failure, Fault, classify, retry_after
from mootlab.models.keys import OPENAI, is_loopback
from mootlab.models.limits import Slots

CONNECT_SECONDS = 5
LISTING_SECONDS = 10
SHORTEST_KEY = 16  # a shorter one, such as EMPTY, may well be a word of a reply


class _Plain(openai.AsyncOpenAI):
    """The SDK adds headers from OPENAI_* variables, such as the organisation. They are for OpenAI alone."""

    @property
    def default_headers(self) -> dict[str, Any]:
        return {"Content-Type": "application/json", "User-Agent": "mootlab"}


class Connection:
    def __init__(self, url: str, key: str | None, concurrency: int, headers: dict[str, str] | None = None) -> None:
        self.url, self._key = url, key
        self.slots = Slots(concurrency)
        transport = openai.DefaultAioHttpClient(
            # Servers drop an idle connection after 5 s, and one that is reused just then fails.
            limits=httpx2.Limits(max_connections=concurrency + 1, keepalive_expiry=4),
            follow_redirects=False,
            trust_env=not is_loopback(url),
        )
        self._sdk = (openai.AsyncOpenAI if urlsplit(url).hostname == OPENAI else _Plain)(
            base_url=url,
            api_key=key or "none",
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=transport,
        )
        # Built once, with raw bytes both ways: the SDK's typed layer costs more CPU than the rest of a call.
        self._chat = FinalRequestOptions.construct(method="post", url=f"{url}/chat/completions", headers=headers or {})

    async def post(self, body: dict[str, Any], timeout: float) -> bytes:
        return await self._send(self._chat.model_copy(update={"content": json.dumps(body).encode()}), timeout)

    async def cards(self) -> dict[str, dict[str, Any]]:
        """What the server reports of its models, by name; nothing if it keeps no such list."""
        try:
            listing = await self._send(FinalRequestOptions.construct(method="get", url="/models"), LISTING_SECONDS)
            return {card["id"]: card for card in json.loads(listing)["data"]}
        except Failure as failure:
            if failure.fault in (*PASSING, Fault.CREDIT) and failure.status != 501:
                raise
            if failure.fault is Fault.KEY and not await self._takes_the_key():
                raise
        except (ValueError, LookupError, TypeError):
            pass
        return {}

    async def close(self) -> None:
        await self._sdk.close()

    async def _takes_the_key(self) -> bool:
        """Anthropic, and OpenAI with a restricted key, refuse the list to a good key. An empty chat costs nothing."""
        try:
            await self.post({"messages": []}, LISTING_SECONDS)
        except Failure as failure:
            if failure.fault in PASSING:
                raise
            return failure.fault is not Fault.KEY
        return True

    async def _send(self, options: FinalRequestOptions, timeout: float) -> bytes:
        try:
            async with asyncio.timeout(timeout):
                content = (await self._sdk.request(httpx2.Response, options)).content
            secret = len(self._key or "") >= SHORTEST_KEY
            return self._without_key(content.decode("latin-1")).encode("latin-1") if secret else content
        except openai.APIStatusError as error:
            status, text = error.status_code, self._without_key(error.response.text)
            wait = retry_after(error.response.headers)
            raise Failure(classify(status, text), f"HTTP {status} {text}", status, wait) from None
        except TimeoutError:
            raise Failure(Fault.TRANSIENT, f"no reply within {timeout:g} s") from None
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            cause = self._without_key(str(error.__cause__ or error))
            raise Failure(Fault.TRANSIENT, f"the connection failed: {cause}") from None

    def _without_key(self, text: str) -> str:
        for written in (self._key, self._key.replace("/", "\\/")) if self._key else ():
            text = text.replace(written, "[key]")
        return text
