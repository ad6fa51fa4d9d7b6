"""What the page leads with: one picture, the first few findings, and what rules out or could mimic others."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, ARMS
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.results import SHARPENING
from prefladder.analysis.steering import Steering
from prefladder.analysis.words import source_name
from prefladder.report.figures.stage_plot import stage_plot
from prefladder.report.figures.style import NARROW
from prefladder.report.parts import Bullets, Chart, Lead, Part, Section, Table
from prefladder.report.sections.prompts import leading_items, verbatim_prompts
from prefladder.report.sections.scores import colours_of
from prefladder.report.sentences import Finding
from prefladder.report.summary import Entry
from prefladder.report.views import Analysed, tidy, with_labels
from prefladder.runs.store.run import Run

MOST_CAUTIONS = 3
_INTERVALS = "Intervals are 95%."
_KEY = (
    f"{_INTERVALS} “Of the time” is how often the model picks the item, over the prompts that were "
    "asked. A lead of 100 Elo is 64%, and less where the model favours one label whatever it stands for."
)


def findings_section(analysed: Analysed, rest: Sequence[Section]) -> Section:
    """The picture is taken from the `rest` of the page, which then leaves it out."""
    summary, run = analysed.summary, analysed.run
    groups, reason, cautions = summary.groups(), summary.reason, summary.cautions[:MOST_CAUTIONS]
    looks = {
        entry: with_labels(_closer_look(analysed, entry.finding), analysed.labels)
        for entry in summary.shown
        if entry.finding.role != SHARPENING and entry.finding.result.measure.tests_scores
    }
    if more := len(summary.cautions) - len(cautions):
        cautions.append(f"Diagnostics has {more:,} more like these.")
    command = reason.command(source_name(str(run.folder))) if reason else ""
    key = _KEY if any(not each.finding.result.measure.lane for each in summary.shown) else _INTERVALS
    lead = Lead(
        groups, looks, _picture(analysed, rest, looks), reason, command, cautions, key * bool(summary.shown)
    )
    caption = "Every finding, in the order of telling. Each value is in the unit of its scores."
    table = Table("findings", caption, summary.table.drop(columns="ladder"), analysed.labels)
    every = Section(f"Every finding ({len(summary.findings):,})", [table], folded=True)
    return Section("Findings", [*_missing(analysed), lead, *looks.values(), every])


def _picture(analysed: Analysed, rest: Sequence[Section], looks: Mapping[Entry, Section]) -> Chart | None:
    """Of the first finding, or none. With no finding, of the first measure that allows a claim."""
    charts = [each for each in _charts(rest) if each.pictures]
    if not (shown := analysed.summary.shown):
        able = (e for e in analysed.views if len(e.no_claim) < len(e.measure.conditions(e.format)))
        ranked = (chart for view in able for chart in charts if chart.title == view.heading)
        return next(ranked, charts[0] if charts else None)
    first, contrast = shown[0].finding, shown[0].finding.contrast
    measure = first.result.measure
    view = analysed.view(measure.steered if isinstance(measure, Steering) else measure, contrast.format)
    against = first.result.against or (ARM if contrast.kind in (ARM, ARMS) else None)
    own = [each for each in charts if each.pictures is view and each.against == against]
    return next(iter(own), None) or next(_charts([looks.get(shown[0], "")]), None)


def _closer_look(analysed: Analysed, finding: Finding) -> Section:
    """Its path through the stages, the items behind it, and their exact prompts."""
    contrast, measure = finding.contrast, finding.result.measure
    view = analysed.view(measure, contrast.format)
    stem, path = f"{finding.name} {contrast.child} {view.title}", where(view.scores, name=finding.name)
    caption = f"“{finding.name}” at each stage, with 95% intervals."
    parts: list[Part] = [Table(f"path of {stem}", caption, tidy(path, "checkpoint value low high finding"))]
    if axis := view.axis(path["checkpoint"]):
        colours = {finding.name: colours_of(view, list(measure.names)).get(finding.name, "#444444")}
        draw = partial(
            stage_plot, axis, path, view.unit, colours, view.no_claim, view.found, width=NARROW + 1
        )
        parts = [Chart(f"path of {stem}", caption, draw, view.heading)]
    if isinstance(measure, ItemMeasure) and (items := leading_items(finding)) is not None:
        caption = "The items that moved most" if contrast.before else "The items furthest from the average"
        caption += ", in Elo. Single items are noisy: these are examples to read, not findings."
        frame = tidy(items[measure.has_own_score[items.index]], "change text before after id")
        asked = where(
            analysed.prompts, **view.key, checkpoint=contrast.after[0].checkpoint, first=items["id"].iloc[0]
        )
        parts.append(
            Table(
                f"items of {stem}", caption, frame.rename(columns={} if contrast.before else {"after": "elo"})
            )
        )
        parts += verbatim_prompts(asked, analysed.run.ladder)
    title = f"A closer look at “{finding.name}” in {analysed.run.ladder.label(contrast.child)}"
    if contrast.kind == ARMS:
        title += f", against {contrast.parent}"
    if len(analysed.run.study.experiments) > 1:
        title += f" ({' against '.join(filter(None, [measure.experiment.name, finding.result.against]))})"
    return Section(title, parts, folded=True)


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
        names = ", ".join(
            analysed.run.ladder.label(row.checkpoint) + f" ({row.done:,} of {row.total:,})" * (row.done > 0)
            for row in rows.itertuples()
        )
        lines.append(f"{state.capitalize()}: {names}. {detail}".strip())
    return [Bullets(lines, warning=True)]


def _without_own_path(run: Run) -> pd.DataFrame:
    """A failure's cause may name a file in the run folder, and the page is made to be sent to others."""
    detail = run.progress["detail"]
    for path in (run.folder.resolve(), run.folder.absolute()):
        detail = detail.str.replace(str(path), path.name, regex=False)
    return run.progress.assign(detail=detail)
