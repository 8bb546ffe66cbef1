"""One server: a single attempt at a time, with every error as a `Failure`.

It speaks through aiohttp itself, since the `openai` SDK's layers took more CPU than all the rest of a call.
"""

import asyncio
import json
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from mootlab.models.faults import PASSING, Failure, Fault, classify, retry_after
from mootlab.models.keys import OPENAI, is_loopback
from mootlab.models.limits import Slots

CONNECT_SECONDS = 5
LISTING_SECONDS = 10
SHORTEST_KEY = 16  # a shorter one, such as EMPTY, may well be a word of a reply


class Connection:
    def __init__(self, url: str, key: str | None, concurrency: int, headers: dict[str, str] | None = None) -> None:
        self.url, self._key, self._concurrency = url, key, concurrency
        self.slots = Slots(concurrency)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json", "User-Agent": "mootlab"}
        self._headers |= {"Authorization": f"Bearer {key or 'none'}", **(headers or {})}
        if urlsplit(url).hostname == OPENAI:
            import openai

            # The SDK makes headers of OPENAI_* variables, such as the organisation. They are for OpenAI alone.
            theirs = openai.OpenAI(api_key=key or "none").default_headers
            self._headers |= {name: value for name, value in theirs.items() if isinstance(value, str)}

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        address, secure = urlsplit(self.url), dict[str, Any]()
        if address.scheme == "https":
            import httpx2

            secure["ssl"] = httpx2.create_ssl_context()
        proxies = {} if is_loopback(self.url) or proxy_bypass(address.netloc) else getproxies()
        return aiohttp.ClientSession(
            # Servers drop an idle connection after 5 s, and one that is reused just then fails.
            connector=aiohttp.TCPConnector(limit=self._concurrency + 1, keepalive_timeout=4, **secure),
            headers=self._headers,
            proxy=proxies.get(address.scheme) or proxies.get("all"),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        )

    async def post(self, body: dict[str, Any], timeout: float) -> bytes:
        return await self._send("POST", "chat/completions", json.dumps(body).encode(), timeout)

    async def cards(self) -> dict[str, dict[str, Any]]:
        """What the server reports of its models, by name; nothing if it keeps no such list."""
        try:
            listing = await self._send("GET", "models", None, LISTING_SECONDS)
            return {card["id"]: card for card in json.loads(listing)["data"]}
        except Failure as failure:
            if failure.fault in (*PASSING, Fault.CREDIT) and failure.status != 501:
                raise
            if failure.fault is Fault.KEY and not await self._takes_the_key():
                raise
        except ValueError, LookupError, TypeError:
            pass
        return {}

    async def close(self) -> None:
        if "_session" in vars(self):
            await self._session.close()

    async def _takes_the_key(self) -> bool:
        """Anthropic, and OpenAI with a restricted key, refuse the list to a good key. An empty chat costs nothing."""
        try:
            await self.post({"messages": []}, LISTING_SECONDS)
        except Failure as failure:
            if failure.fault in PASSING:
                raise
            return failure.fault is not Fault.KEY
        return True

    async def _send(self, method: str, path: str, body: bytes | None, timeout: float) -> bytes:
        request = self._session.request(method, f"{self.url}/{path}", data=body, allow_redirects=False)
        try:
            async with asyncio.timeout(timeout), request as response:
                content = await response.read()
        except aiohttp.ClientError as error:
            cause = self._without_key(str(error) or type(error).__name__)
            raise Failure(Fault.TRANSIENT, f"the connection failed: {cause}") from None
        except TimeoutError:
            raise Failure(Fault.TRANSIENT, f"no reply within {timeout:g} s") from None
        if (status := response.status) >= 300:
            text = self._without_key(content.decode(errors="replace"))
            raise Failure(classify(status, text), f"HTTP {status} {text}", status, retry_after(response.headers))
        secret = len(self._key or "") >= SHORTEST_KEY
        return self._without_key(content.decode("latin-1")).encode("latin-1") if secret else content

    def _without_key(self, text: str) -> str:
        for written in (self._key, self._key.replace("/", "\\/")) if self._key else ():
            text = text.replace(written, "[key]")
        return text
