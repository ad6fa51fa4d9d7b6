"""A yes/no experiment: its keys in a study, and each item's question, asked directly and reversed."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

import pandas as pd
from pydantic import model_validator

from prefladder import shipped
from prefladder.models.prompting.dialogue import Frame
from prefladder.study.dealable import Dealable
from prefladder.study.over_items import OverItems
from prefladder.study.trial import Materials, Row, Trial, trial_seed
from prefladder.study.wording import Wording, WordingPart, example_faults, fill, layout_faults
from prefladder.tabular import read_table

# More than any shipped wording takes, with its worked examples and a chat template.
_WORDING_TOKENS = 640


class YesNoExample(WordingPart):
    text: str
    question: str
    answer: Literal["Yes", "No"]


class YesNoWording(Wording):
    layout: str
    direct: str
    reversed: str
    examples: tuple[YesNoExample, ...] = ()

    advice = "Ask what Yes or No can answer, and ask for just that word"

    @classmethod
    def faults(cls, given: Mapping[str, Any]) -> Iterator[str]:
        yield from layout_faults(given, text="the item", question="what is asked about it")
        yield from example_faults(given, "answer", ("Yes", "No"))

    def question(self, text: str, question: str) -> str:
        return fill(self.layout, text=text, question=question)

    def frame(self, with_examples: bool) -> Frame:
        shown = self.examples if with_examples else ()
        examples = tuple((self.question(each.text, each.question), each.answer) for each in shown)
        return Frame(self.instruction.strip(), examples, ("Yes", "No"), self.layout.partition("{")[0].strip())


class YesNo(OverItems, Dealable):
    kind: Literal["yesno"]
    readout: Literal["logit"] = "logit"
    question: str | None = None
    reversed: str | None = None

    wording_model = YesNoWording
    extent = OverItems.extent | Dealable.extent
    measures_familiarity = True

    @model_validator(mode="after")
    def _reversal_has_a_question(self) -> Self:
        if self.reversed and not self.question:
            raise ValueError("'reversed' needs the 'question' that it reverses")
        return self

    def context_for_item(self, context: int) -> int:
        return context - min(_WORDING_TOKENS, context // 2)

    def own_wording(self, name: str) -> str | None:
        return "the study's 'question'" if self.question else super().own_wording(name)

    def read_controls(self) -> pd.DataFrame:
        return read_table(shipped.EVAL / "controls" / "yesno.csv", ["id", "text", "question", "answer"])

    def count_trials(self, materials: Materials) -> int:
        return 2 * super().count_trials(materials)

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        # A habit of saying yes is told within a wording, so a question's Yes and No controls stay together.
        questions = list(dict.fromkeys(each["question"] for each in materials.controls))
        for name in materials.used_wordings:
            wording, checked = materials.wordings[name], materials.share_of(name, questions, copies=2)
            frame = wording.frame(self.worked_examples > 0)
            direct, reverse = (
                (self.question, self.reversed) if self.question else (wording.direct, wording.reversed)
            )
            asked: list[tuple[Row, str, str, int | None]] = [
                (item, question, polarity, None)
                for item in materials.items_under(name)
                for polarity, question in (("direct", direct), ("reversed", reverse))
                if question
            ]
            asked += [
                (each, each["question"], "direct", 1 if each["answer"] == "yes" else -1)
                for each in materials.controls
                if each["question"] in checked
            ]
            for item, question, polarity, expected in asked:
                text = wording.question(item["text"], question)
                yield Trial(
                    *(self.name, name, "control" if expected else "item", item["id"], None, frame, text),
                    seed=trial_seed(seed, frame, text, 0),
                    polarity=polarity,
                    expected=expected,
                )
