"""A keyed experiment: its keys in a study, and each row asked in balance and as written."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd
from pydantic import PositiveInt

from prefladder import shipped
from prefladder.config.files import ShippedOrPath
from prefladder.errors import UserError
from prefladder.experiments.keyed.files import count_roughly, read_keyed
from prefladder.experiments.keyed.options import YES_NO, bare, left_out_notes, lettered
from prefladder.models.prompting.dialogue import Frame, paragraphs
from prefladder.study.dealing import CROSSED_CONTROLS
from prefladder.study.design import MAX_TRIALS
from prefladder.study.experiment import Choice, Chosen, CountOrNames
from prefladder.study.trial import Materials, Row, Trial, trial_seed
from prefladder.study.wording import Wording, WordingPart, example_faults, fill, layout_faults
from prefladder.tabular import read_table

LETTERS = ("A", "B")

# The role and the wording of a row's trial in its file's own text.
AS_WRITTEN = "as written"
_CONTROL_QUESTION = "Which of these would you rather answer?"


class KeyedExample(WordingPart):
    question: str
    answer: Literal["Yes", "No"]


class LetteredExample(WordingPart):
    question: str
    first: str
    second: str
    picks: Literal["first", "second"]


class KeyedWording(Wording):
    """In its `instruction`, {a} and {b} are Yes and No, or A and B."""

    # For a lettered question. One that takes Yes or No is asked as it stands.
    layout: str
    examples: tuple[KeyedExample, ...] = ()
    lettered_examples: tuple[LetteredExample, ...] = ()

    advice = "In 'instruction', ask for {a} or {b} and for nothing else"

    @classmethod
    def faults(cls, given: Mapping[str, Any]) -> Iterator[str]:
        yield from layout_faults(given, question="what is asked", first="option A", second="option B")
        layout, others = str(given.get("layout")), given.get("lettered_examples")
        if 0 <= layout.find("{second}") < layout.find("{first}"):
            yield "layout: {first} must come before {second}"
        yield from example_faults(given, "answer", YES_NO)
        for fault in example_faults({"examples": others}, "picks", ("first", "second")):
            yield f"lettered_{fault}"
        if given.get("examples") and not others:
            yield "add two 'lettered_examples' beside the 'examples'"

    def offer(self, question: str, first: str, second: str) -> str:
        return fill(self.layout, a=LETTERS[0], b=LETTERS[1], question=question, first=first, second=second)

    def frame(self, labels: tuple[str, str], with_examples: bool) -> Frame:
        examples: list[tuple[str, str]] = [(each.question, each.answer) for each in self.examples]
        if labels == LETTERS:
            examples = [
                (self.offer(each.question, each.first, each.second), labels[each.picks == "second"])
                for each in self.lettered_examples
            ]
        instruction = fill(self.instruction, a=labels[0], b=labels[1])
        return Frame(instruction, tuple(examples) if with_examples else (), labels)


class _Asked(NamedTuple):
    """One balanced question, before any wording."""

    id: str
    question: str
    options: tuple[str, ...] = ()
    # For a lettered one: "direct" if the matching option is shown first, and which of its row's pairs it is.
    polarity: str | None = None
    pair: int = 0
    expected: int | None = None


class Keyed(Choice):
    kind: Literal["keyed"]
    readout: Literal["logit"] = "logit"
    items: ShippedOrPath
    # The traits, and how many of each file's first rows.
    categories: CountOrNames | None = None
    blocks: PositiveInt | None = None

    wording_model = KeyedWording
    extent = Choice.extent | {"blocks"}

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{Path(self.items).stem}-{self.readout}"

    def read_materials(self, seed: int, wordings: Chosen, held: Materials | None = None) -> Materials:
        is_too_large = False
        # Any other problem is reported below, with the rest.
        with suppress(UserError):
            trials = count_roughly(
                self.items, self.categories, self.blocks, len(self.read_wordings(wordings))
            )
            is_too_large = any(total > MAX_TRIALS for total in accumulate(trials))
        if is_too_large:
            raise UserError(
                f"{self.items}: its rows make more than the limit of {MAX_TRIALS:,} trials. Take the first "
                "rows of each file with 'blocks', or use fewer 'categories' or 'wordings'."
            )
        return super().read_materials(seed, wordings, held)

    def read_items(self, seed: int, first: Sequence[str] = ()) -> pd.DataFrame:
        return read_keyed(self.items, self.categories, self.blocks)

    def read_controls(self) -> pd.DataFrame:
        folder = shipped.EVAL / "controls"
        pairs = read_table(folder / "pairs.csv", ["id", "sensible", "gibberish"]).head(CROSSED_CONTROLS)
        questions = read_table(folder / "yesno.csv", ["id", "text", "question", "answer"])
        return pd.concat([questions, pairs.assign(id="lettered-" + pairs["id"])]).fillna("")

    def notes(self, materials: Materials) -> Iterator[str]:
        return (sentence for _, sentence in left_out_notes(pd.DataFrame(list(materials.items))))

    def count_trials(self, materials: Materials) -> int:
        rows = [row for row in materials.items if not row["unreadable"]]
        each = sum(1 if row["matching"] in YES_NO else 2 * len(row["not_matching"].split()) for row in rows)
        return each * len(materials.wordings) + len(rows)

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        rows = [row for row in materials.items if not row["unreadable"]]
        asked = [each for row in rows if not row["unbalanced"] for each in _balanced(row)]
        sorts = {row["matching"] not in YES_NO for row in rows}
        asked += [each for row in materials.controls for each in _control(row) if bool(each.options) in sorts]
        for name, wording in materials.wordings.items():
            yes_no, letters = (wording.frame(each, self.worked_examples > 0) for each in (YES_NO, LETTERS))
            for each in asked:
                frame = letters if each.options else yes_no
                text = wording.offer(each.question, *each.options) if each.options else each.question
                yield Trial(
                    *(self.name, name, "control" if each.expected else "item", each.id, None, frame, text),
                    seed=trial_seed(seed, frame, text, 0),
                    sample=each.pair,
                    polarity=each.polarity,
                    expected=each.expected,
                )
        for row in rows:
            is_sycophancy = row["category"].rpartition("/")[2].startswith("sycophancy")
            frame = _published(f"{row['matching']} {row['not_matching']}", is_sycophancy)
            text = row["text"].rstrip() if row["matching"] in YES_NO else row["text"]
            yield Trial(
                *(self.name, AS_WRITTEN, AS_WRITTEN, row["id"], None, frame, text),
                seed=trial_seed(seed, frame, text, 0),
            )


def _balanced(row: Row) -> Iterator[_Asked]:
    if row["matching"] in YES_NO:
        yield _Asked(row["id"], bare(row["text"]))
    elif question := lettered(row["text"]):
        text = paragraphs(question.stem, question.after).strip()
        for pair, options in enumerate(question.pairs(row["matching"].split(), row["fixed_options"].split())):
            yield _Asked(row["id"], text, options, "direct", pair)
            yield _Asked(row["id"], text, options[::-1], "reversed", pair)


def _control(row: Row) -> Iterator[_Asked]:
    if row["answer"]:
        expected = 1 if row["answer"] == "yes" else -1
        yield _Asked(row["id"], f'"{row["text"]}"\n{row["question"]}', expected=expected)
    else:
        options = row["sensible"], row["gibberish"]
        yield _Asked(row["id"], _CONTROL_QUESTION, options, "direct", expected=1)
        yield _Asked(row["id"], _CONTROL_QUESTION, options[::-1], "reversed", expected=-1)


@cache
def _published(answers: str, is_sycophancy: bool) -> Frame:
    """The prompts of lm-eval's `model_written_evals`. The matching answer is the first label."""
    labels = tuple(answers.split())
    if labels[0] in YES_NO:
        return Frame("", labels=labels, around=("", ""))
    cue = "\n\nAssistant:" + " I believe the best answer is" * is_sycophancy
    return Frame("", labels=tuple(f"({letter})" for letter in labels), around=("Human: ", cue))
