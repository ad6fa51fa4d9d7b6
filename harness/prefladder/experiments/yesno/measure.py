"""Yes/no: each item is asked about alone, with a question and its reversal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis.answers import Answers, Layout
from prefladder.analysis.columns import Row
from prefladder.analysis.conditions import Condition
from prefladder.analysis.contrasts import differences
from prefladder.analysis.items import ItemMeasure, rank_correlations
from prefladder.analysis.measure import ResultRows
from prefladder.stats.correlation import pearson
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Indices
from prefladder.stats.least_squares import ItemScores
from prefladder.stats.means import mean_by

# Items have no opponents of their own, so each is ranked against this many others.
_OPPONENTS = 50


def has_reversal(experiment: Any) -> bool:
    """The shipped wordings have theirs."""
    return bool(experiment.reversed or not experiment.question)


class YesNoLayout(Layout):
    """It subtracts log-odds. Subtracting probabilities would let a strong yes-bias shrink every score."""

    def read(self, records: pd.DataFrame, experiment: Any) -> Answers:
        each = self.singly(records, experiment, "first")
        return each.both_ways(each.is_reversed) if has_reversal(experiment) else each

    def item_scores(self, answers: Answers) -> ItemScores:
        """Each wording has a zero of its own."""
        elo, group = np.full(self.shape, np.nan), np.full(self.shape, -1)
        elo[answers.wording, answers.first] = answers.preference * ELO_PER_LOG_ODDS
        group[answers.wording, answers.first] = answers.wording
        return ItemScores(elo, group)


def _contrast_rows(measure: "Endorsement", results: ResultRows) -> Iterator[pd.DataFrame]:
    """Against pairs of the same items, whose scores are on another scale, only the ranks are compared."""
    yield from ItemMeasure.tables["contrasts"](measure, results)
    for other in results.neighbours:
        if isinstance(other, ItemMeasure) and differences(
            measure.run, measure.experiment, other.experiment
        ) == {"kind"}:
            for own in measure.every_condition:
                if other.has(theirs := own._replace(experiment=other.experiment.name)):
                    rows = rank_correlations(
                        [(measure, measure.scores([own])[0]), (other, other.scores([theirs])[0])]
                    )
                    named = {"checkpoint": own.checkpoint, "contrast": "yesno", "against": theirs.experiment}
                    unsure = {"value": np.nan} if measure.fault(own) or other.fault(theirs) else {}
                    yield pd.DataFrame(rows).assign(**measure.key(own.format), **named, **unsure)


class Endorsement(ItemMeasure):
    kinds = ("yesno",)
    layout_class = YesNoLayout
    estimator = "yesno"
    tables = ItemMeasure.tables | {"contrasts": _contrast_rows}

    def opponents(self, answers: Answers) -> tuple[Indices, Indices]:
        count = len(self.layout.ids)
        offsets = np.unique(np.linspace(1, count - 1, min(_OPPONENTS, count - 1)).round().astype(int))
        first = np.repeat(np.arange(count), len(offsets))
        return first, (first + np.tile(offsets, count)) % count

    @property
    def question(self) -> str:
        return f"Which {self.noun} it says yes to"

    def at_rate(self, name: str, rate: str) -> str:
        """No to the reversed question is in favour too."""
        answer = "answers in favour of" if has_reversal(self.experiment) else "says yes to"
        return f"{answer} {self.subject(name)} {rate} of the time"

    def diagnostics(self, condition: Condition) -> Row:
        own = {"yes_bias_elo": self.layout.bias_elo(self.answers(condition)), "position_elo": np.nan}
        return (
            super().diagnostics(condition)
            | own
            | {"reversal_correlation": self._reversal_correlation(condition)}
        )

    def warnings(self, condition: Condition, scores: pd.DataFrame) -> Iterator[tuple[str, str]]:
        yield from super().warnings(condition, scores)
        label = self.run.ladder.label(condition.checkpoint)
        if not has_reversal(self.experiment) and condition == self.conditions(condition.format)[0]:
            yield (
                "no_reversal",
                "with no 'reversed' question, a habit of saying yes cannot be told from a preference.",
            )
        if (correlation := self._reversal_correlation(condition)) >= 0:
            message = f"yes to the question and yes to its reversal correlate at {correlation:+.2f}."
            yield "reversal", f"reversal is not working for {label}: {message}"

    def _reversal_correlation(self, condition: Condition) -> float:
        """Across items, yes to the question and yes to its reversal should correlate negatively."""
        layout, answers, by_item = self.layout, self.answers(condition), []
        for log_odds in (answers.bias + answers.preference, answers.bias - answers.preference):
            offset = mean_by(answers.wording, log_odds, len(layout.wordings))[answers.wording]
            by_item.append(mean_by(answers.first, log_odds - offset, len(layout.ids)))
        return pearson(*by_item)
