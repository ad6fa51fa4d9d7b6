"""Every checkpoint's scores: along the ladder, as heat maps and as tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

import pandas as pd

from prefladder.analysis.columns import COLUMNS, where
from prefladder.analysis.conditions import ARM, STAGE
from prefladder.analysis.items import ItemMeasure
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.heat_map import heat_map
from prefladder.report.figures.stage_plot import stage_plot
from prefladder.report.figures.style import COLOURS
from prefladder.report.parts import Chart, Section, Table
from prefladder.report.views import MOST_PANELS, Analysed, View, tidy

_MOST_ROWS, _MOST_LINES, _ITEMS = 60, 40, 10
# More checkpoints than this, and each format gets a map of its own.
_MOST_COLUMNS = 24
# In Elo. A scale that shrank to fit would paint noise in the deepest colours.
_NARROWEST_SCALE = 200


def scores_section(analysed: Analysed, shown_elsewhere: Collection[str]) -> Section:
    """`shown_elsewhere` has the levels that have a section of their own."""
    views = [each for each in analysed.pictured if each.measure.level not in shown_elsewhere]
    of_items = [each for each in views if isinstance(each.measure, ItemMeasure)]
    maps: list[Chart] = []
    for _, group in groupby(of_items, key=lambda view: view.experiment.name):
        formats = list(group)
        width = sum(len(view.table("diagnostics")) for view in formats)
        for together in [formats] if width <= _MOST_COLUMNS else [[view] for view in formats]:
            maps += _heat_maps(together)
    scores = analysed.tables["scores"]
    columns = "experiment format checkpoint name elo low high win_probability finding p_holm"
    tables = [
        Table(f"{level} scores", f"Elo by {level}, with 95% intervals.", tidy(rows, columns))
        for level, rows in scores.groupby("level", sort=False)
        if level not in (*shown_elsewhere, "item")
    ]
    tables += _item_tables(analysed, where(scores, level="item"), of_items)
    own = {
        name
        for view in views
        if view not in of_items
        for name in view.measure.columns.keys() - COLUMNS.keys()
    }
    tables += [
        Table(name, f"The table “{name}”.", analysed.tables[name].drop(columns="ladder"))
        for name in sorted(own)
    ]
    return Section("Every score", [*tables, *maps], folded=True)


def path_chart(
    view: View,
    scores: pd.DataFrame,
    subject: str,
    most: int = _MOST_LINES,
    line: Mapping[str, float] | None = None,
) -> Iterator[Chart]:
    """These rows of scores across stages, or side by side if no checkpoint is another's parent.

    `line` gives the place of doing nothing among them, by checkpoint.
    """
    if scores.empty:
        return
    ranking, line = (
        list(scores.groupby("name")["value"].mean().sort_values(ascending=False).index),
        line or {},
    )
    if len(ranking) > most:
        moved = [name for name in _movers(view) if name in ranking]
        ends = [name for pair in zip(ranking, ranking[::-1], strict=True) for name in pair]
        kept = list(dict.fromkeys([*moved, *ends]))[:most]
        subject += f", for {most} of {len(ranking):,}: "
        subject += "those that move, and then " * bool(moved) + "the highest and lowest"
        ranking, scores = [each for each in ranking if each in kept], scores[scores["name"].isin(kept)]
    name, measured = f"elo {view.title}", list(dict.fromkeys(scores["checkpoint"]))
    dashed = " Below the dashed line, the model prefers doing nothing." * bool(line)
    if axis := view.axis(scores["checkpoint"]):
        caption = f"{subject}. Bands are 95% intervals." + " A thick line is a finding." * bool(view.found)
        caption += " Each branch starts again from its parent." * (len(axis.chains) > 1)
        caption += " A sweep's steps are evenly spaced; its last is tested against its start." * bool(
            axis.minor
        )
        marks = colours_of(view, ranking), view.no_claim, view.found
        draw = partial(stage_plot, axis, scores, view.unit, *marks, landmark=("doing nothing", line))
        yield view.picture(name, caption + dashed, draw)
    elif len(measured) <= MOST_PANELS:
        label = view.run.ladder.label
        notes = {label(each): view.no_claim.get(each, "").lower() for each in measured}
        values = scores.assign(panel=scores["checkpoint"].map(label), line=scores["checkpoint"].map(line))
        caption = (
            f"{subject}, with 95% intervals. A filled point is a finding.{dashed.replace('Below', 'Left of')}"
        )
        yield view.picture(name, caption, partial(dot_plot, values, ranking, notes, view.unit))


def colours_of(view: View, ranking: list[str]) -> dict[str, str]:
    """A name keeps its colour in every figure, if there are enough. If not, those that move get one."""
    chosen = list(view.measure.names) or ranking
    if len(chosen) > len(COLOURS):
        extremes = ranking if len(ranking) <= len(COLOURS) else [*ranking[:3], *ranking[-3:]]
        chosen = list(dict.fromkeys([*_movers(view), *extremes]))
    return dict(zip(chosen, COLOURS, strict=False))


def _movers(view: View) -> list[str]:
    found = where(view.rows(STAGE, ARM), finding=True).sort_values("value", key=abs, ascending=False)
    return list(found.loc[found["name"].isin({name for _, name in view.found}), "name"].unique())


def paths(analysed: Analysed, view: View) -> Iterator[Chart]:
    measure = view.measure
    if not isinstance(measure, ItemMeasure):
        return path_chart(view, view.scores, "Scores")
    line = _doing_nothing(analysed, view) if len(measure.names) or not measure.is_blocked else {}
    if len(view.scores):
        subject = f"Each {analysed.terms.category}'s Elo, where zero is the average"
        return path_chart(view, view.scores, subject, line=line)
    # Items that were asked for the sake of their features are no result themselves.
    items = _known(view, "item")[: 0 if getattr(view.experiment, "features", None) else None]
    zero = "the average" + " of the item's block" * measure.is_blocked
    return path_chart(
        view, items.rename(columns={"elo": "value"}), f"Each item's Elo, where zero is {zero}", _ITEMS, line
    )


def _doing_nothing(analysed: Analysed, view: View) -> dict[str, float]:
    """Scores are centred on the categories' mean, so doing nothing lies at minus their mean lead."""
    for other in (each for each in analysed.views_of("opt_out") if each.key == view.key):
        leads = other.scores.groupby("checkpoint")["value"].mean()
        # The figure marks this view's faults, and would not show one that lies in those trials alone.
        return (-leads.drop(other.no_claim.keys() - view.no_claim.keys(), errors="ignore")).to_dict()
    return {}


def _known(view: View, level: str) -> pd.DataFrame:
    return view.table("scores", level=level).dropna(subset="elo")


def _heat_maps(formats: Sequence[View]) -> Iterator[Chart]:
    experiment = formats[0].experiment
    has_categories = any(len(_known(view, "category")) for view in formats)
    for level in ("category", "occupation") if has_categories else ("item",):
        grid = pd.concat([_grid(view, level, len(formats) > 1) for view in formats], axis=1)
        if grid.empty:
            continue
        grid = grid.loc[grid.mean(axis=1).sort_values(ascending=False).index]
        noun = "sector" if level == "category" and experiment.items == "gdpval" else level
        title = formats[0].title if len(formats) == 1 else experiment.name
        heading = formats[0].heading if len(formats) == 1 else formats[0].heading.rpartition(",")[0]
        caption = f"Elo by {noun}. Red is preferred and blue avoided."
        if len(grid) > _MOST_ROWS:
            caption += f" These are the top and bottom {_MOST_ROWS // 2} of {len(grid):,}."
            grid = pd.concat([grid.head(_MOST_ROWS // 2), grid.tail(_MOST_ROWS // 2)])
        if any(view.no_claim for view in formats):
            caption += " † allows no claim: see the diagnostics."
        limit = max(grid.abs().max(axis=None), _NARROWEST_SCALE)
        yield Chart(
            f"heat map {noun} {title}", caption, partial(heat_map, grid, limit=limit), heading, formats[0]
        )


def _grid(view: View, level: str, with_format: bool) -> pd.DataFrame:
    scores, no_claim = _known(view, level), view.no_claim
    grid = scores.pivot(index="name", columns="checkpoint", values="elo")[scores["checkpoint"].unique()]
    suffix = f" ({view.format})" if with_format else ""
    return grid.rename(
        columns=lambda name: f"{view.run.ladder.label(name)}{suffix}{' †' if name in no_claim else ''}"
    )


def _item_tables(analysed: Analysed, scores: pd.DataFrame, views: Sequence[View]) -> Iterator[Table]:
    shown = dict.fromkeys(view.experiment.name for view in views)
    for experiment in shown:
        own = where(scores[~scores["checkpoint"].isin(analysed.inner)], experiment=experiment)
        own = own.assign(column=own["checkpoint"] + " (" + own["format"] + ")")
        grid = own.pivot(index="name", columns="column", values="elo")[own["column"].unique()]
        items = where(analysed.asked, experiment=experiment).replace({"category": {"": None}})
        frame = tidy(items, "id category text").join(grid, on="id")
        yield Table(f"item scores {experiment}", f"Each item's Elo in {experiment}.", frame)
