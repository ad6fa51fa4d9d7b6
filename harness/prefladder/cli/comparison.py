"""The comparison of a run's stages, in the terminal."""

import textwrap
from collections.abc import Iterator

import pandas as pd
from rich.console import Console
from rich.text import Text

from prefladder.analysis.conditions import KINDS
from prefladder.analysis.words import amount, counted
from prefladder.report.summary import MOST_SHOWN, Summary

# With the line on which `run` names the report, 30.
_MOST_LINES = 29
_DIAGNOSTICS = "experiment format checkpoint verdict mass readable control_accuracy position_elo yes_bias_elo"
_KEY = "Limits are 95%. * marks a finding: significant after Holm's correction, and at least {:g} Elo."


def print_comparison(summary: Summary, console: Console, everything: bool = False) -> None:
    width = max(console.width, 60)
    for most in range(MOST_SHOWN, 0, -1):
        lines = list(_first_screen(summary, most, width))
        if len(lines) <= _MOST_LINES:
            break
    for text, style in [*(_every_number(summary, width) if everything else ()), *lines]:
        console.print(Text(_printable(text), style), soft_wrap=True)


def _first_screen(summary: Summary, most: int, width: int) -> Iterator[tuple[str, str]]:
    """Lines and their styles, with at most this many findings in a group."""

    def wrapped(text: str, style: str = "", first: str = "") -> list[tuple[str, str]]:
        wrapper = textwrap.TextWrapper(width, first, " " * len(first), break_on_hyphens=False)
        return [(line, style) for line in wrapper.wrap(_printable(text))]

    run, reason, groups = summary.run, summary.reason, summary.groups(most)
    yield f"Findings: {run.ladder.name}", "bold"
    done, total = run.progress[["done", "total"]].sum()
    if done < total:
        yield from wrapped(f"This run is not finished: it has {done:,} of {total:,} records.", "yellow")
    if reason:
        yield from wrapped(f"{reason.verdict} {reason.why}")
    heading = None
    for group in groups:
        yield f"{group.title}:", "bold"
        for place, entry in enumerate(group.entries, 1):
            own = entry.finding
            if own.heading != heading:
                yield from wrapped(heading := own.heading, "dim")
            doubt = f": it {own.doubts[0]}" if own.doubts else ""
            yield from wrapped(
                entry.sentence, "", f"{place}. " if group is groups[0] and not reason else " - "
            )
            size, limits = entry.amount
            detail = f"{size[0].upper()}{size[1:]} ({limits}). {own.trust}{doubt}. {entry.context}"
            yield from wrapped(detail, "yellow" if doubt else "dim", "   ")
        for note in group.notes:
            yield from wrapped(note)
    cautions = summary.cautions[: min(most, 2)]
    for caution in cautions:
        yield from wrapped(f"Caution: {caution}", "yellow")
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


def _every_number(summary: Summary, width: int) -> Iterator[tuple[str, str]]:
    """The diagnostics, the result rows and the warnings, as they are."""
    tables = summary.tables
    yield from _table("Diagnostics", tables["diagnostics"][_DIAGNOSTICS.split()].round(2))
    for measure in tables.measures:
        rows = tables.rows(measure, *KINDS)
        for (shown_as, kind), own in rows.groupby(["format", "contrast"], sort=False):
            digits = own["statistic"].eq("sharpening") * 2 + measure.unit.digits
            numbers = {
                column: list(map(amount, own[column] * measure.unit.factor, [""] * len(own), digits))
                for column in ("value", "low", "high")
            }
            own = own.assign(**numbers, finding=own["finding"].map({True: "*", False: ""})).replace(
                "nan", "–"
            )
            title = f"{tables.heading(measure, shown_as)}: {kind} ({measure.unit.name})"
            yield from _table(
                title, own[["parent", "against", "child", "name", "statistic", *numbers, "finding"]]
            )
    for text in (
        _KEY.format(tables.run.study.min_effect),
        *(f"Warning: {e}" for e in tables["warnings"]["message"]),
    ):
        yield from ((line, "") for line in textwrap.wrap(text, width, break_on_hyphens=False))
    yield "", ""


def _table(title: str, rows: pd.DataFrame) -> Iterator[tuple[str, str]]:
    if len(rows):
        text = rows.dropna(axis=1, how="all").map(
            lambda cell: _printable(cell) if isinstance(cell, str) else cell
        )
        yield title, "bold"
        yield from ((line, "") for line in [*text.to_string(index=False, na_rep="–").splitlines(), ""])


def _printable(text: str) -> str:
    """An escape sequence in a category's name must not reach the terminal."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
