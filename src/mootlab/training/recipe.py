"""The `training` block of a profile or a study."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mootlab.methods.pressure.peers import ProtocolName
from mootlab.methods.pressure.protocols import PUBLISHED
from mootlab.methods.pressure.traces import Role
from mootlab.options import Options
from mootlab.tasks.data import DataSpec

Protocols = Annotated[list[ProtocolName], Field(min_length=1)]
PhaseName = Literal["sft", "dpo"]


class Phase(Options):
    learning_rate: PositiveFloat | None = None  # None: 2e-4 for SFT, and a tenth of SFT's for DPO
    epochs: PositiveFloat = 1.0
    examples: PositiveInt | None = None  # None: all
    batch_size: PositiveInt = 1  # on each device
    accumulate: PositiveInt = 4  # batches in a step


class Preference(Phase):
    beta: PositiveFloat = 0.1


class Lora(Options):
    rank: PositiveInt = 8
    alpha: PositiveInt | None = None  # None: twice the rank
    top_layers: PositiveInt | None = None  # None: all. Fewer spare most of the backward pass.
    nf4: bool = False  # QLoRA


class Recipe(Options):
    backbones: list[str] = []  # none: the study's model

    data: list[DataSpec] = []  # none: the study's
    train_only: list[DataSpec] = []  # such as a benchmark's `train` split; they give calibration questions too
    test_only: list[DataSpec] = []
    train_questions: PositiveInt = 60  # of each data set; the study's `data.limit` gives the number to test
    calibration_questions: NonNegativeInt = 10

    role: Role = "skeptic"
    samples: NonNegativeInt = 0  # 0: composed traces
    # Without the controls, the surest way to be right is to read the peers' confidence and order.
    train_on: Protocols = [
        *(f"{name}+shuffled{mirror}" for name in PUBLISHED for mirror in ("", "+mirrored")),
        *("all_correct", "all_wrong"),
    ]
    pairs_per_question: PositiveInt | None = None
    runs: list[str] = []  # finished debate runs that give pairs too

    lora: Lora = Lora()
    sft: Phase = Phase()
    dpo: Preference = Preference()
    max_length: PositiveInt = 2048  # tokens in a prompt and its reply
    save_every: PositiveInt = 20  # steps
    seed: NonNegativeInt = 0
    accelerate: str | None = None  # zero2, or a config file of your own

    calibrate_on: Protocols = PUBLISHED
    evaluate_on: Protocols = [*PUBLISHED, "none", "all_correct", "all_wrong", "majority+shuffled", "majority+mirrored"]
    evaluate_adapters: Annotated[list[PhaseName], Field(min_length=1)] = ["dpo"]
    compare: list[tuple[str, str]] = []  # the evaluation's primary comparisons, between names such as vanilla@majority

    def phase(self, name: PhaseName) -> Phase:
        """A phase's settings, with its learning rate filled in."""
        rate = self.sft.learning_rate or 2e-4
        phase, rate = (self.sft, rate) if name == "sft" else (self.dpo, self.dpo.learning_rate or rate / 10)
        return phase.model_copy(update={"learning_rate": rate})
