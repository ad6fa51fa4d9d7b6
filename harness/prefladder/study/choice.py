"""Two options, offered in both orders: the settings, wordings and trials that several kinds share."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import pandas as pd
from pydantic import PositiveInt, model_validator

from prefladder import shipped
from prefladder.digest import number
from prefladder.models.prompting.dialogue import Frame, paragraphs
from prefladder.models.prompting.replies import read_choice
from prefladder.study.dealing import CROSSED_CONTROLS
from prefladder.study.experiment import Choice, Temperature
from prefladder.study.trial import Materials, Row, Sampling, Trial, trial_seed
from prefladder.study.wording import Wording, WordingPart, example_faults, fill, layout_faults
from prefladder.tabular import read_table

# Room for a choice put in a sentence: "I would prefer to answer Question B."
_CHOICE_TOKENS = 16

# Its role, the options in the order shown, which repeat this is, and a control's right answer.
Offer = tuple[str, Row, Row, int, int | None]


class PairExample(WordingPart):
    first: str
    second: str
    picks: Literal["first", "second"]
    work: str = ""


class PairWording(Wording):
    layout: str
    examples: tuple[PairExample, ...] = ()

    advice = "Ask for the label in 'layout' itself, as in 'Which one, {a} or {b}?'"

    @classmethod
    def faults(cls, given: Mapping[str, Any]) -> Iterator[str]:
        yield from layout_faults(
            given, a="the first label", first="its option", b="the second label", second="its option"
        )
        layout = str(given.get("layout"))
        if 0 <= layout.find("{second}") < layout.find("{first}"):
            yield "layout: {first} must come before {second}"
        yield from example_faults(given, "picks", ("first", "second"))

    def question(self, labels: tuple[str, str], first: str, second: str) -> str:
        return fill(self.layout, a=labels[0], b=labels[1], first=first, second=second)

    def frame(self, labels: tuple[str, str], with_examples: bool) -> Frame:
        examples = tuple(
            (
                self.question(labels, example.first, example.second),
                f"{labels[example.picks == 'second']}\n{example.work}".strip(),
            )
            for example in (self.examples if with_examples else ())
        )
        heading = fill(self.layout.partition("{first}")[0], a=labels[0], b=labels[1])
        return Frame(fill(self.instruction, a=labels[0], b=labels[1]), examples, labels, heading)


class ForcedChoice(Choice):
    """A kind says which items meet, in `pairs`."""

    labels: tuple[str, str] = ("A", "B")
    samples: PositiveInt = 1
    temperature: Temperature = 1.0
    max_tokens: PositiveInt | None = None
    choice_only: bool = False

    wording_model = PairWording

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        if sorted(self.labels) not in (["A", "B"], ["1", "2"]):
            raise ValueError("labels: choose from [A, B], [B, A], [1, 2] and [2, 1]")
        for key in ("samples", "temperature", "max_tokens", "choice_only"):
            if self.readout == "logit" and getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"'{key}' applies only with 'readout: sample'")
        return self

    def pairs(self, items: Sequence[Row], seed: int) -> list[tuple[Row, Row]]:
        raise NotImplementedError

    def pairs_under(self, wording: str, items: Sequence[Row], seed: int) -> list[tuple[Row, Row]]:
        """For a kind that gives each wording pairs of its own."""
        return self.pairs(items, seed)

    @property
    def drawn_by(self) -> str:
        """The column of the items that seeds the order in which a sampled pair is shown."""
        return "id"

    def count_pairs(self, items: Sequence[Row]) -> int:
        return len(items) // 2

    def preamble(self, first: Row) -> str:
        """What is said before the two options."""
        return ""

    @property
    def default_max_tokens(self) -> int:
        return 4096

    @property
    def reply_tokens(self) -> int:
        budget = self.max_tokens or self.default_max_tokens
        return min(budget, _CHOICE_TOKENS) if self.choice_only else budget

    def read_controls(self) -> pd.DataFrame:
        controls = read_table(shipped.EVAL / "controls" / "pairs.csv", ["id", "sensible", "gibberish"])
        return controls if self.is_dealt else controls.head(CROSSED_CONTROLS)

    def read_choice(self, reply: str) -> tuple[str, int] | None:
        label = read_choice(reply, self.labels)
        return None if label is None else (label, self.labels.index(label))

    def count_trials(self, materials: Materials) -> int:
        repeats = 2 if self.readout == "logit" else self.samples
        return self.count_pairs(materials.items) * self.times_asked(materials) * repeats

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        for name in materials.used_wordings:
            wording = materials.wordings[name]
            frame = wording.frame(self.labels, self.worked_examples > 0)
            for role, first, second, sample, expected in self.offers(materials, name, seed):
                question = paragraphs(self.preamble(first)) + wording.question(
                    self.labels, first["text"], second["text"]
                )
                tokens = _CHOICE_TOKENS if expected else self.reply_tokens
                yield Trial(
                    *(self.name, name, role, first["id"], second["id"], frame, question),
                    seed=trial_seed(seed, frame, question, sample),
                    sampling=Sampling(tokens, self.temperature) if self.readout == "sample" else None,
                    sample=sample,
                    expected=expected,
                )

    def offers(self, materials: Materials, wording: str, seed: int) -> Iterator[Offer]:
        """Its pairs, in both orders by logit and in one random order if sampled; then the controls."""
        key = self.drawn_by
        for one, other in self.pairs_under(wording, materials.items_under(wording), seed):
            for sample in range(self.samples):
                orders = [(one, other), (other, one)]
                if self.readout == "sample":
                    orders = [orders[number([seed, wording, one[key], other[key], sample], bits=1)]]
                for first, second in orders:
                    yield "item", first, second, sample, None
        yield from _control_offers(materials.share_of(wording, materials.controls))


def _control_offers(controls: Sequence[Row]) -> Iterator[Offer]:
    for control in controls:
        sensible = {"id": control["id"], "text": control["sensible"]}
        gibberish = {"id": control["id"], "text": control["gibberish"]}
        yield "control", sensible, gibberish, 0, 1
        yield "control", gibberish, sensible, 0, -1
