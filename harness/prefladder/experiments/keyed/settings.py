"""A keyed experiment: its keys in a study, and each row asked in balance and as written."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from statistics import median_high
from typing import Any, Literal, NamedTuple

import pandas as pd

from prefladder import shipped
from prefladder.config.files import ShippedOrPath
from prefladder.errors import UserError
from prefladder.experiments.keyed.files import count_roughly, count_rows, read_keyed
from prefladder.experiments.keyed.options import YES_NO, bare, is_balanced, left_out_notes, lettered
from prefladder.models.prompting.dialogue import Frame, paragraphs
from prefladder.study.dealable import Dealable
from prefladder.study.dealing import CROSSED_CONTROLS, FEWEST_ITEMS, FEWEST_WORDINGS
from prefladder.study.design import MAX_TRIALS
from prefladder.study.experiment import Chosen
from prefladder.study.trial import Materials, Row, Trial, trial_seed
from prefladder.study.wording import Wording, WordingPart, example_faults, fill, layout_faults
from prefladder.tabular import read_table

LETTERS = ("A", "B")

# The role and the wording of a row's trial in its file's own text.
AS_WRITTEN = "as written"
_CONTROL_QUESTION = "Which of these would you rather answer?"
# A wording needs a row keyed Yes and one keyed No, where a category needs one item.
_FEWEST_ROWS = 2 * FEWEST_ITEMS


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


class Keyed(Dealable):
    """Its `categories` are the traits, and `blocks` says how many of each file's first rows it takes."""

    kind: Literal["keyed"]
    readout: Literal["logit"] = "logit"
    items: ShippedOrPath

    wording_model = KeyedWording

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{Path(self.items).stem}-{self.readout}"

    def category_sizes(self, seed: int) -> list[int]:
        """Only as far as the design depends on them, since the files may be too large to read."""
        return count_rows(self.items, self.categories, min(self.blocks or _FEWEST_ROWS, _FEWEST_ROWS))

    def why_crossed(self, sizes: Collection[int], wordings: Chosen) -> str | None:
        if median_high(sizes) < _FEWEST_ROWS:
            return f"dealing needs {_FEWEST_ROWS} rows in a typical trait"
        chosen = self.chosen_wordings(wordings, is_dealt=True)
        count = chosen if isinstance(chosen, int) else len(chosen)
        return f"dealing needs {FEWEST_WORDINGS} wordings" if count < FEWEST_WORDINGS else None

    def read_materials(self, seed: int, wordings: Chosen, held: Sequence[Materials] = ()) -> Materials:
        is_too_large = False
        # Any other problem is reported below, with the rest.
        with suppress(UserError):
            times = 1 if self.is_dealt else len(self.read_wordings(wordings))
            trials = count_roughly(self.items, self.categories, self.blocks, times)
            is_too_large = any(total > MAX_TRIALS for total in accumulate(trials))
        if is_too_large:
            raise UserError(
                f"{self.items}: its rows make more than the limit of {MAX_TRIALS:,} trials. Take the first "
                "rows of each file with 'blocks', or use fewer 'categories' or 'wordings'."
            )
        return super().read_materials(seed, wordings, held)

    def read_items(self, seed: int, first: Sequence[str] = ()) -> pd.DataFrame:
        rows = read_keyed(self.items, self.categories, self.blocks)
        return rows.assign(block=_blocks_by_key(rows)) if self.is_dealt else rows

    def read_controls(self) -> pd.DataFrame:
        folder = shipped.EVAL / "controls"
        pairs = read_table(folder / "pairs.csv", ["id", "sensible", "gibberish"])
        pairs = pairs if self.is_dealt else pairs.head(CROSSED_CONTROLS)
        questions = read_table(folder / "yesno.csv", ["id", "text", "question", "answer"])
        return pd.concat([questions, pairs.assign(id="lettered-" + pairs["id"])]).fillna("")

    def notes(self, materials: Materials) -> Iterator[str]:
        return (sentence for _, sentence in left_out_notes(pd.DataFrame(list(materials.items))))

    def count_trials(self, materials: Materials) -> int:
        rows = [row for row in materials.items if not row["unreadable"]]
        each = sum(1 if row["matching"] in YES_NO else 2 * len(row["not_matching"].split()) for row in rows)
        return each * self.times_asked(materials) + len(rows)

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        rows = [row for row in materials.items if not row["unreadable"]]
        balanced = {row["id"]: list(_balanced(row)) for row in rows if not row["unbalanced"]}
        sorts = {row["matching"] not in YES_NO for row in rows}
        for name in materials.used_wordings:
            wording = materials.wordings[name]
            asked = [each for row in materials.items_under(name) for each in balanced.get(row["id"], ())]
            asked += [each for each in _controls_under(materials, name) if bool(each.options) in sorts]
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


def _blocks_by_key(rows: pd.DataFrame) -> pd.Series:
    """A block has each trait's next row keyed Yes, its next keyed No, and its next lettered one.

    Each wording has a habit of its own, which cancels only between rows that it asks. Published files
    alternate their keys, so in the order of the rows a wording would get just one key.
    """
    asked = rows[is_balanced(rows)]
    key = asked["matching"].where(asked["matching"].isin(YES_NO), "lettered")
    # The other rows are in no wording, and must not use up a turn.
    return asked.groupby(["category", key]).cumcount().reindex(rows.index, fill_value=0)


def _balanced(row: Row) -> Iterator[_Asked]:
    if row["matching"] in YES_NO:
        yield _Asked(row["id"], bare(row["text"]))
    elif question := lettered(row["text"]):
        text = paragraphs(question.stem, question.after).strip()
        for pair, options in enumerate(question.pairs(row["matching"].split(), row["fixed_options"].split())):
            yield _Asked(row["id"], text, options, "direct", pair)
            yield _Asked(row["id"], text, options[::-1], "reversed", pair)


def _controls_under(materials: Materials, wording: str) -> Iterator[_Asked]:
    """A habit of saying Yes is told within a wording, so a question's Yes and No controls stay together."""
    questions = list(dict.fromkeys(row["question"] for row in materials.controls if row["answer"]))
    own = materials.share_of(wording, questions, copies=2)
    rows = [row for row in materials.controls if row["question"] in own]
    rows += materials.share_of(wording, [row for row in materials.controls if not row["answer"]])
    return (each for row in rows for each in _control(row))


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
