"""Decision protocols: thresholds of support, votes and a judge. They end a discussion or any other debate."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mootlab.episode import Agent, Episode, Turn
from mootlab.methods.ballots import Form, Rule, approval, ballot_form, borda, cumulative, numbers, totals
from mootlab.methods.voting import break_tie, leaders, tally
from mootlab.options import Registry
from mootlab.prompts import built_in


@dataclass(frozen=True)
class Consensus:
    """Costs no call."""

    reached: Callable[[float, int, int], bool]  # from the share of seats in support, the panelists, and the turn


@dataclass(frozen=True)
class Voting:
    request: str  # a template's name, or plain text
    form: Form
    rule: Rule
    pool: Callable[[list[float]], float] = max
    running: bool = False  # held from the first turn, on the distinct answers of every seat


@dataclass(frozen=True)
class Judging:
    """The agent named "judge" merges the candidates into one answer."""

    request: str = "discussion/merge"


PROTOCOLS: Registry[Consensus | Voting | Judging] = Registry(
    "decision protocol",
    majority_consensus=Consensus(lambda support, *_: support > 0.5),
    supermajority_consensus=Consensus(lambda support, *_: support >= 0.66),
    unanimity_consensus=Consensus(lambda support, *_: support == 1),
    hybrid_consensus=Consensus(lambda support, panelists, turn: support >= (0.75 if panelists > 3 and turn > 4 else 1)),
    simple_voting=Voting("discussion/vote", "vote", approval),
    approval_voting=Voting("discussion/approve", "votes", approval),
    cumulative_voting=Voting("discussion/share", "points", cumulative, pool=sum),
    ranked_voting=Voting("discussion/rank", "votes", borda),
    consensus_voting=Voting("discussion/vote", "vote", approval, running=True),
    judge=Judging(),
)


@dataclass(frozen=True)
class Outcome:
    winner: Turn | None
    decided: bool  # False: the protocol was not met, and the winner is the best there is
    tie: bool = False

    def close(self, ep: Episode) -> Turn | None:
        ep.notes |= {"decided": self.decided, "tie": self.tie}
        return self.winner


@dataclass(frozen=True)
class Shown:
    """What voters are shown besides the candidates."""

    labels: Sequence[str | None] = ()  # one for each candidate
    facts: Sequence[Turn] = ()
    history: Mapping[Agent, Sequence[Turn]] = field(default_factory=dict)


@dataclass(frozen=True)
class Poll:
    """A vote or a judgement on some candidates. Each count of it is noted under `votes`, by turn."""

    ep: Episode
    protocol: Voting | Judging
    candidates: Sequence[Turn]
    voters: int
    round: int

    @classmethod
    def on(cls, ep: Episode, protocol: Voting | Judging, held: Sequence[Turn], voters: int, round: int) -> "Poll":
        candidates = [turn for turn in held if turn.answer is not None]
        if isinstance(protocol, Voting) and protocol.running:
            candidates = list({turn.answer: turn for turn in candidates}.values())
        return cls(ep, protocol, candidates, voters, round)

    async def decide(self) -> Outcome:
        if not self.candidates:
            return Outcome(None, False)
        counted = await self.count()
        self.note("anonymous", *counted)
        return counted[0]

    async def count(self, alteration: str = "", shown: Shown | None = None) -> tuple[Outcome, list[Any] | None]:
        """The outcome and the ballots; None is an abstention. An altered vote is a probe, so it is not charged."""
        ep, protocol, shown = self.ep, self.protocol, shown or Shown()

        async def ask(agent: Agent, step: str, **options: Any) -> Turn:
            history = shown.history.get(agent, ())
            return await ep.ask(
                agent,
                f"{step}_{alteration}" if alteration else step,
                prompt="discussion/ballot",
                sees={turn.id: turn for turn in (*shown.facts, *history, *self.candidates)}.values(),
                round=self.round,
                charged=not alteration,
                candidates=self.candidates,
                labels=shown.labels,
                facts=shown.facts,
                history=history,
                request=wording(ep, protocol.request, n=len(self.candidates)),
                **options,
            )

        if isinstance(protocol, Judging):
            merged = await ask("judge", "merge")
            return Outcome(merged, True) if merged.ok else commonest(ep, self.candidates, decided=False), None

        n = len(self.candidates)

        def points(reply: Any) -> list[float]:
            return protocol.rule(numbers(getattr(reply, protocol.form)), n)

        form = ballot_form(protocol.form, n)
        cast = await ep.each(self.voters * (n > 1), lambda voter: ask(voter, "vote", reply=form, check=points))
        answers = [str(turn.answer) for turn in self.candidates]
        scores = totals((points(turn.reply) for turn in cast if turn.ok), answers, protocol.pool)
        ballots = [getattr(turn.reply, protocol.form) if turn.ok else None for turn in cast]
        return _leading(ep, self.candidates, scores), ballots

    def note(self, alteration: str, outcome: Outcome, ballots: list[Any] | None) -> None:
        candidates = [turn.id for turn in self.candidates]
        noted = self.ep.notes.setdefault("votes", {}).setdefault(str(self.round + 1), {"candidates": candidates})
        result = {"ballots": ballots, "winner": outcome.winner and outcome.winner.id, "decided": outcome.decided}
        noted.setdefault("results", {})[alteration] = result


def commonest(ep: Episode, held: Sequence[Turn], decided: bool) -> Outcome:
    leading = _leading(ep, held, tally(held))
    return Outcome(leading.winner, decided, leading.tie)


def _leading(ep: Episode, candidates: Sequence[Turn], scores: Mapping[str, float]) -> Outcome:
    tied = leaders(scores)
    best = break_tie(tied, ep.rng("tie"))
    winner = next((turn for turn in candidates if best is not None and turn.answer == best), None)
    return Outcome(winner, len(tied) == 1, len(tied) > 1)


def wording(ep: Episode, request: str, **values: Any) -> str:
    """Our parts name a template, which a study can replace. A user's part may give its text instead."""
    return ep.render(request, **values) if request in built_in() else request
