"""Estimates with their intervals: a row for each name, and a panel for each step or checkpoint."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from prefladder.report.figures.style import (
    AVOIDED,
    FAINT,
    INK,
    LINE,
    MUTED,
    PREFERRED,
    TYPE,
    WIDTH,
    label,
    place_axes,
    value_axis,
    widest,
)

# The gap holds half of two neighbouring panels' outermost tick labels.
_ROW, _GAP, _NARROWEST, _WIDEST = 0.17, 0.4, 1.05, 3.0


def dot_plot(
    values: pd.DataFrame,
    names: Sequence[str],
    notes: Mapping[str, str],
    unit: str,
    seeds: pd.DataFrame | None = None,
    width: float = WIDTH,
) -> Figure:
    """`values` has `panel, name, value, low, high, finding`, and perhaps a `line` to draw dashed.

    `notes` has each panel's title, in order, and the line beneath it. `seeds` has `panel, name, value`,
    each drawn as a thin mark across a thicker interval.
    """
    rows = [label(name, int(width * 6.7)) for name in names]
    left = widest(rows) + 0.16
    across = min(len(notes), max(1, int((width - left) / (_NARROWEST + _GAP))))
    down = -(-len(notes) // across)
    across = -(-len(notes) // down)
    wide, high = min((width - left) / across - _GAP, _WIDEST), _ROW * (len(rows) + 0.4)
    titles = [_fitted(title, wide, lines=2) for title in notes]
    head = LINE * (max(title.count("\n") for title in titles) + 1 + any(notes.values())) + 0.16
    tier = head + high + 0.28

    figure = Figure(figsize=(left + across * (wide + _GAP), down * tier + LINE + 0.06))
    everything = pd.concat([values, seeds]).filter(["value", "low", "high", "line"]).to_numpy(float)
    for index, ((panel, note), title) in enumerate(zip(notes.items(), titles, strict=True)):
        row, column = divmod(index, across)
        bottom = (down - 1 - row) * tier + 0.28 + LINE + 0.06
        axes = place_axes(figure, left + column * (wide + _GAP), bottom, wide, high)
        axes.set(yticks=[], ylim=(len(rows) - 0.3, -0.7))
        axes.set_xlim(value_axis(axes.xaxis, everything, bins=max(2, int(wide / 0.5))))
        axes.spines["left"].set_visible(False)
        above: dict[str, Any] = {"transform": axes.transAxes, "va": "bottom"}
        axes.text(0, 1 + (0.04 + LINE * any(notes.values())) / high, title, **above)
        axes.text(
            0, 1 + 0.03 / high, _fitted(note, wide * 1.12, lines=1), color=MUTED, size=TYPE - 1, **above
        )
        for place, name in enumerate(rows if column == 0 else ()):
            axes.text(
                -0.08 / wide, place, name, ha="right", va="center", transform=axes.get_yaxis_transform()
            )
        own = values[values["panel"] == panel].set_index("name").reindex(names)
        _marks(axes, own, 1.2 if seeds is None else 3)
        if seeds is not None:
            marks = seeds[(seeds["panel"] == panel) & seeds["name"].isin(names)]
            places = pd.Index(names).get_indexer(marks["name"])
            axes.scatter(marks["value"], places, s=70, c=INK, marker="|", linewidths=0.5, zorder=2.5)
    whole, height = figure.get_size_inches()
    figure.text((left + whole - _GAP) / 2 / whole, 0.07 / height, unit, ha="center")
    return figure


def _fitted(text: str, inches: float, lines: int) -> str:
    options = (label(text, width, lines) for width in range(60, 5, -2))
    return next((each for each in options if widest([each]) <= inches), "…")


def _marks(axes: Axes, own: pd.DataFrame, thickness: float) -> None:
    place = np.arange(len(own))
    value, low, high = (own[column].to_numpy(float) for column in ("value", "low", "high"))
    found = own["finding"].eq(True).to_numpy()
    colours = np.where(found, np.where(value > 0, PREFERRED, AVOIDED), MUTED)
    start, end = axes.get_xlim()
    guides = [[(start, y), (end, y)] for y in place.tolist()]
    axes.add_collection(LineCollection(guides, colors=FAINT, linewidths=0.4, zorder=0), autolim=False)
    axes.axvline(0, color=MUTED, linewidth=0.5)
    bars = np.stack([np.c_[low, place], np.c_[high, place]], axis=1)
    axes.add_collection(LineCollection(list(bars), colors=colours, linewidths=thickness), autolim=False)
    faces = np.where(found, colours, "white")
    axes.scatter(value, place, s=14 + 4 * thickness**2, c=faces, edgecolors=colours, linewidths=1, zorder=3)
    for line in own["line"].dropna().unique() if "line" in own else ():
        axes.axvline(line, color=INK, linewidth=1, dashes=(4, 2))
