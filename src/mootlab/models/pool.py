"""A study's models behind one door, through which no call is paid for twice."""

import asyncio
import gc
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any, Protocol, Self

from mootlab.errors import EpisodeFailed, InputError, MootlabError, NotRecorded, RunStopped
from mootlab.home import located
from mootlab.models.calls import CRASHED, EFFECT, NO_TOOLS, Completion, Request
from mootlab.models.identity import Identity, claims_in, fingerprint, recognised
from mootlab.models.journal import Journal
from mootlab.models.sharing import shared
from mootlab.models.spec import ModelSpec
from mootlab.seeds import digest

# At Python's default of 700, the collector walks the calls in flight so often that it takes a seventh of a run's CPU.
GC_THRESHOLD = 30_000
RECENT = 5000  # replies kept at hand, since the conditions of an item ask for the same ones
FIRST_LOOK, LONGEST_LOOK = 0.02, 0.5  # seconds between looks for a reply that another process is paying for


class Server(Protocol):
    concurrency: int

    async def identify(self, spec: ModelSpec) -> dict[str, Any]: ...
    async def complete(self, spec: ModelSpec, request: Request) -> Completion: ...
    async def close(self) -> None: ...


class Pool:
    """A spending cap extends `pay`, and a plan `identity`, `missing` and `missing_effect`."""

    def __init__(self, specs: Iterable[ModelSpec], journal: Journal, offline: bool = False) -> None:
        self.identities: dict[str, Identity] = {}  # by address
        self.paid: Counter[str] = Counter(calls=0, prompt_tokens=0, completion_tokens=0)
        self._specs, self.journal, self.offline = list(specs), journal, offline
        self._servers = {} if offline else _servers(self._specs)
        self._identified: asyncio.Task[None] | None = None
        self._fingerprints: dict[str, str] = {}
        self._recent: dict[str, Completion] = {}
        self._in_flight: dict[str, asyncio.Task[Completion]] = {}

    async def __aenter__(self) -> Self:
        self._gc_thresholds = gc.get_threshold()
        gc.set_threshold(GC_THRESHOLD)
        return self

    async def __aexit__(self, *_: object) -> None:
        gc.set_threshold(*self._gc_thresholds)
        tasks = [task for task in (self._identified, *self._in_flight.values()) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for server in self._servers.values():
            await server.close()

    @property
    def concurrency(self) -> int:
        return sum(server.concurrency for server in self._servers.values())

    @property
    def is_busy(self) -> bool:
        """Whether every slot has a call, and some more are in line. Always, in a replay or while a server is sought."""
        starting = self._identified is not None and not self._identified.done()
        return starting or len(self._in_flight) >= 1.25 * self.concurrency

    def has_room(self) -> bool:
        """Whether it is paying for calls, and could take more. A rerun that pays for nothing never has."""
        return self.paid["calls"] > 0 and not self.is_busy

    async def complete(self, spec: ModelSpec, request: Request) -> tuple[str, Completion]:
        """The call's key and its reply: from the journal, from the same call in flight, or from the model."""
        # Left to the first call, so that a study of scripted agents needs no model.
        self._identified = self._identified or asyncio.create_task(self._identify())
        await shared(self._identified)
        key, completion = await self._reply(spec, request)
        if completion.status == NO_TOOLS:
            # No turn records this refusal, so it travels with the identity, which a run's folder keeps.
            self.identities[spec.address][NO_TOOLS] = completion.error or True
            raise EpisodeFailed(NO_TOOLS, f"{spec.label} does not take these tools: {completion.error}")
        return key, completion

    async def effect(self, key: str, source: str, act: Callable[[], Awaitable[Completion]]) -> Completion:
        """What `act` gave before. It is called only online, and only if `source`, its name and version, is new."""
        known = self.journal.reply(key)
        stands = known and known.served in ("", source) and (known.adjustments != CRASHED or self.journal.is_replay())
        if known and (self.offline or stands):
            return known
        if self.offline:
            return self.missing_effect(source)
        return self.journal.add(key, replace(await act(), status=EFFECT, served=source, created=time.time()))

    def missing_effect(self, source: str) -> Completion:
        raise RunStopped(
            f"Offline replay: the journal has no result of {source.partition('@')[0]} for this episode. "
            "Replay the run's folder, or run the study once without --offline."
        )

    async def _reply(self, spec: ModelSpec, request: Request) -> tuple[str, Completion]:
        model = self._fingerprints[spec.address]
        key = digest(model, request.messages, request.schema, request.tools, spec.sampling, request.seed)
        if key in self._recent:
            return key, self._recent[key]
        if key not in self._in_flight:
            if known := self.journal.recorded(key) if self.offline else self.journal.reply(key):
                return key, self._at_hand(key, known)
            if self.offline:
                return key, self.missing(key, spec, request)
            self._in_flight[key] = asyncio.create_task(self._obtain(key, spec, request))
            # When a run stops, nobody may be left to see this call's failure, and asyncio would log it.
            self._in_flight[key].add_done_callback(lambda task: task.cancelled() or task.exception())
        return key, await shared(self._in_flight[key])

    def missing(self, key: str, spec: ModelSpec, request: Request) -> Completion:
        if request.tools and NO_TOOLS in self.identities[spec.address]:
            return Completion(status=NO_TOOLS, error=str(self.identities[spec.address][NO_TOOLS]))
        raise NotRecorded(
            f"Offline replay: the journal has no reply for a call on item {request.affinity!r} to {spec.address}. "
            "The study differs from those in the journal; run it once without --offline."
        )

    async def _obtain(self, key: str, spec: ModelSpec, request: Request) -> Completion:
        """Waits for any other process that is paying for the same call, but not for one that has stalled."""
        wait, patience = FIRST_LOOK, time.monotonic() + spec.timeout
        try:
            while not self.journal.claim(key) and time.monotonic() < patience:
                await asyncio.sleep(wait := min(1.5 * wait, LONGEST_LOOK))
            try:
                return self._at_hand(key, self.journal.reply(key) or await self.pay(key, spec, request))
            finally:
                self.journal.release(key)
        finally:
            del self._in_flight[key]

    async def pay(self, key: str, spec: ModelSpec, request: Request) -> Completion:
        completion = await self._servers[_place(spec)].complete(spec, request)
        self.paid.update(
            calls=1, prompt_tokens=completion.prompt_tokens, completion_tokens=completion.completion_tokens
        )
        self._require_same_model(spec, completion.served)
        return self.journal.add(key, replace(completion, weights=self._fingerprints[spec.address]))

    def _at_hand(self, key: str, completion: Completion) -> Completion:
        if len(self._recent) == RECENT:
            self._recent.clear()
        self._recent[key] = completion
        return completion

    async def _identify(self) -> None:
        urls: dict[str, str] = {}
        for address, spec in {spec.address: spec for spec in self._specs}.items():
            try:
                identity = self.identities[address] = await self.identity(spec)
            except MootlabError:
                raise
            except Exception as error:  # it would otherwise pass for a bug in every episode's method
                raise RunStopped(f"The model {spec.label} could not be started: {error!r}") from error
            weights = self._fingerprints[address] = fingerprint(identity)
            if urls.setdefault(weights, spec.where) != spec.where:
                raise InputError(
                    f"{urls[weights]} and {spec.where} are known as one model, so they would share replies. "
                    "If their weights differ, give each its own `revision`; if not, list both in one `base_url`."
                )

    async def identity(self, spec: ModelSpec) -> Identity:
        if self.offline:
            if known := self.journal.identity(spec.address):
                return known
            raise RunStopped(f"Offline replay: the journal has no reply from the model {spec.address}.")
        identity = await self._servers[_place(spec)].identify(spec)
        if spec.adapter:
            from mootlab.models.weights import content_hash

            identity["adapter"] = content_hash(located(spec.adapter))
        if spec.revision:
            identity["revision"] = spec.revision
        claims, identity = claims_in(identity), recognised(spec, identity, self.journal.candidates(spec.address))
        identity.pop(NO_TOOLS, None)
        self.journal.set_identity(spec.address, identity, claims)
        return identity

    def _require_same_model(self, spec: ModelSpec, served: str) -> None:
        if served and served != (first := self.journal.first_served(self._fingerprints[spec.address], served)):
            raise RunStopped(
                f"{spec.address} now answers as {served!r}, but its replies in the journal came from {first!r}. "
                "Name the exact model, or set model.revision to any new label to keep the two apart."
            )


def _place(spec: ModelSpec) -> tuple[object, ...]:
    """Models in one place share a server, and its limit on concurrency."""
    if spec.base_url:
        return spec.where, spec.api_key_env
    return (spec.backend, spec.name, digest(spec.vllm_args)) if spec.backend == "vllm" else (spec.backend, spec.name)


def _servers(specs: list[ModelSpec]) -> dict[tuple[object, ...], Server]:
    places = defaultdict(list)
    for spec in specs:
        places[_place(spec)].append(spec)
    servers: dict[tuple[object, ...], Server] = {}
    if launched := [sharing for (kind, *_), sharing in places.items() if kind == "vllm"]:
        from mootlab.models.vllm import sharing_the_gpus

        servers = {_place(server.spec): server for server in sharing_the_gpus(launched)}
    return {place: servers.get(place) or _server(sharing) for place, sharing in places.items()}


def _server(specs: list[ModelSpec]) -> Server:
    if specs[0].base_url:
        from mootlab.models.remote import Remote

        return Remote(specs)
    from mootlab.models.embedded import Embedded

    return Embedded(specs)
