"""The second layer: a list of the categories, and a closer look at each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import wrap

import numpy as np
import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, ARMS, SCORE, STAGE, SYSTEM
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.measure import ELO
from prefladder.analysis.results import LEADS, SEED, Result
from prefladder.analysis.steps import step_name
from prefladder.analysis.words import counted, system_words
from prefladder.report.entries import Entry
from prefladder.report.parts import CloserLook, Part, Point, Points, Section, Table
from prefladder.report.presentation import Presentation
from prefladder.report.sections import changes
from prefladder.report.sections.prompts import prompts_of
from prefladder.report.sections.topics import log_words, origin_words
from prefladder.report.sentences import Finding, limit_words, sized
from prefladder.report.summary import is_aside
from prefladder.report.terms import ROLE_WORDS
from prefladder.report.views import Analysed, View, tidy
from prefladder.study.sweeps import by_sweep

_OPEN_FINDINGS, _LONGEST_EXAMPLE = 3, 110


def categories_section(analysed: Analysed, kinds: Sequence[Presentation]) -> Section:
    noun, found = analysed.terms.category, defaultdict(list)
    for each in analysed.summary.findings:
        found[each.name].append(each)
    looks = [CloserLook(name, [*_look(analysed, kinds, name, found[name])]) for name in analysed.terms.names]
    shown_elsewhere = {level for each in kinds for level in each.levels}
    parts: list[Part] = [
        *log_words(analysed.run),
        Table(
            "categories",
            f"Open a {noun} for its values, its checks and exactly what was asked.",
            _listed(analysed, found),
        ),
        *changes.figures(analysed, shown_elsewhere),
        changes.appearances_section(analysed),
        changes.movers_section(analysed),
    ]
    return Section(f"Each {noun}" if analysed.terms.categories else "In detail", [*parts, *looks])


def _listed(analysed: Analysed, found: dict[str, list[Finding]]) -> pd.DataFrame:
    """Those with a change come first, in the order of telling."""
    categories, rows = analysed.terms.categories, []
    groups = {group.name: group for own in analysed.run.traffic.values() for group in own.groups}
    moves = {name: words for name, own in found.items() if name in categories and (words := _moves(own))}
    for name in dict.fromkeys([*moves, *categories]):
        texts = _texts(analysed, name)
        example, *rest = wrap(" ".join(texts.iloc[0][: 2 * _LONGEST_EXAMPLE].split()), _LONGEST_EXAMPLE) or [
            ""
        ]
        rows.append(
            {
                "name": name,
                "share": groups[name].share if name in groups else None,
                f"{analysed.terms.item}s": len(texts),
                "changes_found": moves.get(name, "none") if moves else None,
                "example": example + "…" * bool(rest),
            }
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def _texts(analysed: Analysed, name: str) -> pd.Series:
    """A topic's most central prompts come first."""
    items = where(analysed.asked, category=name)
    if analysed.run.traffic and "centrality" in items:
        items = items.sort_values("centrality", ascending=False)
    return items["text"].drop_duplicates()


def _moves(found: Sequence[Finding]) -> str:
    """Those that stand out or, failing any, the first of the others."""
    own = [
        each
        for each in found
        if each.contrast.kind in (STAGE, ARM, SYSTEM)
        and each.role != SEED
        and not is_aside(each.tables, each.result)
    ]
    leading = dict.fromkeys(_move_words(each) for each in own if each.role == LEADS)
    return "; ".join(leading or (f"{_move_words(each)} ({ROLE_WORDS[each.role]})" for each in own[:1]))


def _move_words(finding: Finding) -> str:
    contrast, measure = finding.contrast, finding.result.measure
    place = f"at {contrast.child}"
    if contrast.kind == STAGE:
        place = step_name(measure.run.ladder, contrast.parent or "", contrast.child)
    elif contrast.kind == SYSTEM:
        place = f"with {system_words(measure.run, measure.experiment.name)}"
    return f"{measure.lane or 'preference'} {'up' if finding.value > 0 else 'down'} {place}"


def _look(
    analysed: Analysed, kinds: Sequence[Presentation], name: str, found: Sequence[Finding]
) -> Iterator[Part]:
    yield origin_words(analysed.run, name)
    entries = [Entry(each, is_alone=True) for each in found]
    yield from entries[:_OPEN_FINDINGS]
    yield "There is no finding about it." * (not entries)
    yield Section(counted(len(rest := entries[_OPEN_FINDINGS:]), "more finding"), rest, folded=True)

    order = [each.result for each in found]
    views = sorted(
        (each for each in analysed.views if name in each.measure.names),
        key=lambda view: min((order.index(e) for e in view.results if e in order), default=len(order)),
    )
    first = {view.measure.level: view for view in views[::-1]}.values()
    paths = {view: Section(view.heading, list(_path(analysed, view, name))) for view in views}
    yield from (path for view, path in paths.items() if view in first)
    others: list[Part] = [path for view, path in paths.items() if view not in first]
    yield Section("Asked in other ways", others, folded=True)
    yield from (part for each in kinds for part in each.closer_look(name))
    yield Section(f"All its {analysed.terms.item}s", list(_items(analysed, views, name, order)))
    yield Section("Exactly what the model saw", prompts_of(analysed, name), folded=True)


def _path(analysed: Analysed, view: View, name: str) -> Iterator[Part]:
    """Its value at each checkpoint, and then each comparison."""
    measure, place = view.measure, list(view.measure.names).index(name)
    points = {checkpoint: own for checkpoint, own in _values(view, place) if not np.isnan(own.value)}
    gap = ", as the gap to the other category" * (measure.gap > 1)
    zero = gap or f", where zero is the average {analysed.terms.category}" * measure.is_relative
    yield Points(
        f"At each checkpoint{zero}{'. A filled point is a finding.' * measure.tests_scores}",
        [points[e] for e in points if e not in analysed.inner],
    )
    for sweep, steps in by_sweep(view.run.ladder).items():
        if len(own := [points[each.name] for each in steps if each.name in points]) > 2:
            yield Points(f"Through the steps of {sweep}, evenly spaced. The level line is zero.", own, True)
            rows = pd.DataFrame(
                [(each.label, each.amount, each.limits or None, each.note or None) for each in own],
                columns=["checkpoint", "value", "95% interval", "note"],
            )
            yield Section("Each step's value", [Table("", "", rows.dropna(axis=1, how="all"))], folded=True)
    compared = [
        _point(each, place, _comparison_words(each), "no claim" * bool(each.obstacle))
        for each in view.results
        if each.contrast.before and not each.contrast.is_seed and each.contrast.child not in analysed.inner
    ]
    caption = f"The change{gap}"
    yield Points(caption, [each for each in compared if not np.isnan(each.value)])


def _values(view: View, place: int) -> Iterator[tuple[str, Point]]:
    measure, label = view.measure, view.run.ladder.label
    notes = {name: f"no claim: {verdict.lower()}" for name, verdict in view.no_claim.items()}
    if SCORE not in measure.contrasts:
        for name, rates in view.rates.items():
            words = measure.rate_words(rates[place]), "", notes.get(name, "")
            yield name, Point(label(name), rates[place], np.nan, np.nan, *words, False)
    for result in (each for each in view.results if each.contrast.kind == SCORE):
        name, rate = result.contrast.child, ""
        if measure.unit == ELO and name in view.rates and not np.isnan(view.rates[name][place]):
            rate = f"picked {view.rates[name][place]:.0%} of the time"
        yield name, _point(result, place, label(name), notes.get(name, rate))


def _point(result: Result, place: int, label: str, note: str) -> Point:
    measure, own = result.measure, result.interval
    value, low, high = (each[place] * measure.gap for each in (own.value, own.low, own.high))
    sign = "+" * bool(result.contrast.before or measure.tests_scores)
    words = sized(value, measure.unit, sign), limit_words(low, high, measure.unit, sign)
    return Point(label, value, low, high, *words, note, bool(result.finding[place]))


def _comparison_words(result: Result) -> str:
    contrast, run = result.contrast, result.measure.run
    if contrast.kind == SCORE:
        return run.ladder.label(contrast.child)
    if contrast.kind == SYSTEM:
        return f"{run.ladder.label(contrast.child)}, against {system_words(run, result.against or '')}"
    if contrast.kind == ARMS:
        return f"{contrast.child} against {contrast.parent}"
    start, end = (run.ladder.label(side[0].checkpoint) for side in contrast.sides)
    if contrast.kind == ARM:
        start = start if len(set(contrast.before)) == 1 else str(contrast.parent)
        end = f"{contrast.child} ({counted(contrast.seeds, 'seed')})"
    return f"{start} → {end}"


def _items(analysed: Analysed, views: Sequence[View], name: str, order: Sequence[Result]) -> Iterator[Table]:
    """Each once, with its scores in the first finding that is about it, or else in the last comparison."""
    asked, seen = where(analysed.asked, category=name), set[str]()
    for experiment, own in groupby(views, lambda view: view.experiment.name):
        items = where(asked, experiment=experiment)
        items = items.loc[~items["text"].isin(seen), ["text", "id"]]
        seen |= set(items["text"])
        results = [e for view in own for e in view.results if isinstance(e.measure, ItemMeasure)]
        steps = [each for each in results if each.contrast.kind in (STAGE, ARM) and each.is_tested]
        result = next(iter([*(e for e in order if e in results), *steps[::-1], *results[::-1]]), None)
        if not (result and isinstance(measure := result.measure, ItemMeasure) and len(items)):
            yield Table("", "", items)
            continue
        moves = measure.item_moves(result.contrast, name)
        moves = moves[measure.has_own_score[moves.index]].drop(columns="text")
        falls = result.interval.value[measure.names.get_loc(name)] < 0
        items = items.merge(moves, "left").sort_values(["change", "after"], ascending=bool(falls))
        if not result.contrast.before:
            items = items.rename(columns={"after": "elo"})
        caption = (
            f"In Elo, for {_comparison_words(result)}. Single {analysed.terms.item}s are noisy: read these "
            "as examples, not findings."
        )
        columns = [each for each in ("text", "change", "before", "after", "elo", "id") if each in items]
        yield Table("", caption, tidy(items, " ".join(columns)))
