"""The messages of one discussion: who has heard which, and who holds what."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mootlab.episode import Agent, Episode, Turn
from mootlab.methods.discussion.generators import Proposal, SplitStance, Stance
from mootlab.methods.discussion.paradigms import Act
from mootlab.methods.protocols import wording

if TYPE_CHECKING:
    from mootlab.methods.discussion.settings import Discussion


@dataclass(frozen=True)
class Message:
    turn: Turn
    reaches: Collection[Agent]
    proposed: int  # where in the discussion its solution was put forward
    motion: tuple[str, str | None]  # messages with the same motion support each other


@dataclass
class Floor:
    ep: Episode
    options: "Discussion"
    seats: list[Agent]  # moderators, then the numbered panelists
    messages: list[Message] = field(default_factory=list)
    facts: list[Turn] = field(default_factory=list)

    def heard_by(self, agent: Agent, round: int | None = None) -> list[Message]:
        """What the agent still remembers in a round; with none, all that ever reached it."""
        spans = (self.options.visible_turns, self.options.order.visible_turns)
        since = 0 if round is None else round - min(span for span in spans if span is not None)
        return [message for message in self.messages if agent in message.reaches and message.turn.round >= since]

    def transcript(self, agent: Agent) -> list[Turn]:
        return [message.turn for message in self.heard_by(agent)]

    def positions(self) -> list[Message]:
        """Each seat's latest message, in the order of the seats."""
        latest = {message.turn.agent: message for message in self.messages}
        return [latest[agent] for agent in self.seats if agent in latest]

    def latest(self) -> Turn | None:
        """The solution that was put forward last."""
        draft = _draft(self.messages)
        return draft.turn if draft else None

    def best_supported(self) -> tuple[Turn | None, float]:
        """The solution that most seats back, the newer of equals, and their share."""
        positions = self.positions()
        support = Counter(message.motion for message in positions)
        best = max(positions, key=lambda message: (support[message.motion], message.proposed), default=None)
        return (best.turn, support[best.motion] / len(self.seats)) if best else (None, 0.0)

    async def speak(self, agent: Agent, act: Act, heard: Sequence[Message], round: int) -> Turn:
        ep, style = self.ep, self.options.style
        draft = _draft(heard) if self.options.order.has_draft else None
        act = act if isinstance(agent, int) else "draft"
        reacts = act == "improve" and draft is not None
        sees = [message.turn for message in heard]
        text = ep.render(
            "discussion/speak",
            agent=agent,
            history=sees,
            draft=draft and draft.turn,
            style=style,
            request=wording(ep, style.request if reacts else style.proposal, heard=bool(heard)),
            chain_of_thought=self.options.chain_of_thought,
            persona=ep.personas[agent],
        )
        system = [{"role": "system", "content": ep.render("question")}] if style.system else []
        turn = await ep.chat(
            agent,
            "improve" if reacts else "draft",
            [*system, {"role": "user", "content": text}],
            reply=(SplitStance if style.split else Stance) if reacts else Proposal,
            sees=sees,
            round=round,
        )
        turn.notes |= {"act": act, "draft": draft and draft.turn.id}
        return turn

    def add(self, turn: Turn, heard: Sequence[Message], reaches: Sequence[Agent]) -> None:
        """One who agrees holds the draft that they saw. Dissent is a new motion; equal drafts are the same one."""
        if not turn.ok:
            return
        agree, draft = getattr(turn.reply, "agree", None), _draft(heard)
        if agree and draft:
            self.ep.amend(turn, answer=draft.turn.said)
            message = Message(turn, reaches, draft.proposed, draft.motion)
        else:
            message = Message(turn, reaches, len(self.messages), (turn.id if agree is False else "", turn.answer))
        role = self.ep.notes["personas"].get(str(turn.agent), {}).get("role", "Judge")
        turn.notes |= {"role": role, "message": turn.reply.reasoning, "agree": agree, "reaches": reaches}
        self.messages.append(message)

    def discard(self, round: int) -> None:
        while self.messages and self.messages[-1].turn.round == round:
            self.messages.pop().turn.notes["discarded"] = True


def _draft(messages: Sequence[Message]) -> Message | None:
    holding = (message for message in messages if message.turn.answer is not None)
    return max(holding, key=lambda message: message.proposed, default=None)
