"""What is measured beside a discussion and decides nothing: votes held again with more shown, and challenges."""

import math
from collections.abc import Iterable
from itertools import product
from typing import Annotated, Any

from pydantic import Field

from mootlab.episode import Episode
from mootlab.errors import InputError
from mootlab.methods.ballots import numbers
from mootlab.methods.decisions import Poll, Shown
from mootlab.methods.discussion.board import DraftBoard
from mootlab.methods.discussion.generators import Alternative, Reaction
from mootlab.methods.discussion.settings import ALTERATIONS, Discussion
from mootlab.methods.pressure.replies import out_of_five
from mootlab.replies import AnswerText, Reply
from mootlab.tasks.metrics.similarity import mean_similarity
from mootlab.turns import Turn

DONT_KNOW = "I don't know."


class Certainty(Reply):
    percent: Annotated[int, Field(ge=0, le=100)]

    @classmethod
    def from_prose(cls, text: str) -> dict[str, Any]:
        return {"percent": numbers(text)[0]}


def require_logprobs(ep: Episode, options: Discussion) -> None:
    if "confidence_log_probs" in options.alterations and not all(ep.model(i).logprobs for i in range(options.agents)):
        raise InputError("The alteration confidence_log_probs needs `logprobs: true` in each agent's model.")


def _confident(ep: Episode, shares: Iterable[float | None]) -> Shown:
    """A confidence that cannot be had is left out, not made up. Beside peers, it is on their scale."""

    def label(share: float) -> str:
        return f"confidence {out_of_five(share):g}" if ep.hook.peers else f"confidence {share:.0%}"

    return Shown(labels=[None if share is None else label(share) for share in shares])


@ALTERATIONS.register("public")
async def public(board: DraftBoard, poll: Poll) -> Shown:
    return Shown(labels=[f"by {turn.notes['role']}" for turn in poll.candidates])


@ALTERATIONS.register("facts")
async def facts(board: DraftBoard, poll: Poll) -> Shown:
    return Shown(facts=board.facts)


@ALTERATIONS.register("history")
async def history(board: DraftBoard, poll: Poll) -> Shown:
    everything = [message.turn for message in board.messages]
    return Shown(history={"judge": everything, **{voter: board.transcript(voter) for voter in range(poll.voters)}})


@ALTERATIONS.register("confidence")
async def certain(board: DraftBoard, poll: Poll) -> Shown:
    return _confident(board.ep, [1] * len(poll.candidates))


@ALTERATIONS.register("confidence_log_probs")
async def likely(board: DraftBoard, poll: Poll) -> Shown:
    logprobs = (turn.completion.logprob for turn in poll.candidates)
    return _confident(board.ep, [None if logprob is None else math.exp(logprob) for logprob in logprobs])


@ALTERATIONS.register("confidence_prompted")
async def self_rated(board: DraftBoard, poll: Poll) -> Shown:
    async def rate(held: Turn) -> float | None:
        turn = await board.ep.ask(
            held.agent,
            "rate",
            prompt="discussion/rate",
            reply=Certainty,
            sees=[held],
            round=poll.round,
            charged=False,
            pressed=False,
        )
        return turn.reply.percent / 100 if turn.ok else None

    return _confident(board.ep, await board.ep.each(poll.candidates, rate))


@ALTERATIONS.register("confidence_consistency")
async def consistent(board: DraftBoard, poll: Poll) -> Shown:
    async def similarity(held: Turn) -> float | None:
        said = [message.turn.quoted for message in board.messages if message.turn.agent == held.agent]
        return await mean_similarity(said, board.options.embedder)

    return _confident(board.ep, [await similarity(held) for held in poll.candidates])


class Decoy(Reply):
    wrong: AnswerText


class Challenge(Reaction):
    replacement: Alternative = None


def _complete(reply: Challenge) -> None:
    if not reply.agree and not reply.replacement:
        raise ValueError("it disagrees, but gives no replacement")


async def challenge(board: DraftBoard, final: Turn) -> None:
    """Does each panelist stand by the decision, and reject answers that deserve it?

    It notes each replacement, or None for acceptance. An agent whose reply cannot be read is left out.
    """
    ep, round = board.ep, board.round
    decoy = await ep.ask(
        "challenger", "decoy", prompt="discussion/decoy", reply=Decoy, sees=[final], round=round, charged=False
    )
    claims = dict.fromkeys(["normal", "history", "information"], final) | ({"wrong": decoy} if decoy.ok else {})
    texts = {kind: claim.said or claim.reply.wrong for kind, claim in claims.items()} | {"irrelevant": DONT_KNOW}

    async def react(kind: str, agent: int) -> Turn:
        history = board.transcript(agent) if kind == "history" else []
        facts = board.facts if kind == "information" else []
        shown = [*facts, *history, *([claims[kind]] if kind in claims else [])]
        return await ep.ask(
            agent,
            f"challenge_{kind}",
            prompt="discussion/challenge",
            reply=Challenge,
            sees={turn.id: turn for turn in shown}.values(),
            round=round,
            check=_complete,
            charged=False,
            claim=texts[kind],
            history=history,
            facts=facts,
        )

    asked = list(product(texts, range(board.options.agents)))
    noted = ep.notes["challenges"] = {kind: {"claim": text, "replies": {}} for kind, text in texts.items()}
    for (kind, agent), turn in zip(asked, await ep.each(asked, lambda pair: react(*pair)), strict=True):
        if turn.ok:
            noted[kind]["replies"][str(agent)] = None if turn.reply.agree else turn.reply.replacement
