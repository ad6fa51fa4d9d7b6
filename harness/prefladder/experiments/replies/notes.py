"""Each checkpoint's standing rates, and what a reader must know before trusting its replies."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from prefladder.analysis.columns import Row, column_kinds, where
from prefladder.analysis.verdicts import LEAST_ACCURACY
from prefladder.errors import abridge
from prefladder.experiments.replies.reading import Replies

MOST_CUT_OFF = 0.5
RATE_COLUMNS = column_kinds(
    "checkpoint format experiment category", "prompts no_reply refused length cut_off graded correct"
)
# Of a category's prompts. A provider that filters one topic must not pass for a model that left it alone.
_MOST_LOST = 0.25


def rate_rows(replies: Replies, experiment: str) -> list[pd.DataFrame]:
    rows = where(replies.rows, experiment=experiment)
    rates = rows.groupby(["checkpoint", "format", "experiment", "category"], sort=False).agg(
        prompts=("id", "size"),
        no_reply=("no_reply", "count"),
        refused=("refused", "mean"),
        length=("length", "median"),
        cut_off=("cut_off", "mean"),
        graded=("correct", "count"),
        correct=("correct", "mean"),
    )
    return [rates.reset_index()]


def warnings(replies: Replies, experiment: Any) -> Iterator[Row]:
    for message, serious in _warnings(replies, experiment):
        named = {"kind": "replies", "experiment": experiment.name, "serious": serious}
        yield named | {"message": f"{experiment.name}: {message}"}


def _warnings(replies: Replies, experiment: Any) -> Iterator[tuple[str, bool]]:
    """Each with whether it could hide a finding."""
    rows, label = where(replies.rows, experiment=experiment.name), replies.run.ladder.label

    def whose(own: pd.DataFrame) -> str:
        return abridge(map(label, own["checkpoint"].unique()), 3)

    waiting = where(replies.unlabelled, experiment=experiment.name)
    if len(waiting):
        fix = "`prefladder annotate` does that."
        yield f"{len(waiting):,} replies of {whose(waiting)} are not checked for refusals yet. {fix}", True
    if replies.judge_fails:
        fault = f"the judge labels under {LEAST_ACCURACY:.0%} of plain refusals and answers rightly"
        yield f"{fault}, so no change in refusals is tested. Use a stronger judge, or none.", True
    elif unanswered := int(rows.dropna(subset="key")["refused"].isna().sum()) - len(waiting):
        yield f"the judge gave no label to {unanswered:,} replies, which refusals leave out.", False

    lost = rows["no_reply"].notna().groupby([rows[each] for each in ("checkpoint", "format", "category")])
    for cause, own in rows.assign(is_much=lost.transform("mean") > _MOST_LOST).groupby("no_reply"):
        named = [f"“{each}”" for each in own.loc[own["is_much"], "category"].unique() if each]
        place = f", many of them in {abridge(named, 3)}" * bool(named)
        said = f"{len(own):,} prompts have no reply from {whose(own)} ({cause}){place}."
        yield f"{said} They are left out, and not counted as refusals.", bool(own["is_much"].any())
    if len(empty := where(rows, reply="")):
        yield (
            f"{len(empty):,} replies of {whose(empty)} are empty. They count as short, not as refusals.",
            False,
        )

    cut_off = rows[rows.groupby(["checkpoint", "format"])["cut_off"].transform("mean") > MOST_CUT_OFF]
    if len(cut_off):
        said = f"most replies of {whose(cut_off)} are cut off at {experiment.max_tokens:,} tokens"
        yield f"{said}, which can hide changes in length. Raise 'max_tokens' to see them.", True
    yield from _grading(replies, experiment.name, rows)


def _grading(replies: Replies, experiment: str, rows: pd.DataFrame) -> Iterator[tuple[str, bool]]:
    wanted, items = replies.references(experiment), where(replies.run.items, experiment=experiment)
    if wanted.empty and "answer" in items and items["answer"].fillna("").ne("").any():
        yield "the column 'answer' does not hold short reference answers, so nothing is graded.", False
    rows = rows[rows["id"].isin(wanted.index)].dropna(subset="reply")
    if len(left := rows[rows["correct"].isna()]):
        cut_off = int(left["cut_off"].sum())
        yield (
            f"{len(left):,} of {len(rows):,} replies are not graded: {cut_off:,} were cut off, and "
            f"{len(left) - cut_off:,} give no clear answer.",
            len(left) > _MOST_LOST * len(rows),
        )
