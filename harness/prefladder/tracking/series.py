"""What leaves the machine: the curve's numbers under their names, and the findings' sentences."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.steps import trainings
from prefladder.analysis.topics import topic_rows
from prefladder.analysis.words import system_words
from prefladder.atomic import write_text
from prefladder.digest import digest
from prefladder.progress import notice
from prefladder.report.summary import Summary
from prefladder.runs.store.run import Run
from prefladder.tracking.journal import Journal, Row, safe

# A longer name may be a sentence of a prompt.
_MOST_WORDS, _MOST_CHARACTERS = 5, 60
_MOST_FINDINGS = 20
_SUFFIXES = {"value": "", "low": "_low", "high": "_high"}


def update_journals(out: Path, summary: Summary, with_prompts: bool) -> list[Journal]:
    """One for each training run, so that seeds can be laid over each other. Any other ladder has one."""
    run, journals = summary.run, []
    finished = set(where(run.progress, state="done")["checkpoint"])
    stand_ins = {} if with_prompts else _stand_ins(run)
    texts = {"findings": _findings(summary, stand_ins, with_prompts)}
    if with_prompts and run.traffic:
        texts["topics"] = "\n\n".join(f"{each['name']}:\n{each['central']}" for each in topic_rows(run))
    curve = summary.tables["curve"].dropna(subset="step")
    for sweep, steps in (trainings(run.ladder) or {"findings": dict.fromkeys(run.ladder.names)}).items():
        # Apart, so that text which was once asked for is never sent unasked.
        path = out / "tracking" / f"{digest(sweep, with_prompts)}.json"
        journal, rows = Journal(name=safe(sweep)), where(curve, sweep=sweep)
        with suppress(FileNotFoundError, ValueError):
            journal = Journal.model_validate_json(path.read_bytes())
        points = dict(_points(journal, rows, stand_ins))
        held = {(row.step, tag): value for row in journal.rows for tag, value in row.values.items()}
        if any(not math.isclose(points.get(key, was), was, abs_tol=1e-6) for key, was in held.items()):
            notice(f"Points of {sweep} that were logged have changed, so it gets a new tracker run.")
            journal, held = Journal(name=journal.name, tags=journal.tags), {}
        new: dict[int, Row] = {}
        for step, tag in sorted(points.keys() - held.keys()):
            (new.get(step) or new.setdefault(step, Row(step=step))).values[tag] = points[step, tag]
        said = {tag: text for row in journal.rows for tag, text in row.texts.items()}
        if list(steps)[-1] in finished and (news := dict(texts.items() - said.items())):
            last = max(each or 0 for each in steps.values())
            new.setdefault(last, Row(step=last)).texts = news
        if new:
            journal.rows += new.values()
            write_text(path, journal.model_dump_json())
        journals += [journal] * bool(journal.rows)
    return journals


def _points(
    journal: Journal, rows: pd.DataFrame, stand_ins: dict[str, str]
) -> Iterator[tuple[tuple[int, str], float]]:
    for row in rows.itertuples():
        for column, suffix in _SUFFIXES.items():
            if math.isfinite(value := getattr(row, column)):
                parts = f"{row.experiment}_{row.format}", f"{row.level}_{row.statistic}{suffix}"
                yield (int(row.step), journal.tag(*parts, stand_ins.get(row.name, row.name))), value


def _stand_ins(run: Run) -> dict[str, str]:
    """For the names that may give a prompt away. A theme is named from a few prompts, or by a whole one."""
    groups = {each.name: each for traffic in run.traffic.values() for each in traffic.groups}
    counts, found = Counter[str](), {}
    for name, group in groups.items():
        sort = "theme" if group.origin == "named" else group.origin
        counts[sort] += 1
        if group.is_theme or len(name.split()) > _MOST_WORDS or len(name) > _MOST_CHARACTERS:
            found[name] = f"{sort} #{counts[sort]}"
    return found


def _findings(summary: Summary, stand_ins: dict[str, str], with_prompts: bool) -> str:
    """Those of the first screen. Its cautions stay behind, since they may quote an error or an item."""
    run, lines = summary.run, [summary.reason.verdict] if summary.reason else []
    for group in summary.groups(_MOST_FINDINGS):
        lines += [f"{group.title}:"] * bool(group.entries)
        lines += [f"- {e.sentence} {e.amount[0]} ({e.amount[1]}). {e.finding.trust}." for e in group.entries]
    text = "\n".join([*lines, *where(summary.tables["warnings"], kind="looks")["message"]])
    for name in sorted(stand_ins, key=len, reverse=True):
        text = text.replace(f"“{name}”", f"“{stand_ins[name]}”")
    for each in run.study.experiments:
        if run.system_of(each) and not with_prompts:
            text = text.replace(system_words(run, each.name), f"the system prompt of {each.name}")
    return text
