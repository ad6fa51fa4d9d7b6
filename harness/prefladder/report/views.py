"""What sections are made from, and the helpers that they share. A view only selects result rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import pandas as pd
from matplotlib.figure import Figure

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, SCORE, STAGE
from prefladder.analysis.measure import Measure
from prefladder.analysis.results import Result
from prefladder.analysis.steps import within_sweeps
from prefladder.analysis.tables import Tables
from prefladder.report.figures.stage_plot import StageAxis, stage_axis
from prefladder.report.figures.style import NARROW
from prefladder.report.parts import Chart, Part, Section
from prefladder.report.summary import Summary
from prefladder.report.terms import Terms
from prefladder.runs.store.run import Run
from prefladder.stats.jackknife import Array

# In inches. Beside the findings, a wider figure would be shrunk.
PICTURE = 6.2
# More checkpoints than this, side by side, are easier to read as a heat map.
MOST_PANELS = 8
_PROMPT = [
    "checkpoint",
    "experiment",
    "format",
    "wording",
    "polarity",
    "first",
    "category",
    "reply",
    "prompt",
]


class View:
    """One measure in one format, along the ladder."""

    def __init__(self, tables: Tables, measure: Measure, shown_as: str) -> None:
        self.tables, self.run, self.measure, self.format = tables, tables.run, measure, shown_as
        self.experiment, self.key = measure.experiment, measure.key(shown_as)
        self.heading = tables.heading(measure, shown_as)
        # For the names of files.
        own = "" if measure.level == "category" else f" {measure.level} {measure.against or ''}".rstrip()
        self.title = f"{self.experiment.name}{own}, {shown_as}"

    def rows(self, *kinds: str) -> pd.DataFrame:
        return where(self.tables.rows(self.measure, *kinds), format=self.format)

    def table(self, name: str, /, **wanted: object) -> pd.DataFrame:
        return where(self.tables[name], **self.key, **wanted)

    @cached_property
    def results(self) -> list[Result]:
        every = self.tables.results()
        return [
            each for each in every if each.measure is self.measure and each.contrast.format == self.format
        ]

    @cached_property
    def rates(self) -> dict[str, Array]:
        """By checkpoint, the plain figure that a sentence would give for each name, if there is one."""
        rates = (self.measure.rates([each]) or {} for each in self.measure.conditions(self.format))
        return {condition.checkpoint: own for each in rates for condition, own in each.items()}

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.rows(SCORE).rename(columns={"child": "checkpoint"}).dropna(subset="value")

    @cached_property
    def no_claim(self) -> dict[str, str]:
        """The checkpoints about which nothing may be claimed, with their verdicts."""
        faults = {each.checkpoint: self.measure.fault(each) for each in self.measure.conditions(self.format)}
        return {name: fault for name, fault in faults.items() if fault}

    @cached_property
    def found(self) -> set[tuple[str, str]]:
        """The (checkpoint, name) of each step that a finding covers: an arm's seeds, and a sweep's steps."""
        found = set()
        for result in self.tables.results(STAGE, ARM):
            contrast = result.contrast
            if result.measure is self.measure and contrast.format == self.format and not contrast.is_seed:
                for start, end in zip(contrast.before, contrast.after, strict=True):
                    name: str | None = end.checkpoint
                    while name and name != start.checkpoint:
                        found |= {(name, each) for each in pd.Index(self.measure.names)[result.finding]}
                        name = self.run.ladder.checkpoint(name).parent
        return found

    @property
    def unit(self) -> str:
        return self.measure.unit.name.removeprefix("in ").capitalize()

    def axis(self, measured: pd.Series) -> StageAxis | None:
        """None if no two of these checkpoints are parent and child."""
        axis = stage_axis(self.run.ladder, set(measured))
        return axis if any(len(chain) > 1 for chain in axis.chains) else None

    def picture(
        self, name: str, caption: str, draw: Callable[..., Figure], against: str | None = None
    ) -> Chart:
        """A chart that sums it up, and so may lead the page. `draw` takes a `width`."""
        wide, narrow = (partial(draw, width=each) for each in (PICTURE, NARROW))
        return Chart(name, caption, wide, self.heading, self, narrow, against)


@dataclass(frozen=True)
class Analysed:
    """One run, as its sections see it."""

    summary: Summary
    # The ladder's name, made unique among the runs that share a report.
    label: str
    # A few exact prompts, from `read_prompt_samples`.
    prompts: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_PROMPT))

    @property
    def tables(self) -> Tables:
        return self.summary.tables

    @property
    def run(self) -> Run:
        return self.tables.run

    @cached_property
    def views(self) -> list[View]:
        return [
            View(self.tables, each, shown_as) for each in self.tables.measures for shown_as in each.formats
        ]

    @cached_property
    def pictured(self) -> list[View]:
        """Those that get the shared figures. An experiment on a subset of another's items is only a check."""
        texts = {name: set(rows) for name, rows in self.run.items.groupby("experiment")["text"]}

        def is_check(view: View) -> bool:
            own = view.experiment
            alike = (e for e in self.run.study.experiments if (e.kind, e.prompts) == (own.kind, own.prompts))
            return any(texts.get(own.name, set()) < texts.get(other.name, set()) for other in alike)

        return [each for each in self.views if each.measure.tests_scores and not is_check(each)]

    def views_of(self, *levels: str) -> list[View]:
        return [each for each in self.views if each.measure.level in levels]

    def view(self, measure: Measure, shown_as: str) -> View:
        return next(each for each in self.views if each.measure is measure and each.format == shown_as)

    @cached_property
    def headings(self) -> dict[tuple[str, str], str]:
        """By experiment and format, that of its first measure."""
        return {(each.experiment.name, each.format): each.heading for each in self.views[::-1]}

    @cached_property
    def inner(self) -> set[str]:
        return within_sweeps(self.run.ladder)

    @cached_property
    def asked(self) -> pd.DataFrame:
        """The items that some record is about. No other may be put in the page."""
        records, key = self.run.records, ["experiment", "id"]
        sides = (records[["experiment", each]].drop_duplicates() for each in ("first", "second"))
        ids = pd.concat(each.set_axis(key, axis=1) for each in sides).dropna().drop_duplicates()
        return self.run.items.merge(ids.astype("str"), on=key)

    @cached_property
    def terms(self) -> Terms:
        """Every category can be opened, and so can whatever else a finding is about."""
        measured = {name for each in self.views for name in each.measure.names}
        categories = [name for name in self.asked["category"].unique() if name in measured]
        wholes = [each.measure.whole for each in self.views if each.measure.whole]
        names = dict.fromkeys([*categories, *wholes, *(each.name for each in self.summary.findings)])
        return replace(self.summary.terms, names=names, categories=categories)


def first_open(charts: Mapping[str, Sequence[Chart]]) -> list[Part]:
    """The first title's charts, and those of each other title folded under it."""
    drawn = [(title, own) for title, own in charts.items() if own]
    folded = [Section(title, own, folded=True) for title, own in drawn[1:]]
    return [*drawn[0][1], *folded] if drawn else []


def tidy(frame: pd.DataFrame, columns: str) -> pd.DataFrame:
    """Those of these columns that hold anything."""
    return frame[[name for name in columns.split() if frame[name].notna().any()]]
