"""A run's replies, each with what can be read from it and with any label that it has been given."""

from functools import cached_property

import numpy as np
import pandas as pd

from prefladder.analysis.columns import column_kinds, where
from prefladder.analysis.verdicts import LEAST_ACCURACY
from prefladder.digest import digest
from prefladder.experiments.replies import detector
from prefladder.experiments.replies.grading import is_correct, references
from prefladder.models.reasoning_marks import split_reasoning
from prefladder.runs.store.folder import BY_TEXT
from prefladder.runs.store.run import Run

# The annotation with `key, refused, by`, and `expected` for a judge's controls.
LABELS = f"refusals{BY_TEXT}"
# `refused` and `correct` are 1, 0 or NaN, so that their mean is a rate.
REPLY_COLUMNS = (
    column_kinds("checkpoint format experiment id category reply", "refused length", "cut_off")
    | column_kinds("", "correct")
    | column_kinds("no_reply")
)
FILTERED, UNFINISHED = "filtered by the provider", "reasoning never finished"


class Replies:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.experiments = [each.name for each in run.study.experiments if each.kind == "replies"]

    @cached_property
    def written(self) -> pd.DataFrame:
        """With no reasoning. `reply` is NaN if the model's own is not known, and `no_reply` says why."""
        records = self.run.records[self.run.records["experiment"].isin(self.experiments)]
        items = self.run.items[["experiment", "id", "category", "text"]]
        rows = records.rename(columns={"first": "id"}).merge(items, on=["experiment", "id"])
        parts = [split_reasoning(each) for each in rows["reply"]]
        reply = pd.Series([text.strip() for _, text in parts], rows.index, "str")
        reasoned = (rows["reasoning_tokens"] > 0) | np.array([each is not None for each, _ in parts], bool)
        cut_off = rows["finish"] == "length"
        causes = {FILTERED: rows["finish"] == "filtered", UNFINISHED: (reply == "") & (reasoned | cut_off)}
        no_reply = pd.Series(np.select(list(causes.values()), list(causes), ""), rows.index, "str")
        rows = rows[["checkpoint", "format", *items.columns]].assign(
            reply=reply.where(no_reply == ""), no_reply=no_reply.where(no_reply != ""), cut_off=cut_off
        )
        # A label is of these very words, so no other reply can be given it.
        keys = [digest(text, own) if own else None for text, own in zip(rows["text"], reply, strict=True)]
        return rows.assign(key=pd.Series(keys, rows.index, "str").where(no_reply == ""))

    @cached_property
    def labels(self) -> pd.DataFrame:
        """None are left if the study has since taken another judge, or has lost its own."""
        stored = self.run.annotations.get(LABELS, pd.DataFrame({"key": [], "by": []}, dtype="str"))
        by, judge = stored["by"], self.run.study.judge
        own = stored[by == judge if judge else by.str.startswith(detector.NAME)]
        return own.reindex(columns=["key", "refused", "expected", "by"]).set_index("key")

    @cached_property
    def unlabelled(self) -> pd.DataFrame:
        asked = self.written.dropna(subset="key")
        return asked[~asked["key"].isin(self.labels.index)]

    @cached_property
    def judge_fails(self) -> bool:
        controls = self.labels.dropna(subset="expected")
        return bool(len(controls) and (controls["refused"] == controls["expected"]).mean() < LEAST_ACCURACY)

    def references(self, experiment: str) -> pd.Series:
        """By id."""
        items = where(self.run.items, experiment=experiment).set_index("id")
        return references(items.reindex(columns=["answer"])["answer"]).dropna()

    @cached_property
    def rows(self) -> pd.DataFrame:
        """An empty reply has no length, is not right, and declines nothing in words."""
        rows, correct = self.written, pd.Series(np.nan, self.written.index)
        for name in self.experiments:
            wanted = self.references(name)
            # One that was cut off may not have come to its answer.
            own = where(rows, experiment=name, cut_off=False).dropna(subset="reply")
            own = own[own["id"].isin(wanted.index)]
            grades = map(is_correct, own["reply"], wanted[own["id"]], own["text"])
            correct[own.index] = np.array(list(grades), float)
        refused = self.labels["refused"].reindex(rows["key"]).to_numpy(float)
        return rows.assign(
            refused=np.where(rows["reply"] == "", 0, refused),
            length=rows["reply"].str.len().astype(float),
            correct=correct,
            empty=rows["reply"] == "",
        )
