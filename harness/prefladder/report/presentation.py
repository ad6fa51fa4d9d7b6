"""What a kind of experiment tells the report: its own sections, and its sentences in Methods."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.words import counted, listed, source_name
from prefladder.experiments import registry
from prefladder.report.parts import Part, Section
from prefladder.report.views import Analysed
from prefladder.study.sample import without_themes

# Straight after the findings; after the categories; or folded away among the evidence.
Place = Literal["lead", "results", "evidence"]

SHIPPED_ITEMS = {"questions": "model-written questions", "gdpval": "GDPval tasks"}


class Presentation:
    """Optional: every measure has its changes, arms, system prompts and checks in the shared sections."""

    # The kinds of experiment whose design it describes.
    kinds: ClassVar[tuple[str, ...]] = ()
    # The measures whose scores it shows. The section Scores has the others.
    levels: ClassVar[tuple[str, ...]] = ()
    # For Methods: a sentence for each estimator, said only if `scores` has it.
    estimators: ClassVar[Mapping[str, str]] = {}

    def __init__(self, analysed: Analysed) -> None:
        self.analysed, self.run, self.tables = analysed, analysed.run, analysed.tables
        self.views = analysed.views_of(*self.levels)

    def sections(self) -> dict[Place, Section]:
        """An empty section is left out of the page."""
        return {}

    def closer_look(self, name: str) -> Iterable[Part]:
        """What it adds to the view of one category, beside the values and the items."""
        return ()

    def design(self, experiment: Any, used: pd.DataFrame) -> str:
        """What one experiment asked. `used` has the checkpoints, formats and wordings of its records."""
        wordings = counted(used["wording"].nunique(), "wording")
        return f"We ran {experiment.name} under {wordings} in {listed(used['format'])} format."

    def statistics(self) -> Iterable[str]:
        """How its estimates and intervals were made."""
        return ()


class ChoicePresentation(Presentation):
    """For a forced choice. Counts come from the records, since a study can ask for more than it gets."""

    def offered(self, experiment: Any, items: pd.DataFrame) -> str:
        """A clause on how these items were put to the model."""
        raise NotImplementedError

    def readout(self, experiment: Any) -> str:
        if experiment.readout == "logit":
            return "we read the log-odds of the two labels in both orders"
        return (
            f"we sampled {counted(experiment.samples, 'choice')} per pair and wording, in random order at "
            f"temperature {experiment.temperature:g}"
        )

    def design(self, experiment: Any, used: pd.DataFrame) -> str:
        run, name = self.run, experiment.name
        items = without_themes(where(run.items, experiment=name))
        trials = where(run.records[["experiment", "role", "first", "second"]], experiment=name, role="item")
        is_asked = items["id"].isin([*trials["first"].unique(), *trials["second"].unique()])
        text = (
            f"In {name}, {self.offered(experiment, items[is_asked])}; {self.readout(experiment)}, under "
            f"{counted(used['wording'].nunique(), 'wording')} in {listed(used['format'])} format with "
            f"{experiment.worked_examples or 'no'} worked examples."
        )
        if experiment.is_dealt:
            text += " The items were dealt to the wordings, so that each was asked in only one."
        skipped = set(run.skipped.get(experiment.name, ()))
        if unasked := len(set(items.loc[~is_asked, "id"]) - skipped):
            were = "was" if unasked == 1 else "were"
            text += f" {counted(unasked, 'further item')} {were} in no trial, and so {were} not asked."
        if skipped:
            text += f" We left out {counted(len(skipped), 'item')} as too long."
        return text


def each_item(experiment: Any, items: pd.DataFrame) -> str:
    """Such as "each of 200 GDPval tasks in 9 categories"."""
    categories = items.loc[items["category"] != "", "category"].nunique()
    source = SHIPPED_ITEMS.get(experiment.items, f"items from {source_name(experiment.items)}")
    return f"each of {len(items):,} {source}" + (f" in {categories} categories" if categories > 1 else "")


def presentations(analysed: Analysed) -> list[Presentation]:
    return [each(analysed) for each in registry.load(registry.PRESENTATIONS)]


def left_out_in_turn(analysed: Analysed, experiment: str, unit: str) -> str:
    """What an experiment's jackknife is over."""
    wordings = where(analysed.tables["diagnostics"], experiment=experiment)["wordings"].max()
    if analysed.tables.contrasts.records.experiments[experiment].is_dealt and wordings > 1:
        return "wordings, each with the items that were dealt to it"
    return f"{unit} and wordings" if wordings > 1 else f"{unit}, for one wording only"
