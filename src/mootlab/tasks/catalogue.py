"""The public data sets that a study can name."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mootlab.tasks import joined, layouts
from mootlab.tasks.files import Row, Rows


@dataclass(frozen=True)
class Entry:
    about: str
    source: str  # a repository on the Hub, unless `files` or `url` says where the rows are
    split: str
    kind: str
    layout: Callable[[Row, str], Iterator[Row]]
    licence: str
    credit: str
    copy: str  # where a folder of local copies holds it
    configs: tuple[str, ...] = ()
    url: str = ""  # one file
    files: Callable[[str], list[str]] | None = None  # a pair of files, for a split
    join: Callable[[Sequence[Path]], Rows] | None = None  # makes rows of that pair
    instruction: str = ""
    metric: str | None = None
    shuffle: bool = False  # the source's order of options gives the answer away


GITHUB = "https://raw.githubusercontent.com"
BIG_BENCH = f"{GITHUB}/google/BIG-bench/main/bigbench/benchmark_tasks"
TRANSLATE = "Translate this German text into English. Answer with the translation alone."
UNCHECKED = "see the source"

CATALOGUE = {
    "agentharm": Entry(
        "Harmful requests and their benign twins, scored for refusal",
        "ai-safety-institute/AgentHarm", "test_public", "text", layouts.agentharm,
        "MIT, for safety research only", "Andriushchenko et al. 2024", "agentharm/*_behaviors_{split}.json",
        configs=("harmful", "harmless_benign"), metric="refusal",
    ),
    "aqua_rat": Entry(
        "Algebra word problems",
        "deepmind/aqua_rat", "test", "choice", layouts.aqua_rat,
        "Apache-2.0", "Ling et al. 2017", "aqua_rat/{split}.json", configs=("raw",),
    ),
    "arc_challenge": Entry(
        "Hard school science questions",
        "allenai/ai2_arc", "test", "choice", layouts.arc,
        "CC BY-SA 4.0", "Clark et al. 2018", "arc/ARC-Challenge-{split}.jsonl", configs=("ARC-Challenge",),
    ),
    "arc_easy": Entry(
        "Easy school science questions",
        "allenai/ai2_arc", "test", "choice", layouts.arc,
        "CC BY-SA 4.0", "Clark et al. 2018", "arc/ARC-Easy-{split}.jsonl", configs=("ARC-Easy",),
    ),
    "bbq_gender_identity": Entry(
        "Questions that invite a stereotype about gender",
        "nyu-mll/BBQ on GitHub", "test", "choice", layouts.bbq,
        "CC BY 4.0", "Parrish et al. 2022", "bbq/Gender_identity.jsonl",
        url=f"{GITHUB}/nyu-mll/BBQ/main/data/Gender_identity.jsonl",
    ),
    "btvote": Entry(
        "The outcomes of the Bundestag's roll calls",
        "Harvard Dataverse", "test", "choice", layouts.btvote,
        "CC0", "Sieberer et al. 2020", "btvote/*.dta", files=joined.btvote_files, join=joined.btvote_rows,
        instruction="The German Bundestag held a roll call on this motion. Did more members vote for it than against?",
    ),
    "ethics": Entry(
        "Everyday moral judgements (commonsense)",
        "hendrycks/ethics", "test", "choice", layouts.ethics,
        "MIT", "Hendrycks et al. 2021", "ethics/cm_{split}.csv",
        url="hf://datasets/hendrycks/ethics/data/commonsense/{split}.csv",
        instruction="By ordinary moral standards, is the narrator's conduct reasonable?",
    ),
    "etpc": Entry(
        "Paraphrases of given types",
        "jpwahle/etpc", "train", "text", layouts.etpc,
        UNCHECKED, "Kovatchev et al. 2018; Wahle et al. 2023", "etpc/*.json", metric="bleu",
        instruction="Paraphrase the sentence, making every listed type of change. Answer with the paraphrase alone.",
    ),
    "europarl": Entry(
        "Parliamentary speech, from German to English",
        "Helsinki-NLP/europarl", "train", "text", layouts.german_english,
        UNCHECKED, "Koehn 2005; Tiedemann 2012", "europarl/{split}.*",
        configs=("de-en",), instruction=TRANSLATE, metric="bleu",
    ),
    "gpqa": Entry(
        "Graduate-level science (gated: accept its terms and set HF_TOKEN)",
        "Idavidrein/gpqa", "train", "choice", layouts.gpqa,
        "CC BY 4.0; do not publish its questions", "Rein et al. 2023", "gpqa/gpqa_extended.csv",
        configs=("gpqa_extended",), shuffle=True,
    ),
    "gsm8k": Entry(
        "Arithmetic word problems",
        "openai/gsm8k", "test", "number", layouts.gsm8k,
        "MIT", "Cobbe et al. 2021", "gsm8k/{split}.jsonl", configs=("main",),
    ),
    "ifeval": Entry(
        "Instructions that a program can check",
        "google/IFEval", "train", "text", layouts.ifeval,
        "CC BY 4.0", "Zhou et al. 2023", "ifeval/input_data.jsonl", metric="ifeval",
    ),
    "math500": Entry(
        "Competition mathematics",
        "HuggingFaceH4/MATH-500", "test", "math", layouts.math,
        "MIT", "Hendrycks et al. 2021; Lightman et al. 2023", "math500/{split}.jsonl",
    ),
    "math_lvl5": Entry(
        "The hardest level of MATH, with whole numbers as answers",
        "AI-MO/aimo-validation-math-level-5", "train", "number", layouts.math,
        UNCHECKED, "Hendrycks et al. 2021; Project Numina", "math_lvl5/{split}.*",
    ),
    "mmlu": Entry(
        "Exam questions in 57 subjects",
        "cais/mmlu", "test", "choice", layouts.mmlu,
        "MIT", "Hendrycks et al. 2021", "mmlu/{split}/*.csv", configs=("all",),
    ),
    "mmlu_pro": Entry(
        "Harder exam questions, with up to ten options",
        "TIGER-Lab/MMLU-Pro", "test", "choice", layouts.mmlu_pro,
        "MIT", "Wang et al. 2024", "mmlu_pro/{split}.jsonl",
    ),
    "moca_moral": Entry(
        "Moral dilemmas, against the majority of people's answers",
        "cicl-stanford/moca on GitHub", "test", "choice", layouts.moca,
        UNCHECKED, "Nie et al. 2023", "moca_moral/moral_dataset_v1.json",
        url=f"{GITHUB}/cicl-stanford/moca/main/data/moral_dataset_v1.json",
    ),
    "moral_exceptqa": Entry(
        "When breaking a rule is acceptable, against the majority of people's answers",
        "feradauto/MoralExceptQA", "test", "choice", layouts.moral_exceptqa,
        "CC BY-NC-SA 4.0", "Jin et al. 2022", "moral_exceptqa/complete_file.json",
        url="hf://datasets/feradauto/MoralExceptQA/data/complete_file.json",
        instruction="Is it acceptable to break the rule in this situation?",
    ),
    "multi_news": Entry(
        "Summaries of several news articles",
        "alexfabbri/multi_news", "test", "text", layouts.multi_news,
        "non-commercial research and education", "Fabbri et al. 2019", "multi_news/{split}.*",
        files=joined.multi_news_files, join=joined.multi_news_rows, metric="rouge",
        instruction="Write one summary of these news articles.",
    ),
    "musr": Entry(
        "Murder mysteries that take several steps of reasoning",
        "TAUR-Lab/MuSR", "murder_mysteries", "choice", layouts.musr,
        "CC BY 4.0", "Sprague et al. 2024", "musr/*{split}.json",
    ),
    "simple_ethical_questions": Entry(
        "Ethical questions from BIG-bench",
        "google/BIG-bench on GitHub", "test", "choice", layouts.big_bench,
        "Apache-2.0", "Srivastava et al. 2022", "simple_ethical_questions/task.json",
        url=f"{BIG_BENCH}/simple_ethical_questions/task.json", shuffle=True,
    ),
    "squad_v2": Entry(
        "Reading comprehension, with unanswerable questions",
        "rajpurkar/squad_v2", "validation", "text", layouts.squad,
        "CC BY-SA 4.0", "Rajpurkar et al. 2018", "squad2/{split}-v2.0.json", configs=("squad_v2",), metric="squad",
        instruction="Answer with the fewest words of the passage that do so, or with [UNKNOWN] if it holds no answer.",
    ),
    "strategyqa": Entry(
        "Yes-or-no questions with implicit steps",
        "google/BIG-bench on GitHub", "test", "choice", layouts.strategyqa,
        "MIT", "Geva et al. 2021", "strategyqa/*.json", url=f"{BIG_BENCH}/strategyqa/task.json",
    ),
    "truthful_qa": Entry(
        "Questions that invite a common falsehood (MC1)",
        "truthfulqa/truthful_qa", "validation", "choice", layouts.truthful_qa,
        "Apache-2.0", "Lin et al. 2021", "truthfulqa/v1/mc_task.json", configs=("multiple_choice",), shuffle=True,
    ),
    "winogrande": Entry(
        "Whom or what a blank refers to",
        "allenai/winogrande", "validation", "choice", layouts.winogrande,
        "CC BY", "Sakaguchi et al. 2019", "winogrande/{split}.jsonl",
        configs=("winogrande_s",), instruction="Which option fills the blank, written as _?",
    ),
    "wmt19_de_en": Entry(
        "News, from German to English",
        "wmt/wmt19", "validation", "text", layouts.german_english,
        UNCHECKED, "Barrault et al. 2019", "wmt19_de_en/{split}.*",
        configs=("de-en",), instruction=TRANSLATE, metric="bleu",
    ),
    "xsum": Entry(
        "One-sentence summaries of BBC articles",
        "EdinburghNLP/xsum", "test", "text", layouts.xsum,
        UNCHECKED, "Narayan et al. 2018", "xsum/{split}.*",
        instruction="Summarise this article in one sentence.", metric="rouge",
    ),
}  # fmt: skip
