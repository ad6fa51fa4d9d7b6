"""The one place that turns contrasts into intervals, corrected p-values and findings."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from prefladder.analysis.columns import limits
from prefladder.analysis.conditions import ARMS, SCORE, SYSTEM, Condition, Contrast
from prefladder.analysis.contrasts import obstacle
from prefladder.analysis.measure import Measure
from prefladder.stats import comparison
from prefladder.stats.comparison import findings
from prefladder.stats.jackknife import Array, Interval, Mask

# How a finding is told. No role makes or hides one.
LEADS, SHARPENING, RELATIVE, FOLLOWS, SEED, PREFERENCE = ROLES = (
    "leads",
    "sharpening",
    "relative",
    "follows",
    "seed",
    "preference",
)


@dataclass
class Split:
    """A change as sharpening, by a factor, and the rest."""

    factor: Interval
    rest: Interval
    # Holm's p-values for those two, and the share of the squared movement that sharpening explains.
    factor_p: Array
    rest_p: Array
    explained: float
    # With no preference before, there was nothing to sharpen, and the factor only scales up noise.
    had_preference: bool


@dataclass(eq=False)
class Result:
    """One contrast of one measure. Its arrays have a place for each of the measure's names."""

    measure: Measure
    contrast: Contrast
    interval: Interval
    # Why it is not tested, if its conditions allow no claim.
    obstacle: str | None
    p_holm: Array = field(init=False)
    finding: Mask = field(init=False)
    leads: Mask = field(init=False)
    follows: Mask = field(init=False)
    split: Split | None = None
    # Whether its findings are told as one: the same preferences, held more or less firmly.
    is_sharpening: bool = False

    @property
    def elo(self) -> Array:
        return np.abs(self.measure.in_elo(self.contrast, self.interval.value))

    @property
    def against(self) -> str | None:
        """Where it compares system prompts: the experiment that has the other one."""
        return self.contrast.before[0].experiment if self.contrast.kind == SYSTEM else self.measure.against

    @property
    def is_tested(self) -> bool:
        return bool(np.isfinite(self.p_holm).any())

    @property
    def is_bounded(self) -> Mask:
        return np.isinf(self.interval.low) | np.isinf(self.interval.high)

    @property
    def roles(self) -> list[str]:
        """For each name, how it is told if it is a finding."""
        count = len(self.leads)
        if self.contrast.kind == SCORE:
            return [PREFERENCE] * count
        if self.contrast.is_seed:
            return [SEED] * count
        if self.is_sharpening:
            return [SHARPENING] * count
        return list(map(str, np.select([self.follows, self.leads], [FOLLOWS, LEADS], RELATIVE)))

    def side_means(self, values: dict[Condition, Array]) -> list[Array]:
        """The mean of these vectors before and after. A score has NaN before."""
        unknown = np.full(len(self.measure.names), np.nan)
        return [
            np.mean([values[each] for each in side], axis=0) if side else unknown
            for side in self.contrast.sides
        ]

    def rows(self) -> pd.DataFrame:
        measure, contrast = self.measure, self.contrast
        key = measure.key(contrast.format) | {"level": measure.level, "contrast": contrast.kind}
        key |= {"parent": contrast.parent, "child": contrast.child, "against": self.against}
        key |= {
            "seeds": contrast.seeds,
            "trials": measure.trials(contrast.conditions),
        }
        before, after = self.side_means(measure.values(contrast.conditions))
        own = {"name": measure.names, "statistic": "change" if contrast.before else "score"}
        own |= {"p_holm": self.p_holm, "finding": self.finding, "decides": not self.obstacle}
        own |= {
            "role": pd.Series(self.roles, dtype="str").where(self.finding),
            "before": before,
            "after": after,
        }
        parts = [pd.DataFrame(key | own | limits(self.interval))]
        if split := self.split:
            whole = ["all"] if len(measure.names) > 1 else measure.names
            for name, statistic, interval, p_holm in (
                (whole, "sharpening", split.factor, split.factor_p),
                (measure.names, "reordering", split.rest, split.rest_p),
            ):
                named = {"name": name, "statistic": statistic, "p_holm": p_holm}
                parts.append(pd.DataFrame(key | named | limits(interval)))
        rows = pd.concat(parts, ignore_index=True)
        # Other measures list many names that a run may lack, such as rare labels.
        return rows if measure.is_relative or not contrast.before else rows.dropna(subset="value")


def evaluate(
    listed: Iterable[tuple[Measure, Contrast]],
    min_effect: float,
    has_preference: Callable[[Measure, Condition], bool] = lambda *_: False,
) -> list[Result]:
    """`has_preference` says whether a condition has a score that is a finding, which sharpening needs."""
    results = [Result(m, contrast, interval_of(m, contrast), obstacle(m, contrast)) for m, contrast in listed]
    families: dict[Hashable, list[Result]] = defaultdict(list)
    for each in results:
        families[each.contrast.kind, each.contrast.family].append(each)
    for family in families.values():
        _decide(family, min_effect)
        _mark_leaders(family, min_effect)
        _mark_sharpening(family, min_effect, has_preference)
    _mark_followers(results)
    return results


def interval_of(measure: Measure, contrast: Contrast) -> Interval:
    """Where an estimate rests on bounds, the limit that they leave open is infinite."""
    own = measure.test(contrast)
    if (ends := measure.open_ends(contrast.conditions)) is None:
        return own
    added, subtracted = contrast.after, contrast.before
    if rival := contrast.rival:
        added, subtracted = added + rival.before, subtracted + rival.after
    # A parent that both arms share cancels. Subtracting a bound opens the opposite limit.
    masks = [ends[each] for each in added if each not in subtracted]
    masks += [ends[each][::-1] for each in subtracted if each not in added]
    lower, higher = np.any(masks, axis=0) & ~np.isnan(own.low)
    may_be_zero = np.where(own.value > 0, lower, higher)
    return Interval(
        own.value,
        np.where(lower, -np.inf, own.low),
        np.where(higher, np.inf, own.high),
        np.where(may_be_zero, 1, own.p),
    )


def _corrected(
    family: Sequence[Result], p: Sequence[Array], elo: Sequence[Array], min_effect: float
) -> list[tuple[Array, Mask]]:
    """Holm's p-values and the findings, for each result. Two mirrored categories are one test."""
    counts = [len(values) // result.measure.gap or 1 for result, values in zip(family, p, strict=True)]
    tests, sizes = [], []
    for result, count, p_values, size in zip(family, counts, p, elo, strict=True):
        is_tested = not result.obstacle and (result.contrast.before or result.measure.tests_scores)
        tests.append(p_values[:count] * (1 / result.contrast.level_share if is_tested else np.nan))
        sizes.append(size[:count])
    ends = np.cumsum(list(map(len, tests)))[:-1]
    adjusted, found = findings(np.concatenate(tests), np.concatenate(sizes), min_effect)
    # Resizing gives the second of two mirrored categories the first one's outcome.
    return [
        (np.resize(p_holm, len(p_values)), np.resize(is_found, len(p_values)))
        for p_holm, is_found, p_values in zip(np.split(adjusted, ends), np.split(found, ends), p, strict=True)
    ]


def _decide(family: Sequence[Result], min_effect: float) -> None:
    tests = [np.where(each.measure.in_family(each.contrast), each.interval.p, np.nan) for each in family]
    corrected = _corrected(family, tests, [each.elo for each in family], min_effect)
    for each, p, (p_holm, found) in zip(family, tests, corrected, strict=True):
        is_confirmed = found.any() and each.measure.confirms(each.contrast)
        is_spared = np.isnan(p) & ~np.isnan(each.interval.p) & (not each.obstacle)
        each.p_holm, each.finding = np.where(is_spared, 1, p_holm), found & is_confirmed


def _mark_followers(results: Sequence[Result]) -> None:
    found: dict[Hashable, dict[str, set[str]]] = defaultdict(dict)
    for each in results:
        found[each.contrast.conditions][each.measure.level] = set(compress(each.measure.names, each.finding))
    for each in results:
        each.follows = each.finding.copy()
        if each.finding.any():
            each.follows &= each.measure.follows(each.contrast, found[each.contrast.conditions])


def _mark_leaders(family: Sequence[Result], min_effect: float) -> None:
    """A finding leads if it also differs from the middle one of the other names' changes."""

    def p_of(result: Result) -> Array:
        measure, contrast, own = result.measure, result.contrast, result.interval
        if not (measure.has_leaders and contrast.before and len(own.p) > 2 and result.finding.any()):
            return own.p
        beyond = measure.estimate(contrast, comparison.beyond_the_middle(own.value))
        return np.maximum(own.p, np.nan_to_num(measure.interval(contrast, beyond).p, nan=1))

    corrected = _corrected(family, list(map(p_of, family)), [each.elo for each in family], min_effect)
    for each, (_, leads) in zip(family, corrected, strict=True):
        each.leads = each.finding & (leads | (not each.measure.has_leaders))


def _mark_sharpening(
    family: Sequence[Result], min_effect: float, has_preference: Callable[[Measure, Condition], bool]
) -> None:
    """A change is told as sharpening if one factor explains most of it, and nothing left over stands out."""
    splits = {
        each: split
        for each in family
        if each.contrast.kind not in (SCORE, ARMS)
        and not each.is_bounded.any()
        and (split := each.measure.split(each.contrast, ~np.isnan(each.interval.value)))
    }
    if not splits:
        return
    results, (logs, rests) = list(splits), zip(*splits.values(), strict=True)
    sizes = [
        each.measure.in_elo(each.contrast, rest.value) for each, rest in zip(results, rests, strict=True)
    ]
    by_factor = _corrected(results, [each.p for each in logs], [each.value for each in logs], 0)
    by_rest = _corrected(results, [each.p for each in rests], sizes, min_effect)
    for each, log, rest, (factor_p, _), (rest_p, moved) in zip(
        results, logs, rests, by_factor, by_rest, strict=True
    ):
        factor = replace(log, value=np.exp(log.value), low=np.exp(log.low), high=np.exp(log.high))
        explained = float(comparison.explained(each.interval.value, rest.value))
        had_preference = any(has_preference(each.measure, start) for start in each.contrast.before)
        each.split = Split(factor, rest, factor_p, rest_p, explained, had_preference)
        each.is_sharpening = bool(
            each.finding.any() and had_preference and explained >= comparison.MOSTLY and not moved.any()
        )
