"""What the checkpoints write and do when they are left free."""

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import counted, listed, ranged
from prefladder.kinds.freeform.charts import chart_sections
from prefladder.kinds.freeform.fields import NUMBERS
from prefladder.kinds.freeform.records import episodes_in, essays_in
from prefladder.kinds.freeform.settings import Agent, Essays
from prefladder.kinds.freeform.texts import essay_texts, transcripts
from prefladder.report.parts import Bullets, Part, Section, Table
from prefladder.report.presentation import (
    Place,
    Presentation,
)
from prefladder.report.views import Analysed, tidy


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
