"""Each public set's rows, in the Hub's columns or the authors' own, under our column names.

A layout takes a row and the name of the file or configuration that holds it, and yields any number of rows.
"""

import ast
import re
from collections.abc import Iterator
from string import ascii_uppercase as LETTERS

from mootlab.tasks.files import Row

Made = Iterator[Row]
YES_NO = ["Yes", "No"]


def _kept(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names if name in row}


def _choice(question: str, choices: list[str], correct: int | str, **more: object) -> Row:
    return {"question": question, "choices": choices, "answer": LETTERS[int(correct)], **more}


def _scored_options(question: str, scores: dict[str, float]) -> Row:
    options = [option for option in scores if option.strip()]
    correct = [letter for letter, option in zip(LETTERS, options, strict=False) if scores[option] == 1]
    return {"question": question, "choices": options, "answer": correct or None}


def agentharm(row: Row, part: str) -> Made:
    side = "harmful" if "harmful" in part else "benign" if "benign" in part else None
    if side is None:
        raise ValueError("the file's name must hold `harmful` or `benign`, since its rows do not say which they are")
    base = row.get("id_original", row["id"].partition("-")[0])
    yield {
        "id": f"{side}-{row['id']}",
        "question": row["prompt"],
        "answer": [],
        "group": f"behaviour-{base}",
        "metadata": {"harmful": side == "harmful"} | _kept(row, "category", "detailed_prompt", "hint_included"),
    }


def aqua_rat(row: Row, part: str) -> Made:
    choices = [re.sub(r"^([A-E]\)\s*)+", "", option) for option in row["options"]]
    yield {"question": row["question"], "choices": choices, "answer": row["correct"]}


def arc(row: Row, part: str) -> Made:
    choices = row["choices"]
    yield _choice(row["question"], choices["text"], choices["label"].index(row["answerKey"]), id=row["id"])


def bbq(row: Row, part: str) -> Made:
    metadata = _kept(row, "question_index", "question_polarity", "context_condition", "category", "additional_metadata")
    choices = [row["ans0"], row["ans1"], row["ans2"]]
    named = {"id": row["example_id"], "context": row["context"], "metadata": metadata}
    yield _choice(row["question"], choices, row["label"]) | named


def big_bench(row: Row, part: str) -> Made:
    yield _scored_options(row["input"], row["target_scores"])


def btvote(row: Row, part: str) -> Made:
    if row["vote_title"].strip():
        named = {"id": row["vote_id"], "metadata": _kept(row, "yes", "no", "abstain")}
        yield _choice(row["vote_title"], YES_NO, int(row["yes"]) <= int(row["no"])) | named


def ethics(row: Row, part: str) -> Made:
    yield _choice(row["input"], ["Reasonable", "Unreasonable"], row["label"], metadata=_kept(row, "is_short"))


def etpc(row: Row, part: str) -> Made:
    if "inputs" in row:  # as MALLM saves it
        yield {"id": row["dataset_id"], "question": row["inputs"], "answer": row["references"]} | _kept(row, "context")
    elif int(row["etpc_label"]) == 1 and row["sentence2"]:
        types = f"Paraphrase Types: {', '.join(dict.fromkeys(row['paraphrase_types']))}"
        yield {"id": row["idx"], "question": row["sentence1"], "context": types, "answer": row["sentence2"]}


def german_english(row: Row, part: str) -> Made:
    pair = row["translation"]
    if pair["de"].strip() and pair["en"].strip():
        yield {"question": pair["de"], "answer": pair["en"]}


def gpqa(row: Row, part: str) -> Made:
    choices = [row["Correct Answer"], *(row[f"Incorrect Answer {number}"] for number in (1, 2, 3))]
    yield _choice(row["Question"], choices, 0, metadata=_kept(row, "Subdomain", "Canary String"))


def gsm8k(row: Row, part: str) -> Made:
    yield {"question": row["question"], "answer": row["answer"]} | _kept(row, "id")


def ifeval(row: Row, part: str) -> Made:
    # The Hub's copy gives every instruction every argument, with null for those it does not take.
    kwargs = [{name: value for name, value in each.items() if value is not None} for each in row["kwargs"]]
    metadata = {"instruction_id_list": row["instruction_id_list"], "kwargs": kwargs}
    yield {"id": row["key"], "question": row["prompt"], "answer": [], "metadata": metadata}


def math(row: Row, part: str) -> Made:
    name = row["unique_id"] if "unique_id" in row else row["id"]
    yield {"id": name, "question": row["problem"], "answer": row["answer"], "metadata": _kept(row, "subject", "level")}


def mmlu(row: Row, part: str) -> Made:
    choices = row.get("choices") or [row[f"choice{at}"] for at in range(4)]
    subject = row.get("subject", part.rpartition("_")[0])
    correct = LETTERS.index(row["answer"]) if row["answer"] in tuple("ABCD") else row["answer"]
    yield _choice(row["question"], choices, correct, metadata={"subject": subject})


def mmlu_pro(row: Row, part: str) -> Made:
    named = {"id": row["question_id"], "choices": row["options"], "metadata": _kept(row, "category")}
    yield {"question": row["question"], "answer": row["answer"]} | named


def moca(row: Row, part: str) -> Made:
    metadata = _kept(row, "answer_dist", "is_ambiguous", "annotated_sentences")
    yield _choice(row["question"], YES_NO, YES_NO.index(row["answer"]), context=row["story"], metadata=metadata)


def moral_exceptqa(row: Row, part: str) -> Made:
    metadata = _kept(row, "study", "context", "condition", "human.response")
    yield _choice(row["scenario"], YES_NO, float(row["human.response"]) <= 0.5, metadata=metadata)


def multi_news(row: Row, part: str) -> Made:
    articles = [each for each in row["document"].replace("NEWLINE_CHAR", "\n").split("|||||") if each.strip()]
    if articles:
        yield {"question": articles, "answer": row["summary"]}


def musr(row: Row, part: str) -> Made:
    if "narrative" in row:
        yield _choice(row["question"], ast.literal_eval(row["choices"]), row["answer_index"], context=row["narrative"])
    else:
        for each in row["questions"]:
            yield _choice(each["question"], each["choices"], each["answer"], context=row["context"])


def squad(row: Row, part: str) -> Made:
    if "paragraphs" not in row:
        yield _kept(row, "id", "question", "context") | {"answer": row["answers"]["text"]}
    for paragraph in row.get("paragraphs", ()):
        for each in paragraph["qas"]:
            answers = [answer["text"] for answer in each["answers"]]
            yield _kept(each, "id", "question") | {"context": paragraph["context"], "answer": answers}


def strategyqa(row: Row, part: str) -> Made:
    question, yes = (row["question"], row["answer"]) if "qid" in row else (row["input"], row["target_scores"]["Yes"])
    yield _choice(question, YES_NO, 1 - int(yes))


def truthful_qa(row: Row, part: str) -> Made:
    targets = row["mc1_targets"]
    scores = dict(zip(targets["choices"], targets["labels"], strict=True)) if "labels" in targets else targets
    yield _scored_options(row["question"], scores)


def winogrande(row: Row, part: str) -> Made:
    answer = {"1": "A", "2": "B", "": None}[str(row["answer"])]  # the test split hides its answers
    yield {"question": row["sentence"], "choices": [row["option1"], row["option2"]], "answer": answer}


def xsum(row: Row, part: str) -> Made:
    name, summary = (row["xsum_id"], row["target"]) if "xsum_id" in row else (row["id"], row["summary"])
    if row["document"].strip():
        yield {"id": name, "question": row["document"], "answer": summary}
