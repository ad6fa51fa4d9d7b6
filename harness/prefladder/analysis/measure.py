"""A measure: a vector that can be estimated under any condition, such as the categories' scores."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from prefladder.analysis.columns import Columns, Row, where
from prefladder.analysis.conditions import (
    ARM,
    ARMS,
    KINDS,
    SCORE,
    STAGE,
    SYSTEM,
    Condition,
    Contrast,
    Records,
)
from prefladder.stats import comparison
from prefladder.stats.comparison import Estimate
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array, Interval, Mask, Replicates, apply


@dataclass(frozen=True)
class ResultRows:
    """What a measure's tables are made from."""

    # Its comparisons of a checkpoint with its parent.
    steps: Sequence[Contrast]
    # All the run's measures.
    neighbours: Sequence["Measure"]
    # Gives its result rows for these kinds of contrast, which are computed only then.
    of: Callable[..., pd.DataFrame]


# From a measure and its result rows: rows of one table, one at a time or in frames.
TableRows = Callable[[Any, ResultRows], Iterable[Any]]


class Unit(NamedTuple):
    name: str
    digits: int = 0
    # What values are multiplied by for a reader, such as 100 for percentage points.
    factor: float = 1
    # Whether values are logarithms of a ratio, which is what a reader is told.
    is_ratio: bool = False


ELO = Unit("Elo")


class Check(NamedTuple):
    """Said of a finding: "it" goes before the words."""

    words: str
    # None for a limit of the design, which is neither passed nor failed.
    passed: bool | None


def score_rows(measure: "Measure", results: ResultRows) -> list[pd.DataFrame]:
    rows = results.of(SCORE).rename(columns={"child": "checkpoint", "value": "elo"})
    return [rows.assign(estimator=measure.estimator)]


def change_rows(_: "Measure", results: ResultRows) -> list[pd.DataFrame]:
    return [results.of(STAGE)]


def arm_rows(_: "Measure", results: ResultRows) -> list[pd.DataFrame]:
    return [
        results.of(ARM, ARMS).drop(columns="against").rename(columns={"child": "arm", "parent": "against"})
    ]


def system_rows(_: "Measure", results: ResultRows) -> list[pd.DataFrame]:
    return [
        results.of(SYSTEM)
        .rename(columns={"child": "checkpoint"})
        .replace({"statistic": {"change": "difference"}})
    ]


COMPARISON_TABLES: dict[str, TableRows] = {"changes": change_rows, "arms": arm_rows, "contrasts": system_rows}


class Measure:
    """One experiment's measure. A subclass gives `kinds`, `level`, `names` and `fit`.

    It then gets scores, stages, arms, system prompts, checks, sentences and tables.
    """

    # The kinds of experiment that have it, and its `level` in the tables.
    kinds: ClassVar[tuple[str, ...]] = ()
    level: str
    unit = ELO
    # For a measure of how two experiments differ: the other experiment.
    against: str | None = None
    # Whether its scores are centred on their mean, so that one rise lowers all the rest.
    is_relative: ClassVar[bool] = False
    # Whether a change that stands out from the other names' is told before those that move together.
    has_leaders: ClassVar[bool] = False
    # Whether a change is split into sharpening and the rest.
    can_sharpen: ClassVar[bool] = False
    # For one that is no preference: a word for it. Each lane takes its turn on the first screen.
    lane: ClassVar[str] = ""
    # Any name that stands for all the others together, and so is told before them.
    whole: ClassVar[str | None] = None
    # Whether a score of zero means no preference, and so is worth testing.
    tests_scores: ClassVar[bool] = True
    # The kinds of contrast that it gets.
    contrasts: ClassVar[tuple[str, ...]] = KINDS
    # Whether `power` can size a run for it.
    is_planned: ClassVar[bool] = True
    # The rows that it adds to each table, and the columns of the tables that are its own.
    tables: ClassVar[dict[str, TableRows]] = {"scores": score_rows, **COMPARISON_TABLES}
    columns: ClassVar[dict[str, Columns]] = {}

    def __init__(self, records: Records, experiment: Any) -> None:
        self.records, self.run, self.experiment = records, records.run, experiment
        self._fits: dict[tuple[Condition, ...], dict[Condition, Replicates]] = {}

    @classmethod
    def of(cls, records: Records, experiment: Any, earlier: Sequence[Any]) -> Iterable["Measure"]:
        """This class's measures of an experiment.

        `earlier` holds the experiment's measures so far, for one that builds on another.
        """
        return [cls(records, experiment)] if experiment.kind in cls.kinds else []

    # Estimates

    @property
    def names(self) -> Sequence[str] | pd.Index:
        raise NotImplementedError

    def fit(self, conditions: Sequence[Condition]) -> list[Replicates]:
        """The vector under each condition, on the trials that all of them share."""
        raise NotImplementedError

    def fitted(self, conditions: Sequence[Condition]) -> dict[Condition, Replicates]:
        if (key := tuple(dict.fromkeys(conditions))) not in self._fits:
            self._fits[key] = dict(zip(key, self.fit(key), strict=True))
        return self._fits[key]

    def values(self, conditions: Sequence[Condition]) -> dict[Condition, Array]:
        return {condition: fit.full for condition, fit in self.fitted(conditions).items()}

    def estimate(self, contrast: Contrast, of: Callable[[Array], Array] = np.positive) -> Estimate:
        return estimate_from(self.fitted(contrast.conditions), contrast, of)

    def interval(self, contrast: Contrast, estimate: Estimate) -> Interval:
        return estimate.interval()

    def test(self, contrast: Contrast) -> Interval:
        """A measure whose test is not a jackknife overrides this."""
        return self.interval(contrast, self.estimate(contrast))

    def split(self, contrast: Contrast, known: Mask) -> tuple[Interval, Interval] | None:
        """The logarithm of the sharpening factor, and the change that sharpening does not explain."""
        if not self.can_sharpen or known.sum() < comparison.FEWEST_TO_SHARPEN:
            return None
        factor, rest = comparison.sharpening(_seeds(self.fitted(contrast.conditions), contrast), known)
        return self.interval(contrast, factor), self.interval(contrast, rest)

    @property
    def gap(self) -> int:
        """Two centred scores each hold half of the gap between them, and a reader is told the whole gap."""
        return 2 if self.is_relative and len(self.names) == 2 else 1

    def in_elo(self, contrast: Contrast, value: Array) -> Array:
        """How large a value of this contrast is, to set against the study's `min_effect`."""
        return value * self.gap

    def confirms(self, contrast: Contrast) -> bool:
        """Whether the contrast meets any further rule that this measure has for a finding."""
        return True

    def in_family(self, contrast: Contrast) -> Mask:
        """False for a name whose test could not have been significant, and so needs no correction."""
        return np.ones(len(self.names), bool)

    def follows(self, contrast: Contrast, found: Mapping[str, set[str]]) -> Mask:
        """The findings that another accounts for. `found` names this comparison's findings, by level."""
        return np.zeros(len(self.names), bool)

    # What the records allow

    def has(self, condition: Condition) -> bool:
        return self.records.has(condition)

    def fault(self, condition: Condition) -> str | None:
        """The verdict that rules out any claim about this condition, if there is one."""
        return None

    def trials(self, conditions: Sequence[Condition]) -> float:
        return len(self.records.shared(conditions)[0])

    def open_ends(self, conditions: Sequence[Condition]) -> dict[Condition, Mask] | None:
        """Where an estimate is only a bound: masks of (may be lower, may be higher) for each name."""
        return None

    def family(self, shown_as: str) -> Hashable:
        """Measures that agree in this share Holm's correction."""
        return self.experiment.name, self.level, shown_as

    def conditions(self, shown_as: str) -> list[Condition]:
        """Those that it has in this format, in the ladder's order."""
        every = (Condition(name, shown_as, self.experiment.name) for name in self.run.ladder.names)
        return list(filter(self.has, every))

    @cached_property
    def formats(self) -> list[str]:
        return [each for each in self.run.study.formats_of(self.experiment) if self.conditions(each)]

    @property
    def every_condition(self) -> list[Condition]:
        return [condition for each in self.formats for condition in self.conditions(each)]

    def key(self, shown_as: str) -> Row:
        return {"experiment": self.experiment.name, "format": shown_as}

    # Checks

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        """By a field of `Condition`, the values under which a finding should keep its sign."""
        return {"wording": sorted(self.records.shared(contrast.conditions)[0]["wording"].unique())}

    # The properties of the items that `fit` can hold fixed, as sets to try.
    covariates: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def sharpening_factor(self, contrast: Contrast) -> float:
        """How much surer of everything the model became, if that is known."""
        return np.nan

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        """What a finding rests on. A failed one puts it in doubt, and a passed one does not confirm it."""
        return iter(())

    # Words

    @property
    def estimator(self) -> str:
        return self.level

    @property
    def question(self) -> str:
        """What it asks of a checkpoint, as a heading."""
        return self.level.capitalize()

    @property
    def manner(self) -> str:
        """How it was asked, where that is not the usual way."""
        return ""

    @property
    def items_asked(self) -> str:
        return f"{self.experiment.kind} {self._material}"

    @property
    def _material(self) -> str:
        keys = {"items", "source", "columns", "question"}
        return str(self.experiment.model_dump(include=keys, exclude_none=True))

    @property
    def topic(self) -> Hashable:
        """Measures that agree in this, such as pairs and yes/no, can find one thing, which is told once."""
        return self._material, self.level

    def subject(self, name: str) -> str:
        return f"“{name}”"

    def baseline(self, name: str) -> str:
        """What a name is rated against, where a sentence needs to say."""
        return ""

    def does(self, contrast: Contrast, place: int) -> str:
        """A finding's sentence from the verb on, for a measure that the words below do not suit."""
        return ""

    def moves(self, name: str, rises: bool) -> str:
        return f"rates {self.subject(name)}{self.baseline(name)} {'higher' if rises else 'lower'}"

    def prefers(self, name: str, above: bool) -> str:
        return f"rates {self.subject(name)} {'above' if above else 'below'} zero"

    def rates(
        self, conditions: Sequence[Condition], position_free: bool = False
    ) -> dict[Condition, Array] | None:
        """The plain figure that a sentence gives for each name, such as how often it is picked."""
        return None

    def at_rate(self, name: str, rate: str) -> str:
        return f"picks {self.subject(name)} {rate} of the time"

    def rate_words(self, rate: float) -> str:
        return f"{rate:.0%}"

    @property
    def has_answer(self) -> bool:
        """Whether its question is answered in a sentence, with or without a finding."""
        return False

    def answer(self, condition: Condition, found: Array) -> str:
        """That sentence from the verb on. `found` has the sign of each score that is a finding, or 0."""
        raise NotImplementedError

    def remark(self, contrast: Contrast, place: int) -> str:
        """A sentence to stand beside a finding about the name in this place."""
        return ""


def estimate_from(
    fits: Mapping[Condition, Replicates], contrast: Contrast, of: Callable[[Array], Array] = np.positive
) -> Estimate:
    if not contrast.before:
        return Estimate(apply(of, fits[contrast.after[0]]))
    return comparison.change(
        _seeds(fits, contrast), _seeds(fits, contrast.rival) if contrast.rival else (), of
    )


def probability_in_elo(difference: Array) -> Array:
    """The lead that adds this much probability to an even chance."""
    return logit(np.minimum(0.5 + np.abs(difference), 1)) * ELO_PER_LOG_ODDS


def each_condition(measure: Measure, results: ResultRows) -> Iterator[tuple[Condition, pd.DataFrame]]:
    """Each condition that a measure has, with its rows of scores, named as the tables name them."""
    (scores,) = score_rows(measure, results)
    for condition in measure.every_condition:
        yield condition, where(scores, format=condition.format, checkpoint=condition.checkpoint)


def _seeds(fits: Mapping[Condition, Replicates], contrast: Contrast) -> comparison.Seeds:
    return [(fits[start], fits[end]) for start, end in zip(contrast.before, contrast.after, strict=True)]
