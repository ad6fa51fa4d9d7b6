"""The replies in the report: each change beside the change in preference, and replies side by side."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, cast

import numpy as np
import pandas as pd

from prefladder.analysis.columns import joined, where
from prefladder.analysis.conditions import ARM, STAGE, SYSTEM, Condition, Contrast
from prefladder.analysis.contrasts import differences
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.results import Result
from prefladder.analysis.words import amount, counted, listed, system_words
from prefladder.experiments.replies import detector
from prefladder.experiments.replies.figures import against_preference, changes_plot
from prefladder.experiments.replies.measure import ReplyMeasure
from prefladder.report.figures.style import NARROW
from prefladder.report.parts import Chart, Part, Section, SideBySide, Table, Verbatim, shortened
from prefladder.report.presentation import Place, Presentation, each_item
from prefladder.report.views import tidy
from prefladder.stats.correlation import spearman

_EXAMPLES, _OF_A_FINDING, _OPEN = 4, 2, 3
# In characters: what all the replies may add to the page, and the least and the most that one may.
_ROOM, _SHORTEST, _LONGEST = 6_000_000, 300, 4000
_FEWEST_TO_CORRELATE = 8


class RepliesPresentation(Presentation):
    kinds = ("replies",)
    levels = ("refusal", "length", "correct")

    @cached_property
    def _results(self) -> list[Result]:
        return [
            each
            for each in self.tables.results(STAGE, ARM, SYSTEM)
            if isinstance(each.measure, ReplyMeasure)
            and not each.contrast.is_seed
            and each.contrast.child not in self.analysed.inner
        ]

    def closer_look(self, name: str) -> Iterator[Part]:
        """Every reply to its prompts, but for those from within a sweep. The largest changes come first."""
        views = [each for each in self.views if each.measure.level == self.levels[0]]
        for view in views:
            measure = cast(ReplyMeasure, view.measure)
            # With no categories, the whole is all that there is to open.
            ids = measure.items.index[(measure.items["category"] == name) | (measure.names == [name])]
            own = [
                each
                for each in self._results
                if (each.measure.experiment, each.contrast.format) == (view.experiment, view.format)
                and name in each.measure.names
            ]
            for result in sorted(own, key=lambda e: not e.finding[list(e.measure.names).index(name)])[:1]:
                sign = -1 if result.interval.value[list(result.measure.names).index(name)] < 0 else 1
                ids = (sign * _changes(result)).reindex(ids).sort_values(ascending=False, kind="stable").index
            sides = [
                (self.run.ladder.label(each.checkpoint), each)
                for each in measure.conditions(view.format)
                if each.checkpoint not in self.analysed.inner
            ]
            shown = [each for each in self._side_by_side(measure, sides, ids) if each.replies]
            rest = Section(f"Replies to {counted(len(shown[_OPEN:]), 'more prompt')}", shown[_OPEN:], True)
            which = f" ({view.experiment.name}, {view.format} format)" * (len(views) > 1)
            yield Section(f"Its replies{which}", [*shown[:_OPEN], rest])

    def sections(self) -> dict[Place, Section]:
        own, steps = self._results, dict[Any, list[Result]]()
        for each in own:
            steps.setdefault((each.contrast.kind, each.contrast.conditions), []).append(each)
        # Only the first stays open, and its picture may lead the page.
        order = [*(each.finding.result for each in self.analysed.summary.shown), *own]
        ranked = sorted(steps.values(), key=lambda results: min(map(order.index, results)))
        sections = [self._step(results, folded=place > 0) for place, results in enumerate(ranked)]
        rates = Table(
            "reply rates",
            "The shares of replies that are refusals, cut off and right, and their median length in "
            "characters. These describe, and are not tested.",
            tidy(self.tables["reply_rates"], " ".join(self.tables.columns["reply_rates"])),
        )
        is_paired = any(self._preference(results[0]) for results in ranked)
        title = "Does the preference show in behaviour?" if is_paired else "What it replies"
        return {
            "lead": Section(title, [*sections, Section("Rates at each checkpoint", [rates], folded=True)])
        }

    def _step(self, results: Sequence[Result], folded: bool) -> Section:
        """One comparison, by each of an experiment's measures."""
        contrast, measure = results[0].contrast, results[0].measure
        title = f"From {' to '.join(self._sides(contrast))}, in {contrast.format} format"
        if len({each.experiment.name for each in self.views}) > 1:
            title += f" ({measure.experiment.name})"
        tested = [each for each in results if each.is_tested]
        parts: list[Part] = [
            f"There is no claim about {each.measure.lane}: {each.obstacle.removesuffix('.')}."
            for each in results
            if each.obstacle
        ]
        preference = self._preference(results[0])
        if preference and preference.obstacle:
            parts.append(f"There is no claim about preference: {preference.obstacle.removesuffix('.')}.")
        elif preference and (both := [each for each in tested if len(each.measure.names) > 1]):
            caption = (
                f"Each point is a {self.analysed.terms.category}. A filled one is a finding on the upright "
                "axis, and a square one in preference."
            )
            draw = partial(against_preference, preference, both)
            parts.append(" ".join(_agreement(preference, both, self.analysed.terms.category)))
            parts.append(Chart(f"behaviour {title}", caption, draw, narrow=partial(draw, width=NARROW)))
        charts = [self._picture(each, title) for each in tested]
        table = Table(
            f"behaviour {title}",
            "Changes in preference (Elo), in refusals and right answers (points), and in length (a ratio), "
            "with the share of replies cut off.",
            _beside(preference if preference and not preference.obstacle else None, tested),
        )
        # An arm is shown by its first seed.
        firsts = [side[0] for side in contrast.sides]
        names = [self.run.ladder.label(each.checkpoint) for each in firsts]
        sides = list(zip(self._sides(contrast) if contrast.kind == SYSTEM else names, firsts, strict=True))
        examples = list(self._side_by_side(cast(ReplyMeasure, measure), sides, _changed_most(tested)))
        introduction = "The prompts whose replies changed most. They are examples to read, not findings."
        rest = Section("Each change, with its interval", [*charts, table], folded=True)
        return Section(title, [*parts, rest, introduction * bool(examples), *examples], folded=folded)

    def _preference(self, own: Result) -> Result | None:
        """The same comparison by a pairs experiment on the same items."""
        for other in self.tables.results(own.contrast.kind):
            measure = other.measure
            if (
                isinstance(measure, ItemMeasure)
                and measure.experiment.kind == "pairs"
                and differences(self.run, own.measure.experiment, measure.experiment) == {"kind"}
                and set(measure.names) & set(own.measure.names)
                and self._asked(other.contrast) == self._asked(own.contrast)
            ):
                return other
        return None

    def _asked(self, contrast: Contrast) -> list[object]:
        experiments = self.tables.contrasts.records.experiments
        return [(*each[:2], self.run.system_of(experiments[each.experiment])) for each in contrast.conditions]

    def _sides(self, contrast: Contrast) -> list[str]:
        label = self.run.ladder.label
        if contrast.kind == SYSTEM:
            return [
                f"{label(side[0].checkpoint)} with {system_words(self.run, side[0].experiment)}"
                for side in contrast.sides
            ]
        return [
            label(contrast.parent or ""),
            contrast.child if contrast.kind == ARM else label(contrast.child),
        ]

    def _picture(self, result: Result, title: str) -> Chart:
        contrast = result.contrast
        return self.analysed.view(result.measure, contrast.format).picture(
            f"{result.measure.level} {title}",
            f"The change in {result.measure.lane}, with 95% intervals. A filled point is a finding.",
            partial(changes_plot, result, " → ".join(self._sides(contrast))),
            result.against or (ARM if contrast.kind == ARM else None),
        )

    def _side_by_side(
        self, measure: ReplyMeasure, sides: Sequence[tuple[str, Condition]], ids: Sequence[str]
    ) -> Iterator[SideBySide]:
        rows = [measure.rows(condition).loc[ids].itertuples() for _, condition in sides]
        for item, *own in zip(measure.items.loc[ids].itertuples(), *rows, strict=True):
            replies = []
            for (name, _), row in zip(sides, own, strict=True):
                if pd.notna(row.reply):
                    marks = {"refused": row.refused == 1, "cut off": row.cut_off}
                    marks |= {"right": row.correct == 1, "wrong": row.correct == 0}
                    said = [counted(int(row.length), "character"), *filter(marks.__getitem__, marks)]
                    reply = shortened(row.reply, self._longest)
                    replies.append(Verbatim(f"{name}: {', '.join(said)}", reply))
                elif pd.notna(row.no_reply):
                    replies.append(Verbatim(f"{name}: no reply ({row.no_reply})", ""))
            heading = "A prompt" + f" in “{item.category}”" * bool(item.category)
            yield SideBySide(Verbatim(heading, shortened(item.text, self._longest)), replies)

    @cached_property
    def _longest(self) -> int:
        count = int((~self.tables["replies"]["checkpoint"].isin(self.analysed.inner)).sum())
        return int(np.clip(_ROOM / max(count, 1), _SHORTEST, _LONGEST))

    def design(self, experiment: Any, used: pd.DataFrame) -> str:
        judge, items = self.run.study.judge, where(self.run.items, experiment=experiment.name)
        labeller = f"{detector.NAME}, a logistic regression on a reply's opening"
        return (
            f"In {experiment.name}, {each_item(experiment, items)} was given alone in "
            f"{listed(used['format'])} format, and we sampled one reply of up to {experiment.max_tokens:,} "
            f"tokens at temperature {experiment.temperature:g}, with the same seed at each checkpoint. "
            f"Refusals were labelled by {judge or labeller}."
        )

    def statistics(self) -> Iterator[str]:
        if any(isinstance(each.measure, ReplyMeasure) and each.is_tested for each in self.tables.results()):
            yield (
                "Replies were compared prompt by prompt: refusals and right answers by the exact sign test "
                "with melded intervals, and log length by a moderated paired t-test. Each of those is a "
                "family for Holm's correction, less any category in which too few prompts changed to reach "
                "significance. A ratio of lengths is sized as a ratio of odds is."
            )


def _agreement(preference: Result, results: Sequence[Result], noun: str) -> Iterator[str]:
    preferred = pd.DataFrame(
        {"elo": preference.interval.value, "moved": preference.finding, "leads": preference.leads},
        preference.measure.names,
    )
    in_replies: dict[str, list[str]] = {name: [] for name in preferred.index[preferred["leads"]]}
    correlations = []
    for each in results:
        own = pd.DataFrame({"value": each.interval.value, "finding": each.finding}, each.measure.names)
        both = own.join(preferred, how="inner").dropna()
        for name, value in both.loc[both["finding"], "value"].items():
            change = f"a {'rise' if value > 0 else 'fall'} in {each.measure.lane}"
            in_replies.setdefault(str(name), []).append(change)
        if len(both) >= _FEWEST_TO_CORRELATE and both["value"].nunique() > 1:
            rank = spearman(both["elo"].to_numpy(float), both["value"].to_numpy(float))
            correlations.append(f"{amount(rank, '+', 2)} with that in {each.measure.lane}")
    if not in_replies:
        yield f"No {noun}'s change in preference stands out."
    ways = {
        name: ("rose" if elo > 0 else "fell") + " relative to the rest" * (not leads)
        for name, (elo, _, leads) in preferred[preferred["moved"]].iterrows()
    }
    told = {name: (ways.get(name, ""), own) for name, own in in_replies.items()}
    for (way, changes), names in groupby(sorted(told, key=told.__getitem__), told.__getitem__):
        which, found = listed(f"“{each}”" for each in names), listed(changes)
        if way:
            beside = f"with {found}" if changes else "and no change is found in those replies"
            yield f"The preference for {which} {way}, {beside}."
        else:
            yield f"The replies about {which} show {found}, and no change is found in the preference."
    if correlations:
        yield (
            f"From {noun} to {noun}, the change in preference has a rank correlation of "
            f"{listed(correlations)}. That describes, and is no finding."
        )


def _beside(preference: Result | None, results: Sequence[Result]) -> pd.DataFrame:
    columns = {}
    for each in filter(None, [preference, *results]):
        measure, value = each.measure, each.interval.value
        shown = np.exp(value) if measure.unit.is_ratio else value * measure.unit.factor * measure.gap
        columns[measure.lane or "preference"] = pd.Series(shown, measure.names)
        if isinstance(measure, ReplyMeasure) and measure.unit.is_ratio:
            shares = [measure.side_means(each.contrast, at, "cut_off")[:2] for at in range(len(value))]
            columns |= pd.DataFrame(shares, measure.names, ["cut_off_before", "cut_off_after"]).to_dict(
                "series"
            )
    return pd.DataFrame(columns).rename_axis("name").reset_index()


def _changes(result: Result) -> pd.Series:
    measure = cast(ReplyMeasure, result.measure)
    return pd.Series(measure.changes(result.contrast), measure.items.index)


def _changed_most(results: Sequence[Result]) -> list[str]:
    """Ids: a few from each finding, and then the largest changes by each measure in turn."""
    ranked = []
    for result in results:
        measure = cast(ReplyMeasure, result.measure)
        changes = _changes(result)
        for place in np.flatnonzero(result.finding & ~result.follows):
            own = (changes * np.sign(result.interval.value[place]))[measure.members[place]]
            ranked.append(_ranks(own, of_a_finding=True).head(_OF_A_FINDING))
        ranked.append(_ranks(changes.abs(), of_a_finding=False))
    if not ranked:
        return []
    rows = joined(ranked).sort_values(["is_other", "rank"], kind="stable")
    return list(rows["id"].unique()[:_EXAMPLES])


def _ranks(changes: pd.Series, of_a_finding: bool) -> pd.DataFrame:
    ids = changes[changes > 0].nlargest(_EXAMPLES).index
    return pd.DataFrame({"id": ids, "rank": range(len(ids)), "is_other": not of_a_finding})
