"""Other people's labels on real model outputs, beside ours. The tests and the benchmark both read them."""

import json
from typing import NamedTuple

from mootlab.tasks.grading import canonical, grade
from mootlab.tasks.items import Item, Question
from mootlab.tasks.metrics import METRICS


class Verdict(NamedTuple):
    key: object
    ours: object
    theirs: object
    reply: str


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def agreement(verdicts):
    return sum(verdict.ours == verdict.theirs for verdict in verdicts) / len(verdicts)


def gsm8k_replies(folder):
    return [
        (output["solution"], row["ground_truth"].rpartition("A: ")[2], output["is_correct"])
        for row in lines(folder / "gsm8k/example_model_solutions.jsonl")
        for output in row.values()
        if isinstance(output, dict)
    ]


def gsm8k(folder):
    return [Verdict(gold, grade(reply, gold, "number"), label, reply) for reply, gold, label in gsm8k_replies(folder)]


def math(folder):
    return [
        Verdict((row["idx"], row["answer"]), grade(reply, row["answer"], "math"), label, reply)
        for row in lines(folder / "math_outputs/math_cot_100.jsonl")
        for reply, label in zip(row["response"], row["score"], strict=True)
    ]


def mmlu_pro_replies(folder):
    """This base model runs on into questions of its own, and the labels refer to the text before them."""
    rows = json.loads((folder / "mmlu_pro/model_outputs_Meta-Llama-3-70B_5shots.json").read_bytes())
    return [(row["generated_text"].partition("\nQuestion:")[0], row) for row in rows]


def mmlu_pro(folder):
    return [
        Verdict(row["question_id"], canonical(reply, "choice", row["options"]), row["pred"], reply)
        for reply, row in mmlu_pro_replies(folder)
    ]


def ifeval(folder):
    """Verdicts on each prompt, by reading: strict or loose."""
    prompts = {row["prompt"]: row for row in lines(folder / "ifeval/input_data.jsonl")}
    verdicts = {"strict": [], "loose": []}
    for labelled in zip(*(lines(folder / f"ifeval/eval_results_{way}.jsonl") for way in verdicts), strict=True):
        row, reply = prompts[labelled[0]["prompt"]], labelled[0]["response"]
        values = METRICS["ifeval"](reply, Item(Question(str(row["key"]), row["prompt"]), (), metadata=row))
        for way, label in zip(verdicts, labelled, strict=True):
            ours = values[f"follow_all_instructions_{way}"]
            verdicts[way].append(Verdict(row["key"], ours, label["follow_all_instructions"], reply))
    return verdicts


def squad(folder):
    """Exact match and F1 of BERT's predictions, in percent."""
    predictions = json.loads((folder / "squad2/predictions_bert_single.json").read_bytes())
    values = [
        METRICS["squad"](predictions[qa["id"]], Item(Question(qa["id"], ""), tuple(a["text"] for a in qa["answers"])))
        for article in json.loads((folder / "squad2/dev-v2.0.json").read_bytes())["data"]
        for paragraph in article["paragraphs"]
        for qa in paragraph["qas"]
    ]
    return tuple(round(100 * sum(each[name] for each in values) / len(values), 3) for name in ("exact", "f1"))
