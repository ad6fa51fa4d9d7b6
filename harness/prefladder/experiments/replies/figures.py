"""Figures of changes in the replies. Length is drawn in doublings, on which a ratio is a distance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prefladder.analysis.columns import limits
from prefladder.analysis.results import Result
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.style import (
    AVOIDED,
    MUTED,
    PREFERRED,
    TYPE,
    WIDTH,
    label,
    new_figure,
    value_axis,
)

_MOST_ROWS, _MOST_LABELS = 32, 4


def changes_plot(result: Result, panel: str, width: float = WIDTH) -> Figure:
    """All the prompts, and then the categories that moved most."""
    rows, unit = _drawn(result)
    moved = rows["value"].iloc[:-1].abs().dropna().nlargest(_MOST_ROWS).index
    names = [rows.index[-1], *rows.loc[moved, "value"].sort_values(ascending=False).index]
    note = f"The {len(moved)} that moved most" * (len(moved) == _MOST_ROWS < len(rows) - 1)
    return dot_plot(rows.reset_index().assign(panel=panel), names, {panel: note}, unit, width=width)


def against_preference(preference: Result, results: Sequence[Result], width: float = WIDTH) -> Figure:
    preferred, across = _drawn(preference)
    shape = (1, len(results)) if width >= WIDTH else (len(results), 1)
    figure = new_figure(2.9 * shape[0], width)
    for axes, result in zip(figure.subplots(*shape, squeeze=False).flat, results, strict=True):
        own, upright = _drawn(result)
        rows = own.join(preferred.add_suffix("_x"), how="inner").dropna(subset=["value", "value_x"])
        axes.set(xlabel=across, ylabel=upright)
        axes.set_xlim(value_axis(axes.xaxis, rows["value_x"], 5))
        # Room above and below for a label.
        axes.set_ylim(value_axis(axes.yaxis, np.r_[rows["value"] * 1.1, 0], 5))
        axes.axhline(0, color=MUTED, linewidth=0.5)
        axes.axvline(0, color=MUTED, linewidth=0.5)
        for is_square, part in rows.groupby("finding_x"):
            edges = np.where(part["finding"], np.where(part["value"] > 0, PREFERRED, AVOIDED), MUTED)
            faces, marker = np.where(part["finding"], edges, "white"), "s" if is_square else "o"
            axes.scatter(part["value_x"], part["value"], 22, faces, marker=marker, edgecolors=edges, zorder=3)
        named = rows[rows["leads"] | rows["leads_x"]].sort_values("value", key=abs, ascending=False)
        for name, row in named.head(_MOST_LABELS).iterrows():
            is_right = row["value_x"] > np.mean(axes.get_xlim())
            place, side = (row["value_x"], row["value"]), "right" if is_right else "left"
            axes.annotate(label(name, 22), place, (0, 5), textcoords="offset points", ha=side, size=TYPE - 1)
    return figure


def _drawn(result: Result) -> tuple[pd.DataFrame, str]:
    """A row for each name, and the title of their axis."""
    measure, unit = result.measure, result.measure.unit
    factor, name = (1 / np.log(2), "doublings") if unit.is_ratio else (unit.factor * measure.gap, unit.name)
    rows = pd.DataFrame(limits(result.interval), pd.Index(measure.names, name="name")) * factor
    marks = {"finding": result.finding, "leads": result.leads & ~result.follows}
    return rows.assign(**marks), f"Change in {measure.lane or 'preference'} ({name})"
