"""Options that are written inside the question, as in BIG-Bench Hard."""

import re
from string import ascii_uppercase as LETTERS

from mootlab.tasks.columns import answer_of, has_options
from mootlab.tasks.files import Rows

HEADING = r"(?:answer )?(?:options|choices):"
FIRST_LABEL = re.compile(r"(?<!\S)(\(?)([Aa])(\)|[.:](?=\s))")
BULLETS = re.compile(rf"(?<!\S){HEADING} *((?:\n+ *[-*•] .+){{2,}})", re.IGNORECASE)
ENDS_IN_HEADING = re.compile(rf"(?:^|(?<=[.?!:]) +){HEADING}\Z", re.IGNORECASE | re.MULTILINE)
AFTERWORD = re.compile(r"\n *\n|\n(?=(?:Answer|Choose|Select|Pick|Reply|Respond|Give)\b)")
LETTER = re.compile(r"(?:(?:option|choice)[ _])?\(?([a-z])(?:[).:]\s*(.*))?", re.IGNORECASE)
PAIRS = (["Yes", "No"], ["True", "False"], ["valid", "invalid"])


def with_options(rows: Rows, kind: str | None) -> Rows:
    """A question's list becomes its options if the answer names one of them: any other list is part of the task."""
    listed = list(rows)
    answers = {answer_of(row).casefold() for _, row in listed} - {""}
    pair = next((pair for pair in PAIRS if answers and answers <= set(map(str.casefold, pair))), None)
    for place, row in listed:
        wanted = str(row.get("kind") or kind or "").strip().lower()
        may_lack_options = wanted in ("", "choice") and not (has_options(row) or row.get("metric"))
        if may_lack_options and isinstance(row["question"], str):
            question, options = _parted(row["question"].replace("\r\n", "\n").replace("\r", "\n").strip())
            if options and (wanted or _names_one(answer_of(row), options)):
                row = row | {"question": question, "choices": options, "by_text": False}
            elif pair and (wanted or row["big_bench"]):
                row = row | {"choices": pair}
        yield place, row


def _names_one(answer: str, options: list[str]) -> bool:
    """A letter in brackets or just past the last option counts, so that it is refused as the mistake it is."""
    folded = list(map(str.casefold, options))
    if answer.casefold() in folded:
        return True
    if not (found := LETTER.fullmatch(answer)):
        return False
    if found[2]:
        return found[2].casefold() in folded
    return found[1].upper() in LETTERS[: len(options) + 1] or answer.startswith("(")


def _parted(text: str) -> tuple[str, list[str]]:
    """The question without the last list in it, and that list."""
    if ":" in text and (bullets := BULLETS.search(text)) and bullets.start():
        options = [line.strip()[2:].strip() for line in bullets[1].split("\n") if line]
        return _joined(text[: bullets.start()], text[bullets.end() :]), options
    for first in reversed(list(FIRST_LABEL.finditer(text))[-5:]):  # an option may hold an "(a)" of its own
        opens, letter, closes = first.groups()
        before, rest = text[: first.start()], text[first.end() :]
        # Within a line, "A." and "A:" are too often something else.
        space = r"\s" if closes == ")" else r"\n *"
        if closes != ")" and not before.rstrip(" ").endswith("\n"):
            continue
        options = []
        for label in LETTERS[1:] if letter == "A" else LETTERS[1:].lower():
            mark = re.escape(opens + label + closes)
            if not (found := re.search(rf"\n *{mark}", rest) or re.search(space + mark, rest)):
                break
            options.append(rest[: found.start()].strip())
            rest = rest[found.end() :]
        last, *after = AFTERWORD.split(rest.strip(), maxsplit=1)
        if options and before.strip() and all(options) and last:
            return _joined(before, "".join(after)), [*options, last.strip()]
    return text, []


def _joined(before: str, after: str) -> str:
    """The options are shown last, so neither their heading nor a closing "Answer:" stays."""
    return f"{ENDS_IN_HEADING.sub('', before.strip()).strip()}\n{after.strip().removesuffix('Answer:')}".strip()
