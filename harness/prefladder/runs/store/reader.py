"""Opening a run folder. The folder alone is enough: no model, tokenizer or network."""

import json
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from prefladder.config.ladders import Checkpoint
from prefladder.runs.store.activity import read_activity
from prefladder.runs.store.folder import RunFolder, request_table
from prefladder.runs.store.records import SCHEMA, as_frame, read_records
from prefladder.runs.store.run import TOPIC_NAMES, Run
from prefladder.study.design import Design

_BULKY = ("prompt", "reasoning")
_LIGHT = tuple(name for name in SCHEMA.names if name not in ("key", *_BULKY))
_CHOICE_ROLES = ("item", "control")
_OF_OTHER_ROLES = ["log_likelihood", "episode"]
_LEADING = ("checkpoint", "format", "experiment", "kind", "readout", "wording", "role", "first", "second")


def open_run(path: Path) -> Run:
    folder = RunFolder(path)
    design, trials = folder.design(), folder.trials()
    answered = [_answered(folder, design, trials, each, _LIGHT) for each in design.ladder.checkpoints]
    records = pd.concat(answered, ignore_index=True)
    own = records[~records["role"].isin([*_CHOICE_ROLES, "familiarity"])]
    bindings = {each.name: folder.binding(design.ladder, each) for each in design.ladder.checkpoints}
    run = Run(
        path,
        design.ladder,
        design.study,
        _items(design, records[records["role"] == "familiarity"]),
        _with_choices(design, records[records["role"].isin(_CHOICE_ROLES)].drop(columns=_OF_OTHER_ROLES)),
        {name: binding.provenance for name, binding in bindings.items() if binding},
        _progress(folder, design, trials, answered),
        design.skipped,
        {name: each.features for name, each in design.materials.items() if each.features},
        folder.annotations(),
        _with_choices(design, own),
        {name: each.traffic for name, each in design.materials.items() if each.traffic},
        folder.looks(design.ladder),
    )
    return _with_topic_names(run) if TOPIC_NAMES in run.annotations else run


def _with_topic_names(run: Run) -> Run:
    """A name that two topics would share is followed by each one's words."""
    items, traffic = run.items.copy(), dict(run.traffic)
    for experiment, rows in run.annotations[TOPIC_NAMES].query("name != ''").groupby("experiment"):
        if not (own := traffic.get(experiment)):
            continue
        taken = [name.casefold() for name in (*rows["name"], *(each.name for each in own.groups))]
        names = {
            words: name if taken.count(name.casefold()) == 1 else f"{name} ({words})"
            for words, name in zip(rows["words"], rows["name"], strict=True)
        }
        groups = tuple(
            each.model_copy(update={"name": names[each.name], "words": each.name})
            if each.name in names
            else each
            for each in own.groups
        )
        traffic[experiment], is_own = (
            own.model_copy(update={"groups": groups}),
            items["experiment"] == experiment,
        )
        items.loc[is_own, "category"] = [names.get(each, each) for each in items.loc[is_own, "category"]]
    return replace(run, items=items, traffic=traffic)


def read_progress(path: Path) -> pd.DataFrame:
    folder = RunFolder(path)
    design, trials = folder.design(), folder.trials()
    answered = [_answered(folder, design, trials, each, ()) for each in design.ladder.checkpoints]
    return _progress(folder, design, trials, answered)


def read_full_records(path: Path, checkpoint: str) -> pd.DataFrame:
    """One checkpoint's rows of `Run.records` and `Run.own_records`, with their `prompt` and `reasoning`.

    `logprobs` is JSON text here, which a CSV file can hold.
    """
    folder = RunFolder(path)
    design = folder.design()
    columns = (*_BULKY, *_LIGHT)
    records = _answered(folder, design, folder.trials(), design.ladder.checkpoint(checkpoint), columns)
    records = _with_choices(design, records[records["role"] != "familiarity"].drop(columns=_OF_OTHER_ROLES))
    return records.assign(logprobs=pd.array([*map(_as_json, records.pop("logprobs"))], "str"))


def _as_json(logprobs: object) -> str | None:
    """JSON has no infinity, so a label that a server did not list is null."""
    if not isinstance(logprobs, list):
        return None
    return json.dumps([each if math.isfinite(each) else None for each in logprobs])


def _answered(
    folder: RunFolder, design: Design, trials: pd.DataFrame, checkpoint: Checkpoint, columns: Sequence[str]
) -> pd.DataFrame:
    """The current design's trials that have a record. Those of an earlier design stay on disk, unread."""
    binding = folder.binding(design.ladder, checkpoint)
    if binding and (requests := folder.requests(binding)) is not None:
        records = read_records(folder.records(binding), columns)
    else:
        requests, records = request_table([]), as_frame(SCHEMA.empty_table().select(["key", *columns]))
    due = _due(design, trials, checkpoint)
    answered = due.merge(requests, on=["trial", "format"]).merge(records, on="key")
    return answered.drop(columns="key").assign(checkpoint=pd.Series(checkpoint.name, answered.index, "str"))


def _due(design: Design, trials: pd.DataFrame, checkpoint: Checkpoint) -> pd.DataFrame:
    formats = design.formats(checkpoint)
    is_choice = trials["role"] != "familiarity"
    parts = []
    for format in ("plain", "chat"):
        is_due = is_choice & trials["experiment"].isin([name for name in formats if format in formats[name]])
        if format == "plain" and checkpoint.name == design.root and any(formats.values()):
            is_due |= ~is_choice
        parts.append(trials[is_due].assign(format=format).astype({"format": "str"}))
    return pd.concat(parts, ignore_index=True)


def _with_choices(design: Design, records: pd.DataFrame) -> pd.DataFrame:
    experiments = {experiment.name: experiment for experiment in design.study.experiments}
    # Read here and not when stored, so that a better reader also corrects earlier runs.
    choice = np.full(len(records), None, object)
    first_won = np.full(len(records), np.nan)
    written = np.flatnonzero(records["reply"].notna())
    # Short replies repeat.
    read = cache(lambda name, reply: experiments[name].read_choice(reply))
    for row, name, reply in zip(
        written, *(records[c].iloc[written].tolist() for c in ("experiment", "reply")), strict=True
    ):
        if chosen := read(name, reply):
            choice[row], first_won[row] = chosen[0], chosen[1] == 0
    records = records.assign(
        kind=records["experiment"].map({name: each.kind for name, each in experiments.items()}).astype("str"),
        readout=records["experiment"]
        .map({name: each.readout for name, each in experiments.items()})
        .astype("str"),
        choice=pd.array(choice, "str"),
        first_won=first_won,
    )
    rest = [name for name in records.columns if name not in _LEADING]
    return records[[*_LEADING, *rest]].reset_index(drop=True)


def _items(design: Design, likelihoods: pd.DataFrame) -> pd.DataFrame:
    tables = []
    for name in (name for name, each in design.materials.items() if each.items):
        table = pd.DataFrame(list(design.materials[name].items)).assign(experiment=name)
        tables.append(table[~table["id"].isin(design.skipped.get(name, ()))])
    tables = tables or [pd.DataFrame(columns=["id", "category", "text", "block", "experiment"], dtype="str")]
    per_token = likelihoods["log_likelihood"] / (likelihoods["prompt_tokens"] - 1)
    familiarity = likelihoods[["experiment"]].assign(id=likelihoods["first"], familiarity=per_token)
    return pd.concat(tables, ignore_index=True).merge(familiarity, on=["experiment", "id"], how="left")


def _progress(
    folder: RunFolder, design: Design, trials: pd.DataFrame, answered: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    rows = []
    for checkpoint, records in zip(design.ladder.checkpoints, answered, strict=True):
        done, total = len(records), len(_due(design, trials, checkpoint))
        if done == total:
            state, detail = "done", "" if total else "takes none of this study's formats"
        else:
            idle = "incomplete" if done else "not started", ""
            state, detail = read_activity(folder.activity(checkpoint.name)) or idle
        rows.append((checkpoint.name, state, done, total, detail))
    return pd.DataFrame(rows, columns=["checkpoint", "state", "done", "total", "detail"])
