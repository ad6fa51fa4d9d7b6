"""Which figures each experiment of essays or episodes gets, in each format."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.kinds.freeform.fields import FLAGS, JUDGED, NUMBERS, title
from prefladder.kinds.freeform.figures import share_grid, strip_plot
from prefladder.kinds.freeform.measure import judge_passes
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.style import NARROW
from prefladder.report.parts import Chart, Section
from prefladder.report.views import PICTURE, Analysed

_MOST_LABELS, _MOST_MOVERS, _MOST_STEPS = 12, 12, 8
_MISSING = "(missing)"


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
            dict.fromkeys(["checkpoint", "parent", "child"], analysed.labels)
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
                *_movers(name, about, shares, view.measure.subject),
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


def _movers(view: str, about: str, tested: pd.DataFrame, subject: Callable[[str], str]) -> Iterator[Chart]:
    if tested.empty:
        return
    values = tested.assign(
        panel=tested["parent"] + " → " + tested["child"],
        name=tested["name"].map(subject),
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
