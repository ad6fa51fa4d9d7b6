"""Whether two checkpoints were run alike: what rules out a claim, and what a reader must know.

`run` refuses what the files give away. This finds what only the records show, and serves older folders.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from prefladder.analysis.columns import Row
from prefladder.analysis.steps import Step
from prefladder.errors import abridge
from prefladder.runs.store.run import Run

_SETTINGS = {"backend": "back end", "dtype": "dtype", "quantize": "quantisation", "adds_bos": "BOS token"}


def run_warnings(run: Run, steps: Sequence[Step], used: pd.DataFrame) -> Iterator[Row]:
    """`used` has each checkpoint's experiments, formats and library versions."""
    seen = used[["checkpoint", "versions"]].drop_duplicates().dropna()
    versions = {name: sorted(rows["versions"]) for name, rows in seen.groupby("checkpoint", sort=False)}
    yield from _checkpoints(run, versions)
    answered = used.groupby(["experiment", "format"])["checkpoint"].unique()
    for step in steps:
        formats = {shown_as for (_, shown_as), names in answered.items() if set(step) <= set(names)}
        for kind, message in _settings(run, step, formats, versions) if formats else ():
            yield {"kind": kind, "parent": step[0], "checkpoint": step[1], "message": message}


def _checkpoints(run: Run, versions: dict[str, list[str]]) -> Iterator[Row]:
    label = run.ladder.label
    for row in run.progress[run.progress["state"] != "done"].itertuples():
        cause = f": {row.detail.rstrip('.')}" if isinstance(row.detail, str) and row.detail else ""
        message = f"{label(row.checkpoint)} has {row.done:,} of {row.total:,} records ({row.state}{cause})."
        yield {"kind": "incomplete", "checkpoint": row.checkpoint, "message": message}
    for name, used in versions.items():
        if len(used) > 1:
            message = f"{label(name)} was run with more than one set of libraries: {'; '.join(used)}."
            yield {"kind": "mixed_versions", "checkpoint": name, "message": message}
    for experiment, ids in run.skipped.items():
        if ids:
            message = f"{experiment}: left out of every stage as too long: {abridge(ids)}."
            yield {"kind": "skipped", "experiment": experiment, "message": message}


def _settings(
    run: Run, step: Step, formats: set[str], versions: dict[str, list[str]]
) -> Iterator[tuple[str, str]]:
    differ = " and ".join(map(run.ladder.label, step)) + " differ in"
    if set(step) <= set(run.provenance):
        one, other = (run.provenance[name] for name in step)
        for setting, label in _SETTINGS.items():
            before, after = getattr(one, setting), getattr(other, setting)
            if before != after:
                yield setting, f"{differ} {label}: {before or 'none'} against {after or 'none'}."
        if one.tokenizer_hash and other.tokenizer_hash and one.tokenizer_hash != other.tokenizer_hash:
            yield "tokenizer", f"{differ} tokenizer, so the same text reaches them as different tokens."
        if "chat" in formats and one.template_hash != other.template_hash:
            yield "template", f"{differ} chat template. Set 'chat_template_from' to use one for both."
    before, after = ("; ".join(versions.get(name, ["unknown"])) for name in step)
    if before != after:
        yield "versions", f"{differ} library versions: {before} against {after}."


# Less than 0.02 Elo, and more than float32's rounding in batches of another shape.
_SAME_LOG_ODDS = 1e-4
# Two models can agree on a few answers, as when both always say "A".
_TELLING_ANSWERS = 20
# A provider names its precision even where nothing was quantised.
_UNQUANTISED = (None, "fp32", "fp16", "bf16")


def obstacle(run: Run, before: str, after: str) -> str | None:
    """The reason, with its fix, or None. An arm's seed is also ruled out if it repeats an earlier seed."""
    ladder, label = run.ladder, run.ladder.label
    start, end = ladder.checkpoint(before), ladder.checkpoint(after)
    no_claim = f"so no change from {label(before)} to {label(after)} is tested"
    if {before, after} <= run.provenance.keys() and not ladder.compares_quantisation(start, end):
        one, other = (_quantisation(run, name) for name in (before, after))
        if one != other:
            return (
                f"{label(before)} and {label(after)} differ in quantisation ({one} against {other}), "
                f"{no_claim}. Run both in one way. If that difference is what you want to measure, "
                f"give {after} 'differs_in: quantisation'."
            )
    last_steps = {each.sweep or each.name: each for each in ladder.checkpoints[: ladder.names.index(after)]}
    seeds = [each for each in last_steps.values() if each.is_seed_beside(end)]
    for twin in (start, *seeds):
        if ladder.should_differ(twin, end) and _have_the_same_records(run, twin.name, after):
            null = "" if twin in seeds else f" If it is meant as a null, give {after} 'differs_in: nothing'."
            return (
                f"{label(twin.name)} and {label(after)} gave identical records, {no_claim}. "
                f"Check that the ladder names the trained weights for each.{null}"
            )
    return None


def _quantisation(run: Run, name: str) -> str:
    made = run.provenance[name]
    return made.stored_quantization or ("none" if made.quantize in _UNQUANTISED else str(made.quantize))


def _have_the_same_records(run: Run, *names: str) -> bool:
    both = pd.merge(*(_answers(run, name) for name in names), on=["format", "trial"])
    one, other = (both[f"log_odds_{side}"].to_numpy(float) for side in "xy")
    if both.empty or not np.allclose(one, other, rtol=0, atol=_SAME_LOG_ODDS, equal_nan=True):
        return False
    if not both["reply_x"].equals(both["reply_y"]):
        return False
    share_a_folder = len({run.provenance[name].digest for name in names}) == 1
    return share_a_folder or len(both[["log_odds_x", "reply_x"]].drop_duplicates()) >= _TELLING_ANSWERS


def _answers(run: Run, name: str) -> pd.DataFrame:
    tables = (each for each in (run.records, run.own_records) if "checkpoint" in each)
    columns = ["format", "trial", "log_odds", "reply"]
    return pd.concat(each.reindex(columns=columns)[each["checkpoint"] == name] for each in tables)
