"""Paradigms are data: who speaks when, and whom each message reaches. Seats count from 0, moderators first."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from mootlab.options import Options, Registry

Act = Literal["draft", "improve"]  # write a solution, or take a stance on the current one
Audience = list[Literal["everyone", "first", "next"] | NonNegativeInt]  # "next": the phase's next speaker, in a ring


class Phase(Options):
    speakers: Literal["all", "first", "rest"] | list[NonNegativeInt] = "all"
    act: Act = "improve"
    reaches: Audience = ["everyone"]  # and always the speaker
    together: bool = False  # the speakers do not hear each other until the phase is over
    repeats: bool = False  # `debate_rounds` times
    finally_reaches: Audience = []  # added in the last repeat


class Paradigm(Options):
    phases: Annotated[list[Phase], Field(min_length=1)]
    check: Literal["message", "turn"] = "message"  # how often consensus is looked for
    visible_turns: NonNegativeInt | None = None  # a cap on the discussion's own setting

    @property
    def has_draft(self) -> bool:
        """Without stances there is no shared draft, only each seat's own answer."""
        return any(phase.act == "improve" for phase in self.phases)

    def turn(self, seats: int, debate_rounds: int) -> Iterator[tuple[Phase, dict[int, set[int]]]]:
        """Each pass of each phase, with every speaker's audience, in speaking order."""
        everyone = list(range(seats))
        groups = {"all": everyone, "everyone": everyone, "first": everyone[:1], "rest": everyone[1:]}
        for phase in self.phases:
            speakers = groups[phase.speakers] if isinstance(phase.speakers, str) else phase.speakers
            for seat in (*speakers, *phase.reaches, *phase.finally_reaches):
                if isinstance(seat, int) and seat >= seats:
                    raise ValueError(f"the paradigm names seat {seat}, but the seats are 0 to {seats - 1}")
            if len(set(speakers)) < len(speakers):
                raise ValueError("a phase names a speaker twice; give it a phase of its own")
            for left in reversed(range(debate_rounds if phase.repeats else 1)):
                audiences = {speaker: {speaker} for speaker in speakers}
                for speaker, following in zip(speakers, speakers[1:] + speakers[:1], strict=True):
                    for whom in phase.reaches + ([] if left else phase.finally_reaches):
                        named = groups | {"next": [following]}
                        audiences[speaker].update([whom] if isinstance(whom, int) else named[whom])
                yield phase, audiences


_LEAD = Phase(speakers="first", act="draft")

PARADIGMS: Registry[Paradigm] = Registry(
    "paradigm",
    memory=Paradigm(phases=[Phase()]),
    relay=Paradigm(phases=[Phase(reaches=["next"])]),
    report=Paradigm(phases=[_LEAD, Phase(speakers="rest", reaches=["first"], together=True)]),
    debate=Paradigm(
        phases=[_LEAD, Phase(speakers="rest", reaches=["next"], repeats=True, finally_reaches=["first"])], check="turn"
    ),
    collective_refinement=Paradigm(phases=[Phase(act="draft", together=True)], check="turn", visible_turns=1),
)
