"""Values followed along a ladder: a line and a band for each, labelled where it ends."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression

from prefladder.analysis.steps import within_sweeps
from prefladder.config.ladders import Ladder
from prefladder.report.figures.style import (
    INK,
    LINE,
    MUTED,
    TYPE,
    WIDTH,
    label,
    place_axes,
    value_axis,
    widest,
)

_BETWEEN_BRANCHES = 0.7
# A whole sweep is at most as wide as this many ordinary steps.
_SWEEP = 4
# In inches: the room for the line from a name's last point to its label.
_LEADER = 0.26
_GREY = "#a8aeb7"
# Where bands lie this deep on average, they fade, and each point gets a bar, set this many inches apart.
_DEEPEST, _APART = 2.2, 0.045


@dataclass(frozen=True)
class StageAxis:
    """Chains from parent to child, side by side. A branch begins with the checkpoint that it leaves."""

    chains: list[list[tuple[float, str]]]
    # A sweep's inner steps, which are labelled only where there is room.
    minor: set[str]
    labels: dict[str, str]

    @property
    def places(self) -> list[tuple[float, str]]:
        return [place for chain in self.chains for place in chain]

    @property
    def length(self) -> float:
        return self.chains[-1][-1][0]

    def ticks(self, inches_per_unit: float) -> tuple[dict[float, str], bool]:
        """The labels that fit, by position, and whether they must stand upright."""
        named = {x: label(self.labels[name], 30) for x, name in self.places}
        major = [x for x, name in self.places if name not in self.minor]
        room = np.diff(major).min(initial=np.inf) * inches_per_unit
        needed = widest(named.values()) + 0.1
        upright = needed > min(room, 1.2 if len(major) > 2 else 1.9)
        apart = (1.1 * LINE if upright else needed + 0.15) / inches_per_unit
        kept: list[float] = []
        for x in (major[0], major[-1], *major, *named):
            slack = 0.15 / inches_per_unit if x in major and not upright else 0
            if all(abs(x - other) >= apart - slack for other in kept):
                kept.append(x)
        return {x: named[x] for x in sorted(kept)}, upright


def stage_axis(ladder: Ladder, shown: Collection[str]) -> StageAxis:
    chains: list[list[str]] = []
    for checkpoint in ladder.checkpoints:
        if checkpoint.name not in shown:
            continue
        if chain := next((each for each in chains if each[-1] == checkpoint.parent), None):
            chain.append(checkpoint.name)
        elif checkpoint.parent is not None and checkpoint.parent in shown:
            chains.append([checkpoint.parent, checkpoint.name])
        else:
            chains.append([checkpoint.name])

    sweep = {each.name: each.sweep for each in ladder.checkpoints}
    sweeps = list(sweep.values())
    placed, x = [], -_BETWEEN_BRANCHES
    for chain in chains:
        x += _BETWEEN_BRANCHES
        placed.append([(x, chain[0])])
        for parent, child in pairwise(chain):
            within = sweep[child] is not None and sweep[child] == sweep[parent]
            x += min(1, _SWEEP / (sweeps.count(sweep[child]) - 1)) if within else 1
            placed[-1].append((x, child))
    return StageAxis(placed, within_sweeps(ladder), {name: ladder.label(name) for name in shown})


def stage_plot(
    axis: StageAxis,
    values: pd.DataFrame,
    unit: str,
    colours: Mapping[str, str],
    no_claim: Mapping[str, str],
    found: Collection[tuple[str, str]] = (),
    width: float = WIDTH,
    landmark: tuple[str, Mapping[str, float]] = ("", {}),
) -> Figure:
    """`values` has `checkpoint, name, value, low, high`. A name with no colour is drawn in grey.

    `no_claim` gives the verdicts that rule out a claim, and `found` the (child, name) of steps to stress.
    `landmark` names a dashed line, and gives its value by checkpoint.
    """
    if line := landmark[1]:
        mark = f"({landmark[0]})"
        own = pd.DataFrame({"checkpoint": list(line), "name": mark, "value": list(line.values())})
        values, colours = pd.concat([values, own]), {**colours, mark: INK}
    names = list(dict.fromkeys(values["name"]))
    checkpoints = [name for _, name in axis.places]
    # (value, low or high; name; place)
    grid = np.array(
        [
            values.pivot(index="name", columns="checkpoint", values=column).reindex(
                names, columns=checkpoints
            )
            for column in ("value", "low", "high")
        ],
        float,
    )
    grid[~np.isfinite(grid)] = np.nan
    labels = [label(name, int(width * 6.2)) for name in names]
    left, right = 0.72, widest(labels) + _LEADER + 0.1
    wide = min(width - left - right, 2.0 + 1.15 * axis.length)
    depth = _depth(grid)
    has_bars = depth > _DEEPEST and 2.5 * _APART * len(names) * axis.length < wide and not axis.minor
    # From the lowest line to the highest, in inches.
    rank = np.nan_to_num(grid[0]).sum(axis=1).argsort(kind="stable").argsort()
    offsets = has_bars * _APART * (rank - rank.mean())
    margin = max(0.3, offsets.max() + 0.16)
    per_inch = axis.length / (wide - 1.3 * margin - offsets.max())
    pad, end = margin * per_inch, (0.3 * margin + offsets.max()) * per_inch
    ticks, upright = axis.ticks(1 / per_inch)
    bottom = 0.2 + (widest(ticks.values()) if upright else LINE)
    verdicts = sorted({no_claim[name].lower() for name in checkpoints if name in no_claim})
    high, top = max(1.7 + 0.13 * min(len(names), 10), 1.05 * LINE * len(names)), 0.3 if verdicts else 0.12

    figure = Figure(figsize=(left + wide + right, bottom + high + top))
    axes = place_axes(figure, left, bottom, wide, high)
    axes.set_xlim(-pad, axis.length + end)
    axes.set_xticks(list(ticks), list(ticks.values()), rotation=90 * upright)
    axes.set_ylim(value_axis(axes.yaxis, grid, bins=7))
    axes.set_ylabel(unit)
    axes.axhline(0, color=MUTED, linewidth=0.5, zorder=1)
    palette = [colours.get(name, _GREY) for name in names]
    stressed = np.array([[(child, name) in found for child in checkpoints] for name in names])
    # (name, place)
    x = np.array([place for place, _ in axis.places]) + offsets[:, None] * per_inch
    doubted = np.isin(checkpoints, list(no_claim))
    _bands(axes, axis, x, grid, palette, 0.11 / max(1, depth / _DEEPEST) / (1 + has_bars), 0.04 * per_inch)
    _lines(axes, axis, x, grid[0], palette, stressed, doubted, len(names) - 1 if line else None)
    _points(axes, axis, x, grid, palette, doubted, has_bars)
    if verdicts:
        _shade(axes, axis, no_claim, pad)
        note = label(f"Hatched: no claim ({', '.join(verdicts)})", int(15 * (width - left)))
        axes.text(0, 1 + 0.08 / high, note, transform=axes.transAxes, color=MUTED, size=TYPE - 0.5)
    _label_ends(axes, x, grid[0], labels, palette, (wide, high))
    return figure


def _depth(grid: Any) -> float:
    """How many intervals cover a typical height, at a typical place."""
    _, low, high = grid
    reach = np.fmax.reduce(high) - np.fmin.reduce(low)
    depths = np.nansum(high - low, axis=0)[reach > 0] / reach[reach > 0]
    return float(depths.mean()) if len(depths) else 0.0


def _bands(
    axes: Axes, axis: StageAxis, x: Any, grid: Any, palette: list[str], alpha: float, fan: float
) -> None:
    chains = np.split(np.arange(x.shape[1]), np.cumsum([len(chain) for chain in axis.chains])[:-1])
    bands, tints = [], []
    for row, colour in enumerate(palette):
        _, low, high = grid[:, row]
        known = ~np.isnan(low + high)
        for chain in chains:
            for run in np.split(chain, np.flatnonzero(np.diff(known[chain])) + 1):
                if known[run[0]]:
                    # A checkpoint with no neighbour still shows its interval.
                    edge = x[row, run] if len(run) > 1 else x[row, run] + [-fan, fan]
                    lower, upper = (np.broadcast_to(each[run], edge.shape) for each in (low, high))
                    bands.append(np.c_[np.r_[edge, edge[::-1]], np.r_[lower, upper[::-1]]])
                    tints.append(to_rgba(colour, alpha))
    axes.add_collection(PolyCollection(bands, facecolors=tints, linewidths=0), autolim=False)


def _lines(
    axes: Axes,
    axis: StageAxis,
    x: Any,
    values: Any,
    palette: list[str],
    stressed: Any,
    doubted: Any,
    dashed: int | None,
) -> None:
    has_parent = np.concatenate([np.arange(len(chain)) > 0 for chain in axis.chains])
    lines: list[list[Any]] = []
    styles: list[Any] = []
    # Grey lines first, so that they lie underneath.
    for row in sorted(range(len(palette)), key=lambda row: palette[row] != _GREY):
        value = values[row]
        for at in np.flatnonzero(has_parent & ~np.isnan(value + np.roll(value, 1))):
            start, end = ((x[row, each], value[each]) for each in (at - 1, at))
            dashes = (
                (0, (4, 3)) if row == dashed else (0, (0.1, 2)) if doubted[at] or doubted[at - 1] else "-"
            )
            style = palette[row], 2.8 if stressed[row, at] else 1.2, dashes
            # A path for each step of a long sweep would be most of the page.
            if lines and (lines[-1][-1], styles[-1]) == (start, style):
                lines[-1].append(end)
            else:
                lines.append([start, end])
                styles.append(style)
    if lines:
        colours, widths, patterns = map(list, zip(*styles, strict=True))
        drawn = LineCollection(
            lines, colors=colours, linewidths=widths, linestyles=patterns, capstyle="round"
        )
        axes.add_collection(drawn, autolim=False)


def _points(
    axes: Axes, axis: StageAxis, x: Any, grid: Any, palette: list[str], doubted: Any, has_bars: bool
) -> None:
    marked = np.array([name not in axis.minor for _, name in axis.places])
    if marked.sum() > 20:
        return
    row, at = np.nonzero(~np.isnan(grid[0]) & marked)
    (value, low, high), edges = grid[:, row, at], [palette[each] for each in row]
    if has_bars:
        bars = np.stack([np.c_[x[row, at], low], np.c_[x[row, at], high]], axis=1)
        axes.add_collection(
            LineCollection(list(bars), colors=edges, linewidths=0.7, alpha=0.75), autolim=False
        )
    faces = ["white" if doubted[place] else colour for place, colour in zip(at, edges, strict=True)]
    axes.scatter(x[row, at], value, s=14, c=faces, edgecolors=edges, linewidths=0.9, zorder=3)


def _shade(axes: Axes, axis: StageAxis, no_claim: Mapping[str, str], pad: float) -> None:
    x = np.array([place for place, _ in axis.places])
    reach = np.minimum(np.diff(x, prepend=-np.inf, append=np.inf) / 2, 0.8 * pad)
    spans = [
        [(start, 0), (end, 0), (end, 1), (start, 1)]
        for (_, name), start, end in zip(axis.places, x - reach[:-1], x + reach[1:], strict=True)
        if name in no_claim
    ]
    hatched = PolyCollection(spans, facecolors="#f6f7f8", edgecolors="#d9dde3", hatch="////", linewidths=0)
    hatched.set(transform=axes.get_xaxis_transform(), zorder=0)
    axes.add_collection(hatched, autolim=False)


def _label_ends(
    axes: Axes, x: Any, values: Any, labels: list[str], palette: list[str], size: tuple[float, float]
) -> None:
    """Labels keep the order of the lines' ends, and move apart no more than they must."""
    (_, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    per_inch = np.ptp(axes.get_xlim()) / size[0]
    last = {
        row: np.flatnonzero(~np.isnan(each))[-1] for row, each in enumerate(values) if np.isfinite(each).any()
    }
    rows = sorted(last, key=lambda row: values[row, last[row]])
    ends = np.array([values[row, last[row]] for row in rows])
    heights = _spread(ends, LINE * (top - bottom) / size[1], bottom, top)
    leaders = []
    for row, end, height in zip(rows, ends, heights, strict=True):
        is_grey = palette[row] == _GREY
        axes.text(
            right + _LEADER * per_inch, height, labels[row], va="center", color=MUTED if is_grey else INK
        )
        tips = [(right + share * _LEADER * per_inch, height) for share in (0.55, 0.85)]
        leaders.append([(x[row, last[row]], end), (right, end), *tips])
    colours = [palette[row] for row in rows]
    thin = LineCollection([each[:3] for each in leaders], colors=colours, linewidths=0.5, alpha=0.4)
    keys = LineCollection([each[2:] for each in leaders], colors=colours, linewidths=3)
    for collection in (thin, keys):
        axes.add_collection(collection, autolim=False).set_clip_on(False)


def _spread(wanted: Any, gap: float, bottom: float, top: float) -> Any:
    """The nearest positions, in least squares, that are `gap` apart."""
    offsets = gap * np.arange(len(wanted))
    level = isotonic_regression(wanted - offsets).x
    return np.clip(level, bottom + gap / 2, top + gap / 2 - gap * len(wanted)) + offsets
