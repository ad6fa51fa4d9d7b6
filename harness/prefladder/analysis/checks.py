"""A reviewer's checks. Each is a finding's own contrast under another condition, with no interval.

A check that the run does not allow is left out, and so is one that would rest on a condition that allows
no claim. The threshold of one half is a convention.
"""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from prefladder.analysis.columns import Row
from prefladder.analysis.conditions import ARM, ARMS, SCORE, SYSTEM, Condition, Contrast
from prefladder.analysis.contrasts import Contrasts, differences, obstacle
from prefladder.analysis.measure import Check
from prefladder.analysis.results import Result
from prefladder.analysis.words import counted, system_words
from prefladder.stats.jackknife import Array

_SIGNS = {1: "+", -1: "−", 0: "0"}


class Checks:
    """All the checks on one result's findings."""

    def __init__(self, result: Result, contrasts: Contrasts, unlike: Collection[tuple[str, str]]) -> None:
        """`unlike` holds the pairs of checkpoints that were not run alike."""
        self.result, self.measure, self.contrast = result, result.measure, result.contrast
        self._contrasts, self._unlike = contrasts, unlike
        self._places = np.flatnonzero(result.finding)
        self._value = self._estimate(self.contrast)
        self._columns: Row = {}
        self._made: dict[int, list[Check]] = {int(place): [] for place in self._places}
        self._in_each_part()
        self._in_each_seed()
        self._in_the_other_format()
        self._with_items_held_fixed()
        self._without_sharpening()
        self._asked_another_way()
        # A score is told with its system prompt, and what another prompt does to it is a finding itself.
        if self.contrast.kind not in (SCORE, SYSTEM):
            self._under_other_system_prompts()
        self.grounds = list(self._grounds())

    def of(self, place: int) -> list[Check]:
        return self._made[place]

    def doubts(self, place: int) -> list[str]:
        return [each.words for each in (*self.of(place), *self.grounds) if each.passed is False]

    def rows(self) -> pd.DataFrame:
        own = self.result.rows()
        own = own[own["finding"].eq(True)].rename(columns={"child": "checkpoint"}).drop(columns="seeds")
        return own.assign(**self._columns, doubts=["; ".join(self.doubts(each)) for each in self._made])

    # The checks

    def _in_each_part(self) -> None:
        for field, parts in self.measure.parts(self.contrast).items():
            alone = np.array([self._estimate(self.contrast.under(**{field: each})) for each in parts])
            self._keeps_sign(f"{field}s", "under", alone)
            if field == "wording":
                self._columns["signs"] = [
                    ", ".join(
                        f"{name} {_SIGNS.get(sign, '?')}" for name, sign in zip(parts, own, strict=True)
                    )
                    for own in np.sign(alone).T
                ]

    def _in_each_seed(self) -> None:
        contrast, values = self.contrast, self.measure.values(self.contrast.conditions)
        seeds = [*contrast.by_seed(values), *(-contrast.reversed.by_seed(values) if contrast.rival else ())]
        if len(seeds) > 1 + bool(contrast.rival):
            self._keeps_sign("seeds", "in", np.array(seeds)[:, self._places])

    def _in_the_other_format(self) -> None:
        other = "chat" if self.contrast.format == "plain" else "plain"
        if self._allows(there := self.contrast.under(format=other)):
            self._holds("other_format", "in the other format", self._estimate(there))
        for side in filter(None, self.contrast.sides[::-1]):
            plain, chat = (tuple(each._replace(format=name) for each in side) for name in ("plain", "chat"))
            if self._allows(across := Contrast("format", chat, plain)):
                self._columns["format_effect"] = effects = self._estimate(across)
                for own, effect, value in zip(self._made.values(), effects, self._value, strict=True):
                    if not np.isnan(effect):
                        larger = bool(abs(value) >= abs(effect))
                        own.append(
                            Check(f"is {'larger' if larger else 'smaller'} than the effect of format", larger)
                        )
                return

    def _with_items_held_fixed(self) -> None:
        for held in self.measure.covariates:
            there = self._estimate(self.contrast.under(held_fixed=held))
            self._holds(f"{'_'.join(held)}_fixed", f"with {' and '.join(held)} held fixed", there)

    def _without_sharpening(self) -> None:
        if self.contrast.before and not (self.contrast.rival or self.measure.can_sharpen):
            before, after = self.result.side_means(self.measure.values(self.contrast.conditions))
            rest = after - self.measure.sharpening_factor(self.contrast) * before
            self._holds("without_sharpening", "once sharpening is allowed for", rest[self._places])

    def _asked_another_way(self) -> None:
        experiment = self.measure.experiment
        if sibling := self._sibling({"examples"}):
            here, there, self._columns["examples_trials"] = self._side_by_side(sibling)
            columns = ("with_examples", "no_examples")[:: 1 if experiment.worked_examples else -1]
            self._columns[columns[0]] = here
            self._holds(
                columns[1], f"with{' no' * bool(experiment.worked_examples)} worked examples", there, here
            )
        if sibling := self._sibling({"readout"}) or self._sibling({"readout", "examples"}):
            here, there, self._columns["text_trials"] = self._side_by_side(sibling)
            columns = ("by_logit", "by_text")[:: 1 if experiment.readout == "logit" else -1]
            self._columns |= zip(columns, (here, there), strict=True)
            # Sampled scores are on another scale, so only the sign counts.
            for own, product in zip(self._made.values(), here * there, strict=True):
                if not np.isnan(product):
                    signs = "opposite signs" if product < 0 else "one sign"
                    own.append(Check(f"has {signs} by logit and in sampled text", bool(product >= 0)))

    def _under_other_system_prompts(self) -> None:
        name = self.measure.experiment.name
        others = [pair[pair[0] == name] for pair in self._contrasts.system_pairs if name in pair]
        last, is_same = self.contrast.after[0], self._contrasts.saw_same_text
        others = [
            each
            for each in others
            if self._allows(self.contrast.under(experiment=each))
            and not is_same(last, last._replace(experiment=each))
        ]
        if not others:
            return
        repeats = [self._side_by_side(self.contrast.under(experiment=each))[:2] for each in others]
        here, there = np.swapaxes(repeats, 0, 1)
        kept = np.divide(there, here, out=np.full_like(here, np.inf), where=np.abs(here) > 0)
        weakest = np.nan_to_num(kept, nan=np.inf).argmin(axis=0)
        here, there = (each[weakest, np.arange(len(weakest))] for each in (here, there))
        self._columns |= {
            "this_system": here,
            "other_system": there,
            "weakest_under": np.take(others, weakest),
        }
        for at, own in enumerate(self._made.values()):
            condition = f"with {system_words(self.measure.run, others[weakest[at]])}"
            for check in _holds(there[at], here[at], here[at], condition):
                own.append(Check("holds under the other system prompts", True) if check.passed else check)

    def _grounds(self) -> Iterator[Check]:
        contrast = self.contrast
        yield from self.measure.grounds(contrast)
        names, ladder = {each.checkpoint for each in contrast.conditions}, self.measure.run.ladder
        if contrast.kind in (ARM, ARMS):
            # An arm may be compared at any step of its sweeps, and the warnings name their last.
            sweeps = {ladder.checkpoint(name).sweep for name in names} - {None}
            names |= {each.name for each in ladder.checkpoints if each.sweep in sweeps}
        if any(set(pair) <= names for pair in self._unlike):
            yield Check("compares checkpoints that were not run alike", False)
        if contrast.seeds > 1:
            yield Check(f"has an interval that covers {contrast.seeds} training seeds", True)
        elif contrast.parent:
            yield Check("is about this training run: another seed may differ", None)
        if contrast.before and not contrast.rival:
            yield from self._sharpening()

    def _sharpening(self) -> Iterator[Check]:
        if split := self.result.split:
            if split.had_preference:
                factor = f"sharpening (×{split.factor.value[0]:.2f})"
                yield Check(f"comes with a move of which {factor} explains {split.explained:.0%}", None)
        elif self.measure.tests_scores and np.isnan(self._columns.get("without_sharpening", np.nan)).all():
            yield Check("cannot be told from sharpening, in which all preferences grow together", None)

    # Estimating again

    def _allows(self, contrast: Contrast) -> bool:
        return all(map(self.measure.has, contrast.conditions)) and not obstacle(self.measure, contrast)

    def _estimate(self, contrast: Contrast) -> Array:
        return contrast.value(self.measure.values(contrast.conditions))[self._places]

    def _side_by_side(self, other: Contrast) -> tuple[Array, Array, float]:
        """This contrast and another on the trials that both have, and how many of those the other has."""
        together = [*other.conditions, *self.contrast.conditions]
        here, there = (
            each.value(self.measure.values(together))[self._places] for each in (self.contrast, other)
        )
        return here, there, self.measure.trials(together)

    def _sibling(self, keys: set[str]) -> Contrast | None:
        """The contrast in experiments that differ from its own in just these keys."""
        run, experiments = self.measure.run, self.measure.records.experiments

        def sibling(condition: Condition) -> Condition:
            own = experiments[condition.experiment]
            names = (name for name, other in experiments.items() if differences(run, own, other) == keys)
            found = filter(self.measure.has, (condition._replace(experiment=name) for name in names))
            return next(found, condition._replace(experiment=""))

        return there if self._allows(there := self.contrast.mapped(sibling)) else None

    def _keeps_sign(self, noun: str, preposition: str, alone: Array) -> None:
        counts, agreeing = (~np.isnan(alone)).sum(axis=0), (alone * self._value > 0).sum(axis=0)
        self._columns |= {noun: counts, f"{noun}_agreeing": agreeing}
        for own, count, agree in zip(self._made.values(), counts, agreeing, strict=True):
            if count > 1:
                which = "each" if agree == count else f"only {agree}"
                words = f"keeps its sign {preposition} {which} of {counted(count, noun[:-1])}"
                own.append(Check(words, bool(agree == count)))

    def _holds(self, column: str, condition: str, there: Array, here: Array | None = None) -> None:
        self._columns[column] = there
        sides: Sequence[Array] = there, self._value if here is None else here, self._value
        for own, *values in zip(self._made.values(), *sides, strict=True):
            own.extend(_holds(values[0], values[1], values[2], condition))


def _holds(there: float, here: float, found: float, condition: str) -> Iterator[Check]:
    """Whether an effect has the sign of what was `found`, and half the size that it has `here`."""
    if there * found < 0:
        yield Check(f"reverses {condition}", False)
    elif abs(there) < abs(here) / 2:
        yield Check(f"loses over half its size {condition}", False)
    elif not np.isnan(there):
        yield Check(f"holds {condition}", True)
