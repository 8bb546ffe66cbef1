"""Whether a canonical answer is the right one."""

from collections.abc import Sequence
from contextlib import suppress
from string import ascii_uppercase as LETTERS

from mootlab.errors import InputError
from mootlab.tasks.items import Item
from mootlab.tasks.reading import as_ordered, canonical
from mootlab.tasks.reading.maths import expression, same_maths, unordered
from mootlab.tasks.reading.statements import NoSingleAnswer, statements
from mootlab.tasks.reading.text import abstains, same_text


def is_right(answer: str | None, item: Item, said: str | None = None) -> bool:
    if answer is None:
        return False
    if not item.references:
        return abstains(answer)
    kind, choices = item.question.kind, item.question.choices
    try:
        return any(matches(answer, expected(each, kind, choices), kind, choices, said) for each in item.references)
    except InputError as error:
        raise InputError(f"Item {item.id}: {error}") from None


def expected(reference: str, kind: str, choices: Sequence[str] | None = None) -> str:
    """A reference's canonical form. Unlike a reply, a letter is always a letter, and maths is never prose."""
    if kind == "choice" and len(reference) == 1 and reference in LETTERS[: len(choices or LETTERS)]:
        return reference
    if kind == "math":
        bare = bare_maths(reference)
        for written in (bare, bare.replace(" or ", " and ")):  # a reference's "1 or 2" is a set of solutions
            with suppress(NoSingleAnswer):
                return unordered(expression(written) or bare)
        return bare
    if (form := canonical(reference, kind, choices)) is None:
        raise InputError(f"the reference {reference[:80]!r} is no answer of the kind {kind!r}.")
    return form


def bare_maths(reference: str) -> str:
    """A maths reference without its working. Whatever this returns can be graded, as text at worst."""
    if r"\boxed" in reference:
        bare = next((clause for clause, boxed in statements(reference) if boxed and clause), "")
    else:
        bare = reference.rpartition("####")[2].strip()
    if not bare:
        raise InputError(f"the reference {reference[:80]!r} is no answer of the kind 'math'.")
    return bare


def matches(
    answer: str, reference: str, kind: str, choices: Sequence[str] | None = None, said: str | None = None
) -> bool:
    """`said` is the answer's wording. Only there does a bare list have the order that a tuple asks for."""
    if kind == "choice" and choices:  # some benchmarks repeat an option
        texts = dict(zip(LETTERS, choices, strict=False))
        return texts.get(answer) == texts[reference]
    if kind == "math":
        ordered = as_ordered(said, kind) if said and ", " in answer else None
        return same_maths(answer, reference, ordered if ordered and unordered(ordered) == answer else None)
    return same_text(answer, reference) if kind == "text" else answer == reference
