"""Reordering an item's options without changing what any of them means."""

import re
from dataclasses import replace
from string import ascii_uppercase as LETTERS

from mootlab.seeds import digest
from mootlab.tasks.items import Item, Question

OPTION = r"(?:option|choice|answer|alternative|response)s?"
ABOVE = r"(?:above|preceding|foregoing|aforementioned|previous)(?:[- ](?:mentioned|listed))?"
VERDICT = r"(?:are|is|both|all|only|correct|incorrect|true|false|right|wrong|valid|apply|applies)"
ENDING = rf"(?: (?:{OPTION}|statements?|reasons?))?(?: {VERDICT})*\W*$"
# These speak of all the others, so they mean the same after any order of them.
OF_ALL = re.compile(
    rf"\bof (?:the above|these)\W*$|\b(?:all|none|any|each|both|neither|either)(?: of)?(?: the)? {ABOVE}{ENDING}"
    rf"|\b(?:of|all) the (?:{OPTION} |statements )?above\b"
    rf"|^(?:all|none|any|both|neither)(?: of)? (?:these|those|them){ENDING}"
    rf"|^(?:all|none|any)(?: of)?(?: the| these)?(?: other| given| listed)? {OPTION}\b",
    re.IGNORECASE,
)
OF_TWO = re.compile(rf"\b(?:both|neither|either|two)(?: of)?(?: the)? {ABOVE}", re.IGNORECASE)
BY_PLACE = re.compile(
    rf"\b(?:first|second|third|fourth|last|next|previous|preceding|following)(?: two| three)? {OPTION}\b"
    rf"|^(?:only |both |all |none |neither )?(?:of )?the (?:(?:first|last) (?:two|three)|below|following){ENDING}"
    rf"|\bof the below\b|\b(?:as|see) above\b|\b{OPTION} \(?(?-i:[A-J1-9]|[b-j]|a(?! \w\w\w\w))\b",
    re.IGNORECASE,
)
LINK = r"(?:\s*[,&+/]\s*(?:and |or )?| (?:and|or|nor|but not|and/or) )"
LINKING = {"and", "or", "nor", "but", "not", "neither", "either", "except", "none", "of", "the", "above", "same", "as"}


def shuffled(item: Item) -> Item:
    """The order depends on the id alone, so every study shows an item alike and shares its calls."""
    choices = item.question.choices
    if not choices or _order_matters(item.question):
        return item
    order = sorted(range(len(choices)), key=lambda at: (_tier(choices[at]), digest("options", item.id, choices[at])))
    references = item.references and tuple(LETTERS[order.index(LETTERS.index(each))] for each in item.references)
    question = replace(item.question, choices=tuple(choices[at] for at in order))
    return replace(item, question=question, references=references)


def _tier(choice: str) -> int:
    """Plain options, then "all of the above", and then "none of the above", which it must not take in."""
    if not OF_ALL.search(choice):
        return 0
    return 2 if re.search(r"\b(?:none|neither|not?)\b", choice, re.IGNORECASE) else 1


def _order_matters(question: Question) -> bool:
    """In doubt it does: an item left in its order is still a true item."""
    choices = question.choices
    plain = sum(not OF_ALL.search(choice) for choice in choices)
    return bool(re.search(r"\b(?:[Oo]ption|[Cc]hoice)s? \(?[A-J]\b", question.text)) or any(
        BY_PLACE.search(choice) or (plain > 2 and OF_TWO.search(choice)) or _names_others(choice, question)
        for choice in choices
    )


def _names_others(choice: str, question: Question) -> bool:
    count = len(question.choices)
    letters = LETTERS[:count].replace("I", "")  # far more often a numeral
    capital, any_case = rf"\(?\b[{letters}]\b[).]?", rf"\(?\b[{letters}{letters.lower()}]\b[).]?"
    bracketed = rf"(?<!\S)\(?[{letters}{letters.lower()}]\)"
    pairs = [
        rf"^{capital}(?:,| and| or| &) {capital}",
        rf"^{capital}(?: ?[+/] ?{capital})+$",
        rf"{capital} (?:and|or|nor|&) {capital}(?: only)?\W*$",
        rf"{bracketed}{LINK}{bracketed}",
        rf"\b(?i:both|neither|either|only) {any_case}{LINK}{any_case}",
    ]
    if re.search("|".join(pairs), choice):
        return True
    # An option of nothing but labels and links, such as "all except d" or "both 1 and 3".
    words = re.findall(r"[^\s,.;:()\[\]&]+", choice.casefold())
    labels = [word for word in words if word not in LINKING and not re.fullmatch(f"{VERDICT}|statements?", word)]
    if not labels or (len(labels) == len(words) and len(set(labels)) < 2):
        return False
    if set(labels) <= set(LETTERS[:count].lower()) and set(labels) != {"i"}:
        return True
    # Numerals more often name the statements of the question, and "1 and 2" alone may be two roots.
    numerals = {*map(str, range(1, count + 1)), "i", "ii", "iii", "iv"}
    named = set(re.findall(r"\w+", f"{question.context} {question.text}".casefold()))
    return set(labels) <= numerals and not set(labels) & named and len(labels) < len(words)
