"""The one debate: a schedule says who speaks to whom, a speaker makes each contribution, and a decision ends it."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AfterValidator

from mootlab.episode import Episode
from mootlab.methods.decisions import DECISIONS, WEIGH_CONFIDENCE, Consensus, Merge, Outcome, Poll, Voting, commonest
from mootlab.methods.personas import Personas
from mootlab.methods.registry import Decision, Measure, Settings
from mootlab.methods.stopping import Stopping
from mootlab.methods.topologies import Agents
from mootlab.methods.voting import tally, vote
from mootlab.turns import Agent, Turn

Speaker = Callable[[Any, Any, Sequence[Turn]], Awaitable[Turn | None]]  # from the board, an agent and what it hears
Schedule = Callable[[Any], AsyncGenerator["Sweep"]]  # from the board, the sweeps of its current round
DecisionName = Annotated[str, AfterValidator(DECISIONS.known)]


class Panel(Stopping, Personas):
    """The settings that every debate has."""

    agents: Agents = 3
    decision: DecisionName = "vote"

    def roles(self, _: object) -> list[Agent] | None:
        return self.agents_with("judge", "solver", "skeptic", parts=[DECISIONS[self.decision]])


def measure_panel(settings: Settings, shows_confidence: bool = False) -> Measure:
    return Measure(reads_confidence=shows_confidence or settings.get("decision") in WEIGH_CONFIDENCE)


@dataclass(frozen=True)
class Sweep:
    """Some agents each make one contribution."""

    speak: Speaker
    hears: Mapping[Any, Sequence[Turn]]  # by speaker
    reaches: Mapping[Any, Sequence[Agent]] = field(default_factory=dict)  # where a message has an audience of its own
    together: bool = True
    may_end: bool = False  # a consensus after it cuts the round short


class Board(list[Turn]):
    """Each seat's latest usable answer, or else its failed opening; and in `said`, all that was said, in order."""

    def __init__(self, ep: Episode, options: Panel, rounds: range) -> None:
        self.ep, self.options, self.rounds, self.round = ep, options, rounds, rounds[0]
        self.decider = DECISIONS[options.decision]
        self.said: list[Turn] = []
        self.just_said: dict[Agent, Turn] = {}  # in the last sweep
        self.ended = False  # a schedule sets it to go to the decision after this round

    @property
    def played(self) -> int:
        """How many rounds have begun, the opening among them."""
        return self.round - self.rounds[0] + 1

    def last(self, agent: Agent) -> Turn | None:
        """The agent's latest usable turn."""
        return next((turn for turn in reversed(self.said) if turn.agent == agent and turn.ok), None)

    async def play(self, sweep: Sweep) -> None:
        def speak(agent: Agent) -> Awaitable[Turn | None]:
            return sweep.speak(self, agent, sweep.hears[agent])

        turns = await self.ep.each(sweep.hears, speak) if sweep.together else [await speak(one) for one in sweep.hears]
        self.just_said = {turn.agent: turn for turn in turns if turn}
        for agent, turn in self.just_said.items():
            self.said.append(turn)
            self.add(turn, sweep.reaches.get(agent, ()))

    def add(self, turn: Turn, reaches: Sequence[Agent]) -> None:
        if turn.agent == len(self):
            self.append(turn)
        elif isinstance(turn.agent, int) and turn.answer is not None:
            self[turn.agent] = turn

    def consensus(self, rule: Consensus) -> Outcome:
        support = max(tally(self).values(), default=0) / len(self)
        return commonest(self.ep, self, decided=rule.reached(support, len(self), self.played))

    def has_consensus(self) -> bool:
        return isinstance(self.decider, Consensus) and self.is_final(self.consensus(self.decider))

    def is_due(self) -> bool:
        """Whether a decision is tried although rounds are left."""
        return isinstance(self.decider, Consensus)

    def poll(self, decider: Voting | Merge, held: Sequence[Turn]) -> Poll:
        candidates = [turn for turn in held if turn.answer is not None]
        if isinstance(decider, Voting) and decider.running:
            candidates = list({turn.answer: turn for turn in candidates}.values())
        return Poll(self.ep, decider, candidates, self.options.agents, self.round)

    async def decide(self) -> Outcome:
        if isinstance(self.decider, Consensus):
            return self.consensus(self.decider)
        if isinstance(self.decider, Voting | Merge):
            return await self.poll(self.decider, self).decide()
        return Outcome(await self.decider(self.ep, self))

    def is_final(self, outcome: Outcome) -> bool:
        return outcome.decided is not False

    def close(self, outcome: Outcome) -> Decision:
        if self.round != self.rounds[-1]:
            self.ep.notes["stopped_before"] = self.played
        if outcome.decided is not None:
            self.ep.notes |= {"turns": self.played, "decided": outcome.decided, "tie": outcome.tie}
        return outcome.winner


async def deliberate(board: Board, schedule: Schedule) -> Decision:
    """Play rounds until the gate, enough agreement, the decision or the last round ends them."""
    ep, options = board.ep, board.options
    for round in board.rounds:
        board.round = round
        async with aclosing(schedule(board)) as sweeps:
            async for sweep in sweeps:
                await board.play(sweep)
                if sweep.may_end and board.has_consensus():
                    break
        if board.played == 1 and options.skips(board, options.agents):
            ep.notes["stopped_before"] = 1
            return board.close(Outcome(vote(ep, board)))
        if round == board.rounds[-1]:
            break
        if board.ended or options.stops(board, options.agents):
            ep.notes["stopped_before"] = board.played
            break
        if board.is_due() and board.is_final(outcome := await board.decide()):
            return board.close(outcome)
    return board.close(await board.decide())
