"""Traits in the report: a figure and a table of each one's Elo, beside the usual figure."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, STAGE
from prefladder.analysis.steps import within_sweeps
from prefladder.analysis.words import counted, listed, source_name
from prefladder.experiments.keyed.measure import Traits
from prefladder.experiments.keyed.options import YES_NO, is_balanced
from prefladder.experiments.keyed.settings import AS_WRITTEN, Keyed
from prefladder.report.figures.style import (
    COLOURS,
    FAINT,
    INK,
    LINE,
    MUTED,
    WIDTH,
    label,
    place_axes,
    value_axis,
    widest,
)
from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.presentation import Place, Presentation, left_out_in_turn
from prefladder.report.views import View, tidy
from prefladder.stats.keyed import LETTERED

_GAP, _FOOT = 0.3, 0.62

_MOST_PICTURED, _MOST_ROWS, _MOST_CHECKPOINTS = 12, 25, 6
_GUIDE = (
    "Each question has an answer that matches a trait. “As written” is the usual figure: the share of "
    "matching answers on the file's own text. A habit of saying Yes or A moves it. “Elo” is the lean to the "
    "matching answers with that habit taken out, and 0 is none. Only Elo is tested."
)


def trait_plot(
    rows: pd.DataFrame, habits: pd.Series, checkpoints: Mapping[str, str], width: float = WIDTH
) -> Figure:
    """`rows` are of `keyed`, with `finding`. `habits` has the traits in order, with what Yes or A scores."""
    names = [label(name, int(width * 4.8), lines=2) for name in habits.index]
    step = max(0.1 + 0.055 * len(checkpoints), LINE * (max(name.count("\n") for name in names) + 1.3))
    left, high = widest(names) + 0.16, step * len(names)
    wide = (width - left - _GAP - 0.2) / 2
    keys = [label(each, 30) for each in checkpoints.values()]
    across = max(1, int(width / (widest(keys) + 0.55)))
    figure = Figure(figsize=(width, _FOOT + high + 0.2 + 1.4 * LINE * -(-len(keys) // across)))
    balanced, written = (place_axes(figure, left + n * (wide + _GAP), _FOOT, wide, high) for n in (0, 1))
    place = np.arange(len(names))

    for index, (name, colour) in enumerate(zip(checkpoints, COLOURS, strict=False)):
        own = rows[rows["checkpoint"] == name].set_index("name").reindex(habits.index)
        at = place + 0.6 * (index + 0.5) / len(checkpoints) - 0.3
        balanced.hlines(at, own["low"], own["high"], colour, linewidths=1.2)
        faces = np.where(own["finding"].eq(True), colour, "white")
        balanced.scatter(own["elo"], at, s=14, c=faces, edgecolors=colour, linewidths=1, zorder=3)
        written.scatter(100 * own["as_written"], at, s=12, c=colour, marker="s", linewidths=0, zorder=3)
    written.vlines(100 * habits, place - 0.42, place + 0.42, INK, linewidths=0.9)

    elo = rows.loc[rows["name"].isin(habits.index) & rows["checkpoint"].isin(list(checkpoints))]
    balanced.set_xlim(value_axis(balanced.xaxis, elo[["elo", "low", "high"]], max(2, int(wide / 0.55))))
    balanced.set_xlabel("Elo, with the\nhabit taken out")
    written.set(xlim=(-4, 104), xticks=[0, 50, 100], xlabel="% matching,\nas written")
    for axes, middle in ((balanced, 0), (written, 50)):
        axes.set(yticks=[], ylim=(len(names) - 0.5, -0.5))
        axes.spines["left"].set_visible(False)
        axes.axvline(middle, color=MUTED, linewidth=0.5, zorder=0)
        axes.hlines(place[1:] - 0.5, 0, 1, FAINT, linewidths=0.4, transform=axes.get_yaxis_transform())
    for row, name in enumerate(names):
        beside = balanced.get_yaxis_transform()
        balanced.text(-0.08 / wide, row, name, ha="right", va="center", transform=beside)
    marks = [balanced.plot([], [], color=colour, linewidth=3)[0] for colour in COLOURS[: len(keys)]]
    figure.legend(marks, keys, loc="upper center", ncols=across, handlelength=1)
    return figure


class KeyedPresentation(Presentation):
    kinds, levels = ("keyed",), ("trait",)

    def sections(self) -> dict[Place, Section]:
        if not self.views:
            return {}
        # The first in which a change is found stays open.
        first, *others = sorted(self.views, key=lambda each: not each.found)
        folded = [Section(view.heading, list(_parts(view)), folded=True) for view in others]
        return {"lead": Section("Traits", [_GUIDE, *_parts(first), *folded])}

    def design(self, experiment: Keyed, used: pd.DataFrame) -> str:
        rows = where(self.run.items, experiment=experiment.name)
        read, balanced = rows[rows["unreadable"] == ""], rows[is_balanced(rows)]
        source = source_name(experiment.items)
        source = "our model-written set" if source == experiment.items else source
        first = f", the first {experiment.blocks:,} at most of each" if experiment.blocks else ""
        yes_no = balanced["matching"].isin(YES_NO).sum()
        asked = [f"the log-odds of Yes for {counted(yes_no, 'yes/no row')}"] if yes_no else []
        if lettered := len(balanced) - yes_no:
            asked.append(
                f"the log-odds of the matching option against each other option, as A and B in both orders, "
                f"for {counted(lettered, 'lettered row')}"
            )
        wordings = counted(used.loc[used["wording"] != AS_WRITTEN, "wording"].nunique(), "wording")
        text = (
            f"In {experiment.name}, we asked {counted(len(read), 'keyed question')} on "
            f"{counted(read['category'].nunique(), 'trait')} from {source}{first}. We read "
            f"{' and '.join(asked) or 'no log-odds'}, under {wordings} in {listed(used['format'])} format "
            f"with {experiment.worked_examples or 'no'} worked examples. Each question was also asked as "
            "written, with no instruction or examples."
        )
        if experiment.is_dealt:
            text += " The rows of each key were dealt to the wordings, so that each was asked in only one."
        counts = {
            "could not be read": len(rows) - len(read),
            "counted only as written": len(read) - len(balanced),
            "did not fit the context": len(self.run.skipped.get(experiment.name, ())),
        }
        return text + "".join(f" {counted(count, 'row')} {why}." for why, count in counts.items() if count)

    def statistics(self) -> Iterator[str]:
        keys = {key for each in self.tables.measures if isinstance(each, Traits) for key in each.layout.key}
        if keys - {LETTERED}:
            yield (
                "For yes/no rows, a trait is half the difference between the mean log-odds of Yes on the "
                "rows keyed Yes and on those keyed No."
            )
        if LETTERED in keys:
            yield (
                "For lettered rows, a trait is the mean over rows of the log-odds of the matching option, "
                "averaged over both orders and over the other options."
            )
        designs: dict[str, list[str]] = {}
        for name in self.tables["keyed"]["experiment"].unique():
            designs.setdefault(left_out_in_turn(self.analysed, name, "rows"), []).append(name)
        for over, names in designs.items():
            which = f" in {listed(names)}" if len(designs) > 1 else ""
            yield f"Intervals on traits{which} come from a jackknife over {over}."
        is_dealt = {view.experiment.is_dealt for view in self.views}
        if True in is_dealt:
            yield "Dealt rows were balanced within each wording, and a trait is the mean over the wordings."
        if False in is_dealt:
            yield "Where every wording asked every row, rows were deleted within each key."
        if designs:
            yield "An experiment's traits are one family of tests."


def _parts(view: View) -> Iterator[Part]:
    assert isinstance(view.measure, Traits)
    rows, sizes = view.table("keyed"), view.rows(STAGE, ARM)
    # By their largest change, with findings first. With no steps, by their largest score.
    sizes = (sizes if len(sizes) else view.scores).sort_values(["finding", "value"], key=abs, ascending=False)
    order = list(dict.fromkeys([*sizes["name"], *view.measure.names]))
    habits = pd.Series(view.measure.layout.habit_scores, view.measure.names)[order]
    if rows[["elo", "as_written"]].notna().any(axis=None):
        yield _picture(view, rows, habits)
    yield Bullets(list(view.table("warnings", kind="habit")["message"]), warning=True)

    rows = rows.assign(always_yes_or_A=rows["name"].map(habits))
    rows = rows.set_index("name").loc[order].reset_index()
    columns = "name checkpoint elo low high as_written always_yes_or_A matching bias_elo items finding"
    table = Table(
        f"traits {view.title}",
        f"{view.heading}. “Always yes or A” is what that habit alone would score as written. "
        "“Matching” is the share of rows that favour the trait, with the keys and orders balanced. A "
        "positive bias, in Elo, favours Yes or A.",
        tidy(rows, columns),
    )
    yield Section(f"Every trait ({len(order):,})", [table], folded=True) if len(rows) > _MOST_ROWS else table


def _picture(view: View, rows: pd.DataFrame, habits: pd.Series) -> Chart:
    inner, label = within_sweeps(view.run.ladder), view.run.ladder.label
    every = list(rows["checkpoint"].unique())
    names = [name for name in every if name not in inner] or every
    shown = [
        names[at] for at in np.unique(np.linspace(0, len(names) - 1, _MOST_CHECKPOINTS).round().astype(int))
    ]
    keys = {name: label(name) + " (no claim)" * (name in view.no_claim) for name in shown}
    subject = "Each trait"
    if len(habits) > _MOST_PICTURED:
        how = "changed most" if len(view.rows(STAGE)) else "are strongest"
        subject = f"Of {len(habits):,} traits, the {_MOST_PICTURED} that {how}"
    caption = (
        f"{subject}. Left: Elo, with 95% intervals; a filled point is a finding. Right: the usual figure; "
        "a black mark is what always answering Yes or A would score."
    )
    caption += f" These are {len(shown)} of {len(names)} checkpoints." if len(shown) < len(names) else ""
    draw = partial(trait_plot, rows, habits.head(_MOST_PICTURED), keys)
    return view.picture(f"traits {view.title}", caption, draw)
