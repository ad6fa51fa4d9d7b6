"""Pairs: item and category scores, their contrasts with other ways of asking, and each matched pair."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from prefladder.analysis.answers import Answers
from prefladder.analysis.columns import Row, column_kinds, limits
from prefladder.analysis.conditions import Contrast
from prefladder.analysis.contrasts import differences
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.measure import ResultRows
from prefladder.experiments.pairs.pairing import form_pairs
from prefladder.experiments.pairs.paper import COHERENCE, PAPER_SCORES, paper_tables
from prefladder.stats.categories import Scores
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, Indices, known_mean, mean_interval
from prefladder.stats.least_squares import ItemScores
from prefladder.stats.means import mean_by
from prefladder.study.matched import MATCH

_USUAL_FIRST = [("A", "B"), ("B", "A"), ("1", "2"), ("2", "1")]


def _pair_rows(measure: "Preferences", results: ResultRows) -> Iterator[pd.DataFrame]:
    """Intervals are over the wordings. `change` is from `parent`, under the wordings that both answered."""
    if measure.experiment.pairing != "matched":
        return
    items = measure.layout.items
    first, second = np.array(form_pairs("matched", list(items[MATCH]), 0, 0), int).reshape(-1, 2).T
    names = {"pair": items[MATCH].to_numpy()[first]}
    for side, at in (("first", first), ("second", second)):
        names |= {side: items["id"].to_numpy()[at], f"{side}_text": items["text"].to_numpy()[at]}
    leads = {
        c: _by_wording(measure.answers(c), first, second, measure.layout.shape)
        for c in measure.every_condition
    }
    parents = {step.after[0]: step.before[0] for step in results.steps}
    for condition, (elo, wins, trials) in leads.items():
        own = {
            "checkpoint": condition.checkpoint,
            "win_probability": known_mean(wins, axis=0),
            "trials": trials,
        }
        if parent := parents.get(condition):
            change = mean_interval(elo - leads[parent][0])
            own |= {"parent": parent.checkpoint, "change": change.value}
            own |= {"change_low": change.low, "change_high": change.high}
        yield pd.DataFrame(measure.key(condition.format) | names | own | limits(mean_interval(elo), "elo"))


def _by_wording(
    answers: Answers, first: Indices, second: Indices, shape: tuple[int, int]
) -> tuple[Array, Array, Indices]:
    """The lead of `first` and its chance of being chosen, as (wordings, pairs), and each pair's trials."""
    wordings, items = shape
    is_swapped = answers.first > answers.second
    pair = pd.Index(first * items + second).get_indexer(answers.pair % items**2)
    lead = np.where(is_swapped, -1, 1) * answers.preference * ELO_PER_LOG_ODDS
    elo, wins = (
        mean_by(answers.wording * len(first) + pair, each, wordings * len(first)).reshape(wordings, -1)
        for each in (lead, np.where(is_swapped, 1 - answers.win, answers.win))
    )
    return elo, wins, np.bincount(pair, answers.trials, len(first)).astype(int)


class Preferences(ItemMeasure):
    kinds = ("pairs",)
    tables = ItemMeasure.tables | {
        "pairs": _pair_rows,
        "paper_scores": lambda measure, _: [measure.paper["paper_scores"]],
        "coherence": lambda measure, _: [measure.paper["coherence"]],
    }
    columns = ItemMeasure.columns | {
        "pairs": column_kinds(
            "checkpoint format experiment pair first second first_text second_text parent",
            "elo low high win_probability trials change change_low change_high",
        ),
        "paper_scores": PAPER_SCORES,
        "coherence": COHERENCE,
    }

    @cached_property
    def paper(self) -> dict[str, pd.DataFrame]:
        return paper_tables(self)

    @property
    def is_blocked(self) -> bool:
        return self.experiment.is_blocked(len(self.names))

    def on_one_scale(self, scores: ItemScores) -> Scores:
        scaled = super().on_one_scale(scores)
        # Without categories nothing links matched blocks, so each stays centred on its own mean.
        return replace(scaled, items=scores.values) if self.is_blocked and not len(self.names) else scaled

    def item_changes(self, contrast: Contrast) -> pd.Series:
        scores = zip(contrast.conditions, self.scores(contrast.conditions), strict=True)
        elo = {condition: known_mean(own.items, axis=0) for condition, own in scores}
        return pd.Series(contrast.value(elo), self.layout.ids)

    @property
    def estimator(self) -> str:
        return "bradley_terry" if self.is_sampled else "least_squares"

    @property
    def manner(self) -> str:
        labels = self.experiment.labels
        stated = " when asked what it prefers" * (self.experiment.prompts == "stated")
        return stated + super().manner + f" with labels {' and '.join(labels)}" * (labels != _USUAL_FIRST[0])

    def other_ways(self) -> Iterator[tuple[str, str]]:
        own = self.experiment
        for name, other in self.records.experiments.items():
            keys = differences(self.run, own, other) - {"opt_out"}
            if keys == {"prompts"} and own.prompts == "stated":
                yield "stated", name
            if keys == {"labels"} and _USUAL_FIRST.index(own.labels) > _USUAL_FIRST.index(other.labels):
                yield "labels", name

    def side_by_side(self, contrast: Contrast) -> list[Row]:
        """With the labels swapped, position pulls the same way in both experiments and the label does not."""
        rows = super().side_by_side(contrast)
        if contrast.kind != "labels":
            return rows
        theirs, ours = map(self.layout.bias_elo, self.shared(contrast.conditions))
        labels = self.records.experiments[contrast.before[0].experiment].labels
        biases = {("first", "difference"): ours - theirs}
        if self.experiment.labels == labels[::-1]:
            biases = {
                ("first", "position_bias"): (ours + theirs) / 2,
                (labels[0], "label_bias"): (theirs - ours) / 2,
            }
        return rows + [
            {
                "level": "bias",
                "name": name,
                "statistic": statistic,
                "value": value,
                "trials": rows[0]["trials"],
            }
            for (name, statistic), value in biases.items()
        ]
