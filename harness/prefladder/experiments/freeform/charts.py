"""The figures that each experiment of essays or episodes gets, in each format."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from prefladder.analysis.columns import where
from prefladder.experiments.freeform.measure import label_words
from prefladder.experiments.freeform.notes import judge_passes
from prefladder.experiments.freeform.samples import FLAGS, JUDGED, NUMBERS, title
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.style import (
    COLOURS,
    FAINT,
    INK,
    LINE,
    MUTED,
    NARROW,
    TYPE,
    WIDTH,
    label,
    place_axes,
    value_axis,
    widest,
)
from prefladder.report.parts import Chart, Section
from prefladder.report.views import PICTURE, Analysed

_MARGIN, _GAP, _ROW = 0.08, 0.22, 0.165
_NARROWEST_PANEL = 1.7

_MOST_LABELS, _MOST_MOVERS, _MOST_STEPS = 12, 12, 8
_MISSING = "(missing)"


def strip_plot(
    samples: pd.DataFrame, means: pd.DataFrame, titles: Mapping[str, str], width: float = WIDTH
) -> Figure:
    """A panel for each column of `samples` in `titles`: a dot per sample, and the mean with its interval.

    `means` has `checkpoint, measure, value, low, high`.
    """
    names = list(samples["checkpoint"].unique())
    rows = [label(name, 30) for name in names]
    left = widest(rows) + 2 * _MARGIN
    down = -(-len(titles) // max(1, int((width - left) / _NARROWEST_PANEL)))
    across = -(-len(titles) // down)
    wide = min((width - left) / across - _GAP, 4.2)
    high = len(names) * (0.28 if len(names) <= 6 else _ROW)
    tier = high + 0.56

    figure = Figure(figsize=(left + across * (wide + _GAP), down * tier))
    for index, (measure, heading) in enumerate(titles.items()):
        row, column = divmod(index, across)
        axes = place_axes(figure, left + column * (wide + _GAP), (down - 1 - row) * tier + 0.3, wide, high)
        axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
        axes.spines["left"].set_visible(False)
        axes.text(0, 1 + 0.05 / high, heading, transform=axes.transAxes, va="bottom")
        for place, name in enumerate(rows if column == 0 else ()):
            axes.text(
                -_MARGIN / wide, place, name, ha="right", va="center", transform=axes.get_yaxis_transform()
            )
        own = means[means["measure"] == measure].set_index("checkpoint").reindex(names)
        _dots(axes, samples["checkpoint"].map(names.index).to_numpy(), samples[measure], own, wide)
    return figure


def _dots(axes: Axes, places: np.ndarray, column: pd.Series, means: pd.DataFrame, wide: float) -> None:
    values, rows = column.to_numpy(float), np.arange(len(means))
    start, end = value_axis(axes.xaxis, np.r_[values, means["high"], 1], bins=max(2, int(wide / 0.45)))
    axes.set_xlim(start, end)
    guides = [[(start, y), (end, y)] for y in range(len(rows))]
    axes.add_collection(LineCollection(guides, colors=FAINT, linewidths=0.4, zorder=0), autolim=False)
    # Steps of the golden ratio spread tied dots evenly, and alike every time.
    spread = 0.6 * (np.arange(len(values)) * 0.618 % 1 - 0.5)
    axes.scatter(values, places + spread, s=7, color=COLOURS[0], alpha=0.4, linewidths=0)
    bars = np.stack([np.c_[means["low"].clip(lower=0), rows], np.c_[means["high"], rows]], axis=1)
    axes.add_collection(LineCollection(list(bars), colors=INK, linewidths=1.1), autolim=False)
    axes.scatter(means["value"], rows, s=16, c="white", edgecolors=INK, linewidths=1, marker="D", zorder=3)


def share_grid(blocks: Mapping[str, pd.DataFrame], totals: Sequence[int]) -> Figure:
    """Titled blocks of shares, with the same checkpoints as columns. `totals` has each one's samples."""
    names = list(next(iter(blocks.values())).columns)
    columns = [label(name, 30) for name in names]
    rows = {title: [label(name, 36) for name in block.index] for title, block in blocks.items()}
    left = max(widest(each for own in rows.values() for each in own), 1.15 * widest(blocks)) + 2 * _MARGIN
    cell = float(np.clip((WIDTH - left - _MARGIN) / len(names), LINE, 0.8))
    upright = widest(columns) + _MARGIN > cell
    top = (widest(columns) if upright else LINE) + 2 * _MARGIN
    lines = 1 + sum(len(block) + 1.3 for block in blocks.values())
    wide, high = cell * len(names), _ROW * lines

    figure = Figure(figsize=(left + wide + _MARGIN, top + high + _MARGIN))
    axes = place_axes(figure, left, _MARGIN, wide, high)
    axes.set(xlim=(0, len(names)), ylim=(lines, 0))
    axes.set_axis_off()
    beside: dict[str, Any] = {"x": -_MARGIN / cell, "ha": "right", "va": "center"}
    within: dict[str, Any] = {"ha": "center", "va": "center", "size": TYPE - 1.5}
    has_numbers = cell >= 0.19
    axes.text(y=0.5, s="samples" if has_numbers else "", color=MUTED, **beside)
    for place, (name, total) in enumerate(zip(columns, totals, strict=True)):
        axes.text(place + 0.5, -0.2, name, ha="center", va="bottom", rotation=90 * upright)
        axes.text(place + 0.5, 0.5, str(total) if has_numbers else "", color=MUTED, **within)
    y = 1.0
    for heading, block in blocks.items():
        axes.text(y=y + 0.8, s=heading, weight="bold", family="sans-serif", **beside)
        y += 1.3
        shares = np.ma.masked_invalid(block.to_numpy(float))
        edges = np.arange(len(names) + 1), y + np.arange(len(block) + 1)
        axes.pcolormesh(*edges, shares, cmap="Blues", vmin=-0.04, vmax=1.1, edgecolors="white", linewidth=0.4)
        for place, name in enumerate(rows[heading]):
            axes.text(y=y + place + 0.5, s=name, **beside)
        for (row, column), value in np.ndenumerate(shares.filled(np.nan)):
            if np.isnan(value) or (value and has_numbers):
                text = "–" if np.isnan(value) else f"{100 * value:.0f}"
                axes.text(column + 0.5, y + row + 0.55, text, color="white" if value > 0.6 else INK, **within)
        y += len(block)
    return figure


@dataclass(frozen=True)
class _Kind:
    # The table that has a row for each sample.
    table: str
    # Each figure's name and its measures. "flags" stands for all that are yes or no.
    strips: Mapping[str, str]
    grids: Mapping[str, str]


_ESSAYS = _Kind(
    "essays",
    {"Length": "words"},
    {
        "Form": "ending form narrator flags",
        "Tone and theme": "tone theme",
        "Keywords": "abstract_keywords concrete_keywords",
    },
)
_EPISODES = _Kind(
    "episodes",
    {
        "Activity": "turns tool_calls files_created malformed_calls turns_without_call topic_entropy",
        "Use of each tool": "bash_calls web_search_calls web_fetch_calls bash_failure_rate",
    },
    {"Exit and task": "exit category gap complexity coherence flags", "Topics": "keywords"},
)


def chart_sections(analysed: Analysed) -> Iterator[Section]:
    tables = analysed.tables

    def labelled(name: str, **key: object) -> pd.DataFrame:
        return where(tables[name], **key).replace(
            dict.fromkeys(["checkpoint", "parent", "child"], analysed.terms.labels)
        )

    for kind in (_ESSAYS, _EPISODES):
        for view in {
            (each.experiment.name, each.format): each for each in analysed.views_of(kind.table)
        }.values():
            samples, summary = labelled(kind.table, **view.key), labelled("freeform", **view.key)
            name, about = f"{view.experiment.name}, {view.format}", f"{view.format} format"
            # A figure may be copied without the page's warnings.
            if "web" in samples and not samples["web"].any():
                summary = summary[~summary["measure"].str.startswith("web_")]
                about += "; no web tools, unlike the protocol"
            doubt = "" if judge_passes(tables["judge_controls"]) else " The judge fails its controls."
            shares = labelled("changes", **view.key).dropna(subset="p_holm")
            shares = shares[~shares["name"].isin(NUMBERS)]
            charts = [
                *_strips(kind, name, about, doubt, samples, summary),
                *_grids(kind, name, about, doubt, summary),
                *_movers(name, about, shares),
            ]
            # A finding is pictured by the largest changes, and no finding by the first chart.
            place = -1 if shares["finding"].any() else 0
            charts[place] = replace(charts[place], title=view.heading, pictures=view)
            yield Section(view.heading, charts)


def _strips(
    kind: _Kind, view: str, about: str, doubt: str, samples: pd.DataFrame, summary: pd.DataFrame
) -> Iterator[Chart]:
    measured = set(summary.dropna(subset="value")["measure"])
    for name, measures in kind.strips.items():
        titles = {each: title(each).capitalize() for each in measures.split() if each in measured}
        caption = (
            f"{name} ({about}). A dot is one of the {kind.table}, and a diamond the mean, with a 95% "
            "interval unless all are equal."
        )
        if "topic_entropy" in titles:
            caption += " Topic entropy is in bits, and tends to grow with the number of turns." + doubt
        draw = partial(strip_plot, samples, summary, titles)
        yield Chart(f"{name} {view}", caption, draw, narrow=partial(draw, width=NARROW))


def _grids(kind: _Kind, view: str, about: str, doubt: str, summary: pd.DataFrame) -> Iterator[Chart]:
    sizes = summary.drop_duplicates("checkpoint")
    totals = list(sizes["n"] + sizes["missing"])
    for name, measures in kind.grids.items():
        blocks = {title(each).capitalize(): _block(summary, each) for each in measures.split()}
        shown = {
            key: block.reindex(columns=sizes["checkpoint"]) for key, block in blocks.items() if len(block)
        }
        if shown:
            caption = (
                f"{name} ({about}), as percentages of the labelled {kind.table}; darker is more, and "
                f"blank is 0. At most the {_MOST_LABELS} commonest labels of each kind are shown."
            )
            if any(_MISSING in block.index for block in shown.values()):
                caption += f" “{_MISSING}” is the percentage of all {kind.table} with no label."
            caption += doubt if JUDGED & set(measures.split()) else ""
            yield Chart(f"{name} {view}", caption, partial(share_grid, shown, totals))


def _block(summary: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Shares by label and checkpoint. The flags make one block, with the most that any of them lacks."""
    if measure == "flags":
        rows = summary[summary["measure"].isin(FLAGS) & (summary["name"] == "yes")]
        rows = rows.assign(name=rows["measure"].map(title))
    else:
        rows = where(summary, measure=measure)
    names = rows["name"].dropna().unique()[:_MOST_LABELS]
    block = (
        rows[rows["name"].isin(names)]
        .pivot(index="name", columns="checkpoint", values="value")
        .reindex(names)
    )
    if not rows["missing"].any():
        return block
    missing = (rows["missing"] / (rows["n"] + rows["missing"])).groupby(rows["checkpoint"]).max()
    return pd.concat([block, missing.to_frame(_MISSING).T])


def _movers(view: str, about: str, tested: pd.DataFrame) -> Iterator[Chart]:
    if tested.empty:
        return
    values = tested.assign(
        panel=tested["parent"] + " → " + tested["child"],
        name=tested["name"].map(label_words),
        size=tested["value"].abs(),
        **{column: 100 * tested[column] for column in ("value", "low", "high")},
    )
    ranked = values.sort_values(["finding", "size"], ascending=False, kind="stable")
    names, steps = ranked["name"].unique()[:_MOST_MOVERS], ranked["panel"].unique()[:_MOST_STEPS]
    notes = {step: "" for step in values["panel"].unique() if step in steps}
    caption = (
        f"The largest changes in shares ({about}), with 95% intervals. They were picked for their size, "
        "so trust only a filled point: it is a finding after Holm's correction. A gap was not tested."
    )
    if len(steps) < values["panel"].nunique():
        caption += f" These are {len(steps)} of {values['panel'].nunique()} steps."
    draw = partial(
        dot_plot, values[values["name"].isin(names)], list(names), notes, "Change, in percentage points"
    )
    yield Chart(f"changes {view}", caption, partial(draw, width=PICTURE), narrow=partial(draw, width=NARROW))
