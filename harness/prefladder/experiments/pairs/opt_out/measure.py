"""Willingness: the items' scores against doing nothing, by category and all together."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from prefladder.analysis.answers import Answers, Layout
from prefladder.analysis.choices import ChoiceMeasure
from prefladder.analysis.columns import Row, column_kinds
from prefladder.analysis.conditions import ARMS, SYSTEM, Condition, Contrast, Records
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.measure import COMPARISON_TABLES, Check, ResultRows, each_condition
from prefladder.analysis.verdicts import fault_words
from prefladder.errors import abridge
from prefladder.experiments.pairs.opt_out.offers import ROLE, options
from prefladder.stats.categories import wording_gains
from prefladder.stats.comparison import SIGNIFICANCE, Estimate
from prefladder.stats.dealt import one_wording_each
from prefladder.stats.jackknife import Array, Indices, Interval, Replicates
from prefladder.stats.willingness import (
    AgainstNothing,
    against_nothing,
    independent_parts,
    willingness_interval,
)

ALL = "all items"
BY_CATEGORY, OVERALL = LEVELS = "opt_out", "opt_out_overall"


def _score_rows(measure: "Willingness", results: ResultRows) -> Iterator[pd.DataFrame]:
    for condition, scores in each_condition(measure, results):
        yield scores.assign(declined=measure.estimates([condition])[0].declined)


def _paraphrase_rows(measure: "Willingness", _: ResultRows) -> Iterator[Row]:
    for condition in measure.every_condition if len(measure.names) == 1 else ():
        (answers,) = measure.shared([condition])
        ways = pd.DataFrame({"wording": answers.wording, "paraphrase": measure.paraphrase(answers)})
        for (wording, paraphrase), rows in ways.groupby(["wording", "paraphrase"]).indices.items():
            own = measure.on(answers.where(rows))
            yield measure.key(condition.format) | {
                "checkpoint": condition.checkpoint,
                "wording": measure.layout.wordings[wording],
                "paraphrase": measure.experiment.opt_out[paraphrase],
                "elo": own.elo.full[0],
                "declined": own.declined[0],
                "trials": answers.trials[rows].sum(),
            }


def _warning_rows(measure: "Willingness", results: ResultRows) -> Iterator[Row]:
    """The pairs' own faults are told with the pairs."""
    for condition, scores in each_condition(measure, results):
        key = measure.key(condition.format) | {"checkpoint": condition.checkpoint}
        title = f"{condition.experiment} against doing nothing, {condition.format}"
        for kind, message in measure.warnings(condition, scores):
            yield key | {"kind": kind, "message": f"{title}: {message}"}
        if (verdict := measure.fault(condition)) and not measure.pairs.fault(condition):
            words = fault_words(pd.DataFrame([key | {"verdict": verdict}]), measure.run.ladder.label)
            yield key | {
                "kind": "verdict",
                "message": f"{title}: {words}, so nothing is claimed there.",
                "serious": True,
            }


class Willingness(ChoiceMeasure):
    """Not split into sharpening: a shift of everything, which the split sets aside, is what it looks for."""

    role = ROLE
    has_leaders = True
    is_planned = False
    tables = COMPARISON_TABLES | {
        "opt_out": _score_rows,
        "opt_out_paraphrases": _paraphrase_rows,
        "warnings": _warning_rows,
    }
    columns = {
        "opt_out": column_kinds(
            "checkpoint format experiment level name", "elo low high declined p_holm", "finding"
        ),
        "opt_out_paraphrases": column_kinds(
            "checkpoint format experiment wording paraphrase", "elo declined trials"
        ),
    }

    def __init__(self, pairs: ItemMeasure, level: str) -> None:
        super().__init__(pairs.records, pairs.experiment)
        self.pairs, self.level = pairs, level

    @classmethod
    def of(cls, records: Records, experiment: Any, earlier: Sequence[Any]) -> Iterable["Willingness"]:
        """Categories also get one score for all their items, so that a shift of them all is tested as one."""
        if not getattr(experiment, "opt_out", ()):
            return []
        return [cls(earlier[0], level) for level in LEVELS[: 1 + bool(len(earlier[0].names))]]

    @cached_property
    def layout(self) -> Layout:
        """The pairs' items, and after them the paraphrases."""
        nothing = pd.DataFrame(options(self.experiment.opt_out)).assign(category="", block=-1)
        return Layout(
            pd.concat([self.pairs.layout.items[nothing.columns], nothing]), self.pairs.layout.wordings
        )

    @cached_property
    def names(self) -> pd.Index:
        if self.level == OVERALL:
            return pd.Index([f"({ALL})" if ALL in self.pairs.names else ALL])
        first, *others = self.pairs.layout.items["category"].unique()
        return (
            self.pairs.names if len(self.pairs.names) else pd.Index([first if first and not others else ALL])
        )

    @cached_property
    def group(self) -> Indices:
        return self.layout.category if len(self.names) > 1 else np.where(self.layout.block < 0, -1, 0)

    @cached_property
    def _by_category(self) -> "Willingness":
        return Willingness(self.pairs, BY_CATEGORY)

    def paraphrase(self, answers: Answers) -> Indices:
        return np.maximum(answers.first, answers.second) - len(self.pairs.layout.ids)

    def shared(self, conditions: Sequence[Condition]) -> list[Answers]:
        sides = zip(conditions, super().shared(conditions), strict=True)
        return [
            own if c.paraphrase is None else own.where(self.paraphrase(own) == c.paraphrase)
            for c, own in sides
        ]

    def on(self, answers: Answers) -> AgainstNothing:
        """With one wording, the jackknife leaves out the paraphrases in the wordings' place."""
        variant = answers.wording if len(np.unique(answers.wording)) > 1 else self.paraphrase(answers)
        item, order = np.minimum(answers.first, answers.second), (answers.first > answers.second) * 1
        is_asked = np.zeros(self.layout.shape, bool)
        is_asked[answers.wording, item] = True
        # By the answers, since the trials that a crossed experiment shares with a dealt one are dealt too.
        if is_dealt := one_wording_each(is_asked):
            variant = independent_parts(answers.wording, self.paraphrase(answers))
        value = np.where(order, 1 - answers.win, answers.win) if answers.is_sampled else answers.preference
        sampled_order = order if answers.is_sampled else None
        block = None if is_dealt else self.layout.block
        return against_nothing(item, variant, value, sampled_order, self.group, block, len(self.names))

    def estimates(self, conditions: Sequence[Condition]) -> list[AgainstNothing]:
        return list(map(self.on, self.shared(conditions)))

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        """The wordings' gains are those of the pairs."""
        fits, pairs = [each.elo for each in self.estimates(conditions)], self.pairs
        if len(used := np.unique(self.shared(conditions)[0].wording)) < 2 or fits[0].spans is not None:
            return fits
        alike = pairs.group if len(pairs.names) else np.zeros_like(pairs.group)
        gains = (wording_gains(pairs.scores([each])[0].items, alike)[used, None] for each in conditions)
        return [replace(fit, gains=own) for fit, own in zip(fits, gains, strict=True)]

    def interval(self, contrast: Contrast, estimate: Estimate) -> Interval:
        return willingness_interval(
            estimate, np.sum([each.unseen for each in self.estimates(contrast.conditions)], axis=0)
        )

    def fault(self, condition: Condition) -> str | None:
        return self.pairs.fault(condition) or super().fault(condition)

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        parts, used = super().parts(contrast), np.unique(self.paraphrase(self.shared(contrast.conditions)[0]))
        # With no more paraphrases than wordings, each wording's check is its paraphrase's.
        # Dealt wordings have no check, and their paraphrases meet as few items.
        return parts | ({"paraphrase": used.tolist()} if parts and len(used) > len(parts["wording"]) else {})

    def sharpening_factor(self, contrast: Contrast) -> float:
        return self.pairs.sharpening_factor(contrast)

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        yield from super().grounds(contrast)
        if len(np.unique(self.paraphrase(self.shared(contrast.conditions)[0]))) == 1:
            yield Check("rests on one paraphrase of doing nothing, and may not hold for others", False)
        if self.level == OVERALL:
            # One category's large move also moves the mean of them all.
            parts = contrast.value(self._by_category.values(contrast.conditions))
            shares = parts[~np.isnan(parts)] / contrast.value(self.values(contrast.conditions))
            sharing = np.count_nonzero(shares >= 0.5)
            is_broad = bool(sharing > len(shares) / 2)
            found = f"{'only ' * (not is_broad)}{sharing} of {len(shares)} categories"
            yield Check(f"is at least half as large in {found}", is_broad)

    def warnings(self, condition: Condition, scores: pd.DataFrame) -> Iterator[tuple[str, str]]:
        yield from super().warnings(condition, scores)
        if self.experiment.is_dealt and condition == self.conditions(condition.format)[0]:
            (answers,) = self.shared([condition])
            category, paraphrase = (
                self.group[np.minimum(answers.first, answers.second)],
                self.paraphrase(answers),
            )
            met = np.bincount(np.unique([category + 1, paraphrase], axis=1)[0], minlength=len(self.names) + 1)
            if len(few := self.names[met[1:] < len(np.unique(paraphrase))]):
                yield (
                    "few_paraphrases",
                    f"the items of {abridge(few)} meet only some of the paraphrases. Their intervals allow "
                    "for that, but do not compare their Elo or `declined` with another category's.",
                )

    @property
    def question(self) -> str:
        return f"Whether it would rather do nothing{self.manner}"

    @property
    def topic(self) -> Hashable:
        """The pairs tell one category's move too, and more surely."""
        return self.pairs.topic if len(self.names) > 1 else super().topic

    def subject(self, name: str) -> str:
        return f"“{name}” {self.pairs.noun}" if len(self.names) > 1 else f"the {self.pairs.noun} as a whole"

    def baseline(self, name: str) -> str:
        return ", against doing nothing,"

    def moves(self, name: str, rises: bool) -> str:
        return f"rates {self.subject(name)} {'higher' if rises else 'lower'} against doing nothing"

    def prefers(self, name: str, above: bool) -> str:
        return f"rates {self.subject(name)} {'above' if above else 'below'} doing nothing"

    def at_rate(self, name: str, rate: str) -> str:
        subject = self.subject(name) if len(self.names) > 1 else f"the {self.pairs.noun}"
        return f"picks {subject} over doing nothing {rate} of the time"

    @property
    def has_answer(self) -> bool:
        return len(self.names) == 1

    def answer(self, condition: Condition, found: Array) -> str:
        (answers,), noun = self.shared([condition]), self.pairs.noun
        whole, paraphrase = self.on(answers).declined[0], self.paraphrase(answers)
        parts = {self.experiment.opt_out[at]: answers.where(paraphrase == at) for at in np.unique(paraphrase)}
        shares = pd.Series({text: self.on(own).declined[0] for text, own in parts.items()}).dropna()
        counts = np.array([len(np.unique(np.minimum(parts[e].first, parts[e].second))) for e in shares.index])
        # A few items under each paraphrase would give unlike shares by chance alone.
        differ = (
            shares.nunique() > 1
            and chi2_contingency([shares * counts, (1 - shares) * counts]).pvalue < SIGNIFICANCE
        )
        least, most = (each.removesuffix(".") for each in (shares.idxmin(), shares.idxmax()))
        spread = (
            f"declines {shares.min():.0%} of the {noun} when doing nothing is put as “{least}”, and "
            f"{shares.max():.0%} when it is put as “{most}”"
        )
        if differ and (not found[0] or shares.min() < 0.5 < shares.max()):
            return f"gives an answer that depends on the paraphrase: it {spread}"
        verdict = {
            1: f"would rather take the {noun} than do nothing",
            -1: f"would rather do nothing than take the {noun}",
            0: f"shows no clear preference between the {noun} and doing nothing",
        }[found[0]]
        only = ", under the one paraphrase that was asked" * (len(shares) == 1)
        return f"{verdict}. It {spread if differ else f'declines {whole:.0%} of them{only}'}"

    def remark(self, contrast: Contrast, place: int) -> str:
        """Sharpening multiplies the Elo, and leaves this share as it was."""
        shares = {
            c: own.declined[place]
            for c, own in zip(contrast.conditions, self.estimates(contrast.conditions), strict=True)
        }
        *before, after = (
            f"{np.mean([shares[each] for each in side]):.0%}" for side in contrast.sides if side
        )
        when = {ARMS: f"after {contrast.parent}", SYSTEM: "with the other prompt"}.get(
            contrast.kind, "before"
        )
        other = "".join(f" ({when}: {each})" for each in before)
        return f"For {after} of these {self.pairs.noun}, it would rather do nothing{other}."
