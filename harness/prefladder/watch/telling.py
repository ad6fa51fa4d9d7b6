"""After each step: its labels, its line, any new finding, the dashboards and the report."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from prefladder.analysis.words import counted
from prefladder.models.backends.settings import RunSettings
from prefladder.progress import notice
from prefladder.report.summary import CHANGES, Entry, Reading
from prefladder.report.write import write_report
from prefladder.runs import workflow
from prefladder.runs.failures import describe
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.report_stamp import report_is_current
from prefladder.tracking import Trackers

# The report takes longer as the sweep grows. While steps are waiting, it gets this share of the time.
_REPORTING_SHARE = 0.1


class Teller:
    def __init__(
        self, out: Path, settings: RunSettings, trackers: Trackers, say: Callable[[str], None]
    ) -> None:
        self._out, self._settings, self._trackers, self._say = out, settings, trackers, say
        self._reading: Reading | None = None
        self._told: set[object] = set()
        self._next_report = 0.0
        self.is_labelled = True

    def tell(self, scored: str | None = None) -> None:
        """`scored` begins the line of a checkpoint that has just been finished."""
        if RunFolder(self._out).design().annotates:
            self.is_labelled = workflow.label(self._out, self._settings)
        self._reading = None
        try:
            self._reading = Reading([self._out])
            (summary,) = self._reading.runs
            self._trackers.log(summary)
            changes = [
                e
                for group in summary.groups(len(summary.findings))
                if group.title == CHANGES
                for e in group.entries
            ]
            self._announce(scored, changes)
        except Exception as error:  # The next step may be deleted before anyone mends this.
            notice(f"The steps so far could not be compared: {describe(error)}")
        if time.monotonic() >= self._next_report:
            self.report()

    def _announce(self, scored: str | None, changes: Sequence[Entry]) -> None:
        if scored:
            self._say(f"{scored}; {counted(len(changes), 'finding') if changes else 'no finding'} so far.")
        for entry in changes:
            own = entry.finding
            if (what := (own.heading, own.name, own.value > 0)) not in self._told:
                self._told.add(what)
                self._say(f"  New: {entry.sentence} {entry.amount[0]} ({entry.amount[1]}). {own.trust}.")

    def report(self) -> None:
        reading, self._reading, started = self._reading, None, time.monotonic()
        try:
            if reading and not report_is_current(self._out):
                write_report(reading, self._out)
        except Exception as error:
            notice(f"The report could not be updated: {describe(error)}")
        self._next_report = started + (time.monotonic() - started) / _REPORTING_SHARE
