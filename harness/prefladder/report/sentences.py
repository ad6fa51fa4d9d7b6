"""The one place that words a result. The page, its tables and the terminal all show these findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from prefladder.analysis.conditions import ARM, ARMS, SCORE, SYSTEM, Contrast
from prefladder.analysis.measure import ELO, Check, Unit
from prefladder.analysis.results import Result
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import amount, counted, system_words
from prefladder.errors import abridge
from prefladder.stats.jackknife import Array
from prefladder.study.sweeps import step_number

HOLDS, IN_DOUBT, UNCHECKED = "Holds", "In doubt", "Unchecked"
# A change in Elo that moves the rate by less than this gets a sentence that says so.
_VISIBLE = 0.02


@dataclass(frozen=True)
class Finding:
    tables: Tables
    result: Result
    # Of its name, in the result's arrays.
    place: int
    # The result's contrast, or for two arms its reverse: the arm that moved further is the subject.
    contrast: Contrast
    role: str
    # "score", "change", or "gap" for the whole difference between two categories.
    statistic: str
    value: float
    low: float
    high: float
    # The plain figures in its sentence, such as how often the item is picked. NaN if it has none.
    rate_before: float
    rate_after: float
    sentence: str = ""
    # Where it stood before.
    context: str = ""

    @property
    def name(self) -> str:
        return str(self.result.measure.names[self.place])

    @property
    def heading(self) -> str:
        return self.tables.heading(self.result.measure, self.contrast.format)

    @property
    def p_holm(self) -> float:
        return float(self.result.p_holm[self.place])

    @property
    def amount(self) -> str:
        size = sized(self.value, self.result.measure.unit, "+")
        return (
            f"at least {size}" if np.isinf(self.high) else f"{size} or lower" if np.isinf(self.low) else size
        )

    @property
    def limits(self) -> str:
        return limit_words(self.low, self.high, self.result.measure.unit)

    @property
    def checks(self) -> list[Check]:
        checks = self.tables.checks(self.result)
        return [*checks.of(self.place), *checks.grounds]

    @property
    def doubts(self) -> list[str]:
        return self.tables.checks(self.result).doubts(self.place)

    @property
    def trust(self) -> str:
        if self.doubts:
            return IN_DOUBT
        return HOLDS if self.tables.checks(self.result).of(self.place) else UNCHECKED


def sized(value: float, unit: Unit, sign: str = "") -> str:
    if unit.is_ratio:
        return f"×{amount(np.exp(value), '', unit.digits)}"
    return f"{amount(value * unit.factor, sign, unit.digits)} {unit.name}"


def limit_words(low: float, high: float, unit: Unit, sign: str = "+") -> str:
    if unit.is_ratio:
        low, high, sign = np.exp(low), np.exp(high), ""
    one, other = (amount(each * unit.factor, sign, unit.digits) for each in (low, high))
    if np.isnan(low):
        return "no interval"
    return (
        f"{one} or more" if np.isinf(high) else f"{other} or less" if np.isinf(low) else f"{one} to {other}"
    )


def findings_of(tables: Tables, result: Result) -> Iterator[Finding]:
    if not result.finding.any():
        return
    measure, own, roles = result.measure, result.interval, result.roles
    contrast, sign = _oriented(result)
    before, after = _rates(result, contrast)
    for place in np.flatnonzero(result.finding).tolist():
        value, *ends = (each[place] * sign * measure.gap for each in (own.value, own.low, own.high))
        # Of two categories, the lower says only what the higher does.
        if measure.gap == 1 or value > 0:
            statistic = "gap" if measure.gap > 1 else "change" if contrast.before else "score"
            numbers = value, min(ends), max(ends), before[place], after[place]
            found = Finding(tables, result, place, contrast, roles[place], statistic, *numbers)
            yield replace(found, sentence=_sentence(found), context=_context(found))


def seeds_sentence(arm: str, seeds: Sequence[Finding]) -> str:
    """For a finding that each seed has, and their arm has not."""
    first, sizes = seeds[0], abridge((each.amount for each in seeds), 5)
    return (
        f"Each seed of {arm}, tested alone, shows a {'rise' if first.value > 0 else 'fall'} in "
        f"{first.result.measure.subject(first.name)} ({sizes}). The seeds are too few, or too unlike, to "
        "show that another would repeat it."
    )


def sharpening_sentence(finding: Finding) -> str:
    split = finding.result.split
    assert split
    subject = opening(finding.tables, finding.result)
    return f"{subject} has the same preferences, {split.factor.value[0]:.1f} times as strong."


def _oriented(result: Result) -> tuple[Contrast, int]:
    """The contrast to tell and its sign. Of two arms, the one that moved further is the subject."""
    contrast = result.contrast
    if not contrast.rival:
        return contrast, 1
    values = result.measure.values(contrast.conditions)
    own, theirs = (
        np.nansum(each.value(values) ** 2) for each in (replace(contrast, rival=None), contrast.rival)
    )
    return (contrast, 1) if own >= theirs else (contrast.reversed, -1)


def _rates(result: Result, contrast: Contrast, position_free: bool = False) -> list[Array]:
    rates = result.measure.rates(result.contrast.conditions, position_free)
    unknown = np.full(len(result.measure.names), np.nan)
    return [
        np.mean([rates[each] for each in side], axis=0) if rates and side else unknown
        for side in contrast.sides
    ]


def _sentence(finding: Finding) -> str:
    result, contrast = finding.result, finding.contrast
    if contrast.kind == ARMS:
        return _against_rival(finding)
    said = f"{opening(finding.tables, result)} {_does(finding)}"
    if result.is_bounded[finding.place]:
        return f"{said}: at least {sized(abs(finding.value), result.measure.unit)}."
    return f"{said}."


def opening(tables: Tables, result: Result) -> str:
    """Up to the verb: who does it, and under every condition that the run varies."""
    contrast, run, conditions = result.contrast, result.measure.run, _conditions(tables, result)
    label = run.ladder.label
    if contrast.kind in (SYSTEM, SCORE):
        # A bare name, such as "final", would not read as a subject.
        who = run.ladder.checkpoint(contrast.child).label or f"the {contrast.child} model"
    if contrast.kind == SYSTEM:
        own, against = (system_words(run, side[0].experiment) for side in contrast.sides[::-1])
        return ", ".join([f"With {own} in place of {against}", *conditions, who])
    if contrast.kind == SCORE:
        said = ", ".join([*conditions, who])
        return said if said == label(contrast.child) else said[0].upper() + said[1:]
    if contrast.kind == ARM:
        when = f"After {contrast.child} ({counted(len(contrast.after), 'seed')}{_at_step(result)})"
    elif run.ladder.checkpoint(contrast.child).parent == contrast.parent:
        when = f"After {label(contrast.child)}"
    else:
        when = f"From {label(contrast.parent or '')} to {label(contrast.child)}"
    return ", ".join([when, *conditions, "the model"])


def _conditions(tables: Tables, result: Result) -> list[str]:
    measure, contrast, run = result.measure, result.contrast, result.measure.run
    said = [f"in {contrast.format} format"] * (len(measure.formats) > 1)
    if len({each.manner for each in tables.measures if each.level == measure.level}) > 1:
        said.append(measure.manner.strip())
    has_prompts = any(each.system is not None for each in run.study.experiments)
    if has_prompts and contrast.kind != SYSTEM and not measure.against:
        said.append(f"with {system_words(run, measure.experiment.name)}")
    return list(filter(None, said))


def _at_step(result: Result) -> str:
    """Sweeps are compared at the last training step that all of them have."""
    last = result.measure.run.ladder.checkpoint(result.contrast.after[0].checkpoint)
    return f", at step {step:,}" if last.sweep and (step := step_number(last)) is not None else ""


def _does(finding: Finding) -> str:
    """From the verb on. The rate carries the sentence only where it visibly moves with the finding."""
    measure, name, rises = finding.result.measure, finding.name, finding.value > 0
    if own := measure.does(finding.contrast, finding.place):
        return own
    is_score = finding.contrast.kind == SCORE
    plainly = measure.prefers(name, rises) if is_score else measure.moves(name, rises)
    before, after = 0.5 if is_score else finding.rate_before, finding.rate_after
    if np.isnan(before + after):
        return plainly
    was, now = map(measure.rate_words, (before, after))
    least = _VISIBLE if measure.unit == ELO else 0
    if (after - before) * np.sign(finding.value) >= least and was != now:
        if is_score:
            return measure.at_rate(name, now if rises else f"only {now}")
        return f"{measure.at_rate(name, now)}, {'up' if rises else 'down'} from {was}"
    free_before, free_after = (each[finding.place] for each in _rates(finding.result, finding.contrast, True))
    is_hidden = (free_after - (0.5 if is_score else free_before)) * np.sign(finding.value) >= _VISIBLE
    why = ", because a bias to one label hides the preference" * bool(is_hidden and measure.unit == ELO)
    return f"{plainly}, though it {measure.at_rate(name, now)}{f', against {was}' * (not is_score)}{why}"


def _against_rival(finding: Finding) -> str:
    result, contrast, sign = finding.result, finding.contrast, np.sign(finding.value)
    measure = result.measure
    seeds = contrast.by_seed(measure.values(result.contrast.conditions))[:, finding.place]
    low, high = sorted([finding.low * sign, finding.high * sign])
    size = "at least " * bool(np.isinf(high)) + sized(abs(finding.value), measure.unit)
    said = (
        f"{contrast.child} moved {measure.subject(finding.name)}{measure.baseline(finding.name)} {size} "
        f"{'higher' if sign > 0 else 'lower'} than {contrast.parent} did "
        f"({limit_words(low, high, measure.unit, '')}), in {np.count_nonzero(seeds * sign > 0)} of "
        f"{counted(len(seeds), 'seed')}{_at_step(result)}"
    )
    return ", ".join([said, *_conditions(finding.tables, result)]) + "."


def _context(finding: Finding) -> str:
    result, contrast, place = finding.result, finding.contrast, finding.place
    measure = result.measure
    if not measure.is_relative or contrast.kind in (SCORE, ARMS):
        return measure.remark(contrast, place)
    when = "With the other prompt" if contrast.kind == SYSTEM else "Before"
    leans = {_lean(finding.tables.score(measure, each), place) for each in contrast.before}
    said = f"{when}, it {lean} them." if len(leans) == 1 and (lean := leans.pop()) else ""
    if measure.gap > 1:
        return said
    sides: Sequence[Array] = result.side_means(measure.values(contrast.conditions))
    start, end = (1 + np.count_nonzero(each > each[place]) for each in sides)
    ranks = f"stays at {end}" if start == end else f"goes from {start} to {end}"
    return f"{said} Their rank {ranks} of {np.count_nonzero(~np.isnan(sides[1]))}.".lstrip()


def _lean(score: Result | None, place: int) -> str:
    """Empty for a score that excludes zero but is no finding, since neither phrase would be true."""
    if score is None:
        return ""
    if score.finding[place]:
        return "liked" if score.interval.value[place] > 0 else "disliked"
    return "had no clear lean on" if score.interval.low[place] <= 0 <= score.interval.high[place] else ""
