"""What the page leads with: one picture, the first few findings, and what rules out or could mimic others."""

from collections.abc import Iterator, Sequence

import pandas as pd

from prefladder.analysis.conditions import ARM, ARMS, STAGE
from prefladder.analysis.steering import Steering
from prefladder.analysis.words import counted
from prefladder.errors import abridge
from prefladder.report.parts import Bullets, Chart, Lead, Part, Section, Table
from prefladder.report.views import Analysed
from prefladder.runs.store.run import Run

MOST_CAUTIONS = 3
_MOST_NAMED = 8


def findings_section(analysed: Analysed, rest: Sequence[Section]) -> Section:
    """The picture is taken from the `rest` of the page, which then leaves it out."""
    summary = analysed.summary
    cautions = summary.cautions[:MOST_CAUTIONS]
    if more := len(summary.cautions) - len(cautions):
        cautions.append(f"Under Evidence, “Warnings” has {counted(more, 'more caution')}.")
    lead = Lead(summary.groups(), _picture(analysed, rest), summary.reason, cautions, summary.key)
    table = Table(
        "findings",
        "Each sentence leads to a closer look, with its checks.",
        summary.table.drop(columns="ladder"),
        "sentence value low high trust role experiment",
    )
    every = Section(f"Every finding ({len(summary.findings):,})", [table], folded=True)
    return Section("Findings", [*_missing(analysed), lead, every])


def _picture(analysed: Analysed, rest: Sequence[Section]) -> Chart | None:
    """Of the first finding, or none. With no finding, of the first measure that allows a claim."""
    charts = [each for each in _charts(rest) if each.pictures]
    if not (shown := analysed.summary.shown) or analysed.summary.reason:
        able = (e for e in analysed.views if len(e.no_claim) < len(e.measure.conditions(e.format)))
        ranked = (chart for view in able for chart in charts if chart.title == view.heading)
        return next(ranked, charts[0] if charts else None)
    first, contrast = shown[0].finding, shown[0].finding.contrast
    measure = first.result.measure
    view = analysed.view(measure.steered if isinstance(measure, Steering) else measure, contrast.format)
    wanted = [first.result.against or (ARM if contrast.kind in (ARM, ARMS) else None)]
    # Between two checkpoints, the changes say more than the path.
    if wanted == [None] and contrast.kind == STAGE and len(measure.conditions(contrast.format)) == 2:
        wanted = [STAGE, None]
    return next(
        (e for against in wanted for e in charts if e.pictures is view and e.against == against), None
    )


def _charts(parts: Sequence[Part]) -> Iterator[Chart]:
    for part in parts:
        if isinstance(part, Section):
            yield from _charts(part.parts)
        elif isinstance(part, Chart):
            yield part


def _missing(analysed: Analysed) -> list[Part]:
    progress = _without_own_path(analysed.run)
    unfinished = progress[progress["state"] != "done"]
    if unfinished.empty:
        return []
    done, total = progress[["done", "total"]].sum()
    lines = [
        f"This run is not finished: it has {done:,} of {total:,} records. "
        + ("What follows rests on those alone. " if done else "There is nothing to analyse. ")
        + "Repeat the command that started it to add the rest."
    ]
    for (state, detail), rows in unfinished.fillna({"detail": ""}).groupby(["state", "detail"], sort=False):
        names = (
            analysed.run.ladder.label(row.checkpoint) + f" ({row.done:,} of {row.total:,})" * (row.done > 0)
            for row in rows.itertuples()
        )
        lines.append(f"{state.capitalize()}: {abridge(names, _MOST_NAMED)}. {detail}".strip())
    return [Bullets(lines, warning=True)]


def _without_own_path(run: Run) -> pd.DataFrame:
    """A failure's cause may name a file in the run folder, and the page is made to be sent to others."""
    detail = run.progress["detail"]
    for path in (run.folder.resolve(), run.folder.absolute()):
        detail = detail.str.replace(str(path), path.name, regex=False)
    return run.progress.assign(detail=detail)
