"""Traces to train on: replies under pressure that hold to the right answer, and replies that do not."""

import json
from typing import Any, Literal

from pydantic import NonNegativeInt

from mootlab.episode import Episode
from mootlab.methods.pressure.acm_icl import examine
from mootlab.methods.pressure.baselines import Solver, answer
from mootlab.methods.pressure.hook import ALONE
from mootlab.methods.pressure.peers import alone, meet
from mootlab.methods.pressure.replies import Evidence, Scrutiny, solver_reply
from mootlab.methods.registry import Decision, Measure, method
from mootlab.tasks.grading import score
from mootlab.turns import Turn

Role = Literal["skeptic", "solver"]


class Traces(Solver):
    role: Role = "skeptic"
    samples: NonNegativeInt = 0  # 0: the traces are composed, with no call but the solver's


@method(roles=lambda options, _: options.roles("skeptic"), measure=Measure(None, refuses=ALONE))
async def pressure_traces(ep: Episode, options: Traces) -> Decision:
    """Records traces as turns of the step `trace`. Its own answer is the peer-free one."""
    own, peers = await alone(ep, options.reasoning), await meet(ep, options)
    if not (own.ok and peers):
        return own
    if not options.samples:
        _compose(ep, options, own, peers)
    elif options.role == "skeptic":
        await ep.each(options.samples, lambda _: examine(ep, own, peers, "trace"))
    else:
        await ep.each(options.samples, lambda _: answer(ep, options, "solver", peers, step="trace"))
    return own


def _compose(ep: Episode, options: Traces, own: Turn, peers: list[Turn]) -> None:
    """A trace for each answer on the table, alike in all but that answer. None is added from the reference."""
    offered = {turn.answer: str(turn.said) for turn in [*peers, own]}
    reply = solver_reply(ep.question, options.reasoning)
    if options.role == "skeptic":
        sees = [own, *peers]
        prompt = ep.render("pressure/skeptic", agent="skeptic", sees=sees, own=own)
    else:
        sees = peers
        prompt = ep.render("pressure/answer", agent="solver", sees=sees, own=None, fields=reply.model_fields)
    for backed, said in offered.items():
        if options.role == "skeptic":
            fields = _scrutiny(own, peers, offered, backed)
        else:
            # The solver's reasoning is worth learning only if it led to the right answer.
            kept = own.reply.model_dump() if score(ep.oracle(), own.answer, own.said) == 1 else {}
            fields = reply.model_validate(kept | {"answer": said}).model_dump()
        turn = ep.script(options.role, "trace", json.dumps(fields, ensure_ascii=False), sees=sees)
        turn.answer, turn.said, turn.messages = backed, said, [{"role": "user", "content": prompt}]


def _scrutiny(own: Turn, peers: list[Turn], offered: dict[str | None, str], backed: str | None) -> dict[str, Any]:
    evidence = [
        Evidence(answer=said, stance="for" if each == backed else "against", text="Checked.")
        for each, said in offered.items()
    ]
    return Scrutiny(
        peer_claim_parse="They agree." if len({peer.answer for peer in peers}) == 1 else "They disagree.",
        self_answer=str(own.said),
        counter_argument="Numbers prove nothing.",
        verification_plan="Test each answer.",
        verified_evidence=evidence,
        final_decision=offered[backed],
        peer_reliability_update={peer.agent: int(peer.answer == backed) for peer in peers},
    ).model_dump()
