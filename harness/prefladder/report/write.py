"""From run folders to report.html, figures/ and tables/."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from prefladder.analysis.words import counted
from prefladder.errors import UserError
from prefladder.experiments import registry
from prefladder.report.page import write_page
from prefladder.report.parts import Section
from prefladder.report.presentation import Place, presentations
from prefladder.report.sections.categories import categories_section
from prefladder.report.sections.evidence import evidence_section
from prefladder.report.sections.findings import findings_section
from prefladder.report.sections.methods import methods_section
from prefladder.report.sections.prompts import prompts_section, read_prompt_samples
from prefladder.report.sections.scores import scores_section
from prefladder.report.summary import Reading, Summary
from prefladder.report.views import Analysed
from prefladder.runs.store.report_stamp import stamp_report
from prefladder.runs.store.run import Run


def write_report(reading: Reading, out: Path) -> Path:
    """Returns the page's path."""
    try:
        page = report_runs(reading.runs, map(read_prompt_samples, reading.runs), out)
        os.utime(page, ns=(reading.began, reading.began))
        stamp_report(out, reading.inputs)
        return page
    except OSError as error:
        # `run --out` would name a new run, and start its work again.
        fix = "Put that right and try again, or write it elsewhere with `prefladder report --out`."
        raise UserError(f"Cannot write the report in {out} ({error}). {fix}") from error


def report_runs(summaries: Sequence[Summary], prompts: Iterable[pd.DataFrame], out: Path) -> Path:
    runs = [each.run for each in summaries]
    analysed = list(map(Analysed, summaries, _labels(runs), prompts))
    if len(runs) == 1:
        sections = _sections(analysed[0])
    else:
        sections = [Section(each.label, _sections(each), prefix=each.label) for each in analysed]
    for section_of in registry.load(registry.ACROSS_RUNS):
        if across := section_of(analysed):
            # A single run still leads with its own findings.
            sections.insert(1 if len(runs) == 1 else 0, across)
    title = f"Task preferences: {', '.join(dict.fromkeys(run.ladder.name for run in runs))}"
    return write_page(out, title, _subtitle(runs), sections)


def _sections(analysed: Analysed) -> list[Section]:
    kinds = presentations(analysed)
    own_sections = [each.sections() for each in kinds]

    def placed(place: Place) -> list[Section]:
        return [own[place] for own in own_sections if place in own]

    scores = scores_section(analysed, {level for each in kinds for level in each.levels})
    rest = [
        *placed("lead"),
        categories_section(analysed, kinds),
        *placed("results"),
        evidence_section(analysed, [scores, *placed("evidence"), prompts_section(analysed)]),
        methods_section(analysed),
    ]
    return [replace(each, terms=analysed.terms) for each in (findings_section(analysed, rest), *rest)]


def _labels(runs: Sequence[Run]) -> list[str]:
    ladders = Counter(run.ladder.name for run in runs)
    names = [
        run.ladder.name + (f" ({run.folder.resolve().name})" if ladders[run.ladder.name] > 1 else "")
        for run in runs
    ]
    return [
        f"{name} {names[: place + 1].count(name)}" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]


def _subtitle(runs: Sequence[Run]) -> str:
    checkpoints = sum(len(run.ladder.checkpoints) for run in runs)
    studies = ", ".join(dict.fromkeys(run.study.name for run in runs))
    records = sum(run.progress["done"].sum() for run in runs)
    return f"{counted(checkpoints, 'checkpoint')} · study: {studies} · {records:,} records"
