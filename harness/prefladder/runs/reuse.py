"""Other run folders, whose records are copied where the provenance and the key are the same."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from prefladder.errors import UserError
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.records import read_records
from prefladder.runs.store.run import Provenance


class Reuse:
    """Only reads them."""

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        self._made: dict[Path, list[Provenance]] = {}
        # For each folder, what was looked for in it, and the checkpoints that it had records for.
        self._sought: dict[Path, list[Provenance]] = defaultdict(list)
        self._found: dict[Path, dict[str, int]] = defaultdict(dict)
        for path in paths:
            if (folder := RunFolder(path)).manifest() is None:
                raise UserError(
                    f"--reuse: {path} is not a run folder: it has no run.json. Give the --out of a run."
                )
            bindings = folder.bindings().values()
            self._made[path] = [each.provenance for each in bindings if folder.records(each).exists()]

    def __bool__(self) -> bool:
        return bool(self._made)

    def made_from(self, wanted: Provenance) -> Provenance | None:
        """How the same weights were run, preferably in the very same way."""
        alike = [each for made in self._made.values() for each in made if _weights(each) == _weights(wanted)]
        alike = [each for each in alike if each.quantize == wanted.quantize]
        return min(alike, key=lambda each: each.digest != wanted.digest, default=None)

    def find(self, name: str, provenance: Provenance, keys: Collection[str]) -> dict[Path, set[str]]:
        """The folders of records that hold some of these keys, and which. Each key comes from the first."""
        found, left = {}, set(keys)
        for path in self._made:
            if not left:
                break
            self._sought[path].append(provenance)
            records = RunFolder(path).records_of(provenance)
            if held := left.intersection(read_records(records)["key"].tolist()):
                found[records], self._found[path][name] = held, len(held)
                left -= held
        return found

    def summary(self, verb: str) -> list[str]:
        lines = []
        for path in self._made:
            if found := self._found[path]:
                each = ", ".join(f"{name} {count:,}" for name, count in found.items())
                lines.append(f"{verb} {sum(found.values()):,} records from {path}: {each}.")
            else:
                lines.append(f"{verb} no records from {path}: {self._why_none(path)}.")
        return lines

    def _why_none(self, path: Path) -> str:
        if not (sought := self._sought[path]):
            return "none was missing"
        alike = [
            (ours, theirs)
            for ours in sought
            for theirs in self._made[path]
            if _weights(ours) == _weights(theirs)
        ]
        if not alike:
            return "it has not scored the weights of any checkpoint that lacks records"
        if any(ours.digest == theirs.digest for ours, theirs in alike):
            return "it has the same weights, but not the missing prompts: the study or the template differs"
        if any(ours.corrects(theirs) for ours, theirs in alike):
            return "it has the same weights, but from before a correction to prefladder"
        ours, theirs = alike[0]
        weights = theirs.adapter or theirs.model
        return f"it ran {weights} with {_engine(theirs)}, and this run has {_engine(ours)}"


def _weights(made: Provenance) -> tuple[str | None, ...]:
    # A served model's `weights` only say how it is called.
    return made.weights, made.adapter_weights, None if made.dtype else made.model


def _engine(made: Provenance) -> str:
    options = (f"{key}={value}" for key, value in made.engine_options.items())
    return " ".join(filter(None, (made.backend, made.dtype, made.quantize, *options)))
