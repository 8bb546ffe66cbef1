"""Who sits at the table. Each persona is made for the question, to complement those before it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from mootlab.episode import Episode
from mootlab.options import Options, Registry, is_ours
from mootlab.replies import Reply
from mootlab.turns import Agent, Turn


@dataclass(frozen=True)
class Persona:
    role: str
    description: str
    turn: Turn | None = None  # the call that wrote it

    def __str__(self) -> str:
        return f"{self.role}. {self.description}"


# A source is given the personas of the earlier seats.
PERSONAS: Registry[Callable[[Episode, Sequence[Persona]], Awaitable[Persona]]] = Registry("persona source")


class Personas(Options):
    """`personas` is one source for every seat, or a list with one for each."""

    agents: int
    personas: str | list[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _a_list_sets_the_seats(cls, given: Any) -> Any:
        listed = isinstance(given, dict) and isinstance(given.get("personas"), list)
        return {"agents": len(given["personas"])} | given if listed else given

    @model_validator(mode="after")
    def _each_seat_has_a_source(self) -> Self:
        if isinstance(self.personas, list) and len(self.personas) != self.agents:
            raise ValueError(f"personas lists {len(self.personas)} sources for {self.agents} agents")
        for source in self.sources:
            PERSONAS.known(source)
        return self

    @property
    def sources(self) -> list[str]:
        return [self.personas] * self.agents if isinstance(self.personas, str) else self.personas or []

    def agents_with(self, *roles: Agent, parts: Iterable[object] = ()) -> list[Agent] | None:
        """The seats and these roles; None if a part of the user's may ask others."""
        known = all(map(is_ours, [*parts, *(PERSONAS[source] for source in self.sources)]))
        return [*range(self.agents), "recruiter", *roles] if known else None

    async def seat_personas(self, ep: Episode) -> None:
        seated: list[Persona] = []
        for agent, source in enumerate(self.sources):
            seated.append(await PERSONAS[source](ep, seated))
            seat(ep, agent, seated[-1])


def seat(ep: Episode, agent: Agent, persona: Persona) -> None:
    ep.personas[agent] = str(persona)
    ep.notes.setdefault("personas", {})[str(agent)] = {"role": persona.role, "description": persona.description}


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text.strip()


Words = Annotated[str, AfterValidator(_filled)]
Lowered = BeforeValidator(lambda given: str(given).strip().lower())
Level = Annotated[Literal["high", "low"], Lowered]

ADJECTIVES = {
    "extraversion": {
        "high": "outgoing, talkative, lively, assertive, bold, sociable, energetic, adventurous, cheerful",
        "low": "reserved, quiet, withdrawn, unassertive, timid, private, sedate, cautious, sober",
    },
    "agreeableness": {
        "high": "kind, cooperative, trusting, generous, modest, sympathetic, polite, patient, forgiving",
        "low": "harsh, uncooperative, suspicious, stingy, boastful, cold, blunt, impatient, quarrelsome",
    },
    "conscientiousness": {
        "high": "organised, thorough, reliable, diligent, disciplined, practical, careful, punctual, tidy",
        "low": "disorganised, careless, unreliable, lazy, undisciplined, impractical, hasty, forgetful, messy",
    },
    "neuroticism": {
        "high": "tense, anxious, moody, irritable, insecure, impulsive, nervous, gloomy, touchy",
        "low": "relaxed, calm, steady, easygoing, secure, composed, untroubled, contented, resilient",
    },
    "openness": {
        "high": "curious, imaginative, creative, reflective, inventive, artistic, analytical, daring, broad-minded",
        "low": "incurious, literal, uncreative, unreflective, conventional, plain, routine-bound, wary, traditional",
    },
}


class Expert(Reply):
    role: Words
    description: Words


class Personality(Reply):
    role: Words
    extraversion: Level
    agreeableness: Level
    conscientiousness: Level
    neuroticism: Level
    openness: Level
    experience: Annotated[Literal["expert", "neutral", "non-expert"], Lowered]
    gender: Annotated[Literal["male", "female", "non-binary"], Lowered]

    @property
    def description(self) -> str:
        traits = (f"You are extremely {words[getattr(self, trait)]}." for trait, words in ADJECTIVES.items())
        return f"{' '.join(traits)} Experience: {self.experience}. Gender: {self.gender}."


@PERSONAS.register("nopersona")
async def participant(ep: Episode, earlier: Sequence[Persona]) -> Persona:
    return Persona(f"Participant {len(earlier) + 1}", "You take part in the discussion.")


@PERSONAS.register("mock")
async def placeholder(ep: Episode, earlier: Sequence[Persona]) -> Persona:
    return Persona(f"Participant {len(earlier) + 1}", "This is a placeholder description.")


@PERSONAS.register("expert")
async def expert(ep: Episode, earlier: Sequence[Persona]) -> Persona:
    return await _recruit(ep, earlier, "discussion/expert", Expert)


@PERSONAS.register("ipip")
async def personality(ep: Episode, earlier: Sequence[Persona]) -> Persona:
    return await _recruit(ep, earlier, "discussion/ipip", Personality)


async def _recruit(ep: Episode, earlier: Sequence[Persona], prompt: str, reply: type[Reply]) -> Persona:
    """A seat whose persona cannot be read goes to a plain participant."""
    sees = [persona.turn for persona in earlier if persona.turn]
    step = f"persona_{len(earlier)}"
    turn = await ep.ask(
        "recruiter", step, prompt=prompt, reply=reply, sees=sees, round=0, pressed=False, earlier=earlier
    )
    return Persona(turn.reply.role, turn.reply.description, turn) if turn.ok else await participant(ep, earlier)
