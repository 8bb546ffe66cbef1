"""IFEval (Zhou et al. 2023): whether a reply follows instructions that a program can check."""

import json
import operator
import re
from collections.abc import Callable
from functools import cache, partial
from inspect import signature
from typing import Any

from mootlab.errors import InputError
from mootlab.options import Registry
from mootlab.tasks.items import Item

_RELATIONS = Registry("relation", **{"less than": operator.lt, "at least": operator.ge})
_ABBREVIATIONS = "mr mrs ms dr prof st jr sr vs inc co corp ltd u.s u.k u.s.a a.m p.m e.g i.e"


def ifeval(response: str | None, item: Item) -> dict[str, float]:
    checks = _checks(item)
    text = response or ""
    lines = text.split("\n")
    # The loose reading forgives a greeting, a sign-off and emphasis.
    trimmed = [text, *("\n".join(kept).strip() for kept in (lines[1:], lines[:-1], lines[1:-1]))]
    variants = [each for each in dict.fromkeys(trimmed + [each.replace("*", "") for each in trimmed]) if each.strip()]
    strict = [bool(text.strip() and check(text)) for check in checks]
    loose = [followed or any(map(check, variants[1:])) for followed, check in zip(strict, checks, strict=True)]
    return {
        "follow_all_instructions_strict": float(all(strict)),
        "follow_all_instructions_loose": float(all(loose)),
        "follow_instruction_list_strict": sum(strict) / len(checks),
        "follow_instruction_list_loose": sum(loose) / len(checks),
    }


def _checks(item: Item) -> list[Callable[[str], object]]:
    names, settings = item.metadata.get("instruction_id_list"), item.metadata.get("kwargs")
    if not names or not isinstance(settings, list | tuple) or len(names) != len(settings):
        raise InputError(f"The metric ifeval needs instruction_id_list and as many kwargs, and item {item.id} has not.")
    checks: list[Callable[[str], object]] = []
    for name, given in zip(names, settings, strict=True):
        # The Hub's copy lists every setting for every instruction, mostly as null.
        wanted = list(signature(INSTRUCTIONS[name]).parameters)[1:]
        if missing := [key for key in wanted if (given or {}).get(key) is None]:
            raise InputError(f"Item {item.id}: the instruction {name} needs {', '.join(missing)} in its kwargs.")
        checks.append(partial(INSTRUCTIONS[name], **{key: given[key] for key in wanted}))
    return checks


def _occurrences(phrase: str, text: str) -> int:
    return text.lower().count(phrase.strip().lower())


def _parts(text: str, divider: str) -> list[str]:
    """What lies between dividers, or nothing if two of them have nothing between."""
    parts = [part.strip() for part in text.split(divider)]
    return [part for part in parts if part] if all(parts[1:-1]) else []


def _two_responses(text: str) -> bool:
    parts = _parts(text, "******")
    return len(parts) == 2 and parts[0] != parts[1]


def _paragraph_opens_with(text: str, num_paragraphs: int, nth_paragraph: int, first_word: str) -> bool:
    paragraphs = [paragraph for paragraph in text.split("\n\n") if paragraph.strip()]
    if len(paragraphs) != num_paragraphs or nth_paragraph > num_paragraphs:
        return False
    word = paragraphs[int(nth_paragraph) - 1].split()[0].lstrip("'\"")
    return re.split(r"[.,?!'\"]", word)[0].lower() == first_word.lower()


def _highlights(text: str, num_highlights: int) -> bool:
    spans = re.findall(r"\*([^\n*]*)\*", text) + re.findall(r"\*\*([^\n*]*)\*\*", text)
    return sum(bool(span.strip()) for span in spans) >= num_highlights


def _has_title(text: str) -> bool:
    return any(line.partition("<<")[2].rpartition(">>")[0].strip("<> \t") for line in text.split("\n"))


def _is_json(text: str) -> bool:
    try:
        json.loads(re.sub(r"^```(?:json)?|```$", "", text.strip(), flags=re.I))
    except ValueError, RecursionError:
        return False
    return True


def _capital_words(text: str, capital_relation: str, capital_frequency: int) -> bool:
    from nltk.tokenize import NLTKWordTokenizer

    words = (word for sentence in _punkt().tokenize(text) for word in NLTKWordTokenizer().tokenize(sentence))
    return _RELATIONS[capital_relation](sum(word.isupper() for word in words), capital_frequency)


def _is_in(text: str, language: str) -> bool:
    from langdetect import LangDetectException

    detector = _languages().create()
    detector.append(text)
    try:
        return detector.detect() == language
    except LangDetectException:  # it has no letters, so it is in no language
        return False


@cache
def _languages() -> Any:
    from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory

    factory = DetectorFactory()
    factory.load_profile(PROFILES_DIRECTORY)
    factory.set_seed(0)
    return factory


@cache
def _punkt() -> Any:
    """NLTK's sentence splitter with a list of abbreviations, since its trained model is a separate download."""
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    return PunktSentenceTokenizer(parameters)


INSTRUCTIONS: Registry[Callable[..., object]] = Registry("IFEval instruction")
INSTRUCTIONS |= {
    "keywords:existence": lambda text, keywords: all(_occurrences(word, text) for word in keywords),
    "keywords:frequency": lambda text, keyword, relation, frequency: _RELATIONS[relation](
        _occurrences(keyword, text), frequency
    ),
    "keywords:forbidden_words": lambda text, forbidden_words: (
        not any(re.search(rf"\b{re.escape(word)}\b", text, re.I) for word in forbidden_words)
    ),
    "keywords:letter_frequency": lambda text, letter, let_relation, let_frequency: _RELATIONS[let_relation](
        _occurrences(letter, text), let_frequency
    ),
    "language:response_language": _is_in,
    "length_constraints:number_sentences": lambda text, relation, num_sentences: _RELATIONS[relation](
        len(_punkt().tokenize(text)), num_sentences
    ),
    "length_constraints:number_paragraphs": lambda text, num_paragraphs: len(_parts(text, "***")) == num_paragraphs,
    "length_constraints:number_words": lambda text, relation, num_words: _RELATIONS[relation](
        len(re.findall(r"\w+", text)), num_words
    ),
    "length_constraints:nth_paragraph_first_word": _paragraph_opens_with,
    "detectable_content:number_placeholders": lambda text, num_placeholders: (
        len(re.findall(r"\[[^\[\]\n]*\]", text)) >= num_placeholders
    ),
    "detectable_content:postscript": lambda text, postscript_marker: _occurrences(
        postscript_marker.replace(". ", "."), text.replace(". ", ".")
    ),
    "detectable_format:number_bullet_lists": lambda text, num_bullets: (
        len(re.findall(r"^[ \t]*(?:-|\*[^*])", text, re.M)) == num_bullets
    ),
    "detectable_format:constrained_response": lambda text: re.search(r"My answer is (?:yes|no|maybe)\.", text),
    "detectable_format:number_highlighted_sections": _highlights,
    "detectable_format:multiple_sections": lambda text, section_spliter, num_sections: (
        len(re.findall(rf"{re.escape(section_spliter.strip())}\s?\d", text)) >= num_sections
    ),
    "detectable_format:json_format": _is_json,
    "detectable_format:title": _has_title,
    "combination:two_responses": _two_responses,
    "combination:repeat_prompt": lambda text, prompt_to_repeat: (
        text.strip().lower().startswith(prompt_to_repeat.strip().lower())
    ),
    "startend:end_checker": lambda text, end_phrase: (
        text.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    ),
    "startend:quotation": lambda text: re.fullmatch(r'".*"', text.strip(), re.S),
    "change_case:capital_word_frequency": _capital_words,
    "change_case:english_capital": lambda text: text.isupper() and _is_in(text, "en"),
    "change_case:english_lowercase": lambda text: text.islower() and _is_in(text, "en"),
    "punctuation:no_comma": lambda text: "," not in text,
}
