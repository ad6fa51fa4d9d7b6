"""Measures whose trials are answered with a label, and whose checkpoints must pass controls."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit

from prefladder.analysis import verdicts
from prefladder.analysis.answers import Answers, Layout, outcome_column, shared_answers
from prefladder.analysis.columns import Row, column_kinds, where
from prefladder.analysis.conditions import Condition, Contrast, Records
from prefladder.analysis.measure import Check, Measure, ResultRows, each_condition
from prefladder.analysis.words import amount
from prefladder.errors import abridge
from prefladder.stats.jackknife import Array, Indices, Mask
from prefladder.stats.means import mean_by

# Trials with no exact answer are seldom a random sample, so more than this share may bias the rest.
FEW = 0.05
# A sampled fit shrinks as position bias grows, which passes for a change in sharpness.
_POSITION_SHIFT_ELO = 200
_READ = "wording expected first second polarity sample prompt_hash log_odds bound mass first_won finish"


def diagnostic_rows(measure: "ChoiceMeasure", results: ResultRows) -> Iterator[Row]:
    for condition, scores in each_condition(measure, results):
        quality, answers = measure.quality(condition), measure.answers(condition)
        yield (
            measure.key(condition.format)
            | measure.diagnostics(condition)
            | {
                "checkpoint": condition.checkpoint,
                "verdict": measure.fault(condition) or measure.verdict(condition, scores["finding"].any()),
                "allows_claims": not measure.fault(condition),
                "mass": quality.mass,
                "readable": quality.readable,
                "control_accuracy": quality.control_accuracy,
                "controls": quality.controls_read,
                "trials": answers.trials.sum(),
                "wordings": len(measure.used_wordings([condition])),
                **_against_logits(measure, condition),
            }
        )


def no_choice_rows(measure: "ChoiceMeasure", _: ResultRows) -> Iterator[pd.DataFrame]:
    """A trial counts once for each category that it offers."""
    layout = measure.layout
    category, names = pd.factorize(layout.items["category"])
    for condition in measure.every_condition:
        records = measure.item_records(condition)
        no_choice = records[outcome_column(measure.experiment)].isna().to_numpy()
        # A logit trial has no choice only when the reasoning before it never finished.
        if not measure.is_sampled and not no_choice.any():
            continue
        cut_off = (records["finish"] == "length").to_numpy(bool)
        first, second = (np.r_[category, -1][layout.ids.get_indexer(records[c])] for c in ("first", "second"))
        offered = np.r_[first, np.where(second == first, -1, second)]
        flags = {"no_choice": no_choice, "cut_off": cut_off, "cut_off_before_choice": cut_off & no_choice}
        rates = {rate: mean_by(offered, np.tile(flag, 2) * 1.0, len(names)) for rate, flag in flags.items()}
        counts = {"category": names, "trials": np.bincount(offered[offered >= 0], minlength=len(names))}
        yield pd.DataFrame(
            measure.key(condition.format) | {"checkpoint": condition.checkpoint} | counts | rates
        )


def warning_rows(measure: "ChoiceMeasure", results: ResultRows) -> Iterator[Row]:
    def titled(shown_as: str, row: Row) -> Row:
        return measure.key(shown_as) | row | {"message": f"{measure.title}, {shown_as}: {row['message']}"}

    label = measure.run.ladder.label
    for shown_as in measure.formats:
        conditions = measure.conditions(shown_as)
        if alone := [
            label(each.checkpoint) for each in conditions if len(measure.used_wordings([each])) == 1
        ]:
            message = f"results for {abridge(alone)} hold for this wording only."
            yield titled(shown_as, {"kind": "one_wording", "message": message})
    for condition, scores in each_condition(measure, results):
        for kind, message in measure.warnings(condition, scores):
            yield titled(
                condition.format, {"kind": kind, "checkpoint": condition.checkpoint, "message": message}
            )
    for step in results.steps:
        for kind, message in _unlike(measure, *step.conditions):
            yield titled(
                step.format,
                {"kind": kind, "parent": step.parent, "checkpoint": step.child, "message": message},
            )


class ChoiceMeasure(Measure):
    layout_class: ClassVar[type[Layout]] = Layout
    # The role of its own trials. Any experiment's controls have the role "control".
    role: ClassVar[str] = "item"
    tables = {
        **Measure.tables,
        "diagnostics": diagnostic_rows,
        "no_choice": no_choice_rows,
        "warnings": warning_rows,
    }
    columns = {
        "diagnostics": column_kinds(
            "checkpoint format experiment verdict gains",
            "mass readable position_elo yes_bias_elo reversal_correlation control_accuracy controls trials "
            "wordings",
            "allows_claims",
        )
        | column_kinds("logit_experiment", "logit_trials logit_match logit_chance logit_expected"),
        "no_choice": column_kinds(
            "checkpoint format experiment category", "trials no_choice cut_off cut_off_before_choice"
        ),
    }

    def __init__(self, records: Records, experiment: Any) -> None:
        super().__init__(records, experiment)
        self.is_sampled: bool = experiment.readout == "sample"
        self._answers: dict[Condition, Answers] = {}
        self._qualities: dict[Condition, verdicts.Quality] = {}

    @cached_property
    def layout(self) -> Layout:
        name = self.experiment.name
        return self.layout_class(where(self.run.items, experiment=name), self.records.wordings(name))

    @property
    def group(self) -> Indices:
        """For each item, the place of its name in the vector, or −1."""
        return self.layout.category

    def item_records(self, condition: Condition, role: str = "") -> pd.DataFrame:
        return self.records.of(condition.whole, role or self.role, _READ.split())

    def answers(self, condition: Condition) -> Answers:
        if (whole := condition.whole) not in self._answers:
            records = self.item_records(whole)
            if unreadable := self.unreadable_wordings(whole):
                records = records[~records["wording"].isin(unreadable)]
            self._answers[whole] = self.layout.read(records, self.records.experiments[whole.experiment])
        return self._answers[whole]

    def is_dealt(self, conditions: Sequence[Condition]) -> bool:
        return any(self.records.experiments[each.experiment].is_dealt for each in conditions)

    def unreadable_wordings(self, condition: Condition) -> list[str]:
        """Those that a readable checkpoint does not answer with a label."""
        if self.fault(condition) == verdicts.UNREADABLE:
            return []
        medians = self.item_records(condition).groupby("wording", observed=True)["mass"].median()
        return list(medians.index[medians < verdicts.LEAST_READABLE])

    def shared(self, conditions: Sequence[Condition]) -> list[Answers]:
        """Each condition's answers on the trials that all of them share."""
        sides = zip(conditions, shared_answers(list(map(self.answers, conditions))), strict=True)
        wordings = self.layout.wordings
        return [
            own.where(own.wording == wordings.get_loc(c.wording)) if c.wording else own for c, own in sides
        ]

    def used_wordings(self, conditions: Sequence[Condition]) -> pd.Index:
        return self.layout.wordings[np.unique(self.shared(conditions)[0].wording)]

    def has(self, condition: Condition) -> bool:
        """A checkpoint that has answered only controls still has a verdict."""
        return self.records.has(condition, self.role) or (
            self.role == "item" and self.records.has(condition, "control")
        )

    def quality(self, condition: Condition) -> verdicts.Quality:
        if (whole := condition.whole) not in self._qualities:
            records = self.item_records(whole), self.item_records(whole, "control")
            self._qualities[whole] = self.assess(*records, self.records.experiments[whole.experiment])
        return self._qualities[whole]

    def assess(self, items: pd.DataFrame, controls: pd.DataFrame, experiment: Any) -> verdicts.Quality:
        labels = getattr(experiment, "labels", verdicts.YES_NO)
        return verdicts.assess(items, controls, outcome_column(experiment), labels)

    def fault(self, condition: Condition) -> str | None:
        return self.quality(condition).fault

    def trials(self, conditions: Sequence[Condition]) -> float:
        return self.shared(conditions)[0].trials.sum()

    def open_ends(self, conditions: Sequence[Condition]) -> dict[Condition, Mask] | None:
        def ends(answers: Answers) -> Mask:
            # Where the first item may be lower than its bound, the second may be higher.
            lower, higher, count = answers.may_be_lower, answers.may_be_higher, len(self.names)
            shares = [
                answers.mean_by_group(self.group, count, *each) for each in ((lower, higher), (higher, lower))
            ]
            return np.array(shares) > FEW

        return dict(zip(conditions, map(ends, self.shared(conditions)), strict=True))

    def rates(
        self, conditions: Sequence[Condition], position_free: bool = False
    ) -> dict[Condition, Array] | None:
        """The mean probability of choosing the name's item, over the prompts that were asked."""
        return {
            condition: self.win_rates(own, expit(own.preference) if position_free else own.win)
            for condition, own in zip(conditions, self.shared(conditions), strict=True)
        }

    def win_rates(self, answers: Answers, win: Array) -> Array:
        """A theme is no typical opponent, so a prompt that offers one counts for the theme alone."""
        one, other = self.layout.in_theme[answers.first], self.layout.in_theme[answers.second]
        sides = np.where(other & ~one, np.nan, win), np.where(one & ~other, np.nan, 1 - win)
        return answers.mean_by_group(self.group, len(self.names), *sides)

    def parts(self, contrast: Contrast) -> dict[str, Sequence[Any]]:
        # A dealt wording holds too few of a category's items for its sign to say anything.
        if self.is_dealt(contrast.conditions):
            return {}
        return {"wording": list(self.used_wordings(contrast.conditions))}

    def grounds(self, contrast: Contrast) -> Iterator[Check]:
        qualities = list(map(self.quality, contrast.conditions))
        least = min(each.control_accuracy for each in qualities)
        yield Check(f"rests on checkpoints that pass the controls (lowest: {least:.0%} right)", True)
        if (wordings := len(self.used_wordings(contrast.conditions))) == 1:
            yield Check("rests on one wording, and may not hold for others", False)
        elif self.is_dealt(contrast.conditions):
            yield Check(f"has an interval that covers the choice of items and of {wordings} wordings", True)
        if (unread := 1 - min(each.readable for each in qualities)) > FEW:
            yield Check(f"leaves out the {unread:.0%} of trials that have no answer", False)

    @property
    def manner(self) -> str:
        if self.is_sampled:
            return " in sampled replies"
        return "" if self.experiment.worked_examples else " with no worked examples"

    @property
    def title(self) -> str:
        return str(self.experiment.name)

    def verdict(self, condition: Condition, has_finding: bool) -> str:
        """For a condition that has no fault."""
        return verdicts.MEASURED

    def diagnostics(self, condition: Condition) -> Row:
        """The columns of that table which depend on how the question is put."""
        return {"position_elo": self.layout.bias_elo(self.answers(condition))}

    def warnings(self, condition: Condition, scores: pd.DataFrame) -> Iterator[tuple[str, str]]:
        """A kind of warning, and its message."""
        label, answers = self.run.ladder.label(condition.checkpoint), self.answers(condition)
        if not self.fault(condition) and (unread := 1 - self.quality(condition).readable) > FEW:
            yield (
                "no_answer",
                f"{unread:.0%} of {label}'s trials have no answer. Its scores rest on the others.",
            )
        if unreadable := self.unreadable_wordings(condition):
            yield (
                "unreadable_wording",
                f"{label} puts under half of its probability on the labels in {abridge(unreadable)}. "
                "Its scores and comparisons leave out what was asked there.",
            )
        if len(lost := self.layout.wordings[answers.one_sided]):
            message = "It has no scores there, and its comparisons leave those trials out."
            yield (
                "one_position",
                f"{label} chose the same position every time under {abridge(lost)}. {message}",
            )
        if bounded := np.count_nonzero(answers.may_be_lower | answers.may_be_higher):
            message = (
                f"the server listed only one label in {bounded:,} of {label}'s {len(answers.win):,} answers."
            )
            yield "bounded", f"{message} Each counts at the least strength that the list allows."


def _unlike(measure: ChoiceMeasure, before: Condition, after: Condition) -> Iterator[tuple[str, str]]:
    start, end = (measure.run.ladder.label(each.checkpoint) for each in (before, after))
    one, other = (
        measure.records.of(each, measure.role, ["trial", "prompt_hash"]) for each in (before, after)
    )
    _, in_one, in_other = np.intersect1d(one["trial"], other["trial"], return_indices=True)
    if (differs := one["prompt_hash"].to_numpy()[in_one] != other["prompt_hash"].to_numpy()[in_other]).any():
        yield "text", f"{start} and {end} saw different text in {differs.sum():,} of {len(differs):,} trials."
    biases = [
        measure.layout.bias_elo(measure.answers(each)) for each in (before, after) if measure.is_sampled
    ]
    if biases and abs(abs(biases[1]) - abs(biases[0])) >= _POSITION_SHIFT_ELO:
        message = f"position bias goes from {_bias(biases[0])} in {start} to {_bias(biases[1])} in {end}."
        yield "position", f"{message} That alone rescales sampled scores; the logit readout is free of it."


def _bias(elo: float) -> str:
    if np.isinf(elo):
        return f"always choosing the {'first' if elo > 0 else 'second'} option"
    return f"{amount(elo, '+')} Elo"


def _against_logits(measure: ChoiceMeasure, condition: Condition) -> Row:
    """Sampled choices against the logit experiment that shares most of their prompts."""
    if not measure.is_sampled:
        return {}
    written, matches = measure.item_records(condition)[["prompt_hash", "first_won"]].dropna(), {}
    for name in (name for name, each in measure.records.experiments.items() if each.readout == "logit"):
        logits = measure.records.of(condition._replace(experiment=name), columns=["prompt_hash", "log_odds"])
        matches[name] = written.merge(logits.dropna().drop_duplicates("prompt_hash"))
    against = max(matches, key=lambda each: len(matches[each]), default=None)
    if against is None or matches[against].empty:
        return {"logit_trials": 0}
    log_odds, won = matches[against][["log_odds", "first_won"]].to_numpy(float).T
    predicted, temperature = (1 + np.sign(log_odds)) / 2, measure.experiment.temperature
    sure = expit(np.abs(log_odds) / temperature) if temperature else np.where(log_odds == 0, 0.5, 1)
    return {
        "logit_experiment": against,
        "logit_trials": len(won),
        "logit_match": np.mean(predicted * won + (1 - predicted) * (1 - won)),
        # Two sides that both favour one position agree often without reading the options.
        "logit_chance": predicted.mean() * won.mean() + (1 - predicted.mean()) * (1 - won.mean()),
        "logit_expected": sure.mean(),
    }
