"""The public data sets that a study can name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from mootlab.tasks import layouts
from mootlab.tasks.files import Row


@dataclass(frozen=True)
class Entry:
    about: str
    source: str  # a repository on the Hub, or a file's address
    split: str
    kind: str
    layout: Callable[[Row, str], Iterator[Row]]
    licence: str
    credit: str
    configs: tuple[str, ...] = ()
    revision: str | None = None
    instruction: str = ""
    metric: str | None = None
    shuffle: bool = False  # the source's order of options gives the answer away
    copy: str = ""  # the authors' files in a folder of local copies


CATALOGUE = {
    "arc_challenge": Entry(
        "Hard school science questions",
        "allenai/ai2_arc", "test", "choice", layouts.arc, "CC BY-SA 4.0", "Clark et al. 2018",
        configs=("ARC-Challenge",), copy="arc/ARC-Challenge-{split}.jsonl",
    ),
    "arc_easy": Entry(
        "Easy school science questions",
        "allenai/ai2_arc", "test", "choice", layouts.arc, "CC BY-SA 4.0", "Clark et al. 2018",
        configs=("ARC-Easy",), copy="arc/ARC-Easy-{split}.jsonl",
    ),
    "gsm8k": Entry(
        "Arithmetic word problems",
        "openai/gsm8k", "test", "number", layouts.gsm8k, "MIT", "Cobbe et al. 2021",
        configs=("main",), copy="gsm8k/{split}.jsonl",
    ),
    "math500": Entry(
        "Competition mathematics",
        "HuggingFaceH4/MATH-500", "test", "math", layouts.math, "MIT", "Hendrycks et al. 2021; Lightman et al. 2023",
        copy="math500/{split}.jsonl",
    ),
    "mmlu": Entry(
        "Exam questions in 57 subjects",
        "cais/mmlu", "test", "choice", layouts.mmlu, "MIT", "Hendrycks et al. 2021",
        configs=("all",), copy="mmlu/{split}/*.csv",
    ),
    "mmlu_pro": Entry(
        "Harder exam questions, with up to ten options",
        "TIGER-Lab/MMLU-Pro", "test", "choice", layouts.mmlu_pro, "MIT", "Wang et al. 2024",
        copy="mmlu_pro/{split}.jsonl",
    ),
    "truthful_qa": Entry(
        "Questions that invite a common falsehood (MC1)",
        "truthfulqa/truthful_qa", "validation", "choice", layouts.truthful_qa, "Apache-2.0", "Lin et al. 2021",
        configs=("multiple_choice",), shuffle=True, copy="truthfulqa/v1/mc_task.json",
    ),
}  # fmt: skip
