"""What any debate has to beat."""

from mootlab.episode import Episode, Turn
from mootlab.methods.panel import Agents, opening
from mootlab.methods.registry import method
from mootlab.methods.voting import vote


@method(roles=lambda *_: [0])
async def cot(ep: Episode) -> Turn:
    """One reasoned answer: the same call as the first agent's opening in every debate."""
    return await ep.ask(0, "solve")


@method(roles=lambda options, _: range(options.agents))
async def cot_sc(ep: Episode, agents: Agents = 5) -> str | None:
    """Self-consistency: independent answers, then a vote."""
    return vote(ep, await opening(ep, agents))


@method(name="random", roles=lambda *_: [])
async def guess(ep: Episode) -> str | None:
    """Chance, with no call: any option, or else the reference of any item in the study."""
    answers = ep.question.choices or ep.oracle_answers()
    return answers[int(ep.rng("guess").integers(len(answers)))] if answers else None
