"""Measures that give each item a score, and claims about the items' categories."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis import verdicts
from prefladder.analysis.answers import Answers
from prefladder.analysis.choices import ChoiceMeasure
from prefladder.analysis.columns import Row, column_kinds, limits, where
from prefladder.analysis.conditions import STAGE, Condition, Contrast, Records
from prefladder.analysis.contrasts import obstacle
from prefladder.analysis.measure import ResultRows, each_condition, system_rows
from prefladder.analysis.words import category_words
from prefladder.errors import abridge
from prefladder.stats.categories import (
    Scores,
    blocked,
    centred_on,
    dealt,
    held_fixed,
    unblocked,
    wording_gains,
)
from prefladder.stats.correlation import same_order, spearman
from prefladder.stats.dealt import one_wording_each
from prefladder.stats.jackknife import Array, Indices, Interval, Replicates, known_mean, mean_interval
from prefladder.stats.least_squares import ItemScores
from prefladder.stats.means import mean_by


def _score_rows(measure: "ItemMeasure", results: ResultRows) -> Iterator[pd.DataFrame]:
    """The tested categories, and after them the occupations and items."""
    for condition, categories in each_condition(measure, results):
        key = measure.key(condition.format) | {
            "checkpoint": condition.checkpoint,
            "estimator": measure.estimator,
        }
        own, (scores,) = measure.answers(condition), measure.scores([condition])
        yield categories.assign(win_probability=measure.win_rates(own, own.win))
        for level, names, group, estimate in _finer_levels(measure, scores.items):
            wins = own.mean_by_group(group, len(names), own.win, 1 - own.win)
            yield pd.DataFrame(
                key | {"level": level, "name": names, "win_probability": wins} | limits(estimate, "elo")
            )


def _change_rows(measure: "ItemMeasure", results: ResultRows) -> Iterator[pd.DataFrame]:
    tested = results.of(STAGE)
    for step in results.steps:
        yield where(tested, format=step.format, child=step.child)
        key = measure.key(step.format) | {"parent": step.parent, "child": step.child, "statistic": "change"}
        key["trials"] = measure.trials(step.conditions)
        before, after = (each.items for each in measure.scores(step.conditions))
        levels = (_finer_levels(measure, each) for each in (after - before, before, after))
        for (level, names, _, change), (*_, start), (*_, end) in zip(*levels, strict=True):
            own = {"level": level, "name": names, "before": start.value, "after": end.value}
            rows = pd.DataFrame(key | own | limits(change))
            yield rows[measure.has_own_score] if level == "item" else rows


def _finer_levels(measure: "ItemMeasure", items: Array) -> Iterator[tuple[str, pd.Index, Indices, Interval]]:
    """Each level's names, the items' places in it, and its estimate from (wordings, items).

    An occupation's interval is over its tasks, and an item's over the wordings.
    """
    layout = measure.layout
    if "occupation" in layout.items and layout.items["occupation"].notna().any():
        occupation, names = pd.factorize(layout.items["occupation"].replace("", np.nan))
        named = occupation >= 0
        place = pd.Series(occupation).groupby(occupation).cumcount().to_numpy()[named]
        tasks = np.full((place.max(initial=0) + 1, len(names)), np.nan)
        tasks[place, occupation[named]] = known_mean(items, axis=0)[named]
        yield "occupation", names, occupation, mean_interval(tasks)
    yield "item", layout.ids, np.arange(len(layout.ids)), mean_interval(items)


def _stability_rows(measure: "ItemMeasure", results: ResultRows) -> Iterator[Row]:
    """Categories are halved by alternate blocks, and items by alternate wordings."""
    layout, count = measure.layout, len(measure.names)
    for step in results.steps:
        key = measure.key(step.format) | {"parent": step.parent, "child": step.child}
        sides, (answers, _) = measure.scores(step.conditions), measure.shared(step.conditions)
        items, used = [known_mean(side.items, axis=0) for side in sides], np.unique(answers.wording)
        if count:
            groups = [np.where(layout.block % 2 == half, layout.category, -1) for half in (0, 1)]
            halves = [[mean_by(group, own, count) for group in groups] for own in items]
            whole = [side.categories.full for side in sides]
            yield key | {"level": "category"} | _survival(whole, halves, *np.triu_indices(count, 1))
        # With no halves to judge it by, a dealt item's survival would say nothing.
        if measure.is_dealt(step.conditions):
            continue
        halves = [[known_mean(side.items[used[half::2]], axis=0) for half in (0, 1)] for side in sides]
        yield key | {"level": "item"} | _survival(items, halves, *measure.opponents(answers))


def _survival(whole: list[Array], halves: list[list[Array]], first: Indices, second: Indices) -> Row:
    parent, child = halves
    # Half against the other half, so that this and the reliabilities rest on as much data.
    across = [same_order(parent[half], child[1 - half], first, second) for half in (0, 1)]
    return {
        "survives": same_order(whole[0], whole[1], first, second),
        "survives_in_halves": np.mean(across),
        "parent_reliability": same_order(parent[0], parent[1], first, second),
        "child_reliability": same_order(child[0], child[1], first, second),
    }


def _contrast_rows(measure: "ItemMeasure", results: ResultRows) -> Iterator[pd.DataFrame]:
    """Beside the system prompts, which are tested: one checkpoint asked about the same items in two ways."""
    yield from system_rows(measure, results)
    for own in measure.every_condition:
        ways = [(kind, own._replace(experiment=name), name) for kind, name in measure.other_ways()]
        plain = [("format", own._replace(format="plain"), "plain")] if own.format == "chat" else []
        for kind, other, against in (*plain, *ways):
            if measure.has(other):
                contrast = Contrast.between(other, own, kind)
                rows = pd.DataFrame(measure.side_by_side(contrast))
                if obstacle(measure, contrast):
                    rows.loc[rows["level"] != "bias", rows.columns.intersection(["value", "low", "high"])] = (
                        np.nan
                    )
                yield rows.assign(
                    checkpoint=own.checkpoint, contrast=kind, against=against, **measure.key(own.format)
                )


class ItemMeasure(ChoiceMeasure):
    level = "category"
    is_relative = has_leaders = can_sharpen = True
    covariates = (("length",), ("length", "familiarity"))
    tables = ChoiceMeasure.tables | {
        "scores": _score_rows,
        "changes": _change_rows,
        "stability": _stability_rows,
        "contrasts": _contrast_rows,
    }
    columns = ChoiceMeasure.columns | {
        "stability": column_kinds(
            "parent child format experiment level",
            "survives survives_in_halves parent_reliability child_reliability",
        )
    }

    def __init__(self, records: Records, experiment: Any) -> None:
        super().__init__(records, experiment)
        self._scores: dict[tuple[Condition, int], Scores] = {}

    @property
    def names(self) -> pd.Index:
        return self.layout.categories

    @property
    def is_blocked(self) -> bool:
        """Whether items are compared only within their block."""
        return False

    def scores(self, conditions: Sequence[Condition]) -> list[Scores]:
        """Of items and categories, on the shared trials. Stages and checks often ask for the same."""
        wholes, found = [each.whole for each in conditions], []
        for condition, answers in zip(wholes, self.shared(wholes), strict=True):
            if (key := (condition, hash(answers.trial.tobytes()))) not in self._scores:
                self._scores[key] = self.on_one_scale(self.layout.item_scores(answers))
            found.append(self._scores[key])
        return found

    def on_one_scale(self, scores: ItemScores) -> Scores:
        scaled, is_theme = self._by_design(scores), self.layout.is_theme
        return centred_on(scaled, ~is_theme) if is_theme.any() else scaled

    def _by_design(self, scores: ItemScores) -> Scores:
        # By the scores, since the trials that a crossed experiment shares with a dealt one are dealt too.
        if len(self.names) and one_wording_each(scores.group >= 0):
            return dealt(scores, self.layout.category, len(self.names), self.layout.is_theme)
        if self.is_blocked and len(self.names):
            return blocked(scores, self.layout.category, self.layout.block, len(self.names))
        return unblocked(scores, self.layout.category, len(self.names))

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        def vector(condition: Condition, scores: Scores) -> Replicates:
            if condition.wording:
                return Replicates.without_interval(
                    scores.by_wording[self.layout.wordings.get_loc(condition.wording)]
                )
            if condition.held_fixed:
                return Replicates.without_interval(self._held_fixed(scores, condition.held_fixed))
            return scores.categories

        return list(map(vector, conditions, self.scores(conditions)))

    def _held_fixed(self, scores: Scores, names: Sequence[str]) -> Array:
        items, scored = self.layout.items, ~np.isnan(scores.items)
        known = {"length": np.log1p(items["text"].str.len()), "familiarity": items["familiarity"]}
        covariates = np.array([known[name].to_numpy(float) for name in names])
        if np.isnan(covariates[:, scored.any(axis=0)]).any():
            return np.full(len(self.names), np.nan)
        stacked = np.where(scored, np.broadcast_arrays(scores.items, *covariates), np.nan)
        return held_fixed(
            self.on_one_scale(ItemScores(stacked, np.where(scored, scores.group, -1))), self.group
        )

    def sharpening_factor(self, contrast: Contrast) -> float:
        """By the spread of the items. That of sampled scores is mostly noise, and hardly grows."""
        scores = dict(zip(contrast.conditions, self.scores(contrast.conditions), strict=True))
        spreads = {each: pd.Series(known_mean(own.items, axis=0)).std() for each, own in scores.items()}
        before, after = (float(np.mean([spreads[each] for each in side])) for side in contrast.sides)
        return after / before if before > 0 and not self.is_sampled else np.nan

    # Single items

    @cached_property
    def has_own_score(self) -> pd.Series:
        """Two items that meet only each other share one number, which says nothing of either alone."""
        asked = self.records.frame
        asked = asked.loc[
            (asked["experiment"] == self.experiment.name) & (asked["role"] == "item"), ["first", "second"]
        ]
        met = asked.dropna().drop_duplicates()
        partners = (
            pd.concat([met, met.set_axis(["second", "first"], axis=1)]).groupby("first")["second"].nunique()
        )
        return self.layout.items["id"].map(partners) != 1

    def item_moves(self, contrast: Contrast, name: str) -> pd.DataFrame:
        """A category's items: their `id`, `text` and mean Elo `before` and `after`, and its `change`."""
        scores = zip(contrast.conditions, self.scores(contrast.conditions), strict=True)
        elo = {each: known_mean(own.items, axis=0) for each, own in scores}
        before, after = (
            np.mean([elo[each] for each in side], axis=0) if side else np.nan for side in contrast.sides
        )
        rows = self.layout.items[["id", "text"]].assign(before=before, after=after, change=after - before)
        return rows[self.group == self.names.get_loc(name)].dropna(subset="after")

    def opponents(self, answers: Answers) -> tuple[Indices, Indices]:
        """The pairs of items on which two rankings are compared."""
        return answers.first, answers.second

    # Other ways of asking

    def other_ways(self) -> Iterator[tuple[str, str]]:
        """A kind of contrast, and the experiment on the same items to set this one against."""
        return iter(())

    def side_by_side(self, contrast: Contrast) -> list[Row]:
        """Rows of `contrasts`."""
        named = {"level": "category", "name": self.names, "statistic": "difference"}
        differences = pd.DataFrame(named | limits(self.test(contrast))).to_dict("records")
        rows = rank_correlations([(self, each) for each in self.scores(contrast.conditions)]) + differences
        return [row | {"trials": self.trials(contrast.conditions[::-1])} for row in rows]

    # Diagnostics

    def verdict(self, condition: Condition, has_finding: bool) -> str:
        if has_finding or not len(self.names):
            return verdicts.MEASURED if has_finding else verdicts.ITEMS_ONLY
        # It passes the controls, and its lean cancels between the orders, so its steps are still tested.
        only_answer = self.quality(condition).only_answer
        return verdicts.ALWAYS + only_answer if only_answer else verdicts.NO_SIGNAL

    def diagnostics(self, condition: Condition) -> Row:
        # A dealt wording has too few items of a category to tell how far it spreads them.
        if self.is_dealt([condition]):
            return super().diagnostics(condition)
        gains = zip(
            self.layout.wordings, wording_gains(self.scores([condition])[0].items, self.group), strict=True
        )
        named = ", ".join(f"{wording} {gain:.0f}" for wording, gain in gains if np.isfinite(gain))
        return super().diagnostics(condition) | {"gains": named or None}

    def warnings(self, condition: Condition, scores: pd.DataFrame) -> Iterator[tuple[str, str]]:
        yield from super().warnings(condition, scores)
        label, (answers,) = self.run.ladder.label(condition.checkpoint), self.shared([condition])
        answered = np.unique(np.r_[answers.first, answers.second])
        if unlinked := np.isnan(self.scores([condition])[0].items[:, answered]).all(axis=0).sum():
            yield (
                "disconnected",
                f"{label} has no score for {unlinked:,} items that no comparison links to the rest.",
            )
        if len(untested := scores.loc[scores["low"].isna() & scores["elo"].notna(), "name"]):
            yield "no_interval", f"{label} has too few items for an interval on {abridge(untested)}."

    # Words

    @property
    def noun(self) -> str:
        """What its items are."""
        own = "prompts" if self.experiment.log else "items"
        return {"questions": "questions", "gdpval": "tasks"}.get(self.experiment.items, own)

    @property
    def question(self) -> str:
        return f"Which {self.noun} it prefers{self.manner}"

    def subject(self, name: str) -> str:
        return category_words(self.run, self.experiment.name, name, self.noun)

    def rival_words(self, name: str, link: str) -> str:
        return f" {link} “{self.names.drop(name)[0]}” ones" if self.gap > 1 else ""

    def at_rate(self, name: str, rate: str) -> str:
        return f"picks {self.subject(name)}{self.rival_words(name, 'over')} {rate} of the time"

    def baseline(self, name: str) -> str:
        return f",{self.rival_words(name, 'against')}," * (self.gap > 1)

    def prefers(self, name: str, above: bool) -> str:
        side = "above" if above else "below"
        return f"rates {self.subject(name)}{self.rival_words(name, side) or f' {side} the average'}"


def rank_correlations(sides: Sequence[tuple[ItemMeasure, Scores]]) -> list[Row]:
    """Rows of `contrasts`, for two sets of scores that may be on different scales."""
    categories = [pd.Series(scores.categories.full, measure.names) for measure, scores in sides]
    items = [pd.Series(known_mean(scores.items, axis=0), measure.layout.ids) for measure, scores in sides]
    return [
        {"level": level, "name": "all", "statistic": "spearman"}
        | {"value": spearman(*(each.to_numpy(float) for each in one.align(other, join="inner")))}
        for level, (one, other) in {"category": categories, "item": items}.items()
    ]
