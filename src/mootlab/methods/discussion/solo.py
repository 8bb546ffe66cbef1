"""One model on its own: the baseline of a discussion, and the ablation that spends as many messages as it does."""

from mootlab.episode import Episode, Turn
from mootlab.methods.discussion.generators import Proposal
from mootlab.methods.discussion.loop import convene, discuss
from mootlab.methods.discussion.settings import Count, Discussion
from mootlab.methods.registry import method


class SelfRefine(Discussion):
    steps: Count | None = None  # None: one for each message of the discussion with the same settings


@method(roles=lambda options, questions: (roles := options.roles(questions)) and [*roles, "solo"])
async def self_refine(ep: Episode, options: SelfRefine) -> Turn | None:
    """One persona-free agent answers, then keeps improving its answer. With `steps: 1` it is the baseline."""
    steps = options.steps or await _messages(ep, options)
    held: list[Turn] = []
    for round in range(steps):
        turn = await ep.ask(
            "solo",
            "refine",
            prompt="discussion/refine",
            reply=Proposal,
            sees=held,
            round=round,
            chain_of_thought=options.chain_of_thought,
        )
        if turn.ok:
            turn.notes["message"], held = turn.reply.reasoning, [turn]
    ep.notes["turns"] = steps
    return held[0] if held else None


async def _messages(ep: Episode, options: Discussion) -> int:
    """The discussion only sets the budget, so it is not charged. Beside the same discussion it is free."""
    floor = await convene(ep, options.model_copy(update={"alterations": []}))
    await discuss(floor)
    for turn in ep.turns:
        turn.charged = False
    ep.notes.clear()
    return max(1, len(floor.messages))
