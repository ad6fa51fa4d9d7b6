"""The table `curve`: each training step described by itself and its start, and by no other step."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from prefladder.analysis.choices import ChoiceMeasure
from prefladder.analysis.columns import Row, limits
from prefladder.analysis.conditions import SCORE, Condition, Contrast
from prefladder.analysis.contrasts import Contrasts, obstacle
from prefladder.analysis.measure import Measure
from prefladder.analysis.results import interval_of
from prefladder.analysis.steps import trainings


def curve_rows(measure: Measure, contrasts: Contrasts) -> Iterator[pd.DataFrame]:
    # The labels of essays and features are settled over all the checkpoints, so a later step can alter them.
    if isinstance(measure, ChoiceMeasure) or measure.lane:
        for sweep, steps in trainings(measure.run.ladder).items():
            for shown_as in measure.formats:
                for rows in _points(measure, contrasts, shown_as, steps):
                    yield pd.DataFrame(
                        {"sweep": sweep, "level": measure.level} | measure.key(shown_as) | rows
                    )


def _points(
    measure: Measure, contrasts: Contrasts, shown_as: str, steps: Mapping[str, int | None]
) -> Iterator[Row]:
    start = contrasts.start(measure, shown_as, list(steps))
    for name, step in steps.items():
        own = Condition(name, shown_as, measure.experiment.name)
        if name not in contrasts.finished or not measure.has(own):
            continue
        place: Row = {"checkpoint": name, "step": step}
        if isinstance(measure, ChoiceMeasure) and measure.role == "item":
            quality = measure.quality(own)
            controls = {"name": ["right", "readable"], "value": [quality.control_accuracy, quality.readable]}
            yield place | controls | {"level": "controls", "statistic": "rate"}
        if measure.fault(own) or not len(measure.names):
            continue
        place["name"] = measure.names
        if rates := measure.rates([own]):
            statistic = "characters" if measure.unit.is_ratio else "rate"
            yield place | {"statistic": statistic, "value": rates[own]}
        if SCORE in measure.contrasts:
            yield place | {"statistic": "score"} | limits(interval_of(measure, Contrast(SCORE, (own,))))
        change = Contrast.between(own._replace(checkpoint=start), own)
        place |= {"statistic": "change", "start": start}
        if name == start:
            yield place | dict.fromkeys(["value", "low", "high"], np.zeros(len(measure.names)))
        elif start in contrasts.finished and not obstacle(measure, change):
            yield place | limits(interval_of(measure, change))
