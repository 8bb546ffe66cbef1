"""MALLM's input samples, from a file or the Hub, as items."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Annotated, Any

from pydantic import Field

from mootlab.errors import InputError, unknown
from mootlab.formats.mallm.config import Config
from mootlab.formats.mallm.templates import Template
from mootlab.options import Options
from mootlab.seeds import digest
from mootlab.tasks.files import read_rows
from mootlab.tasks.hub import hub_rows
from mootlab.tasks.items import Item, Question

FREE_TEXT_METRIC = "squad"  # token F1, where nothing says how free text is to be scored

_OPTION = re.compile(r"([A-Z])\)\s*(\S.*)")
_LETTER = re.compile(r"([A-Z])(?:\).*|[.:](?:\s.*)?)?", re.S)
_NUMBER = re.compile(r"(?:.*####)?\s*(-?\d[\d,]*(?:\.\d+)?)\s*", re.S)  # GSM8K gives its working first


class Sample(Options):
    example_id: str
    dataset_id: str | None = None
    inputs: Annotated[list[str], Field(min_length=1)]
    context: list[str] | None = None
    references: list[str]
    metadata: dict[str, Any] | None = None


def load_samples(config: Config) -> list[Sample]:
    path = Path(config.input_json_file_path)
    if path.is_file():
        samples = [Sample.parse(row, place) for place, row in read_rows(path)]
    elif config.hf_dataset_input_column and path.suffix != ".json":
        samples = _from_hub(config)
    else:
        raise InputError(f"There is no file {path}. A data set on the Hub needs hf_dataset_input_column.")
    if not samples:
        raise InputError(f"{path} holds no samples.")
    name, times = Counter(sample.example_id for sample in samples).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path}: {times} samples have the example_id {name!r}.")
    if config.shuffle_input_samples:
        samples.sort(key=lambda sample: digest("shuffle", sample.example_id))
    return samples


def _from_hub(config: Config) -> list[Sample]:
    rows, _ = hub_rows(config.input_json_file_path, config.hf_dataset_version, config.hf_dataset_split, None)
    named = {
        "inputs": config.hf_dataset_input_column,
        "references": config.hf_dataset_reference_column,
        "context": config.hf_dataset_context_column,
    }
    columns = {part: column for part, column in named.items() if column}
    samples = []
    for number, (place, row) in enumerate(rows):
        if missing := [column for column in columns.values() if column not in row]:
            raise InputError(f"{place}: {unknown('column', missing[0], row)}")
        cells = {part: row[column] for part, column in columns.items() if row[column] not in (None, "", [])}
        if cells.keys() >= columns.keys() - {"context"}:
            parts = {part: cell if isinstance(cell, list) else [cell] for part, cell in cells.items()}
            samples.append(Sample.parse({"example_id": number, "references": []} | parts, place))
    return samples


def as_items(samples: Sequence[Sample], template: Template) -> list[Item]:
    """The kind of answer is judged from all the samples, so that it gives no single reference away."""
    references = [reference.strip() for sample in samples for reference in sample.references]

    def all_are(pattern: re.Pattern[str]) -> bool:
        return bool(references) and all(map(pattern.fullmatch, references))

    lettered = template.kind is None and all_are(_LETTER)
    numeric = not (template.kind or template.metric) and all_are(_NUMBER)
    kind = template.kind or ("choice" if lettered else "number" if numeric else "text")
    metric = template.metric or (FREE_TEXT_METRIC if kind == "text" else None)
    form = _LETTER if lettered else _NUMBER if numeric else None
    highest = max(["B", *(reference[0] for reference in references if lettered)])
    unanswerable = metric in ("squad", "answerability") and bool(references or template.metric)

    def item(sample: Sample) -> Item:
        text, context = numbered(sample.inputs), "\n".join(sample.context or [])
        question = Question(sample.example_id, text, kind, (), context, template.instruction)
        given = tuple(form.sub(r"\1", each.strip(), count=1) if form else each for each in sample.references)
        if lettered:
            question = _with_options(question, template, highest)
            if max(given, default="A") > LETTERS[len(question.choices) - 1]:
                raise InputError(f"Sample {sample.example_id}: the reference {max(given)} is not among its options.")
        metadata = {key: value for key, value in (sample.metadata or {}).items() if key != "metric"}
        metadata |= {"metric": metric} if metric else {}
        return Item(question, given if given or unanswerable else None, metadata=metadata)

    return list(map(item, samples))


def numbered(inputs: Sequence[str]) -> str:
    return inputs[0] if len(inputs) == 1 else "\n".join(f"{number}) {text}" for number, text in enumerate(inputs, 1))


def _with_options(question: Question, template: Template, highest: str) -> Question:
    """MALLM lists options in the last lines of the input, as `A) text`. Failing that, bare letters stand in."""
    lines = question.text.rstrip().splitlines()
    start = max((number for number, line in enumerate(lines) if line.lstrip().startswith("A)")), default=len(lines))
    found = [_OPTION.fullmatch(line.strip()) for line in lines[start:] if line.strip()]
    options = [option[2] for option, letter in zip(found, LETTERS, strict=False) if option and option[1] == letter]
    if len(options) == len(found) > 1:
        return replace(question, text="\n".join(lines[:start]).rstrip(), choices=tuple(options))
    last = max([highest, *re.findall(r"(?<!\S)([A-J])\)", f"{question.instruction} {question.text}")])
    return replace(question, choices=template.choices or tuple(LETTERS[: LETTERS.index(last) + 1]))
