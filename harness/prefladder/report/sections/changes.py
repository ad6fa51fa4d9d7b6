"""Figures of what changed at each step, in each arm and under each system prompt; where; and in what."""

from collections.abc import Collection, Iterator
from functools import partial

import pandas as pd

from prefladder.analysis.columns import joined, where
from prefladder.analysis.conditions import ARM, ARMS, SCORE, STAGE, SYSTEM
from prefladder.analysis.steps import within_sweeps
from prefladder.analysis.words import counted, system_words
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.heat_map import heat_map
from prefladder.report.parts import Chart, Part, Section, Table
from prefladder.report.sections.scores import paths
from prefladder.report.views import MOST_PANELS, Analysed, View, first_open, tidy

_STEP = "experiment format level parent child"
_MOST_ROWS, _MOVERS = 60, 10


def figures(analysed: Analysed, shown_elsewhere: Collection[str]) -> list[Part]:
    """Those of the first finding come first, since only they stay open.

    `shown_elsewhere` has the levels whose scores have a section of their own.
    """
    found = [each.finding.heading for each in analysed.summary.shown[:1]]
    by_heading: dict[str, list[Chart]] = {}
    for view in sorted(analysed.pictured, key=lambda each: each.heading not in found):
        own = by_heading.setdefault(view.heading, [])
        own += [*_arm_charts(view), *_system_charts(view), *_step_charts(view)]
        own += paths(analysed, view) if view.measure.level not in shown_elsewhere else ()
    return first_open(by_heading)


def appearances_section(analysed: Analysed) -> Section:
    rows = analysed.tables["appearances"]
    if (rows["summary"] == "not measurable").all():
        return Section("Where preferences appear", [])
    # Within an experiment and format, changes come first, and then preferences that were there already.
    place = rows.groupby(["experiment", "format"], sort=False).ngroup()
    rank = 2 * rows["checkpoint"].isna() + (rows["statistic"] == SCORE)
    rows = rows.loc[(3 * place + rank).sort_values(kind="stable").index]
    varying = " ".join(column for column in ("branch", "level") if rows[column].nunique() > 1)
    caption = (
        "Every stage at which a change is a finding. The value is that of the largest, or else the score. "
        "Where none is detected, “largest allowed” is the largest change left open."
    )
    frame = tidy(rows, f"experiment format {varying} name summary statistic value low high largest_allowed")
    return Section("Where preferences appear", [Table("appearances", caption, frame)], folded=True)


def movers_section(analysed: Analysed) -> Section:
    rows = where(analysed.tables["changes"], level="item").dropna(subset="value")
    rows = (
        rows.sort_values("value", key=abs, ascending=False, kind="stable")
        .groupby(_STEP.split())
        .head(_MOVERS)
    )
    items = analysed.asked.reindex(columns=["experiment", "id", "text", "category"]).rename(
        columns={"id": "name"}
    )
    caption = (
        f"The largest changes in each comparison, in Elo. Single {analysed.terms.item}s are noisy: read "
        "these as examples, not findings."
    )
    frame = tidy(
        rows.merge(items.astype("str")),
        "experiment format parent child text value before after category name",
    )
    table = Table("movers", caption, frame.rename(columns={"value": "change", "name": "id"}))
    return Section(f"The {analysed.terms.item}s that moved most", [table], folded=True)


def _largest(view: View, rows: pd.DataFrame) -> tuple[list[str], str]:
    """The names to draw, from the highest down, and a phrase if that is not all of them."""
    largest = rows["value"].abs().groupby(rows["name"]).max().dropna().nlargest(_MOST_ROWS).index
    # A lone comparison reads best in its own order.
    values = rows if rows["panel"].nunique() == 1 else view.scores
    ranking = values.groupby("name")["value"].mean().reindex(largest).sort_values(ascending=False)
    return list(ranking.index), f", for the {len(largest)} that moved most" * (
        len(largest) < rows["name"].nunique()
    )


def _step_charts(view: View) -> Iterator[Chart]:
    label, rows = view.run.ladder.label, where(view.rows(STAGE), statistic="change")
    rows = rows[~rows["child"].isin(view.tables.contrasts.members)]
    # A lone quantity says more along the ladder.
    if not rows["decides"].any() or rows["value"].isna().all() or len(view.measure.names) < 2:
        return
    rows = rows.assign(panel=rows["parent"].map(label) + " → " + rows["child"].map(label))
    notes = {row.panel: "" if row.decides else "no claim" for row in rows.itertuples()}
    names, which = _largest(view, rows)
    if len(notes) > MOST_PANELS:
        grid = rows.pivot(index="name", columns="panel", values="value").reindex(names, columns=list(notes))
        caption = f"The change at each stage{which}. Red rises and blue falls."
        yield Chart(f"changes {view.title}", caption, partial(heat_map, grid, unit=view.unit), view.heading)
        return
    draw = partial(dot_plot, rows[rows["name"].isin(names)], names, notes, f"Change, in {view.unit}")
    caption = f"The change at each stage{which}, with 95% intervals. A filled point is a finding."
    yield view.picture(f"changes {view.title}", caption, draw, STAGE)


def _arm_charts(view: View) -> Iterator[Chart]:
    def panel(parent: str | None, child: str) -> str:
        is_arm = parent in {each.name for each in view.tables.contrasts.arms}
        return f"{child} against {parent if is_arm else view.run.ladder.label(parent or '')}"

    rows = where(view.rows(ARM, ARMS), statistic="change").dropna(subset="value")
    if rows.empty:
        return
    rows = rows.assign(panel=list(map(panel, rows["parent"], rows["child"])))
    seeds = [
        pd.DataFrame(
            {"panel": panel(contrast.parent, contrast.child), "name": view.measure.names, "value": seed}
        )
        for contrast in view.tables.contrasts.listed(ARM, view.measure)
        if contrast.format == view.format
        for seed in contrast.by_seed(view.measure.values(contrast.conditions))
    ]
    names, which = _largest(view, rows)
    notes = {row.panel: counted(int(row.seeds), "seed") for row in rows.itertuples()}
    caption = (
        f"The change by arm, which is one recipe trained with several seeds{which}. A thick bar is a 95% "
        "interval, and a thin mark is one seed. A filled point is a finding."
    )
    yield view.picture(
        f"arms {view.title}",
        caption,
        partial(dot_plot, rows, names, notes, f"Change, in {view.unit}", joined(seeds)),
        ARM,
    )


def _system_charts(view: View) -> Iterator[Chart]:
    rows = where(view.rows(SYSTEM), statistic="change").dropna(subset="value")
    for against, own in rows[~rows["child"].isin(within_sweeps(view.run.ladder))].groupby(
        "against", sort=False
    ):
        own = own.assign(panel=own["child"].map(view.run.ladder.label))
        notes = {row.panel: "" if row.decides else "no claim" for row in own.itertuples()}
        names, which = _largest(view, own)
        caption = (
            f"The score with {system_words(view.run, view.experiment.name)}, less that with "
            f"{system_words(view.run, against)}{which}. Intervals are 95%, and a filled point is a finding."
        )
        draw = partial(
            dot_plot, own, names, dict(list(notes.items())[-MOST_PANELS:]), f"Difference, in {view.unit}"
        )
        yield view.picture(f"system differences {view.title} against {against}", caption, draw, against)
