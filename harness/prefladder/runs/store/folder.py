"""The run folder's layout. docs/run-folder.md describes each part.

A checkpoint's records are under its provenance: a digest of the weights, adapter, back end, dtype,
quantisation and engine options, or of the served model and its provider. Within that, a record's key is a
digest of the prompt's token ids, the label tokens, the sampling settings and the sample's number.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel

from prefladder.atomic import write_text
from prefladder.config.files import Model
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends.weight_files import is_deleted
from prefladder.redaction import located_path, stored_path, with_paths
from prefladder.runs.store.records import (
    UNREADABLE,
    Damaged,
    read_parquet,
    read_records,
    unless_damaged,
    write_parquet,
)
from prefladder.runs.store.run import Provenance
from prefladder.study.design import Design
from prefladder.study.sweeps import Scored

FORMAT_VERSION = 2
# Ends the name of an annotation that is keyed by the very text that it labels, and so cannot go stale.
BY_TEXT = "_by_text"


class Manifest(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    # The digest of the design, as it was fitted to the ladder's tokenizers.
    design: str
    # A digest of the files that it was fitted to. While it holds, there is no need to fit it again.
    fitting: str = ""


class Binding(BaseModel, frozen=True):
    """Ties a checkpoint's name to the records that answer its trials."""

    # Its entry in the ladder, or in format 1 a digest. If that is edited, the records are no longer its own.
    definition: dict[str, Any] | str
    # A digest of the design, tokenizer files and rendering code. While it holds, nothing is tokenised again.
    inputs: str
    requests: str
    provenance: Provenance


class Look(BaseModel, frozen=True):
    training_has_ended: bool


def request_table(rows: Iterable[tuple[int, str, str, int, str]]) -> pd.DataFrame:
    """Which record answers each trial."""
    columns = {"trial": "int64", "format": "str", "key": "str", "prompt_hash": "int64", "thinking": "str"}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def definition(ladder: Ladder, checkpoint: Checkpoint) -> dict[str, Any]:
    """It holds no name, so that a checkpoint is known after it has been renamed."""
    owner = ladder.chat_template_from
    shared = {"system": ladder.system, "template": owner and _entry(ladder.checkpoint(owner))}
    return _entry(checkpoint) | {key: value for key, value in shared.items() if value is not None}


def _entry(checkpoint: Checkpoint) -> dict[str, Any]:
    decisive = {"model", "revision", "adapter", "adapter_revision", "tokenizer", "quantize", "thinking"}
    decisive |= {"config", "openrouter", "base_url", "provider", "reasoning"}
    return checkpoint.model_dump(mode="json", include=decisive, exclude_defaults=True)


def _if_defined_by(binding: Binding | None, ladder: Ladder, checkpoint: Checkpoint) -> Binding | None:
    own = definition(ladder, checkpoint)
    in_format_1 = digest(_entry(checkpoint), [ladder.system, ladder.chat_template_from])
    if binding is None or binding.definition not in (own, in_format_1):
        return None
    return binding.model_copy(update={"definition": own})


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def locks(self) -> Path:
        return self.path / "locks"

    def records(self, binding: Binding) -> Path:
        return self.records_of(binding.provenance)

    def records_of(self, provenance: Provenance) -> Path:
        return self.path / "records" / provenance.digest

    def activity(self, name: str) -> Path:
        return self.path / "checkpoints" / name / "activity"

    @property
    def judge_calls(self) -> Path:
        return self.path / "judges"

    @property
    def labelling(self) -> Path:
        """The sign that says why labelling last failed."""
        return self.judge_calls / "failure.json"

    def discard_damaged_locks(self) -> None:
        """Their names are then resolved again, and other weights than before are noticed as ever."""
        for path in self.locks.glob("[!.]*.json"):
            if unless_damaged(path, lambda lock: json.loads(lock.read_bytes())) is None:
                path.unlink(missing_ok=True)

    def is_older_than(self, file: Path) -> bool:
        """Whether nothing has been recorded, and prefladder not upgraded, since the file was written."""
        written = [
            Path(__file__),
            self.path / "run.json",
            *self.path.glob("records/*"),
            *self.path.glob("annotations/*"),
            *self.path.glob("checkpoints/**/*.json"),
        ]
        return file.exists() and all(each.stat().st_mtime_ns < file.stat().st_mtime_ns for each in written)

    def manifest(self) -> Manifest | None:
        path = self.path / "run.json"
        if not path.is_file():
            return None
        try:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has run format {content['format_version']}, and this version of "
                    f"prefladder reads up to {FORMAT_VERSION}. Upgrade prefladder."
                )
            return Manifest.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            if (self.path / "designs").is_dir():
                raise Damaged(path) from error
            raise UserError(f"{path} is damaged, or is not prefladder's. Choose another folder.") from error

    def design(self) -> Design:
        path = self.path / "designs" / f"{self._existing_manifest().design}.json"
        try:
            return Design.stored(self._read(path), path.stem)
        except UNREADABLE as error:
            raise Damaged(path) from error

    def designs(self) -> Iterator[Design]:
        """Every one that it has had."""
        for path in sorted(self.path.glob("designs/[!.]*.json")):
            with suppress(*UNREADABLE):
                yield Design.stored(self._read(path), path.stem)

    def trials(self) -> pd.DataFrame:
        path = self.path / "designs" / f"{self._existing_manifest().design}.parquet"
        try:
            return _read_table(path)
        except UNREADABLE as error:
            raise Damaged(path) from error

    def save_design(self, design: Design, manifest: Manifest) -> None:
        with suppress(Damaged):
            if manifest == self.manifest() and self.design().content == design.content and len(self.trials()):
                return
        self._write(self.path / "designs" / f"{design.digest}.json", design.model_dump_json())
        _write_table(self.path / "designs" / f"{design.digest}.parquet", design.trial_table())
        # Last, so that a reader never meets a manifest whose files are not there yet.
        write_text(self.path / "run.json", manifest.model_dump_json(indent=1))

    def binding(self, ladder: Ladder, checkpoint: Checkpoint) -> Binding | None:
        return _if_defined_by(self._model(self._binding_path(checkpoint.name), Binding), ladder, checkpoint)

    def bindings(self) -> dict[str, Binding]:
        """Of every checkpoint that has ever run here, whatever the ladder says now."""
        names = sorted(path.parent.name for path in self.path.glob("checkpoints/*/provenance.json"))
        found = {name: each for name in names if (each := self._model(self._binding_path(name), Binding))}
        has_digests = any(isinstance(each.definition, str) for each in found.values())
        for ladder in (each.ladder for each in self.designs()) if has_digests else ():
            for checkpoint in ladder.checkpoints:
                if binding := _if_defined_by(found.get(checkpoint.name), ladder, checkpoint):
                    found[checkpoint.name] = binding
        return found

    def inherited(self, ladder: Ladder) -> dict[str, tuple[str, Binding]]:
        """For each checkpoint that has run here under any name, that name and its binding."""
        bindings, found = self.bindings(), {}
        wanted = {each.name: definition(ladder, each) for each in ladder.checkpoints}
        free = [name for name, each in bindings.items() if each.definition != wanted.get(name)]
        for name, own in wanted.items():
            if names := [
                each for each in (name, *free) if each in bindings and bindings[each].definition == own
            ]:
                found[name] = names[0], bindings[names[0]]
        return found

    def scored(self) -> Scored:
        folders = {
            name: (each.provenance.model, each.provenance.adapter)
            for name, each in self.bindings().items()
            if self.records(each).exists()
        }
        with suppress(Damaged):
            if folders and self.manifest():
                return Scored(folders, self.design().ladder.chat_template_from)
        return Scored(folders)

    def deleted(self, ladder: Ladder) -> dict[str, str]:
        """The checkpoints that have run here and whose weights are gone since, each with that folder."""
        found, bindings, inherited = {}, self.bindings(), self.inherited(ladder)
        for checkpoint in (each for each in ladder.checkpoints if not each.served):
            is_same = checkpoint.name in inherited
            if binding := inherited[checkpoint.name][1] if is_same else bindings.get(checkpoint.name):
                for each in filter(None, (binding.provenance.model, binding.provenance.adapter)):
                    if (is_same or each in (checkpoint.model, checkpoint.adapter)) and is_deleted(each):
                        found[checkpoint.name] = each
        return found

    def save_binding(self, name: str, binding: Binding) -> None:
        self._write(self._binding_path(name), binding.model_dump_json())

    def discard_binding(self, name: str) -> None:
        self._binding_path(name).unlink(missing_ok=True)

    def looks(self, ladder: Ladder) -> dict[str, bool]:
        found = {name: self._model(self.look_path(name), Look) for name in ladder.names}
        return {name: each.training_has_ended for name, each in found.items() if each}

    def save_look(self, name: str, has_ended: bool) -> None:
        write_text(self.look_path(name), Look(training_has_ended=has_ended).model_dump_json())

    def look_path(self, name: str) -> Path:
        return self.path / "checkpoints" / name / "look.json"

    def relocate(self, moved: Callable[[str], str] = str) -> None:
        """Writes every stored path again, where `moved` says that it is now."""
        for name, binding in self.bindings().items():
            self._write(self._binding_path(name), binding.model_dump_json(), moved)
        for path in [*self.path.glob("designs/[!.]*.json"), *self.path.glob("judges/**/provenance.json")]:
            with suppress(ValueError):
                self._write(path, self._read(path), moved)
        for path in list(self.locks.glob("[!.]*.json")):
            # Another shard may be renaming the same locks.
            with suppress(ValueError, KeyError, FileNotFoundError):
                lock = with_paths(
                    json.loads(self._read(path)), lambda each: stored_path(moved(each), self.path)
                )
                if (renamed := self.locks / f"{digest(lock['of'])}.json") != path:
                    write_text(renamed, json.dumps(lock))
                    path.unlink(missing_ok=True)

    def save_requests(self, binding: Binding, requests: pd.DataFrame) -> None:
        _write_table(self.path / "requests" / f"{binding.requests}.parquet", requests)

    def requests(self, binding: Binding) -> pd.DataFrame | None:
        return unless_damaged(self.path / "requests" / f"{binding.requests}.parquet", _read_table)

    def asked_keys(self) -> list[set[str]]:
        """For each study and tokenizer that the folder has had, the keys of all its requests."""
        tables = (unless_damaged(path, _read_table) for path in self.path.glob("requests/[!.]*.parquet"))
        return [set(each["key"].tolist()) for each in tables if each is not None]

    def finished_keys(self, binding: Binding) -> set[str]:
        return set(read_records(self.records(binding))["key"].tolist())

    def annotations(self) -> dict[str, pd.DataFrame]:
        paths = sorted(self.path.glob("annotations/[!.]*.parquet"))
        return {
            path.stem: table for path in paths if (table := unless_damaged(path, _read_table)) is not None
        }

    def save_annotations(self, name: str, table: pd.DataFrame) -> None:
        path = self.path / "annotations" / f"{name}.parquet"
        # Left alone if it is the same, so that the report is not made again.
        earlier = unless_damaged(path, _read_table)
        if earlier is None or not earlier.equals(table.reset_index(drop=True)):
            _write_table(path, table)

    def discard_annotations(self) -> None:
        """They are made again from the judges' stored calls, of which only those that still apply count."""
        for path in self.path.glob("annotations/*.parquet"):
            if not path.stem.endswith(BY_TEXT):
                path.unlink(missing_ok=True)

    def judge_provenance(self, judge: str) -> Provenance | None:
        return self._model(self._judge_path(judge), Provenance)

    def save_judge_provenance(self, judge: str, provenance: Provenance) -> None:
        self._write(self._judge_path(judge), provenance.model_dump_json())

    def _write(self, path: Path, text: str, moved: Callable[[str], str] = str) -> None:
        content = with_paths(json.loads(text), lambda each: stored_path(moved(each), self.path))
        with suppress(FileNotFoundError, ValueError):
            if json.loads(path.read_bytes()) == content:
                return
        write_text(path, json.dumps(content, indent=1, ensure_ascii=False))

    def _read(self, path: Path) -> str:
        """Its JSON, with each path as it is on this machine."""
        return json.dumps(with_paths(json.loads(path.read_bytes()), partial(located_path, run=self.path)))

    def _model(self, path: Path, model: type[Model]) -> Model | None:
        return unless_damaged(path, lambda file: model.model_validate_json(self._read(file)))

    def _judge_path(self, judge: str) -> Path:
        return self.judge_calls / judge / "provenance.json"

    def _binding_path(self, name: str) -> Path:
        return self.path / "checkpoints" / name / "provenance.json"

    def _existing_manifest(self) -> Manifest:
        if (manifest := self.manifest()) is None:
            raise UserError(f"{self.path} is not a run folder: it has no run.json. Give the --out of a run.")
        return manifest


def _write_table(path: Path, table: pd.DataFrame) -> None:
    write_parquet(path, pa.Table.from_pandas(table, preserve_index=False))


def _read_table(path: Path) -> pd.DataFrame:
    return read_parquet(path).to_pandas()
