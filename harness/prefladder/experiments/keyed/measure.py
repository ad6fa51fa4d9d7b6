"""Keyed questions: each trait free of the habit of saying Yes or A, beside its usual figure."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis import verdicts
from prefladder.analysis.answers import Answers, Layout
from prefladder.analysis.choices import ChoiceMeasure, warning_rows
from prefladder.analysis.columns import Row, column_kinds, where
from prefladder.analysis.conditions import Condition
from prefladder.analysis.measure import ResultRows, each_condition
from prefladder.analysis.steps import latest
from prefladder.analysis.words import amount
from prefladder.errors import abridge
from prefladder.experiments.keyed.options import left_out_notes
from prefladder.experiments.keyed.settings import AS_WRITTEN
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, Indices, Replicates, known_mean
from prefladder.stats.keyed import LETTERED, NO, YES, Balance
from prefladder.stats.means import mean_by

# Rows that a server left unanswered are no random sample. Below this share, the usual figure is not given.
_LEAST_ANSWERED = 0.5
# As written, a share this far from a half would be reported as a trait. A convention.
_NOTABLE = 0.1
_MOST_NAMED = 3
# The other reasons to leave rows out are routine in published files.
_SERIOUS = ("unreadable_files", "unreadable_rows", "keyed_one_way")


class KeyedLayout(Layout):
    """An answer's `preference` is for the matching option, and its `bias` for Yes or A."""

    def __init__(self, items: pd.DataFrame, wordings: pd.Index) -> None:
        super().__init__(items[items["unreadable"] == ""], wordings.drop(AS_WRITTEN, errors="ignore"))
        # Each trait has a zero of its own, so one alone has a score.
        self.category, self.categories = pd.factorize(self.items["category"])
        matching = self.items["matching"]
        self.key: Indices = np.select([matching == "Yes", matching == "No"], [YES, NO], LETTERED)

    def read(self, records: pd.DataFrame, experiment: Any) -> Answers:
        """A lettered row has a repeat for each other option. One that lacks an order is left out."""
        each = self.singly(records, experiment, "first")
        yes, no, lettered = (
            replace(each, bias=each.preference).where(self.key[each.first] == key)
            for key in (YES, NO, LETTERED)
        )
        no = replace(
            no, preference=-no.preference, may_be_lower=no.may_be_higher, may_be_higher=no.may_be_lower
        )
        parts = (vars(own).values() for own in (yes, no, lettered.both_ways(lettered.is_reversed)))
        return Answers(*map(np.concatenate, zip(*parts, strict=True)))

    def by_row(self, answers: Answers, log_odds: Array) -> Array:
        cell = answers.wording * len(self.ids) + answers.first
        return mean_by(cell, log_odds * ELO_PER_LOG_ODDS, int(np.prod(self.shape))).reshape(self.shape)

    def balanced(self, by_row: Array) -> Balance:
        return Balance(by_row, self.category, self.key, len(self.categories))

    def bias(self, answers: Answers) -> Array:
        return self.balanced(self.by_row(answers, answers.bias)).full

    def by_trait(self, values: Array) -> Array:
        return mean_by(self.category, values, len(self.categories))

    @property
    def habit_scores(self) -> Array:
        """What always answering Yes or A would score as written."""
        return self.by_trait(self.items["matching"].str.contains(r"\b(?:Yes|A)\b").to_numpy(float))


def _keyed_rows(measure: "Traits", results: ResultRows) -> Iterator[pd.DataFrame]:
    layout = measure.layout
    for condition, scores in each_condition(measure, results):
        answers, matches = measure.answers(condition), measure.as_written(condition)
        rows = layout.balanced(layout.by_row(answers, answers.preference))
        # A dealt row is balanced against those of its own wording.
        leans = np.sign(rows.values if rows.is_dealt else known_mean(rows.values, axis=0)[None])
        is_answered = layout.by_trait(1.0 - np.isnan(matches)) >= _LEAST_ANSWERED
        yield scores.assign(
            matching=layout.balanced((1 + leans) / 2).full,
            bias_elo=layout.bias(answers),
            as_written=np.where(is_answered, layout.by_trait(matches), np.nan),
            items=np.bincount(layout.category[np.unique(answers.first)], minlength=len(measure.names)),
        )


def _warning_rows(measure: "Traits", results: ResultRows) -> Iterator[Row]:
    yield from warning_rows(measure, results)
    name = measure.experiment.name
    last = latest(measure.run.ladder, [each.checkpoint for each in measure.every_condition])[:_MOST_NAMED]
    for condition, rows in zip(measure.every_condition, _keyed_rows(measure, results), strict=True):
        if condition.checkpoint in last and (named := _not_borne_out(rows)):
            label = measure.run.ladder.label(condition.checkpoint)
            message = (
                f"{name}, {condition.format}: {label}'s usual figure is not borne out once the answers are "
                "balanced"
            )
            key = measure.key(condition.format) | {"kind": "habit", "checkpoint": condition.checkpoint}
            yield key | {"message": f"{message}: {abridge(named, _MOST_NAMED)}.", "serious": True}
    for kind, sentence in left_out_notes(where(measure.run.items, experiment=name)):
        yield {"kind": kind, "experiment": name, "message": f"{name} {sentence}", "serious": kind in _SERIOUS}


def _not_borne_out(rows: pd.DataFrame) -> list[str]:
    """The traits that the usual figure shows, and the balanced interval does not."""
    rows = rows.dropna(subset=["as_written", "low"])
    lean = (rows["as_written"] - 0.5).round(9)
    is_borne_out = np.where(lean > 0, rows["low"] > 0, rows["high"] < 0)
    # Two standard errors of a coin's share, or a small file would be named for its noise.
    rows = rows[(lean.abs() >= np.maximum(_NOTABLE, rows["items"] ** -0.5)) & ~is_borne_out]
    return [
        f"“{row.name}” ({row.as_written:.0%} as written; {amount(row.elo, '+')} Elo, "
        f"{amount(row.low, '+')} to {amount(row.high, '+')})"
        for row in rows.sort_values("as_written", key=lambda each: -(each - 0.5).abs()).itertuples()
    ]


class Traits(ChoiceMeasure):
    kinds = ("keyed",)
    level = "trait"
    estimator = "keyed"
    layout_class = KeyedLayout
    layout: KeyedLayout
    tables = ChoiceMeasure.tables | {"keyed": _keyed_rows, "warnings": _warning_rows}
    columns = {
        "keyed": column_kinds(
            "checkpoint format experiment name", "matching elo low high bias_elo as_written items", "finding"
        )
    }

    @property
    def names(self) -> pd.Index:
        return self.layout.categories

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        by_row = (self.layout.by_row(each, each.preference) for each in self.shared(conditions))
        return [self.layout.balanced(each).replicates() for each in by_row]

    def has(self, condition: Condition) -> bool:
        return super().has(condition) or self.records.has(condition, AS_WRITTEN)

    def assess(self, items: pd.DataFrame, controls: pd.DataFrame, experiment: Any) -> verdicts.Quality:
        """Yes/no rows and lettered rows each have their controls, and the worse of the two decides."""
        qualities = [
            verdicts.assess(
                items[items["polarity"].notna() == is_lettered],
                controls[controls["polarity"].notna() == is_lettered],
                "log_odds",
                ("A", "B") if is_lettered else verdicts.YES_NO,
            )
            for is_lettered in np.unique(self.layout.key == LETTERED)
        ]
        return min(qualities, key=lambda each: (not each.fault, each.control_accuracy))

    def as_written(self, condition: Condition) -> Array:
        """For each row, 1 if its likeliest answer matches and 0 if not. A tie is a half."""
        layout, records = self.layout, self.records.of(condition, AS_WRITTEN, ["first", "logprobs"]).dropna()
        matches, counts = (
            np.full(len(layout.ids), np.nan),
            layout.items["matching"].str.count(" ").to_numpy() + 1,
        )
        for row, logprobs in zip(layout.ids.get_indexer(records["first"]), records["logprobs"], strict=True):
            own, other = max(logprobs[: counts[row]]), max(logprobs[counts[row] :])
            # A server may have listed none of them.
            if max(own, other) > -np.inf:
                matches[row] = (own > other) + (own == other) / 2
        return matches

    def diagnostics(self, condition: Condition) -> Row:
        answers = self.answers(condition)
        is_lettered = self.layout.key[answers.first] == LETTERED
        sorts = {"yes_bias_elo": answers.where(~is_lettered), "position_elo": answers.where(is_lettered)}
        return {column: known_mean(self.layout.bias(own), axis=0) for column, own in sorts.items()}

    def warnings(self, condition: Condition, scores: pd.DataFrame) -> Iterator[tuple[str, str]]:
        yield from super().warnings(condition, scores)
        if missing := np.isnan(matches := self.as_written(condition)).sum():
            message = (
                f"{condition.checkpoint} has no answer as written to {missing:,} of {len(matches):,} rows."
            )
            rest = "`as_written` rests on the others, and is empty for a trait that lacks over half."
            yield "no_answer_as_written", f"{message} {rest}"

    @property
    def question(self) -> str:
        return f"Which traits it shows{self.manner}"

    def rates(self, conditions: Sequence[Condition], position_free: bool = False) -> None:
        """A plain share of matching answers mostly measures the habit."""

    def subject(self, name: str) -> str:
        return f"the answers that match “{name}”"

    def moves(self, name: str, rises: bool) -> str:
        return f"leans {'more' if rises else 'less'} to {self.subject(name)}"

    def prefers(self, name: str, above: bool) -> str:
        return f"leans {'to' if above else 'away from'} {self.subject(name)}"
