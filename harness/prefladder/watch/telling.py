"""Bringing the labels, the dashboards, the findings and the report up to date with the records."""

import time
from collections.abc import Callable
from pathlib import Path

from prefladder.models.backends.settings import RunSettings
from prefladder.progress import notice
from prefladder.report.summary import CHANGES, Reading, Summary
from prefladder.report.write import write_report
from prefladder.runs import workflow
from prefladder.runs.failures import describe
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.report_stamp import report_is_current
from prefladder.tracking import Trackers

# An update reads every step, so it takes longer as the sweep grows. While steps are waiting to be scored,
# and may be deleted, updates get only this share of the time.
_SHARE = 0.2


class Teller:
    def __init__(
        self, out: Path, settings: RunSettings, trackers: Trackers, say: Callable[[str], None]
    ) -> None:
        self._out, self._settings, self._trackers, self.say = out, settings, trackers, say
        self._told: set[object] = set()
        self._next_update = 0.0
        self.is_labelled = True

    @property
    def is_overdue(self) -> bool:
        return time.monotonic() >= self._next_update

    def label(self) -> None:
        if RunFolder(self._out).design().annotates:
            self.is_labelled = workflow.label(self._out, self._settings)

    def update(self) -> None:
        started = time.monotonic()
        self.label()
        try:
            reading = Reading([self._out])
            self._trackers.log(reading.runs[0])
            self._announce(reading.runs[0])
            if not report_is_current(self._out):
                write_report(reading, self._out)
        except Exception as error:  # Further steps may be deleted before anyone could mend this.
            notice(f"The report could not be updated: {describe(error)}")
        self._next_update = started + (time.monotonic() - started) / _SHARE

    def _announce(self, summary: Summary) -> None:
        groups = summary.groups(len(summary.findings))
        for entry in (each for group in groups if group.title == CHANGES for each in group.entries):
            own = entry.finding
            if (what := (own.heading, own.name, own.value > 0)) not in self._told:
                self._told.add(what)
                self.say(f"Finding: {entry.sentence} {entry.amount[0]} ({entry.amount[1]}). {own.trust}.")
