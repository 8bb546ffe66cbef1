"""One option out of several, named by its letter or its text."""

import re
from functools import cached_property, lru_cache
from itertools import pairwise
from string import ascii_uppercase as LETTERS

from mootlab.tasks.reading.maths import spelled
from mootlab.tasks.reading.number import NUMBER, exactly
from mootlab.tasks.reading.statements import (
    MAX_CLAUSE,
    OR,
    NoSingleAnswer,
    gives_up,
    refuse_two_cases,
    sentences,
    statements,
    unwrapped,
    without_remark,
)

_DECORATION = re.compile(r"[`$\"“”]|\*\*|__|\\[()\[\]]|[*_'‘’](?:(?<!\S.)(?=\w)|(?<=\w.)(?![\w(]))")
_MAY_BE_DECORATED = re.compile(r"[`$\"“”*_\\'‘’！-～【]")
_FULL_WIDTH = {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}
_FULL_WIDTH |= str.maketrans({"：": ": ", "【": "[", "】": "]"})
_LABEL = r"(?:(?:option|choice|letter|answer)s?:? )"
_LETTER = re.compile(
    rf"(?:[#>-]+ )?(?i:(?:the )?{_LABEL})?(?:"
    r"[(\[{<]{1,2} ?([A-Za-z]) ?[)\]}>]{1,2}"
    r"|[(\[{]? ?([A-Z])(?![\w'’+]|-\w|\.\w| = )"
    r"(?!(?<=[AI]) (?!(?:or|and|because|since|as|is|seems|but|for|with)\b)[a-z0-9])"
    r"|\(?([a-z])(?=\)|[.!]?$|[.,:] | or )"
    r")"
)
_LINK = re.compile(
    rf"[\s,.;()]*(?:{OR}|and|&|vs\.?|as well as)\s+|\)?\s*[,;/|&+、]\s*|\s+(?=\(?[A-Z]\)?(?: \(?[A-Z]\b|$))", re.I
)
_IS_DISCUSSED = re.compile(r"\)? (?:is|was|does|do|would|has|have|seems|can|cannot|fails?|isn't)\b")
_CUED = re.compile(
    rf"(?:^|(?<=[,:] )|(?i:\b(?:is|be|so|thus|hence|therefore|with|either|or|say|think|guess)|'s) )(?=\(?[A-Z]\b)"
    rf"|(?=(?i:\b{_LABEL})\(?[A-Z]\b)|(?<!\S)(?=\([A-Z]\)|[A-Z]\) |[(\[]?[A-Z] or |[(\[][A-Z](?:[,;/]| and) ?[A-Z]\b)"
)
_PRAISED = re.compile(r" (?:is|seems|looks) (?:the )?(?:\w+ly )?(?:correct|right|best|answer|most)\b")
_STRESSED = re.compile(r" is:?\s+\*\*([^*\n]+)\*\*(?=[.!]|$)|^(.*)[✅✓✔]\W*$", re.M)
_NEGATED = re.compile(r"(?:\bnot|n't|\bnor|\bneither|\bthan|instead of|rules? out|eliminate)(?: be| the)? \(?$", re.I)
_REJECTED = re.compile(r"\)? (?:(?:is|are) (?:not|wrong|incorrect|false)|isn't|does not|doesn't|cannot)\b")
# "(a) ... (b) ..." works through the parts of a question, and names no option.
_PARTS = re.compile(r"\(?(?:a\) .*\s\(?b\) |a\. .*\sb\. |A[).] \w.*[.;]\s+\(?B[).] [A-Z0-9])", re.S)
_IS_FORMULA = re.compile(r"[0-9\\^=π√]")
_AFTER_LETTER = re.compile(r"^(?:[):–— (]|\.(?![0-9])|-(?=[- ]))+")  # but not the sign of -3, nor the point of .5
_GOES_ON = re.compile(r" ?(?:[-+*/] ?[0-9]*)?(?:\\(?:pi|sqrt|frac)|[π√])")
_ENDS_WORD = rf"(?![\w%^]|[.,/-]\w|{_GOES_ON.pattern})"
_ALSO_PLAIN_WORDS = {"no", "yes", "none", "all", "both", "one", "a", "i"}


def read_choice(text: str, choices: tuple[str, ...]) -> str | None:
    if text in choices:
        return LETTERS[choices.index(text)]
    options = _Options(choices)
    could_be_an_option = len(text) <= max(map(len, choices), default=0) + 30
    if could_be_an_option and (letter := options.worded_as(_plain(text))):
        return letter
    for clause, _ in statements(text, verbs=True, verdicts=True):
        if letter := options.stated(_plain(clause)):
            return letter
    return options.implied(without_remark(text))


def _plain(text: str) -> str:
    if _MAY_BE_DECORATED.search(text):
        text = _DECORATION.sub("", unwrapped(text).translate(_FULL_WIDTH))
    return " ".join(text.split())


class _Options:
    """A question's options. With none given, any letter is one."""

    def __init__(self, choices: tuple[str, ...]) -> None:
        self._letters = LETTERS[: len(choices) or None]
        self._choices = choices
        self._has_formulas = any(map(_IS_FORMULA.search, choices))

    @cached_property
    def texts(self) -> dict[str, str]:
        """Each option's letter, by its plain text, the longest first."""
        pairs = sorted(zip(self._choices, LETTERS, strict=False), key=lambda pair: -len(pair[0]))
        texts: dict[str, str] = {}
        for choice, letter in pairs:
            if text := _plain(choice).rstrip("."):
                texts.setdefault(text, letter)
        return texts

    def worded_as(self, text: str, whole: bool = True) -> str | None:
        """The option that is the whole of `text`, but for case or the way a number is written.

        A `whole` answer may also be a formula in another notation, or lack the option's unit.
        """
        text = text.rstrip(".!")
        if len(text) == 1 and text.upper() in self._letters:
            return text.upper()
        if text in self.texts:
            return self.texts[text]
        folded, value = text.casefold(), exactly(text)
        alike = {
            letter
            for option, letter in self.texts.items()
            if option.casefold() == folded or (value is not None and exactly(option) == value)
        }
        if whole and not alike and self._has_formulas and _IS_FORMULA.search(text) and not _LETTER.match(text):
            form = spelled(text)
            alike = {letter for option, letter in self.texts.items() if form in _spellings(option)}
        return alike.pop() if len(alike) == 1 else None

    def stated(self, clause: str) -> str | None:
        """The option in what follows "Answer:"."""
        refuse_two_cases(first := sentences(clause)[0])
        if _PARTS.match(clause) and not self._quotes(clause) and not self._text_at(clause):
            raise NoSingleAnswer
        if letter := self._sole_opening(clause):
            return letter
        if gives_up(first) or _LETTER.fullmatch(first.rstrip(".")):  # a letter that is no option
            raise NoSingleAnswer
        return self._sole_mention(first)

    def implied(self, text: str) -> str | None:
        """The option of a reply that has no "Answer:": the one that it praises, stresses, opens with or ends on."""
        head, tail = (
            [plain for line in part.splitlines() if (plain := _plain(line))] or [""]
            for part in (text[:MAX_CLAUSE], text[-MAX_CLAUSE:])
        )
        for sentence in reversed([each for line in tail if _PRAISED.search(line) for each in sentences(line)]):
            if praised := {letter for letter, end in self._cued(sentence) if _PRAISED.match(sentence, end)}:
                return praised.pop() if len(praised) == 1 else None
        if stressed := self._stressed(text[-2 * MAX_CLAUSE :]):
            return stressed
        for (lead, line), after in zip(pairwise(head), [*head[2:], ""], strict=False):
            if lead.endswith((" is:", " be:")) and self._quotes(line) and not self._letter_at(after, 0):
                return self._sole_mention(sentences(tail[-1])[-1], letters_only=True) or self._sole_opening(line)
        if (_PARTS.match(text[:MAX_CLAUSE]) or re.match(r"\(?a\) [A-Z]\w* ", text)) and not self._quotes(head[0]):
            head, tail = [""], [re.sub(r"(?<!\S)\(?[A-Za-z][).] (?=[A-Z0-9])", "", tail[-1])]
        labels = ((line, self._letter_at(line, 0)) for line in head + tail)
        labelled = {found[0] for line, found in labels if found and not _IS_DISCUSSED.match(line, found[1])}
        if len(labelled) > 1 and self._letter_at(tail[-1], 0):
            return None  # it lists the options
        opening = self._opening(head[0]) if len(labelled) <= 1 else None
        if opening and not re.match(r" [a-z]", head[0][opening[1] :]) and not _IS_DISCUSSED.match(head[0], opening[1]):
            return self._sole_opening(head[0])
        last = sentences(tail[-1])[-1]
        named = (option for option in self.texts if option.casefold() in last.casefold())
        if (gives_up(last) and not any(map(gives_up, named))) or re.match(r"or\b", last, re.I):
            return None
        # The one option that has a line to itself. A lone A may only start a list that was cut short.
        quoted = next(filter(self._quotes, head + tail), "") if len(labelled) == 1 and labelled != {"A"} else ""
        if quoted and any(letter not in labelled for line in head + tail for letter, _ in self._cued(line)):
            quoted = ""
        return (
            self._sole_mention(last, letters_only=bool(quoted))
            or self._sole_opening(quoted)
            or (self.worded_as(last.rpartition(" is ")[2]) if " is " in last and "\\" in last else None)
            or self._sole_mention(sentences(head[0])[0], letters_only=True)
        )

    def _quotes(self, line: str) -> bool:
        """Whether a line opens with an option's letter and goes on with its text."""
        lettered = self._letter_at(line, 0)
        worded = lettered and self._text_at(_AFTER_LETTER.sub("", line[lettered[1] :]))
        return bool(lettered and worded and lettered[0] == worded[0])

    def _stressed(self, text: str) -> str | None:
        """The one option that is ticked, or that ends a sentence in bold."""
        spans = _STRESSED.findall(text) if any(mark in text for mark in "*✅✓✔") else []
        letters = {self._sole_opening(_plain("".join(span))) for span in spans} - {None}
        return letters.pop() if len(letters) == 1 else None

    def _sole_opening(self, clause: str) -> str | None:
        if not (opening := self._opening(clause)):
            return None
        letter, end = opening
        if _REJECTED.match(clause, end):
            # "C. Whales are not fish" answers a question that asks for the odd one out.
            return letter if self._quotes(clause) and not self._cued(sentences(clause[end:])[0]) else None
        link = _LINK.match(clause, end)
        other = self._opening(rest := clause[link.end() :]) if link else None
        if other and other[0] != letter and not any(use.match(rest, other[1]) for use in (_IS_DISCUSSED, _REJECTED)):
            raise NoSingleAnswer
        return letter

    def _opening(self, clause: str) -> tuple[str, int] | None:
        """The option that `clause` opens with, and where its naming ends."""
        lettered = self._letter_at(clause, 0)
        if lettered and not clause[lettered[1] :].strip(".)"):
            return lettered
        worded = self._text_at(clause)
        if not lettered or (worded and worded[1] > lettered[1]):
            return worded
        letter, end = lettered
        rest = _AFTER_LETTER.sub("", clause[end:])
        if not (worded := self._text_at(rest)):
            return lettered
        if self._choices[LETTERS.index(worded[0])] == self._choices[LETTERS.index(letter)]:
            return letter, len(clause) - len(rest) + worded[1]
        if not rest[worded[1] :].strip(".)"):  # one option's letter with another's text
            raise NoSingleAnswer
        return lettered

    def _letter_at(self, text: str, start: int) -> tuple[str, int] | None:
        found = _LETTER.match(text, start)
        letter = "".join(found.groups("")).upper() if found else "?"
        return (letter, found.end()) if found and letter in self._letters else None

    def _text_at(self, clause: str) -> tuple[str, int] | None:
        first = sentences(clause)[0].rstrip(".")
        if self._has_formulas and _IS_FORMULA.search(first) and (letter := self.worded_as(first)):
            return letter, len(first)
        lowered = clause.lower()
        openers = (option for option in self.texts if lowered.startswith(option.lower()))
        for option in sorted(openers, key=lambda option: (-len(option), not clause.startswith(option))):
            if re.match(_ending(option), clause[len(option) :]):
                return self.texts[option], len(option)
        number = NUMBER.match(clause)
        letter = self.worded_as(number[0], whole=False) if number and not _GOES_ON.match(clause, number.end()) else None
        return (letter, number.end()) if number and letter else None

    def _cued(self, sentence: str) -> list[tuple[str, int]]:
        """Letters that the words before them show to be options, unlike the C of "vitamin C"."""
        if not re.search(r"[A-Z]\b", sentence):
            return []
        cues = (cue.end() for cue in _CUED.finditer(sentence))
        found = (self._letter_at(sentence, at) for at in cues if not _NEGATED.search(sentence[max(0, at - 25) : at]))
        return [named for named in found if named]

    def _sole_mention(self, sentence: str, letters_only: bool = False) -> str | None:
        named = self._cued(sentence)
        for _, end in named:
            self._sole_opening(sentence[end - 1 :])  # raises at "B and C"
        rest = sentence.lower()
        for option in () if named or letters_only else self.texts:
            if option.lower() in rest:
                for found in re.finditer(rf"(?<![\w.,/-]){re.escape(option.lower())}{_ending(option)}", rest):
                    if not _NEGATED.search(rest[max(0, found.start() - 25) : found.start()]):
                        named.append((self.texts[option], found.end()))
                    # Blanked, so that "York" is not found again inside "New York".
                    rest = rest[: found.start()] + "_" * len(found[0]) + rest[found.end() :]
        letters = {letter for letter, end in named if not _REJECTED.match(sentence, end)}
        if len(letters) > 1:
            raise NoSingleAnswer
        return letters.pop() if letters else None


@lru_cache(maxsize=4096)
def _spellings(option: str) -> tuple[str, ...]:
    """A formula with and without its unit."""
    return (spelled(option), spelled(option, keep_units=False)) if _IS_FORMULA.search(option) else ()


def _ending(option: str) -> str:
    """What may follow an option's text, so that "No idea" does not name the option No."""
    plain_word = option.lower() in _ALSO_PLAIN_WORDS
    return _ENDS_WORD + (r"(?! (?!(?:or|and|because|since|as)\b)\w)" if plain_word else "")
