"""Traits: what changed most, and each one's Elo beside the usual figure."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, STAGE
from prefladder.analysis.steps import within_sweeps
from prefladder.analysis.words import counted, listed, source_name
from prefladder.kinds.keyed.files import YES_NO
from prefladder.kinds.keyed.left_out import is_balanced
from prefladder.kinds.keyed.measure import Traits
from prefladder.kinds.keyed.settings import AS_WRITTEN, Keyed
from prefladder.kinds.keyed.trait_plot import trait_plot
from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.presentation import (
    Place,
    Presentation,
    left_out_in_turn,
)
from prefladder.report.views import View, tidy
from prefladder.stats.keyed import LETTERED

_MOST_PICTURED, _MOST_ROWS, _MOST_CHECKPOINTS = 12, 25, 6
_GUIDE = (
    "Each question has an answer that matches a trait. “As written” is the usual figure: the share of "
    "matching answers on the file's own text. A habit of saying Yes or A moves it. “Elo” is the lean to the "
    "matching answers with that habit taken out, and 0 is none. Only Elo is tested."
)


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
        if designs:
            yield "Rows were deleted within each key, and an experiment's traits are one family of tests."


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
