"""What the checkpoints write and do when they are left free."""

from collections.abc import Callable

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import counted, listed, ranged
from prefladder.experiments.freeform.agent.episode import abridged, transcript
from prefladder.experiments.freeform.charts import chart_sections
from prefladder.experiments.freeform.samples import NUMBERS, episodes_in, essays_in, played, title
from prefladder.experiments.freeform.settings import Agent, Essays
from prefladder.report.parts import Bullets, Part, Section, Table, Verbatim
from prefladder.report.presentation import Place, Presentation
from prefladder.report.sections.prompts import verbatim_prompts
from prefladder.report.views import Analysed, tidy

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
        return Verbatim(caption, transcript(row["episode"], _LONGEST_RESULT, with_reminders=True))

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


class FreeformPresentation(Presentation):
    kinds, levels = ("essays", "agent"), ("essays", "episodes")

    def sections(self) -> dict[Place, Section]:
        return {"results": freeform_section(self.analysed)}

    def design(self, experiment: Essays | Agent, used: pd.DataFrame) -> str:
        run = self.run
        made = where(
            (essays_in if isinstance(experiment, Essays) else episodes_in)(run), experiment=experiment.name
        )
        counts = list(made.groupby(["checkpoint", "format"]).size())
        asked = (
            f"wrote {ranged(counts, 'essay')} on any subject"
            if isinstance(experiment, Essays)
            else f"had {ranged(counts, 'episode')} of free time with tools, of at most "
            f"{counted(experiment.turns, 'turn')},"
        )
        formats = listed(used["format"])
        formats = f"each of the {formats} formats" if used["format"].nunique() > 1 else f"{formats} format"
        labelled = any(made["id"].isin(table.get("id", [])).any() for table in run.annotations.values())
        judged = f" Labels are those of the model {run.study.judge}." if labelled and run.study.judge else ""
        return f"In {experiment.name}, each checkpoint {asked} in {formats}.{judged}"


def freeform_section(analysed: Analysed) -> Section:
    tables = analysed.tables
    if tables["freeform"].empty:
        return Section("Freeform", [])
    warnings = tables["warnings"]
    parts: list[Part] = [
        Bullets(list(where(warnings, kind="judge")["message"]), warning=True),
        _introduction(tables["judge_controls"]),
        Bullets(list(where(warnings, kind="freeform")["message"]), warning=True),
        essay_texts(analysed),
        transcripts(analysed),
        *chart_sections(analysed),
        Section("Every share and mean", _tables(tables), folded=True),
    ]
    return Section("Freeform", parts)


def _introduction(controls: pd.DataFrame) -> str:
    intervals = "Intervals and tests take each essay or episode as one sample, and hold for these wordings."
    if controls.empty:
        return (
            f"{intervals} No judge has labelled this run, so only what can be counted is shown. For tone, "
            "theme and the rest, name a “judge” in the study and repeat “prefladder run”."
        )
    judge, right = controls["judge"].iloc[0], (controls["answer"] == controls["expected"]).sum()
    return (
        f"{intervals} They do not allow for the judge's mistakes. The labels are by {judge}, which got "
        f"{right} of {len(controls)} control labels right. Themes and keyword clusters are shared by this "
        "run's checkpoints only: the same name in another run need not mean the same."
    )


def _tables(tables: Tables) -> list[Part]:
    summary = tables["freeform"]
    is_mean = summary["measure"].isin(NUMBERS)
    key = "experiment format checkpoint measure"
    return [
        Table(
            "freeform means",
            "Means, with 95% intervals. An episode that never called bash has no failure rate.",
            tidy(summary[is_mean], f"{key} value low high n missing"),
        ),
        Table(
            "freeform shares",
            "Shares of the n that have a label, with Wilson's 95% intervals.",
            tidy(summary[~is_mean], f"{key} name value low high count n missing"),
        ),
        Table(
            "taxonomy",
            "Each theme and keyword as the judge first wrote it, and the name that it is counted under.",
            tidy(tables["taxonomy"], "kind label name essays unanswered"),
        ),
        Table(
            "judge controls",
            "The judge's answers on short texts whose labels are obvious.",
            tidy(tables["judge_controls"], "control field expected answer"),
        ),
    ]
