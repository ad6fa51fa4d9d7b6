"""A run's one follow-up round, on fresh prompts near those that changed most.

Topics seldom find a rare theme, since its prompts are spread among them.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.conditions import ARM, STAGE
from prefladder.analysis.results import Result
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError, abridge
from prefladder.models.backends.settings import RunSettings
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.runs import workflow
from prefladder.runs.preparation import unfitted
from prefladder.runs.requests import Shard
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.reader import open_run
from prefladder.study.design import Design
from prefladder.study.themes import awaits_follow_up, followed_up

_CANDIDATES = 5
# One refusal more or less is common between any two checkpoints, and shows no theme.
_FEWEST_MOVERS = 3


def run_both_rounds(
    design: Design,
    out: Path,
    settings: RunSettings,
    only: Sequence[str],
    shard: Shard,
    reuse: Sequence[Path] = (),
) -> bool:
    """Returns whether all that was asked for is done. A part of a run cannot tell what changed most."""
    succeeded = workflow.run(design, out, settings, only, shard, reuse)
    return follow_up(out, settings, reuse) if succeeded and not only and shard.count == 1 else succeeded


def follow_up(out: Path, settings: RunSettings, reuse: Sequence[Path] = ()) -> bool:
    """Does the round, if the run has yet to have it. Returns whether nothing stood in its way."""
    folder = RunFolder(out)
    if not awaits_follow_up(design := unfitted(folder.design())):
        return True
    if deleted := folder.deleted(design.ladder):
        notice(f"There is no follow-up round, as it needs the weights of {abridge(deleted, 3)}.")
        return True
    if not any((movers := largest_movers(Tables(open_run(out)))).values()):
        return True
    try:
        design = followed_up(design, Sources(folder.locks), movers)
    except UserError as error:  # The first round is still worth a comparison and a report.
        notice(f"The follow-up round could not be drawn: {error}")
        return False
    return workflow.run(design, out, settings, (), Shard(), reuse)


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
