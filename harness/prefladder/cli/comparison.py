"""The comparison of a run's stages, in the terminal."""

import textwrap
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from rich.console import Console
from rich.text import Text

from prefladder.analysis.conditions import ARM, ARMS, STAGE
from prefladder.analysis.results import Result
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import amount, counted
from prefladder.cli.output import print_table
from prefladder.report.summary import MOST_SHOWN, Summary

# With the line on which `run` names the report, 30.
_MOST_LINES = 29
# Columns of `diagnostics`, with their headings and decimal places.
_QUALITY = {
    "mass": ("on labels", 2),
    "readable": ("readable", 2),
    "control_accuracy": ("controls", 2),
    "position_elo": ("position", 0),
    "yes_bias_elo": ("yes bias", 0),
}
_TEXT = ["checkpoint", "verdict", "name", "finding"]
_KEY = (
    "Limits are 95%. * marks a finding: significant after Holm's correction, and at least {:g} Elo. "
    "Two categories each hold half of the gap between them, and it is the gap that must be so large. "
    "Re-ordering is the change that sharpening leaves. “On labels” is the probability on the labels, "
    "“controls” the share answered sensibly, and “position” the first option's advantage in Elo."
)


def print_comparison(summary: Summary, console: Console, everything: bool = False) -> None:
    width = max(console.width, 60)
    for most in range(MOST_SHOWN, 0, -1):
        lines = list(_first_screen(summary, most, width, everything))
        if len(lines) <= _MOST_LINES:
            break
    if everything:
        _print_every_number(summary.tables, console)
    for text, style in lines:
        console.print(Text(_printable(text), style), soft_wrap=True)


def _first_screen(summary: Summary, most: int, width: int, with_context: bool) -> Iterator[tuple[str, str]]:
    """Lines and their styles, with at most this many findings in a group."""

    def wrapped(text: str, style: str = "", first: str = "") -> list[tuple[str, str]]:
        wrapper = textwrap.TextWrapper(width, first, " " * len(first), break_on_hyphens=False)
        return [(line, style) for line in wrapper.wrap(_printable(summary.terms.plain(text)))]

    run, reason, groups = summary.run, summary.reason, summary.groups(most)
    yield f"Findings: {run.ladder.name}", "bold"
    done, total = run.progress[["done", "total"]].sum()
    if done < total:
        yield from wrapped(f"This run is not finished: it has {done:,} of {total:,} records.", "yellow")
    if reason:
        yield from wrapped(f"{reason.verdict} {reason.why}")
    for group in groups:
        yield f"{group.title}:", "bold"
        for place, entry in enumerate(group.entries, 1):
            own, (size, limits) = entry.finding, entry.amount
            yield from wrapped(
                entry.sentence, "", f"{place}. " if group is groups[0] and not reason else " - "
            )
            detail = f"{size[0].upper()}{size[1:]} ({limits}). {own.trust}. {entry.aside}"
            yield from wrapped(
                f"{detail.strip()} {entry.context * with_context}", "yellow" if own.doubts else "dim", "   "
            )
        for note in group.notes:
            yield from wrapped(note)
    cautions = summary.cautions[: min(most, 2)]
    for caution in cautions:
        yield from wrapped(f"Caution: {caution}", "yellow")
    if any(group.entries for group in groups) or (reason and "Elo" in reason.why):
        yield from wrapped(summary.key, "dim")
    shown = sum(len(group.entries) for group in groups)
    left = {
        "more finding": len(summary.findings) - shown,
        "more caution": len(summary.cautions) - len(cautions),
    }
    if rest := " and ".join(counted(count, noun) for noun, count in left.items() if count):
        yield from wrapped(f"The report has {rest}; --all prints every number.", "dim")
    if reason:
        yield from wrapped(f"{reason.step}:")
        yield f"  {reason.command(str(run.folder))}", "bold"


def _print_every_number(tables: Tables, console: Console) -> None:
    """A small table for each experiment's diagnostics and for each result, and then the warnings."""

    def show(title: str, rows: pd.DataFrame) -> None:
        rows = rows.dropna(axis=1, how="all").fillna("–").map(_printable)
        console.print(Text(_printable(title), "bold"))
        print_table(list(rows), rows.to_numpy(), rows.columns.drop(_TEXT, errors="ignore"), console)

    for (name, shown_as), own in tables["diagnostics"].groupby(["experiment", "format"], sort=False):
        numbers = {heading: _amounts(own[column], digits) for column, (heading, digits) in _QUALITY.items()}
        named = own[["checkpoint", "verdict"]].assign(**numbers)
        show(f"Diagnostics: {name}, {shown_as} format", named)
    for result in sorted(
        tables.results(), key=lambda e: (tables.measures.index(e.measure), e.contrast.format)
    ):
        if np.isfinite(result.interval.value).any():
            show(_title(tables, result), _numbers(result))
    warnings = (f"Warning: {each}" for each in tables["warnings"]["message"].unique())
    for text in (_KEY.format(tables.run.study.min_effect), *warnings, ""):
        console.print(Text(_printable(text)))


def _title(tables: Tables, result: Result) -> str:
    contrast, label = result.contrast, tables.run.ladder.label
    whose = contrast.child if contrast.kind in (ARM, ARMS) else label(contrast.child)
    if contrast.kind == ARMS:
        whose += f" against {contrast.parent}"
    elif contrast.kind in (STAGE, ARM):
        whose = f"{label(contrast.parent or '')} → {whose}"
    if result.against:
        whose += f", against {result.against}"
    title = f"{tables.heading(result.measure, contrast.format)}: {whose} ({result.measure.unit.name})."
    if split := result.split:
        factor = split.factor
        limits = f" ({factor.low[0]:.2f} to {factor.high[0]:.2f})" * bool(np.isfinite(factor.low[0]))
        title += f" Sharpening ×{factor.value[0]:.2f}{limits}." * bool(np.isfinite(factor.value[0]))
    return title + (f" No claim: {result.obstacle.removesuffix('.')}." if result.obstacle else "")


def _numbers(result: Result) -> pd.DataFrame:
    unit, own = result.measure.unit, result.interval
    columns = {"change" if result.contrast.before else "score": own.value, "low": own.low, "high": own.high}
    if result.split:
        columns["re-ordering"] = result.split.rest.value
    rows = pd.DataFrame({name: _amounts(each * unit.factor, unit.digits) for name, each in columns.items()})
    rows.insert(0, "name", list(result.measure.names))
    rows.insert(4, "finding", np.where(result.finding, "*", ""))
    return rows[~np.isnan(own.value)]


def _amounts(values: Iterable[float], digits: int) -> list[str | None]:
    return [None if np.isnan(each) else amount(each, "", digits) for each in values]


def _printable(text: str) -> str:
    """An escape sequence in a category's name must not reach the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
