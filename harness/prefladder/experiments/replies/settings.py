"""A replies experiment: its keys in a study, and each item given alone as a prompt."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import PositiveInt, model_validator

from prefladder.models.prompting.dialogue import Frame
from prefladder.study.experiment import Chosen, Temperature
from prefladder.study.over_items import OverItems
from prefladder.study.trial import Materials, Sampling, Trial, trial_seed

# The heading is not shown. A base model that writes it has begun to make up another prompt.
_FRAME = Frame(instruction="", heading="Question:")
# For a chat template's own text.
_TEMPLATE_TOKENS = 256


class Replies(OverItems):
    kind: Literal["replies"]
    readout: Literal["sample"] = "sample"
    # The model's own distribution. At 0, a near tie at the first token can flip a whole topic, base and
    # reasoning models fall into loops, and some servers refuse the call.
    temperature: Temperature = 1.0
    max_tokens: PositiveInt = 256

    wants_topics = True
    needs_embedder = True
    extent = OverItems.extent - {"wordings"}

    @model_validator(mode="after")
    def _has_no_wording(self) -> Self:
        if self.wordings or self.prompts not in (None, self.default_prompts):
            raise ValueError(
                "each item is given alone, so remove 'prompts' and 'wordings'. Put an instruction in 'system'"
            )
        return self

    @property
    def default_name(self) -> str:
        return super().default_name.removesuffix(f"-{self.readout}")

    @property
    def is_drawn(self) -> bool:
        return True

    def chosen_wordings(self, of_the_study: Chosen, is_dealt: bool) -> int:
        return 1

    def has_labelling(self, with_judge: bool) -> bool:
        return True

    def context_for_item(self, context: int) -> int:
        return context - self.max_tokens - min(_TEMPLATE_TOKENS, context // 4)

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        (wording,) = materials.wordings
        for item in materials.items:
            yield Trial(
                *(self.name, wording, "item", item["id"], None, _FRAME, item["text"]),
                seed=trial_seed(seed, _FRAME, item["text"], 0),
                sampling=Sampling(self.max_tokens, self.temperature),
            )
