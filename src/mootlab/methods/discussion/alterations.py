"""The same vote, held again with more shown to the voters. Only the anonymous vote decides."""

import math
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from mootlab.episode import Episode, Turn
from mootlab.errors import InputError
from mootlab.methods.ballots import numbers
from mootlab.methods.discussion.floor import Floor
from mootlab.methods.discussion.similarity import mean_similarity
from mootlab.methods.protocols import Outcome, Poll, Shown
from mootlab.options import Registry
from mootlab.replies import Reply

if TYPE_CHECKING:
    from mootlab.methods.discussion.settings import Discussion

ALTERATIONS: Registry[Callable[[Floor, Poll], Awaitable[Shown]]] = Registry("alteration")


class Certainty(Reply):
    percent: Annotated[int, Field(ge=0, le=100)]

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"percent": numbers(text)[0]}


async def vote_again(floor: Floor, poll: Poll) -> None:
    names = list(dict.fromkeys(floor.options.alterations)) if poll.candidates else []

    async def altered(name: str) -> tuple[Outcome, list[Any] | None]:
        return await poll.count(name, await ALTERATIONS[name](floor, poll))

    for name, counted in zip(names, await floor.ep.each(names, altered), strict=True):
        poll.note(name, *counted)


def require_logprobs(ep: Episode, options: "Discussion") -> None:
    if "confidence_log_probs" in options.alterations and not all(ep.model(i).logprobs for i in range(options.agents)):
        raise InputError("The alteration confidence_log_probs needs `logprobs: true` in each agent's model.")


def _confident(shares: Iterable[float | None]) -> Shown:
    """A confidence that cannot be had is left out, not made up."""
    return Shown(labels=[None if share is None else f"confidence {share:.0%}" for share in shares])


@ALTERATIONS.register("public")
async def public(floor: Floor, poll: Poll) -> Shown:
    return Shown(labels=[f"by {turn.notes['role']}" for turn in poll.candidates])


@ALTERATIONS.register("facts")
async def facts(floor: Floor, poll: Poll) -> Shown:
    return Shown(facts=floor.facts)


@ALTERATIONS.register("history")
async def history(floor: Floor, poll: Poll) -> Shown:
    everything = [message.turn for message in floor.messages]
    return Shown(history={"judge": everything, **{voter: floor.transcript(voter) for voter in range(poll.voters)}})


@ALTERATIONS.register("confidence")
async def certain(floor: Floor, poll: Poll) -> Shown:
    return _confident(1 for _ in poll.candidates)


@ALTERATIONS.register("confidence_log_probs")
async def likely(floor: Floor, poll: Poll) -> Shown:
    logprobs = (turn.completion.logprob for turn in poll.candidates)
    return _confident(None if logprob is None else math.exp(logprob) for logprob in logprobs)


@ALTERATIONS.register("confidence_prompted")
async def self_rated(floor: Floor, poll: Poll) -> Shown:
    async def rate(held: Turn) -> float | None:
        turn = await floor.ep.ask(
            held.agent, "rate", prompt="discussion/rate", reply=Certainty, sees=[held], round=poll.round, charged=False
        )
        return turn.reply.percent / 100 if turn.ok else None

    return _confident(await floor.ep.each(poll.candidates, rate))


@ALTERATIONS.register("confidence_consistency")
async def consistent(floor: Floor, poll: Poll) -> Shown:
    async def similarity(held: Turn) -> float | None:
        said = [message.turn.quoted for message in floor.messages if message.turn.agent == held.agent]
        return await mean_similarity(said, floor.options.embedder)

    return _confident([await similarity(held) for held in poll.candidates])
