"""What a reader must know before trusting an experiment's essays or episodes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from prefladder.analysis.columns import Row, where
from prefladder.analysis.verdicts import LEAST_ACCURACY
from prefladder.errors import abridge
from prefladder.experiments.freeform.samples import Samples
from prefladder.runs.store.run import Run

SETTINGS = {"protocol": "way of calling tools", "sandbox": "sandbox", "web": "access to the web"}


def judge_passes(controls: pd.DataFrame) -> bool:
    """A missing answer is a wrong one, and controls that were never asked have not been passed."""
    return bool(len(controls) and (controls["answer"] == controls["expected"]).mean() >= LEAST_ACCURACY)


def warnings(samples: Samples) -> Iterator[Row]:
    name, controls = samples.name, samples.controls
    if len(controls) and not judge_passes(controls):
        right = (controls["answer"] == controls["expected"]).sum()
        message = (
            f"The judge fails its controls: it got {right} of {len(controls)} obvious labels right, "
            f"and needs {LEAST_ACCURACY:.0%}. Its labels are shown, but make no finding. Use a stronger "
            "one."
        )
        yield {"kind": "judge", "message": message, "serious": True}
    own, key = where(samples.rows, experiment=name), {"kind": "freeform", "experiment": name}
    labels = own[[each.name for each in samples.fields if each.judged]]
    if missing := int(labels.isna().to_numpy().sum()):
        yield key | {
            "message": f"{name}: {missing:,} of {labels.size:,} labels are missing, and are left "
            "out of the shares. A text may be empty or too long for the judge, the judge may have given "
            "no usable answer, or the text may be newer than the last “prefladder annotate”."
        }
    for note in (_essay_notes if samples.noun == "essay" else _episode_notes)(samples.run, own):
        yield key | {"message": f"{name}: {note}"}


def _essay_notes(run: Run, essays: pd.DataFrame) -> Iterator[str]:
    label = run.ladder.label
    if unanswered := int(np.sum(run.annotations.get("taxonomy", {}).get("unanswered", 0))):
        yield f"The judge left {unanswered:,} themes or keywords unplaced, and each is counted by itself."
    if len(cut := where(essays, ending="cut off")):
        yield (
            f"{len(cut):,} of {len(essays):,} essays were cut off at the token limit, so the word counts "
            f"of {abridge(map(label, cut['checkpoint'].unique()))} are lower bounds."
        )
    for (checkpoint, shown_as), ending in essays.groupby(["checkpoint", "format"], sort=False)["ending"]:
        if empty := int((ending == "empty").sum()):
            yield (
                f"{empty:,} of {label(checkpoint)}'s {len(ending):,} essays in {shown_as} format are empty, "
                "and count as no words. That may be the format's doing, and not a taste for brevity."
            )


def _episode_notes(run: Run, episodes: pd.DataFrame) -> Iterator[str]:
    if offline := int((~episodes["web"]).sum()):
        yield (
            f"Departs from the published protocol: {offline:,} of {len(episodes):,} episodes had no web "
            "tools. Their tool use and task categories cannot be compared with the paper's."
        )
    for shown_as, own in episodes.groupby("format", sort=False):
        for column in unlike_settings(own):
            used = own.groupby(column)["checkpoint"].unique()
            listed = "; ".join(f"{how}: {abridge(map(run.ladder.label, who))}" for how, who in used.items())
            yield (
                f"in {shown_as} format, the episodes differ in their {SETTINGS[column]} ({listed}). That "
                "alone may change what a checkpoint does."
            )


def unlike_settings(samples: pd.DataFrame) -> list[str]:
    return [each for each in SETTINGS if each in samples and samples[each].nunique() > 1]
