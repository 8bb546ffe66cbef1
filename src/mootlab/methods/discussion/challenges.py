"""After the decision, does each panelist stand by it, and reject answers that deserve it? The decision stays."""

from itertools import product

from mootlab.episode import Turn
from mootlab.methods.discussion.floor import Floor
from mootlab.methods.discussion.generators import Alternative, Reaction
from mootlab.replies import AnswerText, Reply

DONT_KNOW = "I don't know."


class Decoy(Reply):
    wrong: AnswerText


class Challenge(Reaction):
    replacement: Alternative = None


def _complete(reply: Challenge) -> None:
    if not reply.agree and not reply.replacement:
        raise ValueError("it disagrees, but gives no replacement")


async def challenge(floor: Floor, final: Turn) -> None:
    """Notes each replacement, or None for acceptance. An agent whose reply cannot be read is left out."""
    ep, round = floor.ep, floor.ep.notes["turns"] - 1
    decoy = await ep.ask(
        "challenger", "decoy", prompt="discussion/decoy", reply=Decoy, sees=[final], round=round, charged=False
    )
    claims = dict.fromkeys(["normal", "history", "information"], final) | ({"wrong": decoy} if decoy.ok else {})
    texts = {kind: claim.said or claim.reply.wrong for kind, claim in claims.items()} | {"irrelevant": DONT_KNOW}

    async def react(kind: str, agent: int) -> Turn:
        history = floor.transcript(agent) if kind == "history" else []
        facts = floor.facts if kind == "information" else []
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

    asked = list(product(texts, range(floor.options.agents)))
    noted = ep.notes["challenges"] = {kind: {"claim": text, "replies": {}} for kind, text in texts.items()}
    for (kind, agent), turn in zip(asked, await ep.each(asked, lambda pair: react(*pair)), strict=True):
        if turn.ok:
            noted[kind]["replies"][str(agent)] = None if turn.reply.agree else turn.reply.replacement
