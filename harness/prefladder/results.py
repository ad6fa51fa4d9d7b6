"""A run's tables, for `export` and for notebooks."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TextIO

import pandas as pd

from prefladder.analysis.tables import Tables
from prefladder.config.ladders import Ladder
from prefladder.errors import UserError, suggest
from prefladder.report.summary import Summary
from prefladder.runs.judge.labeller import unlabelled
from prefladder.runs.store.reader import open_run, read_full_records
from prefladder.study.sweeps import step_number

_INTERNAL_COLUMNS = ["trial", "prompt_hash"]
_STEP_COLUMNS = {"checkpoint": "step", "parent": "parent_step", "child": "child_step"}


def with_steps(table: pd.DataFrame, ladder: Ladder) -> pd.DataFrame:
    """Adds the training step, as a number, for each column that names a checkpoint."""
    steps = {each.name: step_number(each) for each in ladder.checkpoints}
    named = (column for column in _STEP_COLUMNS if column in table)
    return table.assign(
        **{_STEP_COLUMNS[each]: pd.array([*map(steps.get, table[each])], "Int64") for each in named}
    )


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
            part = part if name == "items" else with_steps(part, run.ladder)
            yield part.assign(ladder=run.ladder.name)[
                ["ladder", *part.columns.drop("ladder", errors="ignore")]
            ]
