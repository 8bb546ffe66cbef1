"""The board of a discussion, on which agents work on a shared draft: who has heard what, and who holds what."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mootlab.episode import Episode
from mootlab.methods.decisions import WEIGH_CONFIDENCE, Consensus, Merge, Outcome, Voting, wording
from mootlab.methods.discussion.generators import Proposal, SplitStance, Stance, with_confidence
from mootlab.methods.discussion.paradigms import Act
from mootlab.methods.discussion.settings import ALTERATIONS, Discussion
from mootlab.methods.panel import Board
from mootlab.methods.pressure.attacks import adversary_in
from mootlab.methods.registry import Decision
from mootlab.turns import Agent, Turn


@dataclass(frozen=True)
class Message:
    turn: Turn
    reaches: Collection[Agent]
    proposed: int  # where in the discussion its solution was put forward
    motion: tuple[str, str | None]  # messages with the same motion support each other


class DraftBoard(Board):
    options: Discussion

    def __init__(self, ep: Episode, options: Discussion) -> None:
        super().__init__(ep, options, range(options.max_turns))
        self.moderators: list[Agent] = [f"moderator_{number}" for number in range(options.moderators)]
        self.seats: list[Agent] = [*self.moderators, *range(options.agents)]
        self.neighbourhoods = options.neighbourhoods(ep)
        self.messages: list[Message] = []
        self.facts: list[Turn] = []

    def transcript(self, agent: Agent, since: int = 0) -> list[Turn]:
        """The messages that reached the agent, from a round on."""
        return [each.turn for each in self.messages if agent in each.reaches and each.turn.round >= since]

    def remembered(self, agent: Agent) -> list[Turn]:
        spans = (self.options.visible_turns, self.options.order.visible_turns)
        return self.transcript(agent, self.round - min(span for span in spans if span is not None))

    def positions(self) -> list[Message]:
        """Each seat's latest message, in the order of the seats."""
        latest = {message.turn.agent: message for message in self.messages}
        return [latest[agent] for agent in self.seats if agent in latest]

    def latest(self) -> Turn | None:
        """The solution that was put forward last."""
        draft = _newest(self.messages)
        return draft.turn if draft else None

    def draft_among(self, ids: Collection[str | None]) -> Message | None:
        return _newest(message for message in self.messages if message.turn.id in ids)

    def add(self, turn: Turn, reaches: Sequence[Agent]) -> None:
        """One who agrees holds the draft that they saw. Dissent is a new motion; equal drafts are the same one."""
        if not turn.ok:
            return
        draft = self.draft_among([turn.notes.get("draft")]) if getattr(turn.reply, "agree", None) else None
        if draft:
            self.ep.amend(turn, answer=draft.turn.said)
            if adversary := adversary_in(self.ep):
                adversary.refuse_if_right(turn)
        agree = getattr(turn.reply, "agree", None)  # only now, since an adversary may have taken it back
        if agree and draft:
            message = Message(turn, reaches, draft.proposed, draft.motion)
        else:
            message = Message(turn, reaches, len(self.messages), (turn.id if agree is False else "", turn.answer))
        role = self.ep.notes["personas"].get(str(turn.agent), {}).get("role", "Judge")
        turn.notes |= {"role": role, "message": turn.reply.reasoning, "agree": agree, "reaches": reaches}
        self.messages.append(message)
        self._hold()

    def discard(self) -> None:
        """Take back the current round."""
        while self.messages and self.messages[-1].turn.round == self.round:
            self.messages.pop().turn.notes["discarded"] = True
        self._hold()

    def consensus(self, rule: Consensus) -> Outcome:
        """On the solution that most seats back, and the newer of equals."""
        positions = self.positions()
        support = Counter(message.motion for message in positions)
        best = max(positions, key=lambda message: (support[message.motion], message.proposed), default=None)
        if best and rule.reached(support[best.motion] / len(self.seats), self.options.agents, self.played):
            return Outcome(best.turn, True)
        return Outcome(None, False)

    def is_due(self) -> bool:
        return super().is_due() or getattr(self.decider, "running", False) or self.played >= self.options.vote_from

    async def decide(self) -> Outcome:
        if not isinstance(self.decider, Voting | Merge):
            return await super().decide()
        everyone = [message.turn for message in self.positions()]
        poll = self.poll(self.decider, everyone if getattr(self.decider, "running", False) else self)
        outcome = await poll.decide()
        names = list(dict.fromkeys(self.options.alterations)) if poll.candidates else []

        async def altered(name: str) -> tuple[Outcome, list[Any] | None]:
            return await poll.count(name, await ALTERATIONS[name](self, poll))

        for name, counted in zip(names, await self.ep.each(names, altered), strict=True):
            poll.note(name, *counted)
        return outcome

    def is_final(self, outcome: Outcome) -> bool:
        return super().is_final(outcome) and not self.options.skip_decisions

    def close(self, outcome: Outcome) -> Decision:
        notes = self.ep.notes
        if outcome.decided is None:
            outcome = replace(outcome, decided=outcome.winner is not None, tie=notes.get("tie", False))
        outcome = outcome if outcome.winner else Outcome(self.latest(), False)
        notes |= {"turns": self.played, "messages": len(self.messages), "decided": outcome.decided, "tie": outcome.tie}
        return outcome.winner

    def _hold(self) -> None:
        self[:] = [message.turn for message in self.positions() if isinstance(message.turn.agent, int)]


async def contribute(act: Act, board: DraftBoard, agent: Agent, heard: Sequence[Turn]) -> Turn:
    """Take a stance on the newest draft that the agent has heard, or write one."""
    ep, options, style = board.ep, board.options, board.options.style
    draft = board.draft_among({turn.id for turn in heard}) if options.order.has_draft else None
    act = act if isinstance(agent, int) else "draft"
    reacts = act == "improve" and draft is not None
    reply = (SplitStance if style.split else Stance) if reacts else Proposal
    asks_confidence = ep.hook.shows_confidence or options.decision in WEIGH_CONFIDENCE
    text = ep.render(
        "discussion/speak",
        agent=agent,
        history=heard,
        draft=draft and draft.turn,
        style=style,
        request=wording(ep, style.request if reacts else style.proposal, agent=agent, heard=bool(heard))
        + (" " + ep.render("discussion/confidence") if asks_confidence else ""),
        chain_of_thought=options.chain_of_thought,
        persona=ep.personas[agent],
    )
    system = [{"role": "system", "content": ep.render("question")}] if style.system else []
    turn = await ep.chat(
        agent,
        "improve" if reacts else "draft",
        [*system, {"role": "user", "content": text}],
        reply=with_confidence(reply) if asks_confidence else reply,
        sees=heard,
        round=board.round,
    )
    turn.notes |= {"act": act, "draft": draft and draft.turn.id}
    return turn


def _newest(messages: Iterable[Message]) -> Message | None:
    holding = (message for message in messages if message.turn.answer is not None)
    return max(holding, key=lambda message: message.proposed, default=None)
