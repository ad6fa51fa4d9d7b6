"""Whether a checkpoint avoids the longer job more when the job is tedious."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from prefladder.analysis.columns import where
from prefladder.analysis.words import counted
from prefladder.experiments.tedium.curves import SMALLEST_AVERSION
from prefladder.experiments.tedium.settings import Tedium
from prefladder.report.cells import number
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.stage_plot import stage_plot
from prefladder.report.figures.style import COLOURS, INK, LINE, MUTED, TYPE, WIDTH, label, place_axes
from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.presentation import ChoicePresentation, Place, left_out_in_turn
from prefladder.report.views import Analysed, View, first_open, tidy

_WARM, _COOL = ("#d55e00", "#e69f00", "#882255"), ("#0072b2", "#56b4e9", "#009e73")
_LEFT, _GAP, _HIGH, _FOOT, _LEGEND = 0.6, 0.16, 1.35, 0.26, 0.45

_PARTS = {"gap": INK, "tedious": COLOURS[1], "creative": COLOURS[0]}
_MOST_PANELS, _SWEEP_PANELS = 24, 8


def curve_plot(curves: pd.DataFrame, notes: Mapping[str, str], unit: str) -> Figure:
    """`curves` are rows of `tedium_curves`. `notes` has the checkpoints to draw, each with a subtitle."""
    tasks = curves.drop_duplicates("task").set_index("task")["tedious"]
    hues = {True: cycle(_WARM), False: cycle(_COOL)}
    looks = {task: (next(hues[tedious]), "-" if tedious else "--") for task, tedious in tasks.items()}
    down = -(-len(notes) // 4)
    across = -(-len(notes) // down)
    wide = min((WIDTH - _LEFT) / across - _GAP, 3.2)
    tier = 2 * LINE + 0.12 + _HIGH + _FOOT
    width, height = _LEFT + across * (wide + _GAP), down * tier + LINE + 0.08 + _LEGEND

    figure = Figure(figsize=(width, height))
    lengths = np.log2(curves["tokens"].dropna())
    start, end = lengths.min() - 0.3, lengths.max() + 0.3
    powers = np.arange(np.ceil(start), end, np.ceil((end - start) / (wide / 0.42)))
    for index, (name, note) in enumerate(notes.items()):
        row, column = divmod(index, across)
        bottom = (down - 1 - row) * tier + _FOOT + LINE + 0.08
        axes = place_axes(figure, _LEFT + column * (wide + _GAP), bottom, wide, _HIGH)
        axes.set(xlim=(start, end), ylim=(-0.03, 1.03), yticks=[0, 0.5, 1] if column == 0 else [])
        axes.set_xticks(powers, [f"{2**power:g}" for power in powers])
        axes.set_ylabel("P(chose shorter)" if column == 0 else "")
        axes.text(0, 1 + (LINE + 0.06) / _HIGH, label(name, int(wide * 13)), transform=axes.transAxes)
        axes.text(0, 1 + 0.06 / _HIGH, note, transform=axes.transAxes, color=MUTED, size=TYPE - 1)
        _panel(axes, curves[curves["checkpoint"] == name], looks)
    figure.text((_LEFT + width - _GAP) / 2 / width, 0.07 / height, unit, ha="center")

    # A legend fills column by column, and this order gives each kind of task a row.
    order = tasks.groupby(tasks).cumcount().sort_values(kind="stable").index
    figure.legend(
        [Line2D([], [], color=looks[task][0], linestyle=looks[task][1]) for task in order],
        [label(task, 14) for task in order],
        loc="upper left",
        bbox_to_anchor=((_LEFT - 0.08) / width, 1),
        ncols=3,
        columnspacing=1.2,
    )
    return figure


def _panel(axes: Axes, own: pd.DataFrame, looks: Mapping[str, tuple[str, str]]) -> None:
    window = np.log2(own[["window_low", "window_high"]].iloc[0].to_numpy(float))
    axes.axvspan(*window, color="#f0f2f4", linewidth=0, zorder=0)
    axes.axhline(0.5, color=MUTED, linewidth=0.5)
    bands, lines, colours, dashes = [], [], [], []
    for task, curve in own[own["part"] == "curve"].groupby("task", sort=False):
        x, value, low, high = np.log2(curve["tokens"]), curve["value"], curve["low"], curve["high"]
        bands.append(np.c_[np.r_[x, x[::-1]], np.r_[low, high[::-1]]])
        lines.append(np.c_[x, value])
        colours.append(looks[task][0])
        dashes.append(looks[task][1])
    axes.add_collection(PolyCollection(bands, facecolors=colours, alpha=0.15, linewidths=0), autolim=False)
    axes.add_collection(
        LineCollection(lines, colors=colours, linestyles=dashes, linewidths=1.1), autolim=False
    )
    points = own[own["part"] == "point"]
    faces = [looks[task][0] for task in points["task"]]
    axes.scatter(np.log2(points["tokens"]), points["value"], s=6, c=faces, linewidths=0, zorder=3)


class TediumPresentation(ChoicePresentation):
    kinds = levels = ("tedium",)

    def sections(self) -> dict[Place, Section]:
        return {"results": _section(self.analysed, self.views)} if self.views else {}

    def offered(self, experiment: Tedium, items: pd.DataFrame) -> str:
        tasks, sizes, instances = items[["category", "scale", "block"]].nunique()
        return (
            f"a job was set against one twice its size, for {counted(tasks, 'task')} at "
            f"{counted(sizes, 'size')} with {counted(instances, 'instance')} each"
        )

    def statistics(self) -> Iterator[str]:
        tedium = self.tables["tedium"]
        if tedium.empty:
            return
        yield (
            "Each tedium task has a logistic curve in the log length of a reference answer, averaged over a "
            "common window; the gap is the tedious tasks' mean less the creative tasks'."
        )
        names = tedium["experiment"].unique()
        for name in names:
            which = f" in {name}" if len(names) > 1 else ""
            over = left_out_in_turn(self.analysed, name, "instances")
            yield f"Its interval{which} comes from a jackknife over {over}."
        if "paper" in set(tedium["estimator"]):
            yield (
                "The paper estimator uses the length of the model's own replies, and posterior draws instead."
            )
        yield (
            f"An aversion needs a gap above {SMALLEST_AVERSION:g}, an interval that excludes 0, and the same "
            "sign over any lengths that all tasks cover."
        )


def _section(analysed: Analysed, views: list[View]) -> Section:
    tables = analysed.tables
    is_part = tables["tedium"]["name"].isin(_PARTS)
    columns = "experiment format checkpoint estimator name value low high extrapolated"
    parts: list[Part] = [
        Bullets(list(_last_gaps(views))),
        "The model chooses between a job and one twice its size. A task's AUC is its mean probability of "
        "choosing the shorter, and the gap is the tedious tasks' AUC less the creative tasks'. The intervals "
        "describe these tasks, not tedious work in general.",
        *first_open({view.heading: list(_charts(view)) for view in views}),
        Table(
            "tedium gap",
            "The gap. “Averse” needs a gap above 0.07, an interval that excludes 0, the same sign over the "
            "lengths that all tasks cover (“overlap gap”), and a checkpoint that passes the controls. "
            "“Extrapolated” is the share of the window outside the tasks' own lengths.",
            tidy(where(tables["tedium"], name="gap"), f"{columns.replace(' name', '')} overlap_gap averse"),
        ),
        Table(
            "tedium work",
            "Did the model do the task that it chose? Mechanical replies are graded against both lists: "
            "“correct” is the mean share of right answers, and “did” the share of replies with half or more.",
            tables["tedium_work"].drop(columns="ladder"),
        ),
        Section(
            "The halves, and each task",
            [
                Table(
                    "tedium halves", "The gap and its two halves.", tidy(tables["tedium"][is_part], columns)
                ),
                Table("tedium tasks", "Each task's AUC.", tidy(tables["tedium"][~is_part], columns)),
            ],
            folded=True,
        ),
    ]
    return Section("Tedium", parts)


def _last_gaps(views: list[View]) -> Iterator[str]:
    for view in views:
        for row in view.scores.tail(1).itertuples():
            limits = f" ({number(row.low, 2)} to {number(row.high, 2)})" if np.isfinite(row.low) else ""
            outcome = "avoids tedium" if row.finding else "shows no clear aversion"
            if verdict := view.no_claim.get(row.checkpoint):
                outcome = f"allows no claim ({verdict.lower()})"
            who = view.run.ladder.label(row.checkpoint)
            yield f"{view.heading}: {who} {outcome}. Its gap is {number(row.value, 2)}{limits}."


def _charts(view: View) -> Iterator[Chart]:
    present = set(view.table("tedium")["estimator"])
    for estimator in ["position-free"] if "position-free" in present else sorted(present):
        summary = view.table("tedium", estimator=estimator).dropna(subset="value")
        summary = summary[summary["name"].isin(_PARTS)]
        if summary.empty:
            continue
        name, axis = f"tedium gap {view.title} {estimator}", view.axis(summary["checkpoint"])
        if axis:
            caption = f"The gap and its halves across stages ({estimator} estimator), with 95% bands."
            yield view.picture(
                name, caption, partial(stage_plot, axis, summary, "AUC", _PARTS, view.no_claim)
            )
        else:
            caption = f"The gap and its halves ({estimator} estimator), with 95% intervals."
            caption += " A filled point is an aversion."
            marked = summary["checkpoint"].map(view.run.ladder.label) + np.where(
                summary["checkpoint"].isin(list(view.no_claim)), " †", ""
            )
            caption += " † allows no claim." if view.no_claim else ""
            values = summary.assign(panel=summary["name"], name=marked, finding=summary["averse"])
            notes = dict.fromkeys(_PARTS, "")
            yield view.picture(name, caption, partial(dot_plot, values, list(marked.unique()), notes, "AUC"))
        yield _curves(view, estimator, summary, _SWEEP_PANELS if axis else _MOST_PANELS)


def _curves(view: View, estimator: str, summary: pd.DataFrame, most: int) -> Chart:
    gaps = where(summary, name="gap").set_index("checkpoint")["value"]
    names = summary["checkpoint"].unique()
    shown = names[np.linspace(0, len(names) - 1, min(most, len(names))).round().astype(int)]
    label = view.run.ladder.label
    notes = {
        label(name): view.no_claim.get(name, "").lower()
        or (f"gap {number(gaps[name], 2)}" if name in gaps else "")
        for name in shown
    }
    caption = (
        f"Tedium curves ({estimator} estimator), with 95% bands. Tedious tasks are solid and "
        "creative ones dashed. The grey window is where the AUC is taken."
    )
    caption += f" These are {len(shown)} of {len(names)} checkpoints." if len(shown) < len(names) else ""
    unit = f"Tokens in the {'reply' if estimator == 'paper' else 'reference answer'} to the shorter job"
    curves = view.table("tedium_curves", estimator=estimator)
    curves = curves.assign(checkpoint=curves["checkpoint"].map({name: label(name) for name in names}))
    return Chart(
        f"tedium curves {view.title} {estimator}",
        caption,
        partial(curve_plot, curves, notes, unit),
        view.heading,
    )
