"""A run's results, and its tables by name. Each is computed when it is first asked for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from prefladder.analysis.appearances import appearance_rows
from prefladder.analysis.checks import Checks
from prefladder.analysis.columns import COLUMNS, RESULT_COLUMNS, frames, table, where
from prefladder.analysis.comparable import run_warnings
from prefladder.analysis.conditions import ARM, KINDS, SCORE, STAGE, Condition, Records
from prefladder.analysis.contrasts import Contrasts
from prefladder.analysis.curve import curve_rows
from prefladder.analysis.looks import look_warnings
from prefladder.analysis.measure import ELO, Measure, ResultRows
from prefladder.analysis.results import Result, evaluate
from prefladder.analysis.steering import Steering
from prefladder.analysis.steps import Step, chosen_steps, tested_steps
from prefladder.analysis.topics import TOPICS, topic_rows
from prefladder.errors import UserError
from prefladder.experiments import registry
from prefladder.runs.store.run import Run

_USED = ["checkpoint", "experiment", "format", "wording", "thinking", "device", "versions"]


class Tables(Mapping[str, pd.DataFrame]):
    """Every table has a `ladder` column, and the same columns whether or not it has rows.

    `steps` compares those (from, to) checkpoints in place of the ladder's own steps. `appearances` and
    `arms` are then empty, since only the ladder's own steps can say where a preference appears.
    `min_effect` stands in for the study's.
    """

    def __init__(
        self, run: Run, *, steps: Sequence[Step] | None = None, min_effect: float | None = None
    ) -> None:
        if min_effect is not None:
            if not 0 <= min_effect < np.inf:
                raise UserError(f"min-effect: give a number of Elo that is 0 or more, not {min_effect}.")
            run = replace(run, study=run.study.model_copy(update={"min_effect": min_effect}))
        self.run, self.follows_ladder = run, steps is None
        self.steps = tested_steps(run.ladder) if steps is None else chosen_steps(run.ladder, steps)
        if reasons := [why for step in steps or () if (why := self.contrasts.records.incomparable(*step))]:
            raise UserError("\n".join(reasons))
        self._classes: list[type[Measure]] = registry.load(registry.MEASURES)
        self.columns = COLUMNS | {name: own for each in self._classes for name, own in each.columns.items()}
        self.columns |= Steering.columns | {"topics": TOPICS}
        self._results: dict[str, list[Result]] = {}
        self._rows: dict[tuple[Measure, str], list[pd.DataFrame]] = {}
        self._checks: dict[Result, Checks] = {}
        self._tables: dict[str, pd.DataFrame] = {}

    # Results

    @cached_property
    def contrasts(self) -> Contrasts:
        return Contrasts(Records(self.run), self.steps, self.follows_ladder)

    @cached_property
    def measures(self) -> list[Measure]:
        """In the study's order."""
        measures = []
        for experiment in self.run.study.experiments:
            own: list[Measure] = []
            for each in self._classes:
                own += each.of(self.contrasts.records, experiment, own)
            steered = [each for each in own if each.unit == ELO and len(each.names)]
            rivals = [against for against, name in self.contrasts.system_pairs if name == experiment.name]
            measures += own + [
                Steering(each, against, self.contrasts) for each in steered for against in rivals
            ]
        return measures

    def results(self, *kinds: str) -> list[Result]:
        """For these kinds of contrast, or for all."""
        for kind in kinds or KINDS:
            if kind not in self._results:
                able = (each for each in self.measures if kind in each.contrasts)
                listed = [(each, contrast) for each in able for contrast in self.contrasts.listed(kind, each)]
                self._results[kind] = evaluate(listed, self.run.study.min_effect, self._has_preference)
        return [result for kind in kinds or KINDS for result in self._results[kind]]

    def rows(self, measure: Measure, *kinds: str) -> pd.DataFrame:
        for kind in kinds:
            if (measure, kind) not in self._rows:
                self._rows[measure, kind] = [
                    each.rows() for each in self.results(kind) if each.measure is measure
                ]
        return table(RESULT_COLUMNS, [rows for kind in kinds for rows in self._rows[measure, kind]])

    def score(self, measure: Measure, condition: Condition) -> Result | None:
        """A condition's own scores, by whichever experiment it belongs to."""
        return self._scores.get((type(measure), measure.level, condition))

    def checks(self, result: Result) -> Checks:
        if result not in self._checks:
            unlike = (
                self["warnings"]
                .dropna(subset="parent")
                .fillna(key := result.measure.key(result.contrast.format))
            )
            steps = set(where(unlike, **key)[["parent", "checkpoint"]].itertuples(index=False, name=None))
            self._checks[result] = Checks(result, self.contrasts, steps)
        return self._checks[result]

    @cached_property
    def _scores(self) -> dict[tuple[type, str, Condition], Result]:
        return {(type(r.measure), r.measure.level, r.contrast.after[0]): r for r in self.results(SCORE)}

    def _has_preference(self, measure: Measure, condition: Condition) -> bool:
        return bool((score := self.score(measure, condition)) and score.finding.any())

    # Tables

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            rows = table(self.columns[name], list(self._parts(name)))
            rows.insert(0, "ladder", pd.Series(self.run.ladder.name, rows.index, "str"))
            self._tables[name] = rows.drop_duplicates(ignore_index=True) if name == "warnings" else rows
        return self._tables[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    @cached_property
    def used(self) -> pd.DataFrame:
        """Each way in which a checkpoint was asked: its experiment, format, wording, device and so on."""
        finished = self.run.records, self.run.own_records
        ways = [rows.reindex(columns=_USED).drop_duplicates().astype("str") for rows in finished]
        return pd.concat(ways).drop_duplicates()

    def heading(self, measure: Measure, shown_as: str) -> str:
        """What was asked, in words. The experiment is named only if another asks the same."""
        is_shared = (
            len({each.experiment.name for each in self.measures if each.question == measure.question}) > 1
        )
        return f"{measure.question}{f' ({measure.experiment.name})' * is_shared}, {shown_as} format"

    def _parts(self, name: str) -> Iterator[pd.DataFrame]:
        if name == "topics":
            yield from frames(topic_rows(self.run))
        if name == "checks":
            yield from (self.checks(each).rows() for each in self.results() if each.finding.any())
        if name == "warnings":
            # A sweep's start may differ from one measure to another.
            stages = (each for measure in self.measures for each in self.contrasts.listed(STAGE, measure))
            steps = dict.fromkeys([*self.steps, *((each.parent or "", each.child) for each in stages)])
            yield from frames(
                [
                    *run_warnings(self.run, list(steps), self.used),
                    *look_warnings(self.run),
                    *self.contrasts.step_warnings(),
                    *self.contrasts.system_warnings(),
                ]
            )
        for measure in self.measures:
            if source := measure.tables.get(name):
                results = ResultRows(
                    list(self.contrasts.listed(STAGE, measure)), self.measures, partial(self.rows, measure)
                )
                yield from frames(source(measure, results))
            if name == "warnings":
                yield from frames(self.contrasts.arm_warnings(measure))
            if name == "curve":
                yield from curve_rows(measure, self.contrasts)
            if name == "appearances" and self.follows_ladder and measure.tests_scores:
                own = [each for each in self.results(SCORE, STAGE, ARM) if each.measure is measure]
                for shown_as in measure.formats:
                    yield from frames(
                        appearance_rows([each for each in own if each.contrast.format == shown_as])
                    )
