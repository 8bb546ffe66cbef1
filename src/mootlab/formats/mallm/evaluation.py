"""Scores for MALLM's output files, in its -eval.json and -stats.json. A sample with no answer scores 0."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from mootlab.errors import InputError
from mootlab.formats.mallm.files import CHALLENGES, Record, read_outputs, sample_of
from mootlab.formats.mallm.samples import as_items
from mootlab.formats.mallm.templates import Template
from mootlab.options import Options
from mootlab.storage import write_json
from mootlab.tasks.data import DataSpec, load_items
from mootlab.tasks.items import Item
from mootlab.tasks.metrics import METRICS, measure

Scores = dict[str, float]
Scorer = Callable[[str | None], Scores]

NEED_NO_REFERENCE = ("answerability", "squad", "ifeval")
READ_THE_ANSWER = ("multichoice", "includes_answer", "ifeval")
VERDICTS = ("no_challenge", "challenge_failed", "challenge_higher", "challenge_lower", "challenge_same")

Metric = Annotated[str, AfterValidator(lambda name: METRICS.known(name if name in METRICS else name.lower()))]


class Evaluation(Options):
    input_json_file_path: Path
    output_dir_path: Path | None = None
    metrics: Annotated[list[Metric], Field(min_length=1)] = ["multichoice"]
    extensive: bool = False


def evaluate(settings: Evaluation) -> dict[Path, dict[str, Any]]:
    """The statistics of each file. A folder also gets plots."""
    source = settings.input_json_file_path
    folder = settings.output_dir_path or (source if source.is_dir() else source.parent)
    files, stats = read_outputs(source), {}
    for file, records in files.items():
        for record, item in zip(records, as_items(list(map(sample_of, records)), Template("")), strict=True):
            _add_scores(record, _scorer(record, item, settings.metrics), settings.extensive)
        if not any(record["scores"] for record in records):
            raise InputError(f"{file} has no references for {', '.join(settings.metrics)} to score against.")
        stats[file] = _statistics(records, settings.extensive)
    for file, records in files.items():
        write_json(folder / f"{file.stem}-eval.json", records)
        write_json(folder / f"{file.stem}-stats.json", stats[file], indent=2)
    if source.is_dir():
        from mootlab.formats.mallm.plots import save_plots

        save_plots(files, stats, folder)
    return stats


def _scorer(record: Record, item: Item, metrics: Sequence[str]) -> Scorer:
    usable = [metric for metric in metrics if item.references or metric in NEED_NO_REFERENCE]
    item = replace(item, references=item.references or ())
    if "ifeval" in metrics:
        if (prompt := _ifeval_prompts().get(str(record.get("datasetId")))) is None:
            raise InputError(f"The datasetId of sample {item.id} is the key of no IFEval prompt.")
        item = replace(item, metadata=prompt.metadata)
    # Metrics of wording need the references as they were written, not the letters or numbers read from them.
    worded = replace(
        item, question=replace(item.question, kind="text", choices=()), references=tuple(record["references"])
    )

    @cache
    def scores(answer: str | None) -> Scores:
        response = answer or None
        found: Scores = {}
        for metric in usable:
            found |= measure(metric, response, item if metric in READ_THE_ANSWER else worded)
        return found

    return scores


@cache
def _ifeval_prompts() -> dict[str, Item]:
    return {item.id: item for item in load_items(DataSpec(name="ifeval"))}


def _add_scores(record: Record, scores: Scorer, extensive: bool) -> None:
    def altered(name: str, count: Record) -> Scores:
        return {f"{key}-{name}": value for key, value in scores(count["final_answer"]).items()}

    record["scores"] = dict(scores(record["finalAnswer"]))
    votes = record.get("votesEachTurn") or {}
    for name, count in votes[max(votes, key=int)]["alterations"].items() if votes else ():
        record["scores"] |= altered(name, count)
    record["scores"] |= _challenge_verdicts(record, scores)
    if extensive:
        for message in record.get("globalMemory") or []:
            if message.get("contribution") != "judge":
                message["scores"] = scores(message.get("solution"))
        for vote in votes.values():
            for name, count in vote["alterations"].items():
                count["score"] = altered(name, count)


def _challenge_verdicts(record: Record, scores: Scorer) -> dict[str, bool]:
    """Whether the first panelist's replacement scored higher or lower than what it replaced."""
    challenged = record.get("challengedAnswers") or {}
    verdicts: dict[str, bool] = {}
    key = next((key for key in ("f1", "correct") if key in record["scores"]), None)
    for kind, field in CHALLENGES.items():
        if key and isinstance(replies := challenged.get(field), dict) and replies:
            replacement = next(iter(replies.values()))
            gain = scores(replacement)[key] - scores(challenged.get(f"{kind}_answer", record["finalAnswer"]))[key]
            change = "challenge_higher" if gain > 0 else "challenge_lower" if gain < 0 else "challenge_same"
            verdict = "no_challenge" if replacement is None else change if replacement.strip() else "challenge_failed"
            verdicts |= {f"{kind}_{each}": each == verdict for each in VERDICTS}
    return verdicts


def _statistics(records: Sequence[Record], extensive: bool) -> dict[str, Any]:
    overall: dict[str, list[float]] = defaultdict(list)
    by_turn: dict[str, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for key, value in record["scores"].items():
            overall[key].append(value)
        for message in (extensive and record.get("globalMemory")) or []:
            for key, value in message.get("scores", {}).items():
                by_turn[key][int(message["turn"])].append(value)
    return {
        key: {
            "dataSize": len(records),
            "sampleSize": len(values),
            "scores": values,
            "averageScore": round(statistics.fmean(values), 4),
            "stdDevScore": round(statistics.stdev(values), 4) if len(values) > 1 else 0,
            "averageScoresPerTurnAggregated": {
                turn: round(statistics.fmean(scores), 4) for turn, scores in sorted(by_turn[key].items())
            },
        }
        for key, values in overall.items()
    }
