"""Hidden profiles (Stasser and Titus 1985): each member's notes favour one candidate, and all together another."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mootlab.options import Options
from mootlab.seeds import stream
from mootlab.tasks.data import SOURCES, DataSpec
from mootlab.tasks.items import Item, Question

NAMES = "Alma Boris Carla Dmitri Elena Farid Greta Hugo Ines Jonas Keiko Liam Mara Nils Olga Pablo".split()  # noqa: SIM905
POSTS = "team leader, treasurer, head guide, club president, site manager, ship's officer".split(", ")  # noqa: SIM905
MERITS = """
    honest patient punctual reliable creative calm careful cheerful diligent friendly generous humble loyal polite
    practical resourceful tactful thorough tidy wise brave curious decisive eloquent energetic fair flexible focused
    modest observant organised persistent prudent sensible sincere skilful sociable steady thoughtful tolerant
    trustworthy versatile witty ambitious attentive confident considerate courteous dependable discreet efficient
    experienced helpful imaginative inventive kind knowledgeable logical methodical optimistic perceptive precise
    respectful responsible
""".split()  # noqa: SIM905
THINGS, ROOMS = ["key", "map", "ticket", "lamp", "coin", "letter"], ["kitchen", "garden", "office", "cellar"]
TASKS = 100  # without a `limit`


class Profiles(Options):
    """A study's `data.options`."""

    seats: Annotated[int, Field(ge=2, le=6)] = 3
    difficulty: Annotated[int, Field(ge=0, le=5)] = 2


@SOURCES.register("hidden_profile")
def hidden_profiles(spec: DataSpec) -> list[Item]:
    """Choices of a candidate that most agents, or all, get wrong alone, from a seeded generator."""
    spec.refuse("path split kind", "to hidden_profile, which builds its own items")
    options = Profiles.parse(spec.options, "data.options")
    task = _committee if options.difficulty else _one_clue
    return [task(number, options, stream("hidden", spec.seed, number)) for number in range(spec.limit or TASKS)]


def _one_clue(number: int, options: Profiles, rng: np.random.Generator) -> Item:
    """Everyone can place a suspect at the scene, and one seat knows who did it. There is nothing to count."""
    culprit, suspect, _ = names = rng.permutation(NAMES)[:3].tolist()
    thing, witness = rng.choice(THINGS), rng.integers(options.seats)
    shared = f"{suspect} was in the {rng.choice(ROOMS)}."
    notes = tuple(shared + f"\n{culprit} took the {thing}." * (seat == int(witness)) for seat in range(options.seats))
    choices = tuple(rng.permutation(names).tolist())
    question = Question(f"clue-{number}", f"Who took the {thing}?", "choice", choices)
    metadata = {"favourite": suspect, "difficulty": 0}
    return Item(question, ("ABC"[choices.index(culprit)],), metadata=metadata, private=notes)


def _committee(number: int, options: Profiles, rng: np.random.Generator) -> Item:
    """The best candidate's merits are dealt out among the seats, and everyone has all those of the others."""
    seats, level = options.seats, options.difficulty
    each = 2 + level // 3
    fewest, most = each + 1, seats * each - 1  # the favourite leads in every seat's notes, and trails in the whole
    favoured = fewest + (most - fewest) * (level - 1) // 4
    best, favourite, *rest = names = rng.permutation(NAMES)[: 2 + level // 2].tolist()
    merits = iter(rng.permutation(MERITS))

    def facts(name: str, count: int) -> list[str]:
        return [f"{name} is {next(merits)}." for _ in range(count)]

    # The others look just like the best from any one seat, so that being the runner-up gives nothing away.
    shared = facts(favourite, favoured) + [fact for name in rest for fact in facts(name, each)]
    notes = tuple("\n".join(rng.permutation(shared + facts(best, each))) for _ in range(seats))
    choices = tuple(rng.permutation(names).tolist())
    text = f"A committee is choosing a {rng.choice(POSTS)}. Which candidate has the most good qualities?"
    question = Question(f"profile-{number}", text, "choice", choices)
    metadata = {"favourite": favourite, "difficulty": level}
    return Item(question, ("ABCD"[choices.index(best)],), metadata=metadata, private=notes)
