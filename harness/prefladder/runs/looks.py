"""Noting, before it is scored, that a step is the latest of its sweep, and whether training has ended."""

import json
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.runs.store.folder import RunFolder
from prefladder.study.sweeps import by_sweep, step_number

# Training is over once it has been quiet for this many times its longest wait between two saves.
_QUIET_GAPS = 3
_DAY_SECONDS = 24 * 3600


def note_looks(folder: RunFolder, ladder: Ladder, has_ended: bool = False) -> None:
    """`has_ended` is for a caller that has been told so."""
    noted = folder.looks(ladder)
    for steps in by_sweep(ladder).values():
        name = steps[-1].name
        if not noted.get(name) and (ended := has_ended or _has_ended(steps)) != noted.get(name):
            folder.save_look(name, ended)


def _has_ended(steps: list[Checkpoint]) -> bool:
    last = steps[-1].saved_as
    # A repository on the Hub is taken to be whole, and a last step with no number is a final save.
    if not last.is_absolute() or step_number(steps[-1]) is None:
        return True
    times = []
    for each in steps:
        with suppress(OSError):
            times.append(each.saved_as.stat().st_mtime)
    if (is_last := is_last_step(last)) or not times:
        return bool(is_last)
    # A trainer that has steps left may be waiting in a queue, and one save says nothing of its pace.
    least = _DAY_SECONDS if is_last is False or len(times) == 1 else 0
    return bool(time.time() - max(times) > max(least, _QUIET_GAPS * np.diff(sorted(times)).max(initial=0)))


def is_last_step(step: Path) -> bool | None:
    """By the state that transformers' Trainer saves, if it is there."""
    try:
        state = json.loads((step / "trainer_state.json").read_bytes())
        control = state.get("stateful_callbacks", {}).get("TrainerControl", {}).get("args", {})
        return bool(control.get("should_training_stop") or state["global_step"] >= state["max_steps"] > 0)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
