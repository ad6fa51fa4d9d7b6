"""What a trainer has saved so far. Looking is cheap, since only a step that has changed is read."""

import time
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from prefladder.errors import UserError
from prefladder.models.backends.weight_files import NESTED_ADAPTER, listing
from prefladder.models.weights.sources import matching
from prefladder.study.sweeps import unfinished

# Each weight file's size, and the times at which its content and its inode were changed.
Stamp = dict[Path, tuple[int, int, int]]

# transformers writes this last. Another trainer's step has to rest a while, as a tokenizer may yet follow.
_STATE, SETTLING_SECONDS = "trainer_state.json", 15
_BEING_SAVED = "it is being saved"
_WEIGHTS = "*model*.safetensors", "*model*.bin", "*.index.json", "config.json", "adapter_config.json"


def stamp(folder: Path) -> Stamp:
    """It changes when the weights are written again, and is empty once they are deleted."""
    with suppress(OSError):
        places = folder, folder / NESTED_ADAPTER
        files = {at / name: (at / name).stat() for at in places for name in matching(listing(at), _WEIGHTS)}
        return {path: (each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in files.items()}
    return {}


def saved_at(saved: Stamp) -> float:
    return max((modified for _, modified, _ in saved.values()), default=0) / 1e9


def fault(step: Path) -> str | None:
    """Why it cannot be scored yet."""
    try:
        state = step / _STATE
        if not (state.exists() and state.stat().st_mtime_ns / 1e9 >= saved_at(stamp(step))):
            changed = max(each.stat().st_mtime for each in (step, *step.glob("*")))
            if abs(time.time() - changed) < SETTLING_SECONDS:
                return _BEING_SAVED
        return unfinished(step)
    except (OSError, UserError) as error:
        return str(error)


class Saves:
    def __init__(self, trainers: Mapping[Path, str]) -> None:
        self.trainers = trainers
        self.whole: dict[Path, Stamp] = {}
        self.faults: dict[Path, str] = {}

    @property
    def is_saving(self) -> bool:
        return _BEING_SAVED in self.faults.values()

    def look(self) -> None:
        stamps = {
            step: stamp(step)
            for folder, pattern in self.trainers.items()
            for step in folder.glob("*/")
            if fnmatchcase(step.name, pattern)
        }
        changed = (step for step, now in stamps.items() if self.whole.get(step) != now)
        self.faults = {step: why for step in changed if (why := fault(step))}
        self.whole = {step: now for step, now in stamps.items() if now and step not in self.faults}
