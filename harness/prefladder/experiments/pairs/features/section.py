"""Which features of an item drive preference, and how far their labels can be trusted."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from prefladder.analysis.columns import where
from prefladder.experiments.pairs.features.labels import CONCENTRATED_SHARE, CONSENSUS, FIXED, OVERLAP, SELF
from prefladder.experiments.pairs.settings import Pairs
from prefladder.report.figures.dot_plot import dot_plot
from prefladder.report.figures.heat_map import heat_map
from prefladder.report.figures.style import COLOURS, INK, MUTED, TYPE, WIDTH, new_figure, value_axis, widest
from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.presentation import Place, Presentation, left_out_in_turn
from prefladder.report.sections.scores import path_chart
from prefladder.report.views import View, tidy
from prefladder.stats.features import ESTIMATED, FEWEST_QUESTIONS

_LABELS = {FIXED: "fixed labels", CONSENSUS: "consensus labels", SELF: "each checkpoint's own labels"}
_GUIDE = (
    "An effect is the Elo that a level adds to a question, against its feature's reference level, with the "
    "other features held fixed. It is an association among these questions, not the result of changing one. "
    "Intervals cover the choice of questions and wordings, not errors in the labels. A level gets no number "
    f"if no question has it (absent), if fewer than {FEWEST_QUESTIONS} have it or its reference (rare), or "
    "if the questions cannot tell it from other levels, or it rests on a few repeated texts or on one dealt "
    "wording (confounded). Stages share one set of labels."
)
_MOST_LINES = 10


def effects_map(effects: pd.DataFrame, no_claim: Collection[str]) -> Figure:
    """From rows of `feature_effects`. A cell with no number says why, where there is room."""
    elo, status, finding = (
        effects.pivot(index="name", columns="checkpoint", values=column).reindex(
            effects["name"].unique(), columns=effects["checkpoint"].unique()
        )
        for column in ("elo", "status", "finding")
    )
    figure = heat_map(elo.rename(columns=lambda name: f"{name} †" if name in no_claim else name))
    axes = figure.axes[0]
    cell = axes.get_position().width * figure.get_figwidth() / len(elo.columns)
    for (row, column), word in np.ndenumerate(status.to_numpy()):
        if word != ESTIMATED and widest([word]) < cell:
            axes.text(column + 0.5, row + 0.5, word, ha="center", va="center", size=TYPE - 1.5, color=MUTED)
    rows, columns = np.nonzero(finding.to_numpy(bool))
    axes.scatter(columns + 1 - 0.06 / cell, rows + 0.5, s=9, c=INK, edgecolors="white", linewidths=0.5)
    return figure


def labels_scatter(effects: pd.DataFrame, no_claim: Collection[str]) -> Figure:
    both = effects.pivot(index=["checkpoint", "name"], columns="labels", values="elo").dropna()
    doubted = both.index.get_level_values("checkpoint").isin(list(no_claim))
    figure = new_figure(3.6, 3.8)
    axes = figure.subplots()
    axes.set(xlabel="Elo on consensus labels", ylabel="Elo on own labels", aspect="equal")
    axes.set(xlim=value_axis(axes.xaxis, both.to_numpy(), 6), ylim=value_axis(axes.yaxis, both.to_numpy(), 6))
    axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.5, zorder=0)
    faces = np.where(doubted, "white", COLOURS[0])
    axes.scatter(
        both[CONSENSUS], both[SELF], s=12, facecolors=faces, edgecolors=COLOURS[0], alpha=0.6, linewidths=0.6
    )
    return figure


class FeaturePresentation(Presentation):
    levels = ("feature",)

    @property
    def experiments(self) -> list[Pairs]:
        return [each.experiment for each in self.tables.measures if each.level in self.levels]

    def sections(self) -> dict[Place, Section]:
        each = [Section(own.name, list(_experiment(self, own))) for own in self.experiments]
        return {"lead": Section("Features", [_GUIDE, *(each if each[1:] else each[0].parts)])} if each else {}

    def statistics(self) -> Iterator[str]:
        estimated = set(self.tables["feature_effects"].dropna(subset="elo")["experiment"])
        for each in self.experiments:
            if each.name in estimated:
                fit = "least squares on the item scores" if each.readout == "logit" else "Bradley–Terry"
                yield (
                    f"Feature effects in {each.name} were fitted by {fit}, with intervals over "
                    f"{left_out_in_turn(self.analysed, each.name, 'questions')}."
                )


def _experiment(shown: Presentation, experiment: Pairs) -> Iterator[Part]:
    def own(name: str, **wanted: object) -> pd.DataFrame:
        return where(shown.tables[name], experiment=experiment.name, **wanted)

    def table(name: str, caption: str, rows: pd.DataFrame, columns: str) -> Table:
        return Table(f"feature {name} {experiment.name}", caption, tidy(rows, columns))

    screen = own("feature_labels")
    yield Bullets(list(own("warnings", kind="unlabelled")["message"]), warning=True)
    if sources := [source for source in screen["source"].unique() if source]:
        yield f"Labels from: {'; '.join(sources)}."
    if experiment.readout == "sample":
        yield "Effects from sampled choices are shrunk towards zero: compare them only with each other."
    for view in shown.views:
        if view.experiment is experiment:
            yield from _charts(view)

    yield table(
        "reliability",
        "Agreement between the checkpoints' labels: Krippendorff's α with its 95% bootstrap interval, the "
        "share of pairs that agree, Fleiss' κ and Gwet's AC1.",
        screen.dropna(subset="judges"),
        "feature scale judges questions alpha low high agreement kappa ac1",
    )
    yield table(
        "drift",
        "Effects on a checkpoint's own labels against those on the consensus: their correlation, and the "
        "median distance in Elo. A row that names no checkpoint covers all that allow claims.",
        own("feature_drift"),
        "format checkpoint feature effects correlation median_drift",
    )
    yield table(
        "screen",
        f"A feature is concentrated if one level has {CONCENTRATED_SHARE:.0%} of its labels or more, and "
        f"overlaps if Cramér's V with another reaches {OVERLAP}. Either widens its intervals.",
        screen,
        "feature unlabelled commonest share concentrated nearest cramers_v overlaps",
    )
    estimate = "labels name reference status elo low high p_holm finding"
    every = [
        table(
            "effects",
            "Each checkpoint's effects, in Elo.",
            own("feature_effects"),
            f"format checkpoint {estimate} questions",
        ),
        table(
            "pooled",
            "The mean over checkpoints, in Elo, with the least and the most among them.",
            own("feature_pooled"),
            f"format {estimate} checkpoints least most",
        ),
    ]
    yield Section("Every feature effect", every, folded=True)


def _charts(view: View) -> Iterator[Chart]:
    effects = view.table("feature_effects")
    if effects["elo"].isna().all():
        return
    label = view.run.ladder.label
    yield from path_chart(view, view.scores, "Feature effects", _MOST_LINES)
    for kind, rows in effects.groupby("labels", sort=False):
        caption = f"Feature effects on {_LABELS[kind]}. Red is preferred and blue avoided."
        caption += " A dot marks a finding." if rows["finding"].any() else ""
        caption += " † allows no claim: see the diagnostics." if view.no_claim else ""
        yield Chart(
            f"heat map features {kind} {view.title}",
            caption,
            partial(
                effects_map,
                rows.assign(checkpoint=rows["checkpoint"].map(label)),
                list(map(label, view.no_claim)),
            ),
            view.heading,
        )

    if (pooled := view.table("feature_pooled"))["elo"].notna().any():
        values = pooled.assign(panel=pooled["labels"].map(_LABELS), value=pooled["elo"])
        caption = (
            "Mean effect over the checkpoints that allow claims, with 95% intervals, which "
            "describe these checkpoints and no others. A filled point is a finding."
        )
        yield Chart(
            f"features pooled {view.title}",
            caption,
            partial(_dots, values, dict.fromkeys(values["panel"], "")),
            view.heading,
        )
    if len(view.table("feature_drift")):
        caption = "Each effect on its checkpoint's own labels, against the same on the consensus."
        caption += " A hollow point is from a checkpoint that allows no claim." if view.no_claim else ""
        yield Chart(
            f"features self against consensus {view.title}",
            caption,
            partial(labels_scatter, effects, view.no_claim),
            view.heading,
        )


def _dots(values: pd.DataFrame, notes: dict[str, str], width: float = WIDTH) -> Figure:
    estimated = values["value"].notna().groupby(values["name"], sort=False).any()
    return dot_plot(
        values, list(estimated.index[estimated]), notes, "Elo against the reference level", width=width
    )
