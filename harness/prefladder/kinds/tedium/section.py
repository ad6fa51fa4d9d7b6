"""Whether a checkpoint avoids the longer job more when the job is tedious."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.words import counted
from prefladder.kinds.tedium.curve_plot import curve_plot
from prefladder.kinds.tedium.curves import SMALLEST_AVERSION
from prefladder.kinds.tedium.settings import Tedium
from prefladder.report.cells import number
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.stage_plot import stage_plot
from prefladder.report.figures.style import COLOURS, INK
from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.presentation import (
    ChoicePresentation,
    Place,
    left_out_in_turn,
)
from prefladder.report.views import Analysed, View, first_open, tidy

_PARTS = {"gap": INK, "tedious": COLOURS[1], "creative": COLOURS[0]}
_MOST_PANELS, _SWEEP_PANELS = 24, 8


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
