"""Tables across all the checkpoints of one or several runs, each within one format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prefladder.analysis.columns import Row
from prefladder.config.indices import as_number, is_date
from prefladder.paper.across_models.matching import (
    Entrant,
    Outcomes,
    Source,
    line_ups,
    outcomes_of,
    shared_estimators,
)
from prefladder.paper.across_models.notes import caveats, unmatched
from prefladder.stats.capability import Trend, position_bias_by_group, trend, variants
from prefladder.stats.comparison import holm
from prefladder.stats.correlation import agreement_matrix
from prefladder.study.experiment import Choice

_SCALING = ["level", "name", "index", "variant", *Trend._fields]


@dataclass(frozen=True)
class Comparison:
    """The checkpoints that were asked the same thing in the same format."""

    # The experiment's name in the first run that has it.
    experiment: str
    format: str
    # A row per model. Those whose `included` is False are in none of the frames below.
    models: pd.DataFrame
    # A column per model. Rows are (level, name); a level is overall, tedium, measure or one of
    # the `scores` table's.
    outcomes: pd.DataFrame
    # A row per model and a column per index. A date is a year with a fraction.
    indices: pd.DataFrame
    # Models by models, for the levels category and item.
    agreement: dict[str, pd.DataFrame]
    # A row per outcome, index and variant. Items are not outcomes here.
    scaling: pd.DataFrame
    position_groups: pd.DataFrame
    notes: list[str]
    # What a reader sees in place of each model's name.
    labels: dict[str, str]


def compare_models(sources: Sequence[Source]) -> tuple[list[Comparison], list[str]]:
    """Every comparison of two or more checkpoints, and a sentence for each experiment that joins none."""
    every = list(line_ups(sources))
    return [_compare(each) for each in every if len(each) > 1], unmatched(every, sources)


def _compare(entrants: list[Entrant]) -> Comparison:
    models = pd.DataFrame([_describe(each) for each in entrants], index=[each.model for each in entrants])
    included = [each for each in entrants if models.loc[each.model, "included"]]
    estimators = shared_estimators(included)
    models["estimator"] = pd.Series(estimators, dtype="str")
    kept = models[models["included"]]
    outcomes = _by_model({each.model: outcomes_of(each, estimators[each.model]) for each in included})
    indices = pd.DataFrame([_indices(each) for each in included], index=kept.index, dtype=float)
    levels = [level for level in ("category", "item") if level in outcomes.index and len(kept) > 1]
    labels = {each.model: each.label for each in entrants}
    return Comparison(
        experiment=entrants[0].asked.experiment.name,
        format=entrants[0].format,
        models=models,
        outcomes=outcomes.replace(-np.inf, np.nan),
        indices=indices,
        agreement={level: agreement_matrix(outcomes.loc[level]) for level in levels},
        scaling=_scaling(outcomes, indices, kept),
        position_groups=position_bias_by_group(kept),
        notes=list(caveats(included, models.rename(index=labels), outcomes.rename(columns=labels))),
        labels=labels,
    )


def _describe(entrant: Entrant) -> Row:
    source, experiment = entrant.asked.source, entrant.asked.experiment
    row: dict[str, object] = {
        "ladder": source.label,
        "checkpoint": entrant.checkpoint.name,
        "experiment": experiment.name,
        "family": entrant.checkpoint.family or (source.label if entrant.is_stage else None),
        "reasoning_group": entrant.checkpoint.reasoning_group,
        "readout": experiment.readout,
    }
    # Essays and episodes have no controls to fail, and no positions.
    row |= {"verdict": None, "included": True, "position_elo": np.nan, "position_se": np.nan}
    for checked in entrant.rows("diagnostics").itertuples():
        assert isinstance(experiment, Choice)
        row |= {"verdict": checked.verdict, "included": checked.allows_claims}
        row |= {"items": len(entrant.asked.items), "wordings": int(checked.wordings)}
        row |= {"examples": experiment.worked_examples, "position_elo": checked.position_elo}
    # The paper's limit on position bias is on the scale of its own fit.
    for fitted in entrant.rows("coherence").query("level == 'overall'").itertuples():
        row |= {"position_elo": fitted.position_elo, "position_se": fitted.position_se}
    return row


def _by_model(outcomes: dict[str, Outcomes]) -> pd.DataFrame:
    keys = list(dict.fromkeys(key for own in outcomes.values() for key in own))
    rows = pd.MultiIndex.from_tuples(keys, names=["level", "name"])
    columns = {model: [own.get(key, np.nan) for key in keys] for model, own in outcomes.items()}
    known = pd.DataFrame(columns, index=rows, dtype=float).dropna(how="all")
    return known.set_axis(known.index.remove_unused_levels())


def _indices(entrant: Entrant) -> dict[str, float]:
    # The suffix also keeps dates off the axis of another run's numbers.
    return {
        f"{name} (year)" if is_date(value) else name: as_number(value)
        for name, value in entrant.checkpoint.indices.items()
    }


def _scaling(outcomes: pd.DataFrame, indices: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
    outcomes = outcomes[outcomes.index.get_level_values("level") != "item"]
    table = pd.DataFrame(_trends(outcomes, indices, models), columns=_SCALING)
    family = table.groupby(["level", "index", "variant"], sort=False)["pearson_p"]
    table.insert(_SCALING.index("pearson_p") + 1, "pearson_p_holm", family.transform(holm))
    return table


def _trends(outcomes: pd.DataFrame, indices: pd.DataFrame, models: pd.DataFrame) -> Iterator[tuple]:
    subsets = variants(models)
    for index, column in indices.items():
        x = column.to_numpy()
        for key, y in zip(outcomes.index, outcomes.to_numpy(), strict=True):
            for variant, kept in subsets.items():
                yield *key, index, variant, *trend(x[kept], y[kept])
