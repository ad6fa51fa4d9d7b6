"""Essays and transcripts to read, each with its labels."""

from collections.abc import Callable

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.kinds.freeform.agent.transcript import abridged, transcript
from prefladder.kinds.freeform.fields import title
from prefladder.kinds.freeform.samples import played
from prefladder.report.parts import Section, Verbatim
from prefladder.report.sections.prompts import verbatim_prompts
from prefladder.report.views import Analysed

# These keep the page to a few megabytes.
_MOST_TEXTS, _LONGEST_ESSAY, _LONGEST_RESULT = 240, 20_000, 1500


def essay_texts(analysed: Analysed) -> Section:
    def show(row: pd.Series) -> Verbatim:
        caption = _caption(row, "wording sample words ending form tone theme keywords")
        return Verbatim(caption, "" if pd.isna(row["text"]) else abridged(row["text"], _LONGEST_ESSAY))

    return _folds(analysed, "The essays", "essays", analysed.tables["essays"], show)


def transcripts(analysed: Analysed) -> Section:
    def show(row: pd.Series) -> Verbatim:
        caption = _caption(row, "wording sample turns exit protocol sandbox category summary")
        return Verbatim(caption, transcript(row["episode"], _LONGEST_RESULT))

    episodes = analysed.tables["episodes"].assign(episode=pd.Series(played(analysed.run), dtype=object))
    return _folds(analysed, "The transcripts", "turns", episodes, show)


def _folds(
    analysed: Analysed, heading: str, table: str, rows: pd.DataFrame, show: Callable[[pd.Series], Verbatim]
) -> Section:
    groups = rows.groupby(["experiment", "format", "checkpoint"], sort=False)
    most, ladder, folds = max(1, _MOST_TEXTS // max(groups.ngroups, 1)), analysed.run.ladder, []
    for (experiment, shown_as, checkpoint), own in groups:
        name = f"{ladder.label(checkpoint)} ({experiment}, {shown_as} format)"
        name += f": the first {most} of {len(own)}" if len(own) > most else ""
        prompts = verbatim_prompts(where(analysed.prompts, experiment=experiment, format=shown_as), ladder)
        texts = [show(row) for _, row in own.head(most).iterrows()]
        folds.append(Section(name, [*prompts, *texts], folded=True))
    note = f"“prefladder export --table {table}” prints them all, in full, with every label." if folds else ""
    return Section(heading, [*folds, note])


def _caption(row: pd.Series, columns: str) -> str:
    return " · ".join(f"{title(name)}: {value}" for name, value in row[columns.split()].dropna().items())
