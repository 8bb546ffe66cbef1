"""How a debate is decided: by a threshold of support, by ballots, by a judge, or by any function of the board."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from mootlab.episode import Episode
from mootlab.methods import ballots
from mootlab.methods.ballots import Form, Rule, approval, borda, cumulative
from mootlab.methods.pressure.attacks import adversary_in
from mootlab.methods.registry import Decision
from mootlab.methods.voting import break_tie, leaders, tally, vote
from mootlab.options import Registry
from mootlab.prompts import built_in
from mootlab.turns import Agent, Turn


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
    voter: str = ""  # a role that casts the only ballot, in place of the seats


@dataclass(frozen=True)
class Merge:
    """The agent named "judge" merges the candidates into one answer."""

    request: str = "discussion/merge"


async def by_vote(ep: Episode, board: Sequence[Turn]) -> Decision:
    return vote(ep, board)


async def by_confidence(ep: Episode, board: Sequence[Turn]) -> Decision:
    return vote(ep, board, [turn.confidence or 0 for turn in board])


async def by_judge(ep: Episode, board: Sequence[Turn]) -> Decision:
    """The agent named "judge" reads the final answers, in a seeded order, and gives its own."""
    if not any(turn.ok for turn in board):
        return None
    shuffled = [board[seat] for seat in ep.rng("judge").permutation(len(board)).tolist()]
    return await ep.ask("judge", "judge", sees=shuffled, pressed=False)


WEIGH_CONFIDENCE = ("confidence", "rescaled_confidence")
Decider = Consensus | Voting | Merge | Callable[[Episode, Any], Awaitable[Decision]]  # a function is given the board

DECISIONS: Registry[Decider] = Registry(
    "decision",
    vote=by_vote,
    confidence=by_confidence,
    llm_judge=by_judge,
    majority_consensus=Consensus(lambda support, *_: support > 0.5),
    supermajority_consensus=Consensus(lambda support, *_: support >= 0.66),
    unanimity_consensus=Consensus(lambda support, *_: support == 1),
    hybrid_consensus=Consensus(lambda support, panelists, turn: support >= (0.75 if panelists > 3 and turn > 4 else 1)),
    simple_voting=Voting("discussion/vote", "vote", approval),
    approval_voting=Voting("discussion/approve", "votes", approval),
    cumulative_voting=Voting("discussion/share", "points", cumulative, pool=sum),
    ranked_voting=Voting("discussion/rank", "votes", borda),
    consensus_voting=Voting("discussion/vote", "vote", approval, running=True),
    judge=Merge(),
    pick=Voting("discussion/vote", "vote", approval, voter="judge"),
)


@dataclass(frozen=True)
class Outcome:
    winner: Decision
    decided: bool | None = None  # False: the rule was not met, and the winner is the best there is; None: no rule
    tie: bool = False
    totals: Mapping[str, float] | None = None  # each answer's points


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
    decider: Voting | Merge
    candidates: Sequence[Turn]
    voters: int
    round: int

    async def decide(self) -> Outcome:
        if not self.candidates:
            return Outcome(None, False)
        counted = await self.count()
        self.note("anonymous", *counted)
        return counted[0]

    async def count(self, alteration: str = "", shown: Shown | None = None) -> tuple[Outcome, list[Any] | None]:
        """The outcome and the ballots; None is an abstention. An altered vote is a probe, so it is not charged."""
        ep, decider, shown = self.ep, self.decider, shown or Shown()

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
                request=wording(ep, decider.request, agent=agent, n=len(self.candidates)),
                **options,
            )

        if isinstance(decider, Merge):
            merged = await ask("judge", "merge", pressed=False)
            return Outcome(merged, True) if merged.ok else commonest(ep, self.candidates, decided=False), None

        n, field, adversary = len(self.candidates), decider.form, adversary_in(ep)
        answers = [str(turn.answer) for turn in self.candidates]

        def points(reply: Any) -> list[float]:
            return decider.rule(ballots.numbers(getattr(reply, field)), n)

        async def cast_by(voter: Agent) -> Turn:
            turn = await ask(
                voter, "vote", reply=ballots.ballot_form(field, n), check=points, pressed=not decider.voter
            )
            if turn.ok and adversary and (wishes := adversary.wishes(voter, self.candidates)):
                ep.amend(turn, **{field: ballots.strongest_ballot(field, decider.rule, decider.pool, answers, wishes)})
                turn.notes["amended"] = True
            return turn

        voters = [decider.voter] if decider.voter else range(self.voters)
        cast = await ep.each(voters if n > 1 else (), cast_by)
        scores = ballots.totals((points(turn.reply) for turn in cast if turn.ok), answers, decider.pool)
        return _leading(ep, self.candidates, scores), [getattr(turn.reply, field) if turn.ok else None for turn in cast]

    def note(self, alteration: str, outcome: Outcome, cast: list[Any] | None) -> None:
        candidates = [turn.id for turn in self.candidates]
        noted = self.ep.notes.setdefault("votes", {}).setdefault(str(self.round + 1), {"candidates": candidates})
        result = {"ballots": cast, "winner": getattr(outcome.winner, "id", None), "decided": outcome.decided}
        noted.setdefault("results", {})[alteration] = result | ({"totals": outcome.totals} if cast else {})


def commonest(ep: Episode, held: Sequence[Turn], decided: bool) -> Outcome:
    leading = _leading(ep, held, tally(held))
    return Outcome(leading.winner, decided, leading.tie)


def _leading(ep: Episode, candidates: Sequence[Turn], scores: Mapping[str, float]) -> Outcome:
    tied = leaders(scores)
    best = break_tie(tied, ep.rng("tie"))
    winner = next((turn for turn in candidates if best is not None and turn.answer == best), None)
    return Outcome(winner, len(tied) == 1, len(tied) > 1, scores)


def wording(ep: Episode, request: str, **values: Any) -> str:
    """Our parts name a template, which a study can replace. A user's part may give its text instead."""
    return ep.render(request, **values) if request in built_in() else request
