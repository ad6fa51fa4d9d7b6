"""What changed at each step, in each arm and under each system prompt; where; and in which items."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from prefladder.analysis.columns import joined, where
from prefladder.analysis.conditions import ARM, ARMS, SCORE, STAGE, SYSTEM
from prefladder.analysis.steps import within_sweeps
from prefladder.analysis.words import counted, system_words
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.heat_map import heat_map
from prefladder.report.figures.style import NARROW
from prefladder.report.parts import Chart, Part, Section, Table
from prefladder.report.views import MOST_PANELS, Analysed, View, first_open, tidy

_STEP = "experiment format level parent child"
_ESTIMATE = "name statistic value low high p_holm"
_UNITS = "Each value is in the unit of its scores, and sharpening is a factor."
_MOST_ROWS, _MOVERS = 60, 10


def changes_section(analysed: Analysed) -> Section:
    changes = analysed.tables["changes"]
    tested = changes[~changes["level"].isin(["item", "occupation"])]
    if tested.empty:
        return Section("Changes", [])
    every = [
        Table(
            "changes",
            f"Every change at every step. {_UNITS}",
            tidy(tested, f"{_STEP} {_ESTIMATE} finding trials"),
        ),
        Table(
            "changes by occupation",
            "Occupations, in Elo. These are not tested.",
            tidy(where(changes, level="occupation"), f"{_STEP} name value low high trials"),
        ),
    ]
    parts: list[Part] = [
        "Each checkpoint is set against its parent, on the trials that both could read. The change alone "
        "decides what is a finding. Its role says how it is told: it leads, it is a shift relative to "
        "those that do, or it is part of a sharpening, in which the same preferences grow together."
        + " A change in the replies follows where another finding accounts for it, and one in length is the "
        "logarithm of a ratio." * any(each.lane for each in analysed.tables.measures),
        *_each_view(analysed, _step_charts),
        _found(analysed, "changes found", STAGE),
        Table(
            "sharpening",
            "The factor by which each step's scores grew together: 1 is none. It describes, and makes no "
            "finding.",
            tidy(where(tested, statistic="sharpening"), f"{_STEP} statistic value low high"),
        ),
    ]
    return Section("Changes", [*parts, Section("Every change", every, folded=True)])


def arms_section(analysed: Analysed) -> Section:
    if (rows := analysed.tables["arms"]).empty:
        return Section("Arms", [])
    every = Table(
        "arms", _UNITS, tidy(rows, f"experiment format level arm against {_ESTIMATE} seeds finding")
    )
    parts: list[Part] = [
        "An arm is one recipe trained with several seeds. Its intervals cover the seeds as well as the "
        "items and wordings. With one seed, they are about that training run only.",
        *_each_view(analysed, _arm_charts),
        _found(analysed, "arms found", ARM, ARMS),
    ]
    return Section("Arms", [*parts, Section("Every arm", [every], folded=True)])


def system_section(analysed: Analysed) -> Section:
    if (rows := where(analysed.tables["contrasts"], contrast=SYSTEM)).empty:
        return Section("System prompts", [])
    key = "experiment against format level"
    every = Table("system differences", _UNITS, tidy(rows, f"{key} checkpoint {_ESTIMATE} finding trials"))
    parts: list[Part] = [
        "Each checkpoint answered the same trials under each system prompt, so the two are compared as two "
        "stages are.",
        *_each_view(analysed, _system_charts),
        _found(analysed, "system findings", SYSTEM),
        Table(
            "steering",
            "Steering, in Elo: the root mean square of those differences, less what noise alone would "
            "give. A row with a parent is the change from it. A stage that only sharpens is steered "
            "further too.",
            tidy(analysed.tables["steering"], f"{key} parent checkpoint value low high p_holm finding"),
        ),
    ]
    return Section(
        "System prompts", [*parts, Section("Every difference between system prompts", [every], folded=True)]
    )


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
        "Every step at which a change is a finding. The value is that of the largest, or else the score. "
        "Where none is detected, “largest allowed” is the largest change left open."
    )
    frame = tidy(rows, f"experiment format {varying} name summary statistic value low high largest_allowed")
    return Section("Where preferences appear", [Table("appearances", caption, frame)])


def movers_section(analysed: Analysed) -> Section:
    rows = where(analysed.tables["changes"], level="item").dropna(subset="value")
    rows = (
        rows.sort_values("value", key=abs, ascending=False, kind="stable")
        .groupby(_STEP.split())
        .head(_MOVERS)
    )
    items = analysed.run.items.reindex(columns=["experiment", "id", "text", "category"]).rename(
        columns={"id": "name"}
    )
    caption = (
        "The items that moved most at each step, in Elo. Single items are noisy: read these as examples, "
        "not findings."
    )
    frame = tidy(
        rows.merge(items.astype("str")),
        "experiment format parent child value before after text category name",
    )
    return Section(
        "Items that moved most", [Table("movers", caption, frame.rename(columns={"value": "change"}))]
    )


def _found(analysed: Analysed, name: str, *kinds: str) -> Table:
    rows = analysed.summary.table
    caption = (
        "Those that are findings, in the unit of their scores. “Doubts” lists the checks that one does not "
        "pass."
    )
    rows = tidy(rows[rows["contrast"].isin(kinds)], f"trust role {_STEP} against {_ESTIMATE} doubts")
    as_arms = {"child": "arm", "parent": "against", "against": "other_prompt"}
    return Table(name, caption, rows.rename(columns=as_arms if ARM in kinds else {}))


def _each_view(analysed: Analysed, charts: Callable[[View], Iterator[Chart]]) -> list[Part]:
    """Those with findings come first, since only the first stays open."""
    found = [each.heading for each in analysed.summary.findings]
    by_heading: dict[str, list[Chart]] = {}
    for view in sorted(analysed.pictured, key=lambda each: [*found, each.heading].index(each.heading)):
        by_heading.setdefault(view.heading, []).extend(charts(view))
    return first_open(by_heading)


def _largest(view: View, rows: pd.DataFrame) -> tuple[list[str], str]:
    """The names to draw, from the highest score down, and a phrase if that is not all of them."""
    largest = rows["value"].abs().groupby(rows["name"]).max().dropna().nlargest(_MOST_ROWS).index
    ranking = view.scores.groupby("name")["value"].mean().reindex(largest).sort_values(ascending=False)
    return list(ranking.index), f", for the {len(largest)} that moved most" * (
        len(largest) < rows["name"].nunique()
    )


def _step_charts(view: View) -> Iterator[Chart]:
    label, rows = view.run.ladder.label, where(view.rows(STAGE), statistic="change")
    rows = rows[~rows["child"].isin(view.tables.contrasts.members)]
    # A lone quantity says more along the ladder.
    if rows["value"].isna().all() or len(view.measure.names) < 2:
        return
    rows = rows.assign(panel=rows["parent"].map(label) + " → " + rows["child"].map(label))
    notes = {row.panel: "" if row.decides else "no claim" for row in rows.itertuples()}
    names, which = _largest(view, rows)
    if len(notes) > MOST_PANELS:
        grid = rows.pivot(index="name", columns="panel", values="value").reindex(names, columns=list(notes))
        caption = f"Change at each step{which}. Red rises and blue falls."
        yield Chart(f"changes {view.title}", caption, partial(heat_map, grid, unit=view.unit), view.heading)
        return
    draw = partial(dot_plot, rows[rows["name"].isin(names)], names, notes, f"Change, in {view.unit}")
    caption = f"Change at each step{which}, with 95% intervals. A filled point is a finding."
    yield Chart(f"changes {view.title}", caption, draw, view.heading, narrow=partial(draw, width=NARROW))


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
        f"Change by arm{which}. A thick bar is a 95% interval, and a thin mark is one seed. A filled point "
        "is a finding."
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
