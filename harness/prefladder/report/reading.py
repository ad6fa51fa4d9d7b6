"""Run folders as they stood at one moment, analysed once for the terminal and the report alike."""

import time
from collections.abc import Sequence
from pathlib import Path

from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.report.summary import Summary
from prefladder.store.reader import open_run
from prefladder.store.report_stamp import report_inputs


class Reading:
    def __init__(self, folders: Sequence[Path], min_effect: float | None = None) -> None:
        if not folders:
            raise UserError("Give at least one run folder to report on.")
        distinct = list({folder.resolve(): folder for folder in folders}.values())
        # Both are taken first, so that any records which come meanwhile make the report out of date.
        self.began, self.inputs = time.time_ns(), report_inputs(distinct)
        if min_effect is not None:
            # Not the report that `run` would write.
            self.inputs += f" {min_effect}"
        self.runs = [Summary(Tables(open_run(folder), min_effect=min_effect)) for folder in distinct]
