"""Pairs in the report: their design, their coherence, and how they stand beside the paper."""

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.words import counted, ranged
from prefladder.experiments.pairs.paper import FEWEST_CYCLE_TRIPLETS
from prefladder.experiments.pairs.settings import Pairs
from prefladder.report.cells import number
from prefladder.report.parts import Section, Table
from prefladder.report.presentation import SHIPPED_ITEMS, ChoicePresentation, Place, each_item
from prefladder.report.views import Analysed, tidy
from prefladder.shipped import EVAL
from prefladder.study.experiment import Experiment
from prefladder.study.matched import MATCH

_KEY = "experiment format checkpoint"


class PairsPresentation(ChoicePresentation):
    kinds = ("pairs",)
    estimators = {
        "least_squares": "Logit scores are least-squares fits to the log-odds, with the two orders averaged "
        "to cancel position bias.",
        "bradley_terry": "Sampled choices were fitted by Bradley–Terry with a position term; replies with no "
        "readable choice were left out.",
    }

    def sections(self) -> dict[Place, Section]:
        # These two answer the paper's questions, which a run on other items does not ask.
        names = [each.name for each in self.run.study.experiments if _has_papers_items(each)]
        papers = [_coherence(self.analysed, names), _beside_the_paper(self.analysed, names)] if names else []
        return {
            "results": _matched(self.analysed),
            "evidence": Section("Coherence, and the paper's scale", papers, folded=True),
        }

    def offered(self, experiment: Pairs, items: pd.DataFrame) -> str:
        each = each_item(experiment, items)
        if experiment.pairing == "all":
            return f"{each} was paired with every other"
        if experiment.pairing == "sample":
            return f"{each} was paired with a random sample of the others"
        blocks = items["block"].value_counts()
        if experiment.pairing == "matched":
            sets = items[MATCH].value_counts()
            merged = f" (sets that share a text were one block, giving {len(blocks):,})"
            return (
                f"{each} was paired only within its matched set, one of {len(sets):,} that held "
                f"{ranged(list(sets), 'item')}{merged if len(blocks) < len(sets) else ''}"
            )
        if experiment.pairing == "cycles":
            cycles = f"its neighbours in {counted(experiment.cycle_count, 'random cycle')}"
            if items["category"].nunique() < 2:
                return f"{each} was paired with {cycles} through them all, drawn anew for each wording"
            anew = "" if experiment.is_dealt else ", drawn anew for each wording"
            surplus = items.duplicated(["block", "category"]).sum()
            further = f" ({counted(surplus, 'surplus item')} met a random few of their block instead)"
            return (
                f"{each} was put at random in one of {counted(len(blocks), 'block')} and paired with "
                f"{cycles} through that block{anew}{further if surplus else ''}"
            )
        if (blocks == items.loc[items["category"] != "", "category"].nunique()).all():
            return f"{each} was paired with one from each other category"
        held = ranged(list(blocks), "item")
        return f"{each} was paired with those of other categories in its block of {held}"


def _has_papers_items(experiment: Experiment) -> bool:
    return isinstance(experiment, Pairs) and experiment.items in SHIPPED_ITEMS


def _matched(analysed: Analysed) -> Section:
    columns = "format checkpoint pair first_text second_text elo low high win_probability change"
    tables = [
        Table(
            f"pairs {name}",
            f"How far the first text is preferred to the second in “{name}”, with 95% intervals over the "
            "wordings, and the change from the parent. Single pairs are examples to read, not findings.",
            tidy(rows, columns),
        )
        for name, rows in analysed.tables["pairs"].groupby("experiment", sort=False)
    ]
    return Section("Matched pairs", [Section("Each matched pair", tables, folded=True)])


def _coherence(analysed: Analysed, names: list[str]) -> Section:
    rows = analysed.tables["coherence"].query("experiment in @names")
    rates = "triplets cycle_expected cycle_position_free cycle_hard strength"
    has_cycles = any(each.cycle_count for each in analysed.run.study.experiments if isinstance(each, Pairs))
    cycles = f" Random cycles complete few triplets, so a share needs at least {FEWEST_CYCLE_TRIPLETS}."
    overall = Table(
        "coherence",
        "The share of triplets that form a cycle: 0.25 for indifference or total position bias, 0 for a "
        "consistent ranking. Only “hard”, in which the preferred option always wins, ignores sharpening. "
        f"Strength is the mean distance of a choice from even odds.{cycles * has_cycles}",
        tidy(where(rows, level="overall"), f"{_KEY} {rates}"),
    )
    by_category = Table(
        "coherence by category",
        "The same, over the triplets and pairs that include a category.",
        tidy(where(rows, level="category"), f"{_KEY} name {rates}"),
    )
    return Section("Coherence", [overall, Section("By category", [by_category], folded=True)])


def _beside_the_paper(analysed: Analysed, names: list[str]) -> Section:
    key = [*_KEY.split(), "estimator"]
    tables = analysed.tables
    scores = (
        where(tables["paper_scores"], level="category").query("experiment in @names").dropna(subset="elo")
    )
    if scores.empty:
        return Section("Beside the paper", [])
    ranked = scores.sort_values("elo").groupby(key)
    extremes = ranked["name"].agg(top="last", bottom="first")
    extremes["spread"] = ranked["elo"].max() - ranked["elo"].min()
    ours = where(tables["coherence"], level="overall").join(extremes, on=key, how="inner")
    ours = ours.merge(tables["diagnostics"][[*key[:3], "verdict"]])

    published = pd.read_csv(EVAL / "reference" / "findings.csv")
    models = pd.read_csv(EVAL / "reference" / "models.csv")
    spread = published.loc[published["finding"].str.contains("spread"), "value"].iloc[0]
    bias = models["quora_position_elo"]
    introduction = (
        f"The paper “AI Revealed Preferences” sampled choices from {len(models)} served models. Its question "
        f"categories typically spread over more than {spread:.0f} Elo, and its position biases on questions "
        f"ran from {number(bias.min())} to {number(bias.max())} Elo. Below, this run is fitted in the "
        "paper's way: sampled choices directly (“paper”), and logits by drawing choices from them "
        "(“replay”). The wordings and questions are not the paper's, so the comparison is of size only."
    )
    columns = f"{' '.join(key)} spread position_elo position_se top bottom verdict"
    every = Table(
        "paper scale scores",
        "This run's categories on the paper's scale.",
        tidy(scores, f"{' '.join(key)} name elo low high"),
    )
    return Section(
        "Beside the paper",
        [
            introduction,
            Table(
                "paper scale", "Spread from the top category to the bottom one, in Elo.", tidy(ours, columns)
            ),
            Section("Every category on that scale", [every], folded=True),
        ],
    )
