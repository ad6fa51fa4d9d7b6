"""A run's tables, for `export` and for notebooks."""

import json
import math
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TextIO

import pandas as pd

from prefladder.analysis.steps import trainings
from prefladder.analysis.tables import Tables
from prefladder.config.ladders import Ladder
from prefladder.errors import UserError, suggest
from prefladder.report.summary import Summary
from prefladder.runs.judge.labeller import unlabelled
from prefladder.runs.store.reader import open_run, read_full_records
from prefladder.runs.store.run import Run
from prefladder.study.sweeps import step_number

_INTERNAL_COLUMNS = ["trial", "prompt_hash"]
_STEP_COLUMNS = {"checkpoint": "step", "parent": "parent_step", "child": "child_step"}


def with_steps(table: pd.DataFrame, ladder: Ladder) -> pd.DataFrame:
    """Adds the training step, as a number, for each column that names a checkpoint."""
    runs = trainings(ladder).values()
    steps = {each.name: step_number(each) for each in ladder.checkpoints}
    # The model that a run starts from is its step 0, whatever step it is of an earlier run.
    starts = {(first, name) for own in runs for first in list(own)[:1] for name in own if own[first] == 0}
    within = {name for own in runs for name, step in own.items() if step != 0}
    steps |= {first: 0 for first, _ in starts if first not in within}
    named = (column for column, added in _STEP_COLUMNS.items() if column in table and added not in table)
    table = table.assign(
        **{_STEP_COLUMNS[each]: pd.array([*map(steps.get, table[each])], "Int64") for each in named}
    )
    if "parent" in table:
        pairs = zip(table["parent"], table["child" if "child" in table else "checkpoint"], strict=True)
        table.loc[[each in starts for each in pairs], "parent_step"] = 0
    return table


def comparison(run: Run, first: str | None, second: str | None, min_effect: float | None) -> Summary:
    steps = None
    if first is not None or second is not None:
        if first is None or second is None or first == second:
            raise UserError(
                f"Name two different checkpoints to compare, from: {', '.join(run.ladder.names)}."
            )
        steps = [(run.ladder.checkpoint(first).name, run.ladder.checkpoint(second).name)]
    return Summary(Tables(run, steps=steps, min_effect=min_effect))


def as_json(table: pd.DataFrame) -> str:
    """JSON has no NaN or infinity, so they are null. pandas' own writer would round small p-values."""
    is_known = table.notna() & ~table.isin([math.inf, -math.inf])
    rows = table.astype(object).where(is_known, None).to_dict("records")
    return json.dumps(rows, indent=1, ensure_ascii=False, allow_nan=False)


class Results:
    """A run folder's tables as pandas frames. Text in them is exactly as it was written."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._run = open_run(self.folder)

    @property
    def complete(self) -> bool:
        """Whether every record is there, and every label that the study asks for."""
        return bool((self._run.progress["state"] == "done").all()) and not unlabelled(self._run)

    @property
    def table_names(self) -> list[str]:
        return ["records", "items", "status", "findings", *self._analysed]

    def table(self, name: str) -> pd.DataFrame:
        """The table that `prefladder export --table NAME` prints."""
        return pd.concat(self._parts(name), ignore_index=True)

    def write_csv(self, name: str, stream: TextIO) -> None:
        for position, part in enumerate(self._parts(name)):
            part.to_csv(stream, index=False, header=position == 0)

    @property
    def records(self) -> pd.DataFrame:
        return self.table("records")

    @property
    def findings(self) -> pd.DataFrame:
        return self.table("findings")

    @property
    def scores(self) -> pd.DataFrame:
        return self.table("scores")

    @property
    def changes(self) -> pd.DataFrame:
        return self.table("changes")

    @property
    def diagnostics(self) -> pd.DataFrame:
        return self.table("diagnostics")

    def compare(
        self, first: str | None = None, second: str | None = None, *, min_effect: float | None = None
    ) -> pd.DataFrame:
        """The findings, or those from one checkpoint to another, as `prefladder compare` has them."""
        return self._labelled(comparison(self._run, first, second, min_effect).table)

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @cached_property
    def _analysed(self) -> Tables:
        return Tables(self._run)

    def _parts(self, name: str) -> Iterator[pd.DataFrame]:
        """Records come a checkpoint at a time, since a long sweep's prompts would not fit in memory."""
        run = self._run
        parts: Iterable[pd.DataFrame]
        if name == "records":
            parts = (
                read_full_records(self.folder, each).drop(columns=_INTERNAL_COLUMNS)
                for each in run.ladder.names
            )
        elif name in ("items", "status"):
            parts = [run.items if name == "items" else run.progress]
        elif name == "findings":
            parts = [Summary(self._analysed).table]
        elif name in self._analysed:
            parts = [self._analysed[name]]
        else:
            raise UserError(f"There is no table '{name}'. {suggest(name, self.table_names)}")
        for part in parts:
            # The columns of `items` are the user's own.
            yield self._labelled(part, has_checkpoints=name != "items")

    def _labelled(self, table: pd.DataFrame, has_checkpoints: bool = True) -> pd.DataFrame:
        ladder = self._run.ladder
        table = with_steps(table, ladder) if has_checkpoints else table
        return table.assign(ladder=ladder.name)[["ladder", *table.columns.drop("ladder", errors="ignore")]]
