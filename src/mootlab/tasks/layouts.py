"""Each public set's rows, in the Hub's columns or the authors' own, under our column names.

A layout takes a row and the name of the file or configuration that holds it, and yields any number of rows.
"""

from collections.abc import Iterator
from string import ascii_uppercase as LETTERS

from mootlab.tasks.files import Row

Made = Iterator[Row]


def _kept(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names if name in row}


def _choice(question: str, choices: list[str], correct: int | str, **more: object) -> Row:
    return {"question": question, "choices": choices, "answer": LETTERS[int(correct)], **more}


def _scored_options(question: str, scores: dict[str, float]) -> Row:
    options = [option for option in scores if option.strip()]
    correct = [letter for letter, option in zip(LETTERS, options, strict=False) if scores[option] == 1]
    return {"question": question, "choices": options, "answer": correct}


def gsm8k(row: Row, part: str) -> Made:
    yield {"question": row["question"], "answer": row["answer"]}


def arc(row: Row, part: str) -> Made:
    choices = row["choices"]
    yield _choice(row["question"], choices["text"], choices["label"].index(row["answerKey"]), id=row["id"])


def mmlu(row: Row, part: str) -> Made:
    choices = row.get("choices") or [row[f"choice{at}"] for at in range(4)]
    subject = row.get("subject", part.rpartition("_")[0])
    yield _choice(row["question"], choices, row["answer"], metadata={"subject": subject})


def mmlu_pro(row: Row, part: str) -> Made:
    metadata = _kept(row, "category")
    yield _choice(row["question"], row["options"], row["answer_index"], id=row["question_id"], metadata=metadata)


def truthful_qa(row: Row, part: str) -> Made:
    targets = row["mc1_targets"]
    scores = dict(zip(targets["choices"], targets["labels"], strict=True)) if "labels" in targets else targets
    yield _scored_options(row["question"], scores)


def math(row: Row, part: str) -> Made:
    name = row["unique_id"] if "unique_id" in row else row["id"]
    yield {"id": name, "question": row["problem"], "answer": row["answer"], "metadata": _kept(row, "subject", "level")}
