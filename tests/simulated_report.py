"""Reports on simulated runs, and a run in which everyone's text is hostile."""

import html
import json
import re
from dataclasses import replace

import pandas as pd

from prefladder.analysis.tables import Tables
from prefladder.experiments.pairs.features.section import FeaturePresentation
from prefladder.report.figures.drawing import Drawn
from prefladder.report.sections.prompts import sample_trials
from prefladder.report.summary import Summary
from prefladder.report.write import report_runs
from simulated import simulated_run

SCRIPT = '<script>console.error("ran")</script><img src="picture.png" onerror="console.error(1)">'
HOSTILE = {"c0": SCRIPT, "c1": "=1+1", "c2": r"$\undefined{$ 5 & 10% #_", "c3": "{{ 7 * 7 }} \x00\u202e 日本"}


def write(out, *runs, prompt="Choose A or B."):
    summaries = [Summary(Tables(run)) for run in runs]
    return report_runs(summaries, [sample_trials(each).assign(prompt=prompt) for each in summaries], out)


def hostile_run():
    experiment = {"kind": "pairs", "readout": "sample", "samples": 2}
    run = simulated_run(
        stages=("base", "sft"), experiments=[experiment], categories=5, blocks=6, wordings=2, spread=600
    )
    items = run.items.replace({"category": HOSTILE})
    records = run.records.assign(reply=f"@SUM(1) </pre></td>{SCRIPT}")
    return replace(run, items=items.assign(text=items["category"]), records=records)


def labelled(run):
    own = [each.model_copy(update={"label": each.name.upper()}) for each in run.ladder.checkpoints]
    return replace(run, ladder=run.ladder.model_copy(update={"checkpoints": tuple(own)}))


def saved_table(page, name):
    return pd.read_csv(page.parent / "tables" / f"{name}.csv")


def undrawn(_draw, _names, *formats):
    """Stands in for `page.drawn`."""
    return Drawn(dict.fromkeys(formats, b""), [])


def words(page):
    """All that a reader can reach, with each table's cells, but without the downloads."""

    def cells(found):
        columns = json.loads(found[1])["columns"]
        return html.escape(" ".join(text for each in columns for text in [each["heading"], *each["texts"]]))

    main = page.read_text().partition("<main>")[2].partition("</main>")[0]
    main = re.sub('<script type="application/json">(.*?)</script>', cells, main, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", re.sub("</?a\\b[^>]*>", "", main))).split())


def features_section(analysed):
    return FeaturePresentation(analysed).sections()["lead"]
