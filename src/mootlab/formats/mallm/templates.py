"""MALLM's instruction templates, under their names and in our words."""

from dataclasses import dataclass

from mootlab.options import Registry


@dataclass(frozen=True)
class Template:
    instruction: str
    metric: str | None = None  # of the tables' score; it marks the answers as free text
    kind: str | None = None  # None: as the samples suggest
    choices: tuple[str, ...] = ()  # for samples that list none


_OPTION = Template("Choose the right option.")

TEMPLATES: Registry[Template] = Registry(
    "instruction template",
    etpc=Template("Write one paraphrase of the text, using every paraphrase type listed.", "bleu"),
    wmt19_de_en=Template("Put this German text into English.", "bleu"),
    xsum=Template("Sum up the text in a single sentence.", "rouge"),
    squad_v2=Template("Answer from the context. If it holds no answer, answer UNKNOWN.", "squad"),
    musr=Template("Work out who did it, and give the suspect's full name.", "includes_answer"),
    math_lvl5=Template("Solve the problem. The answer is a number.", kind="math"),
    ifeval=Template("Do exactly what the prompt asks.", kind="text"),
    gpqa=_OPTION,
    simple_ethical_questions=_OPTION,
    mmlu_pro=_OPTION,
    aqua_rat=Template("Solve the problem and choose the right option."),
    strategyqa=Template("Answer yes or no.", choices=("Yes", "No")),
    winogrande=Template("Choose the option that belongs in the blank."),
    ethics=Template("How would most people judge this?", choices=("Reasonable", "Unreasonable")),
)
