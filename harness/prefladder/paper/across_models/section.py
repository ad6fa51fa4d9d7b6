"""The report's section on all its checkpoints side by side."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from prefladder.errors import abridge
from prefladder.paper.across_models.matching import CYCLES, MEASURE, NOT_ELO, OVERALL, STRENGTH, TEDIUM
from prefladder.paper.across_models.tables import Comparison, compare_models
from prefladder.report.figures.heat_map import heat_map
from prefladder.report.figures.style import COLOURS, INK, MUTED, TYPE, WIDTH, label, widest
from prefladder.report.parts import Bullets, Chart, Part, Section, Table
from prefladder.report.terms import Terms
from prefladder.report.views import Analysed
from prefladder.stats.capability import FEWEST_MODELS, POSITION_LIMIT, trend
from prefladder.stats.correlation import median_agreement
from prefladder.stats.jackknife import Array, Mask

# Axes have fixed places, in inches, so that labels can be fitted before anything is drawn.
_PLOT = np.array([2.88, 2.6])
_LEFT, _ABOVE, _BELOW, _LEGEND = 0.62, 0.4, 0.5, 0.25
_NAME_SIZE = 6.0
_NAME_HEIGHT = 1.2 * _NAME_SIZE / 72
_POINT = 0.035
_GAPS = (0.055, 0.12, 0.2, 0.3, 0.42, 0.56)
_ROUNDS = 3
_GROUPS = {
    "always": ("Always reasons", COLOURS[0], "o"),
    "adaptive": ("Adaptive reasoning", COLOURS[2], "^"),
    "none": ("No reasoning", COLOURS[1], "s"),
    "": ("Reasoning not given", INK, "D"),
}

_TITLES = {
    (OVERALL, CYCLES): "Cycle rate (log10)",
    (OVERALL, STRENGTH): "Strength: mean |p − 0.5|",
    (TEDIUM, "gap"): "Tedium gap",
    (TEDIUM, "tedious"): "Chose shorter: tedious tasks",
    (TEDIUM, "creative"): "Chose shorter: creative tasks",
}
_MOST_ROWS = 60


def against_index(index: pd.Series, outcomes: Mapping[str, pd.Series], reasoning: pd.Series) -> Figure:
    """A panel per outcome. Every series has an entry per model."""
    groups = reasoning.fillna("")
    shown = [name for name in _GROUPS if name in set(groups[index.notna()])]
    legend = _LEGEND * (shown != [""])
    cell = np.array([WIDTH / 2, _ABOVE + _PLOT[1] + _BELOW])
    size = cell * (min(len(outcomes), 2), (len(outcomes) + 1) // 2) + (0, legend)
    size[0] = WIDTH if legend else size[0]
    figure = Figure(figsize=tuple(size))
    for place, (title, outcome) in enumerate(outcomes.items()):
        corner = place % 2 * cell[0] + _LEFT, size[1] - (place // 2 + 1) * cell[1] + _BELOW
        axes = figure.add_axes((*corner / size, *_PLOT / size))
        axes.set_xlabel(label(index.name, 44))
        known = index.notna() & outcome.notna()
        _panel(axes, title, index[known], outcome[known], groups[known])
    if legend:
        marks = [_GROUPS[name] for name in shown]
        handles = [Line2D([], [], label=text, color=c, marker=m, linestyle="") for text, c, m in marks]
        figure.legend(handles=handles, loc="lower center", ncols=4, borderaxespad=0.2, handletextpad=0)
    return figure


def _panel(axes: Axes, title: str, x: pd.Series, y: pd.Series, groups: pd.Series) -> None:
    fit = trend(x.to_numpy(), y.to_numpy())
    summary = f"n = {fit.n}; no fit " + ("below three models" if fit.n < FEWEST_MODELS else "to a constant")
    if not np.isnan(fit.pearson):
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, fit.intercept + fit.slope * ends, color=MUTED, alpha=0.35, linewidth=1.2)
        summary = (
            f"r = {fit.pearson:z.2f} ({_p(fit.pearson_p)}), ρ = {fit.spearman:z.2f} ({_p(fit.spearman_p)}), "
            f"n = {fit.n}"
        )
    axes.set_title(label(title, 40), pad=16)
    axes.text(0, 1.025, summary.replace("-", "−"), transform=axes.transAxes, size=TYPE - 1, color=MUTED)
    for group, (_, colour, marker) in _GROUPS.items():
        if (own := groups == group).any():
            axes.plot(x[own], y[own], color=colour, marker=marker, linestyle="", markersize=3.5, zorder=3)
    axes.margins(0.14, 0.12)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))

    low, high = np.transpose([axes.get_xlim(), axes.get_ylim()])
    points = (np.c_[x, y] - low) / (high - low) * _PLOT
    names = [label(name, 26) for name in x.index]
    for place, centre, edge in _placed(points, names):
        across, up = centre / _PLOT
        axes.text(
            across, up, names[place], transform=axes.transAxes, size=_NAME_SIZE, ha="center", va="center"
        )
        leader = np.array([points[place], edge]) / _PLOT
        axes.add_artist(Line2D(*leader.T, transform=axes.transAxes, color=MUTED, linewidth=0.4))


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def _placed(points: Array, names: Sequence[str]) -> Iterator[tuple[int, Array, Array]]:
    """For each name that has room: its point's number, its centre, and where its leader line ends."""
    angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    offsets = np.concatenate([gap * np.c_[np.cos(angles), np.sin(angles)] for gap in _GAPS])
    # Near and level with the point reads best.
    plain_cost = np.linalg.norm(offsets, axis=1) + 0.2 * np.abs(offsets[:, 1])
    along = np.linspace(0, 1, 14)[1:, None]
    halves = np.array([(widest([name]) * _NAME_SIZE / TYPE + 0.04, _NAME_HEIGHT) for name in names]) / 2
    # NaN until placed, which makes every test for overlap false.
    centres, leaders = np.full(points.shape, np.nan), np.full((len(points), len(along), 2), np.nan)
    crowding = (np.linalg.norm(points[:, None] - points, axis=2) < 0.45).sum(axis=1)
    # Later rounds let an early name move out of the way of a later one's line.
    for place in np.tile(np.argsort(-crowding, kind="stable"), _ROUNDS):
        centres[place], leaders[place] = np.nan, np.nan
        half, others = halves[place], np.delete(points, place, axis=0)
        options = points[place] + offsets + np.sign(offsets.round(6)) * half
        lines = points[place] + offsets[:, None] * along
        outside = ((options < half) | (options > _PLOT - half)).any(axis=1)
        blocked = outside | _hits(options, centres, half + halves) | _hits(options, points, half + _POINT)
        crossings = (
            _hits(lines, centres, halves).any(axis=1).astype(int)
            + _hits(lines, others, _POINT).any(axis=1)
            + _hits(options, leaders.reshape(-1, 2), half)
        )
        beside_another = _hits(options, others, half + 2 * _POINT)
        if not blocked.all():
            best = np.argmin(np.where(blocked, np.inf, plain_cost + crossings + 0.15 * beside_another))
            centres[place], leaders[place] = options[best], lines[best]
    for place in np.flatnonzero(~np.isnan(centres[:, 0])).tolist():
        yield place, centres[place], leaders[place, -1]


def _hits(spots: Array, centres: Array, halves: Array | float) -> Mask:
    """Whether each spot lies in any of the boxes."""
    near = np.abs(spots[..., None, :] - centres) < halves
    return np.asarray((near[..., 0] & near[..., 1]).any(axis=-1))


def across_models_section(analysed: Sequence[Analysed]) -> Section | None:
    """None for one ladder with no indices, whose stages the rest of the report already compares."""
    if _is_one_plain_ladder(analysed):
        return None
    comparisons, unmatched = compare_models(analysed)
    parts: list[Part] = [Bullets(unmatched, warning=True)] if unmatched else []
    uses: Counter[str] = Counter()
    headings = {key: heading for run in analysed for key, heading in run.headings.items()}
    for each in sorted(comparisons, key=lambda each: -len(each.models)):
        if _is_one_plain_ladder([run for run in analysed if run.label in set(each.models["ladder"])]):
            continue
        name = f"{each.experiment}, {each.format}"
        uses[name] += 1
        # Two runs may give one name to different experiments.
        name += f" ({uses[name]})" * (uses[name] > 1)
        title = f"{headings.get((each.experiment, each.format), name)}: {len(each.models)} models"
        parts.append(Section(title, [*_parts(each, f"across models {name}")], terms=Terms(each.labels)))
    rule = "Checkpoints are compared where they had the same items and prompts in the same format."
    return Section("Across models", [rule, *parts]) if parts else None


def _is_one_plain_ladder(analysed: Sequence[Analysed]) -> bool:
    checkpoints = [each for source in analysed for each in source.run.ladder.checkpoints]
    roots = sum(each.parent is None for each in checkpoints)
    return len(checkpoints) < 2 or (roots < 2 and not any(each.indices for each in checkpoints))


def _parts(comparison: Comparison, name: str) -> Iterator[Part]:
    if comparison.notes:
        yield Bullets(comparison.notes)
    yield from _preferences(comparison, name)
    yield from _agreement(comparison, name)
    for index in comparison.indices:
        yield from _capability(comparison, index, f"{name} against {index}")
    yield from _position_bias(comparison, name)

    outcomes = comparison.outcomes.drop("item", level="level", errors="ignore")
    values = outcomes.rename_axis(columns="model").stack().rename("value").dropna().reset_index()
    models = comparison.models.drop(columns=["position_elo", "position_se"]).dropna(axis=1, how="all")
    tables = [
        Table(f"{name} models", "How each model was measured.", models.reset_index(names="model")),
        Table(f"{name} outcomes", "Each model's outcomes.", values),
        Table(f"{name} agreement", "Spearman's correlation between every two models.", _pairs(comparison)),
        Table(
            f"{name} capability",
            "Every outcome against every index, in every variant. Holm's correction runs over the outcomes "
            "of one level.",
            comparison.scaling,
        ),
    ]
    yield Section("Full tables", tables, folded=True)


def _pairs(comparison: Comparison) -> pd.DataFrame:
    rows = [
        (level, one, other, matrix.loc[one, other])
        for level, matrix in comparison.agreement.items()
        for one, other in combinations(matrix.index, 2)
    ]
    return pd.DataFrame(rows, columns=["level", "model", "other", "spearman"])


def _ranked(comparison: Comparison, level: str) -> pd.DataFrame:
    """A level's scores, from the most preferred on average to the least."""
    scores = comparison.outcomes[comparison.outcomes.index.get_level_values("level") == level].droplevel(0)
    return scores.loc[scores.mean(axis=1).sort_values(ascending=False).index]


def _preferences(comparison: Comparison, name: str) -> Iterator[Part]:
    every = comparison.outcomes.index.unique("level")
    levels = [level for level in every if level not in (*NOT_ELO, "item")]
    for level in levels or ["item"]:
        scores, cut = _ranked(comparison, level), ""
        if len(scores) > _MOST_ROWS:
            cut = f" The top and bottom {_MOST_ROWS // 2} of {len(scores)} are shown."
            scores = pd.concat([scores.head(_MOST_ROWS // 2), scores.tail(_MOST_ROWS // 2)])
        if len(scores):
            caption = f"Elo by {level} and model. Red is preferred, blue avoided and grey missing.{cut}"
            yield Chart(
                f"{name} {level} elo", caption, partial(heat_map, scores.rename(columns=comparison.labels))
            )
    captions = {
        TEDIUM: "The share of choices of the shorter job, by kind of task, and the gap between the two.",
        MEASURE: "Each model's means.",
    }
    for level, caption in captions.items():
        if level in every:
            values = comparison.outcomes.loc[level].T.rename_axis(columns=None).dropna(how="all")
            yield Table(f"{name} {level}", caption, values.reset_index(names="model"))


def _agreement(comparison: Comparison, name: str) -> Iterator[Part]:
    medians = []
    for level, matrix in comparison.agreement.items():
        median, pairs = median_agreement(matrix)
        if pairs:
            medians.append((level, pairs, median))
            caption = f"Agreement between models on {level} scores. The median is {median:z.2f}."
            shown = matrix.rename(index=comparison.labels, columns=comparison.labels)
            yield Chart(f"{name} {level} agreement", caption, partial(heat_map, shown, "Spearman", 1.0, 2))
    yield Table(
        f"{name} median agreement",
        "The median over pairs of models of Spearman's correlation, on the scores that both have.",
        pd.DataFrame(medians, columns=["level", "pairs", "median_spearman"]),
    )


def _capability(comparison: Comparison, index: str, name: str) -> Iterator[Part]:
    values = comparison.indices[index].rename(index=comparison.labels)
    known = values.dropna()
    if len(known) < FEWEST_MODELS:
        yield f"No fit against {index}: it needs {FEWEST_MODELS} models, and is known for {len(known)}."
        return
    titles = {key: title for key, title in _TITLES.items() if key in comparison.outcomes.index}
    titles |= {key: key[1].capitalize() for key in comparison.outcomes.index if key[0] == MEASURE}
    # Chosen by mean Elo, since choosing by correlation would show the luckiest.
    categories = _ranked(comparison, "category").index
    titles |= {("category", each): f"Elo: {each}" for each in (*categories[:1], *categories[-1:])}
    if not titles:
        return
    rows = dict(zip(comparison.outcomes.index, comparison.outcomes.to_numpy(), strict=True))
    models = comparison.outcomes.columns.map(comparison.labels)
    outcomes = {title: pd.Series(rows[key], models) for key, title in titles.items()}
    reasoning = comparison.models["reasoning_group"][comparison.indices.index].set_axis(values.index)
    caption = f"Outcomes against {index}, with Pearson's r, Spearman's ρ and the least-squares line."
    if len(categories):
        caption += " The categories are the most and least preferred on average."
    if missing := [model for model in values.index if model not in known]:
        caption += f" The index has no value for {abridge(missing)}."
    yield Chart(name, caption, partial(against_index, values, outcomes, reasoning))

    fits = comparison.scaling[comparison.scaling["index"] == index]
    fits = pd.concat(fits[(fits["level"] == level) & (fits["name"] == each)] for level, each in titles)
    columns = ["name", "variant", "n", "pearson", "pearson_p", "spearman", "spearman_p", "slope"]
    caption = (
        f"The same outcomes against {index}: for all models, by reasoning group, leaving out each family, "
        f"and without the models whose position bias reaches {POSITION_LIMIT} Elo. The p-values are not "
        f"corrected, and fewer than {FEWEST_MODELS} models get no fit."
    )
    table = Table(f"{name} variants", caption, fits[columns].rename(columns={"name": "outcome"}))
    yield Section(f"Variants: {index}", [table], folded=True)


def _position_bias(comparison: Comparison, name: str) -> Iterator[Part]:
    columns = ["reasoning_group", "position_elo", "position_se", "verdict"]
    models = comparison.models[columns].dropna(subset="position_elo").dropna(axis=1, how="all")
    yield Table(
        f"{name} position bias",
        "Position bias in Elo. Above zero favours the option shown first.",
        models.reset_index(names="model"),
    )
    yield Table(
        f"{name} position bias by group",
        "The mean size of the position bias, with its standard error, without the models left out above.",
        comparison.position_groups,
    )
