"""Feature effects: for each checkpoint, pooled, and on its own labels against the consensus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis.answers import Answers
from prefladder.analysis.choices import FEW
from prefladder.analysis.columns import Row, column_kinds, joined, limits, where
from prefladder.analysis.conditions import SCORE, Condition, Contrast, Records
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.measure import COMPARISON_TABLES, Check, Measure, ResultRows
from prefladder.analysis.results import evaluate
from prefladder.analysis.steps import within_sweeps
from prefladder.experiments.pairs.features.labels import (
    SELF,
    Labels,
    read_labels,
    reliability_rows,
    screen_rows,
    unlabelled_notes,
)
from prefladder.stats.comparison import Estimate, findings
from prefladder.stats.correlation import pearson
from prefladder.stats.feature_choices import fit_choices
from prefladder.stats.features import ESTIMATED, Effects, effect_interval, pool, regress
from prefladder.stats.jackknife import Interval, Mask, Replicates
from prefladder.tabular.spellings import composed


def _score_rows(measure: "FeatureEffects", results: ResultRows) -> Iterator[pd.DataFrame]:
    effects = measure.all_effects(results)
    if len(effects):
        kind = SELF if measure.experiment.features.labels == SELF else measure.kind
        yield where(effects, labels=kind, status=ESTIMATED).assign(estimator=measure.pairs.estimator)


def _pooled_rows(measure: "FeatureEffects", _: ResultRows) -> Iterator[pd.DataFrame]:
    for own in (measure, measure.on_own_labels):
        for shown_as in own.formats:
            fits = [own.effects([each])[0] for each in own.poolable(shown_as)]
            if len(fits) < 2:
                continue
            interval, by_checkpoint = pool(fits), pd.DataFrame([each.replicates.full for each in fits])
            p_holm, finding = findings(interval.p, interval.value, measure.run.study.min_effect)
            commonest_fault = pd.DataFrame([each.status for each in fits]).mode().iloc[0]
            yield measure.labels.levels.assign(
                labels=own.kind,
                status=commonest_fault.where(by_checkpoint.count() == 0, ESTIMATED),
                checkpoints=by_checkpoint.count(),
                least=by_checkpoint.min(),
                most=by_checkpoint.max(),
                p_holm=p_holm,
                finding=finding,
                **limits(interval, "elo"),
                **measure.key(shown_as),
            )


def _drift_rows(measure: "FeatureEffects", _: ResultRows) -> Iterator[Row]:
    """Overall, by feature and by checkpoint, on the effects that both sets of labels can estimate."""
    labels, own = measure.labels, measure.on_own_labels
    for shown_as in own.formats if len(labels.voters) > 1 else ():
        both = pd.concat(
            labels.levels.assign(
                checkpoint=c.checkpoint, own=own.values([c])[c], agreed=measure.values([c])[c]
            )
            for c in own.conditions(shown_as)
        ).dropna()
        trusted = both[both["checkpoint"].isin([each.checkpoint for each in own.poolable(shown_as)])]
        parts: list[tuple[Row, pd.DataFrame]] = [({}, trusted)] if len(trusted) else []
        parts += [({"feature": name}, rows) for name, rows in trusted.groupby("feature", sort=False)]
        parts += [({"checkpoint": name}, rows) for name, rows in both.groupby("checkpoint", sort=False)]
        for key, rows in parts:
            yield (
                measure.key(shown_as)
                | key
                | {
                    "effects": len(rows),
                    "correlation": pearson(rows["own"].to_numpy(), rows["agreed"].to_numpy()),
                    "median_drift": (rows["own"] - rows["agreed"]).abs().median(),
                }
            )


def _label_rows(measure: "FeatureEffects", _: ResultRows) -> Iterator[Row]:
    agreement = {row["feature"]: row for row in reliability_rows(measure.labels, measure.run.study.seed)}
    for row in screen_rows(measure.labels):
        yield row | agreement.get(row["feature"], {}) | {"experiment": measure.experiment.name}


def _warning_rows(measure: "FeatureEffects", _: ResultRows) -> Iterator[Row]:
    name = measure.experiment.name
    answered = list(dict.fromkeys(each.checkpoint for each in measure.pairs.every_condition))
    for note in unlabelled_notes(measure.labels, measure.experiment.features, answered):
        yield {"kind": "unlabelled", "experiment": name, "message": f"{name}: {note}"}


class FeatureEffects(Measure):
    """On the labels that are held fixed across stages, or on each checkpoint's own."""

    level = "feature"
    can_sharpen = True
    is_planned = False
    tables = COMPARISON_TABLES | {
        "scores": _score_rows,
        "feature_effects": lambda measure, results: [measure.all_effects(results)],
        "feature_pooled": _pooled_rows,
        "feature_drift": _drift_rows,
        "feature_labels": _label_rows,
        "warnings": _warning_rows,
    }
    columns = {
        "feature_effects": column_kinds(
            "checkpoint format experiment labels name feature reference status",
            "questions elo low high p_holm",
            "finding",
        ),
        "feature_pooled": column_kinds(
            "format experiment labels name feature reference status",
            "checkpoints elo low high least most p_holm",
            "finding",
        ),
        "feature_drift": column_kinds(
            "format experiment checkpoint feature", "effects correlation median_drift"
        ),
        "feature_labels": column_kinds(
            "experiment feature source commonest nearest scale",
            "unlabelled share cramers_v judges questions alpha low high agreement kappa ac1",
            "concentrated overlaps",
        ),
    }

    def __init__(self, pairs: ItemMeasure, labels: Labels, kind: str) -> None:
        super().__init__(pairs.records, pairs.experiment)
        self.pairs, self.labels, self.kind = pairs, labels, kind
        self._effects: dict[tuple[Condition, int], Effects] = {}

    @classmethod
    def of(cls, records: Records, experiment: Any, earlier: Sequence[Any]) -> Iterable["FeatureEffects"]:
        if getattr(experiment, "features", None) and experiment.name in records.run.features:
            labels = read_labels(records.run, experiment.name, experiment.features)
            return [cls(earlier[0], labels, labels.kind)]
        return []

    @cached_property
    def on_own_labels(self) -> "FeatureEffects":
        return FeatureEffects(self.pairs, self.labels, SELF)

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(self.labels.levels["name"])

    def has(self, condition: Condition) -> bool:
        is_labelled = (
            condition.checkpoint in self.labels.own if self.kind == SELF else (self.labels.held >= 0).any()
        )
        return bool(is_labelled) and self.pairs.has(condition)

    def effects(self, conditions: Sequence[Condition]) -> list[Effects]:
        return list(map(self._fit, conditions, self.pairs.shared(conditions)))

    def _fit(self, condition: Condition, answers: Answers) -> Effects:
        layout = self.pairs.layout
        if (key := (condition, hash(answers.trial.tobytes()))) not in self._effects:
            codes = self.labels.own[condition.checkpoint] if self.kind == SELF else self.labels.held
            # A text that stands in several matched sets is still one piece of evidence.
            labels = codes, self.labels.sizes, pd.factorize(layout.items["text"].map(composed))[0]
            choices = answers.wording, answers.first, answers.second, answers.win, len(layout.wordings)
            self._effects[key] = (
                fit_choices(*choices, *labels)
                if answers.is_sampled
                else regress(layout.item_scores(answers), *labels)
            )
        return self._effects[key]

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        fits, used = self.effects(conditions), np.unique(self.pairs.shared(conditions)[0].wording)
        # Steering counts the replicates, so a dealt wording that these conditions do not share must go.
        return [
            own if len(own.wordings) else replace(own, strata=(own.strata[0][used],))
            for own in (each.replicates for each in fits)
        ]

    def interval(self, contrast: Contrast, estimate: Estimate) -> Interval:
        return effect_interval(estimate, self.effects(contrast.conditions)[0])

    def all_effects(self, results: ResultRows) -> pd.DataFrame:
        """Rows of `feature_effects`. Only those on the shared labels can be among the run's findings."""
        own = self.on_own_labels
        scores = (Contrast(SCORE, (c,), child=c.checkpoint, family=c.format) for c in own.every_condition)
        tested = [
            each.rows() for each in evaluate(((own, each) for each in scores), self.run.study.min_effect)
        ]
        parts = []
        for measure, rows in ((self, results.of(SCORE)), (own, joined(tested))):
            for condition in measure.every_condition:
                (fit,), found = (
                    measure.effects([condition]),
                    where(rows, format=condition.format, child=condition.checkpoint),
                )
                found = found.rename(columns={"child": "checkpoint", "value": "elo"}).merge(
                    self.labels.levels
                )
                parts.append(found.assign(labels=measure.kind, status=fit.status, questions=fit.questions))
        return joined(parts)

    def poolable(self, shown_as: str) -> list[Condition]:
        """A dealt run's checkpoint with one wording so far has no replicates that match the others'."""
        inner = within_sweeps(self.run.ladder)
        return [
            each
            for each in self.conditions(shown_as)
            if not self.fault(each)
            and each.checkpoint not in inner
            and not (self.experiment.is_dealt and self.effects([each])[0].wordings < 2)
        ]

    def fault(self, condition: Condition) -> str | None:
        return self.pairs.fault(condition)

    def trials(self, conditions: Sequence[Condition]) -> float:
        return self.pairs.trials(conditions)

    def open_ends(self, conditions: Sequence[Condition]) -> dict[Condition, Mask]:
        """An answer that is only a bound can pull any effect either way."""
        shares = (
            (own.may_be_lower | own.may_be_higher).sum() / max(len(own.win), 1)
            for own in self.pairs.shared(conditions)
        )
        return {
            each: np.full((2, len(self.names)), share > FEW)
            for each, share in zip(conditions, shares, strict=True)
        }

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        return self.pairs.parts(contrast)

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        yield from self.pairs.grounds(contrast)
        yield Check("is an association among these items, and takes their labels as right", None)

    @property
    def manner(self) -> str:
        return self.pairs.manner

    @property
    def question(self) -> str:
        return f"Which features of {self.pairs.noun} it prefers{self.manner}"

    def subject(self, name: str) -> str:
        return f"{self.pairs.noun} with “{name}”"

    def _reference(self, name: str) -> str:
        return f"those with “{self.labels.levels['reference'].iloc[self.names.get_loc(name)]}”"

    def baseline(self, name: str) -> str:
        return f", against {self._reference(name)},"

    def moves(self, name: str, rises: bool) -> str:
        return f"rates {self.subject(name)} {'higher' if rises else 'lower'} against {self._reference(name)}"

    def prefers(self, name: str, above: bool) -> str:
        return f"rates {self.subject(name)} {'above' if above else 'below'} {self._reference(name)}"
