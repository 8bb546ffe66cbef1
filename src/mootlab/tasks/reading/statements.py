"""Where a reply states its answer, whatever the kind of answer."""

import re
import unicodedata
from collections import deque
from collections.abc import Iterator

MAX_STATEMENTS = 40  # counted from the end of the reply
MAX_CLAUSE = 1000  # characters
ENDING = 200  # characters in which a correction or a closing remark is looked for

_KEYWORDS = b"answer,final,option,choice,box,####,choose,pick,select,go with,vote for,lean t".split(b",")
VERDICT = "(?:in|im|un)?(?:correct|wrong|reasonable|valid|consistent|plausible)"
_MARKER = re.compile(
    r"(?=[\\<#abfcimrw])(?:"
    r"(?P<box>\\(?:boxed|fbox)\b\s*)|<answer>|<\|begin_of_box\|>|(?<!#)####(?= *[-$]?[\d,./]++ *(?:\r?\n|$))"
    r"|\b(?:answer|final (?:solution|result|choice)|(?:correct|best|right|my) (?:option|choice))"
    r"(?: (?:to|for|among|from) (?:the|this|these|your) (?:[\w-]+ ){0,2}(?:question|problem|options|choices)"
    r"| here| then| therefore)?[*_}]{0,3}"
    r"(?:\s{0,3}[:：=→]| (?:is|remains|(?:would|should|must|will|has to) be)\b"
    rf"(?: (?:indeed |also )?(?P<verdict>{VERDICT}|based)\b)?[*_]{{0,3}}:?"
    r"| [-–—] |[ \t]*(?=\n))"
    r"|\b(?:chang|revis)(?:e|ed|ing) my answer (?:from \S{1,20} )?to\b"
    r"|\b(?:I|we)(?: will| would|'ll|'d)? (?:choose|pick|select|go with|vote for|lean towards?)\b(?P<verb>)"
    r")",
    re.I,
)
# What makes "the answer is" someone else's, an earlier one, or a supposition.
_NOT_MINE = re.compile(
    r"(?:\b(?:\w+['’]s|\w+s['’]|their|your|his|her|whose|previous|initial|original|earlier|wrong|incorrect|other|to"
    r"|tempting|common|naive)"
    r"|\b(?:if|whether|suppose|assume|assuming|check|verify|checking|verifying|(?:n't|not) (?:think|believe)"
    r"|to (?:doubt|question|reject|distrust)|(?:problem|issue|flaw|error|mistake|weakness) (?:with|in|of)"
    r"|disagree(?: with \w+(?: \w+)?)?|thought|otherwise,?|(?:agent \w+|they|he|she|others?|peers?|people|some|many)"
    r"(?: might| may)? (?:says?|said|claims?|claimed|thinks?|argues?|believes?))"
    r"(?: that)? (?:the|this|our|my)) (?:final )?$",
    re.I,
)
_ENDS_CLAUSE = re.compile(r"[ \t]*(?:[^\w\s]|\n|$)| (?:because|since|as)\b")
_SUPPOSED = re.compile(r"\b(?:If|Had|Without)\b[^.\n]*\banswer would be\b$")
_CORRECTION = re.compile(
    r"\b(?:no,? wait|oops|correction(?=\**:)|wait\W{1,3}(?:no(?=[,.!:])|that['’]s wrong|I made a mistake)"
    r"|(?:wait|actually), (?:it['’]s|it is|(?:it|that) should be))\b[\s,.!:]*",
    re.I,
)
_REMARK = re.compile(
    r"[.!\n][\s(*]*+(?:(?:(?:Please l|L)et me know|(?:I h|H)ope (?:this|that|it)|Feel free|Would you like)\b.*"
    r"|(?:Check|Verification)\**:(?:(?!\. ).)*|I(?:['’]m| am) [0-9]+% (?:sure|confident)\W*)\s*$"
)
_TWO_CASES = re.compile(r"\bif\b.*\bor\b.*\bif\b")
_LEAD_IN = re.compile(
    r"(?:[\s:：\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]|[*_]++(?=\s)"
    r"|(?:therefore|thus|clearly|still|indeed|simply|probably|likely|most likely|definitely"
    r"|actually|approximately|about|roughly|exactly|then)\b,?)*+",
    re.I,
)
_BOX_LINK = re.compile(
    r"(?:[\s$*]|\\[()\[\] ,]|\\quad|\\text\{|\})*+(,? ?or|,? ?and|,)(?:[\s$*}]|\\[()\[\] ,]|\\quad)*+"
)
_DISPLAY = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$", re.S)
_SENTENCE_END = re.compile(r"\s(?:(?<=[.!?。]\s)\s*|(?<=\n))")
_GIVES_UP = re.compile(
    r"\b(?:can ?not|can['’]t|unable to|impossible to|no way to) (?:be )?"
    r"(?:tell|say|know|determine|decide|answer|solve|assist|help with)"
    r"|\b(?:don['’]t|do not) know\b|\bno idea\b|\b(?:not enough|insufficient) information"
    r"|\bnot sure\b|\bun(?:sure|clear)\b|^\W*(?:unknown|n/a|none of|neither)\b",
    re.I,
)
_COMMAND = re.compile(
    r"\\(?:text(?:bf|it|rm|normal)?|math(?:bf|rm|it)|boldsymbol|(?:text)?color\{\w+\}|mbox|boxed|fbox)\s*\{([^{}]*)\}"
)
_RAISED = re.compile("⁻?[⁰¹²³⁴-⁹]+")

OR = r"(?:(?:or|and/or)(?: else| maybe| perhaps| possibly| it (?:could|might|may) be)?|maybe|perhaps|possibly)"


class NoSingleAnswer(Exception):
    """The reply hedges or gives up, so nothing that it said earlier counts."""


def statements(text: str, verbs: bool = False, verdicts: bool = False) -> Iterator[tuple[str, bool]]:
    """What follows each "Answer:" or the like, the last first, and whether it is in a box.

    With `verbs`, "I choose" counts too. It would mislead in a calculation.
    With `verdicts`, so does "the answer is valid", unless it may be a remark on an earlier answer of another sort.
    """
    # Looking for bare words in lower-case bytes, one for each character, is ten times as quick as the full pattern.
    lowered = text.encode("ascii", "replace").lower()
    first = min((at for word in _KEYWORDS if (at := lowered.find(word)) >= 0), default=len(text))
    markers = deque(_MARKER.finditer(text, max(0, first - 14)), MAX_STATEMENTS)
    held: list[tuple[str, bool]] = []
    while markers:
        marker = markers.pop()
        if marker["box"]:
            clause = _box(text, marker.end())[0]
            while markers and markers[-1]["box"]:  # \boxed{3} or \boxed{4} is one statement
                earlier, end = _box(text, markers[-1].end())
                if not (link := _BOX_LINK.fullmatch(text[end : marker.start()])):
                    break
                clause, marker = f"{earlier} {link[1]} {clause}", markers.pop()
            yield clause.strip(), True
        elif marker["verdict"]:
            if verdicts and _ENDS_CLAUSE.match(text, marker.end()) and _is_meant(marker):
                held.append((marker["verdict"], False))
        elif (verbs or marker["verb"] is None) and _is_meant(marker):
            clause = _clause(text[marker.end() : marker.end() + MAX_CLAUSE])
            if held and re.match(rf"\W*{VERDICT}\b", clause, re.I):
                yield held[0]
            yield clause, False
    yield from held


def correction(text: str) -> str:
    """What follows a late "Wait, no" or "Correction:", which takes back whatever was stated before."""
    ending = text[-ENDING:].lower()
    if not any(word in ending for word in ("wait", "oops", "correction", "actually")):  # quicker than the pattern
        return ""
    found = deque(_CORRECTION.finditer(text, len(text) - ENDING), 1)
    return text[found[0].end() :] if found else ""


def without_remark(text: str) -> str:
    """A reply without its closing courtesy or check, in which no answer should be sought."""
    found = _REMARK.search(text, len(text) - ENDING)
    return text[: found.start() + 1].rstrip() if found else text


def refuse_two_cases(sentence: str) -> None:
    """ "7 if she walks, or 8 if she runs" is a hedge."""
    if _TWO_CASES.search(sentence):
        raise NoSingleAnswer


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()] or [""]


def gives_up(text: str) -> bool:
    found = _GIVES_UP.search(text)
    return bool(found and ", but " not in text[found.end() :])


def unwrapped(text: str) -> str:
    """Text without LaTeX's font commands."""
    return _COMMAND.sub(r"\1", _COMMAND.sub(r"\1", text)) if "\\" in text else text


def with_carets(text: str) -> str:
    """x⁴ as x^{4}."""
    return _RAISED.sub(lambda found: f"^{{{unicodedata.normalize('NFKC', found[0])}}}", text)


def _is_meant(marker: re.Match[str]) -> bool:
    text, (start, end) = marker.string, marker.span()
    supposed = marker[0].endswith("would be") and _SUPPOSED.search(text, start - 150, end)
    return not (supposed or _NOT_MINE.search(text, start - 50, start))


def _clause(rest: str) -> str:
    rest = _LEAD_IN.sub("", rest.partition("</answer>")[0].partition("<|end_of_box|>")[0], count=1)
    display = _DISPLAY.match(rest)
    return " ".join(display[0].split()) if display else rest.partition("\n")[0].strip()


def _box(text: str, start: int) -> tuple[str, int]:
    """A box's content, and where it ends. One that never closes is empty."""
    rest = text[start : start + MAX_CLAUSE]
    if not rest.startswith("{"):
        content = re.split(r"[\s$]", rest, maxsplit=1)[0]
        return content, start + len(content)
    depth = 0
    for brace in re.finditer(r"\\.|[{}]", rest):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return rest[1 : brace.start()], start + brace.end()
    return "", start
