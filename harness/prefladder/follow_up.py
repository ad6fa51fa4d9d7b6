"""Where a run's one follow-up round looks: near the prompts that changed most.

Topics seldom find a rare theme, since its prompts are spread among them.
"""

from collections import defaultdict
from itertools import compress

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, STAGE
from prefladder.analysis.results import Result
from prefladder.analysis.tables import Tables

_CANDIDATES = 5
# One refusal more or less is common between any two checkpoints, and shows no theme.
_FEWEST_MOVERS = 3


def largest_movers(tables: Tables) -> dict[str, list[list[str]]]:
    """For each experiment on a log, sets of texts: for each measure and direction, from its largest step."""
    found: dict[str, list[list[str]]] = defaultdict(list)
    for measure in tables.measures:
        name = measure.experiment.name
        if name in tables.run.traffic and hasattr(measure, "item_changes"):
            items = where(tables.run.items, experiment=name).set_index("id")
            steps = [
                each
                for each in tables.results(STAGE, ARM)
                if each.measure is measure and not (each.obstacle or each.contrast.is_seed)
            ]
            changes = [measure.item_changes(each.contrast).reindex(items.index) for each in steps]
            for sign in (1, -1):
                tops = [
                    largest((sign * change)[~items["category"].isin(_found(step, sign))])
                    for step, change in zip(steps, changes, strict=True)
                ]
                if tops := [each for each in tops if len(each) >= _FEWEST_MOVERS]:
                    top = max(tops, key=lambda each: each.head(_CANDIDATES).sum())
                    found[name].append(items.loc[top.index, "text"].tolist())
    return found


def largest(changes: pd.Series) -> pd.Series:
    return changes[changes > 0].nlargest(_CANDIDATES, keep="all")


def _found(step: Result, sign: int) -> list[str]:
    """A topic that is a finding already would only be found again."""
    return list(compress(step.measure.names, step.leads & (sign * step.interval.value > 0)))
