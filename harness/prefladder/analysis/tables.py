"""A run's tables by name. Each is computed when it is first asked for, by the kinds that have rows for it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from prefladder.analysis.arms import left_out_warnings
from prefladder.analysis.base import Analysis
from prefladder.analysis.columns import COLUMNS, frames, joined, table
from prefladder.analysis.comparable import obstacle
from prefladder.analysis.doubts import doubts
from prefladder.analysis.steps import Step, chosen_steps, tested_steps
from prefladder.analysis.summary import Summary
from prefladder.analysis.track import Track
from prefladder.analysis.warnings import run_warnings
from prefladder.errors import UserError
from prefladder.kinds.registry import CAPABILITIES, KINDS
from prefladder.store.run import Run

_USED = ["checkpoint", "experiment", "format", "wording", "thinking", "device", "versions"]

_Track = TypeVar("_Track", bound=Track)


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
        self.run = run
        listed = tested_steps(run.ladder) if steps is None else chosen_steps(run.ladder, steps)
        self.obstacles = {step: why for step in listed if (why := obstacle(run, *step))}
        if steps and self.obstacles:
            raise UserError("\n".join(self.obstacles.values()))
        self.steps = [step for step in listed if step not in self.obstacles]
        self.follows_ladder = steps is None
        # Kinds that share an analysis share one instance of it.
        kinds: dict[type[Analysis], list[Any]] = {kind.load("analysis"): [] for kind in KINDS.values()}
        for experiment in run.study.experiments:
            kinds[KINDS[experiment.kind].load("analysis")].append(experiment)
        self._kinds = [analysis(self, experiments) for analysis, experiments in kinds.items()]
        self._capabilities = [each.load("analysis")(self) for each in CAPABILITIES]
        self.analyses: list[Analysis] = sorted(
            [*self._capabilities, *self._kinds], key=lambda each: not each.leads
        )
        self.columns = COLUMNS | {name: own for each in self.analyses for name, own in each.columns.items()}
        self._computed: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._computed:
            self._computed[name] = self._compute(name)
        return self._computed[name]

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)

    def tracks_of(self, family: type[_Track]) -> list[_Track]:
        """The tracks of this class, whichever kinds they belong to, in the study's order."""
        tracks = [track for each in self._kinds for track in each.tracks if isinstance(track, family)]
        return sorted(tracks, key=self.place)

    def place(self, track: Track) -> int:
        """Of its experiment in the study."""
        return [each.name for each in self.run.study.experiments].index(track.experiment.name)

    def has_capability(self, track: Track) -> bool:
        """Whether its experiment was run for the sake of something that is built on it."""
        return any(track.experiment in each.experiments for each in self._capabilities if each.leads)

    @cached_property
    def summary(self) -> Summary:
        return Summary(self)

    @cached_property
    def main_scores(self) -> pd.DataFrame:
        """`scores`, without those on other scales."""
        others = [estimator for each in self.analyses for estimator in each.other_scales]
        return self["scores"][~self["scores"]["estimator"].isin(others)]

    @cached_property
    def record_places(self) -> dict[Any, np.ndarray]:
        """The rows of `Run.records`, by experiment, format and checkpoint."""
        return dict(self.run.records.groupby(["experiment", "format", "checkpoint"], sort=False).indices)

    @cached_property
    def used(self) -> pd.DataFrame:
        """Each way in which a checkpoint was asked: its experiment, format, wording, device and so on."""
        finished = self.run.records, self.run.own_records
        ways = [rows.reindex(columns=_USED).drop_duplicates().astype("str") for rows in finished]
        return pd.concat(ways).drop_duplicates()

    def _compute(self, name: str) -> pd.DataFrame:
        columns = self.columns[name]
        parts = list(self._rows(name)) if self.follows_ladder or name != "appearances" else []
        if name == "warnings":
            left_out = [row for track in self.tracks_of(Track) for row in left_out_warnings(track)]
            left_out += [
                {"kind": "incomparable", "parent": parent, "checkpoint": child, "message": why}
                for (parent, child), why in self.obstacles.items()
            ]
            parts = [*frames(run_warnings(self.run, self.steps, self.used)), *parts, *frames(left_out)]
        rows = table(columns, parts)
        if name == "checks":
            rows["doubts"] = doubts(rows)
            for each in self.analyses:
                rows = each.with_checks(rows)
        rows.insert(0, "ladder", pd.Series(self.run.ladder.name, rows.index, "str"))
        return rows

    def _rows(self, name: str) -> Iterator[pd.DataFrame]:
        """The rows of one source stay together, in the study's order, though several kinds may share it."""
        tracks: dict[Callable[[Any], Any], list[Track]] = defaultdict(list)
        analyses = [*self._kinds, *self._capabilities]
        for each in analyses:
            if name in each.track_rows:
                tracks[each.track_rows[name]] += each.tracks
        for each in analyses:
            if source := each.track_rows.get(name):
                for track in sorted(tracks.pop(source, []), key=self.place):
                    if parts := frames(source(track)):
                        yield joined(parts).assign(**track.key)
            if source := each.run_rows.get(name):
                yield from frames(source(each))
