"""A model's or an adapter's files: where they are, which of them hold its weights, and getting those."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from prefladder.atomic import write_text
from prefladder.digest import digest
from prefladder.errors import UserError, abridge
from prefladder.models import hub
from prefladder.models.backends.weight_files import (
    ADAPTER_FILES,
    MODEL_FILES,
    NESTED_ADAPTER,
    NoWeights,
    choose,
    listing,
    on_disk,
    raw_tensors,
    shards,
    view,
)
from prefladder.models.prompting import tokenizer
from prefladder.models.prompting.tokenizer import read_settings
from prefladder.redaction import stored_path, with_paths

# Files that a library might load in place of the chosen weights, or on top of them.
_RIVALS = ("*.safetensors", "pytorch_model*.bin", "*.index.json", "adapter_*")
# The settings by which the same tensors make another adapter.
_SCALE = ("lora_alpha", "alpha_pattern", "use_rslora", "alpha", "scaling")
_GLANCE_BYTES = 4096

_CONFIGS = ("config.json", "adapter_config.json")
_SMALL_FILES = (
    *_CONFIGS,
    "generation_config.json",
    f"{NESTED_ADAPTER}/adapter_config.json",
    *tokenizer.FILES,
)
# What a folder's identity covers, for each format of weights. Run folders depend on it.
_IDENTIFYING = {
    ".safetensors": ("model*.safetensors", "model.safetensors.index.json", "adapter_model.safetensors"),
    ".bin": ("pytorch_model*.bin", "pytorch_model.bin.index.json", "adapter_model.bin"),
}


@dataclass(frozen=True)
class Source:
    """A folder, or a Hub repository at one commit. Its configs and tokenizer are on disk."""

    name: str
    folder: Path
    commit: str | None
    is_adapter: bool = False
    # The ladder's replacements for keys of config.json. The files are the same with or without them.
    overrides: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def settings(self, file: str) -> dict[str, Any]:
        return read_settings(self.folder / file) | dict(self.overrides if file == "config.json" else {})

    @property
    def ignores_adapter(self) -> bool:
        """Whether this is a model with an adapter's files beside it, as a merge often leaves them."""
        return not self.is_adapter and (self.folder / "adapter_config.json").exists()

    def weights_on_disk(self) -> list[str]:
        return on_disk(self.folder, self._wanted)

    def has_weights(self) -> bool:
        return bool(self.weights_on_disk())

    def tensors(self) -> dict[str, np.ndarray]:
        """Empty unless they are here and readable. Whatever is wrong is reported when they load."""
        try:
            return raw_tensors(self.folder / name for name in self.weights_on_disk())
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}

    def has_the_weights_of(self, other: "Source") -> bool:
        """Under any name, and however they are sharded."""
        if self == other:
            return True
        scales = [[each.settings("adapter_config.json").get(key) for key in _SCALE] for each in (self, other)]
        ours, theirs = self.tensors(), other.tensors()
        if not ours or ours.keys() != theirs.keys() or (self.is_adapter and scales[0] != scales[1]):
            return False
        # A glance at each tensor tells nearly all checkpoints apart, so only true copies are read whole.
        ends = _GLANCE_BYTES, None
        return all(ours[name][:end].data == theirs[name][:end].data for end in ends for name in ours)

    def download_code(self) -> None:
        """For `trust_remote_code`. A class may be in another repository, as in "org/name--module.Class"."""
        classes = self.settings("config.json").get("auto_map", {}).values()
        elsewhere = {(str(each).partition("--")[0], None) for each in classes if "--" in str(each)}
        with hub.quietly():
            for repo, revision in [*elsewhere, *([(self.name, self.commit)] if self.commit else [])]:
                hub.snapshot(repo, revision, ["*.py"])

    def download_size(self) -> int:
        return sum(self.to_download().values())

    def to_download(self) -> dict[str, int]:
        """Each file's size, found from file names and indexes alone."""
        if self.has_weights():
            return {}
        if self.commit is None:
            raise self._no_weights(listing(self.folder))
        sizes = hub.file_sizes(self.name, self.commit)
        if not (chosen := choose(self._wanted, sizes, self._index)):
            raise self._no_weights(sizes)
        return {name: sizes[name] for name in chosen}

    def download_weights(self) -> Path:
        if files := self.to_download():
            hub.snapshot(self.name, self.commit, list(files))
        return self.loadable()

    def loadable(self) -> Path:
        """A folder in which a back end finds the chosen weights and the overridden config, and no others."""
        names, chosen = listing(self.folder), self.weights_on_disk()
        hidden = set(matching(names, _RIVALS)) - set(chosen)
        if self.is_adapter or not chosen or not (hidden or self.overrides):
            return self.folder
        rewritten = {"config.json": self._overridden_config()} if self.overrides else {}
        return view(self.folder, set(names) - hidden, rewritten)

    @property
    def _wanted(self) -> tuple[str, ...]:
        return ADAPTER_FILES if self.is_adapter else MODEL_FILES

    def _index(self, name: str) -> Path:
        if self.commit and not (self.folder / name).exists():
            with hub.quietly():
                hub.snapshot(self.name, self.commit, [name])
        return self.folder / name

    def _overridden_config(self) -> dict[str, Any]:
        from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

        config = self.settings("config.json")
        # transformers goes by the type and vLLM by the architecture, so one must follow the other.
        architecture = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(self.overrides.get("model_type"))
        return config | ({"architectures": [architecture]} if architecture else {}) | dict(self.overrides)

    def _no_weights(self, names: Collection[str]) -> NoWeights:
        fix = "Save it again with save_pretrained, or name another revision."
        if indexes := [name for name in self._wanted if name in names and name.endswith(".json")]:
            absent = [shard for shard in shards(self._index(indexes[0])) if shard not in names]
            return NoWeights(f"'{self.name}' lacks {abridge(absent, 3)}, which {indexes[0]} lists. {fix}")
        if not self.is_adapter and (loose := matching(names, ("model*.safetensors", "pytorch_model*.bin"))):
            return NoWeights(f"'{self.name}' has shards but no index of them: {abridge(loose, 3)}. {fix}")
        if self.ignores_adapter:
            fix = "It holds an adapter: give it as 'adapter', with its base as 'model'."
        return NoWeights(f"'{self.name}' has no weight files ({', '.join(self._wanted)}). {fix}")


def matching(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return sorted(name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns))


class Sources:
    """Resolves names, and keeps each answer in the run folder so that every job gets the same one."""

    def __init__(self, locks: Path | None) -> None:
        self._locks = locks
        self._opened: dict[tuple[str, str | None], Source] = {}

    def open(self, name: str, revision: str | None) -> Source:
        if (name, revision) not in self._opened:
            is_folder = Path(name).is_absolute()
            self._opened[name, revision] = _folder(name, revision) if is_folder else self._hub(name, revision)
        return self._opened[name, revision]

    def lock(self) -> None:
        """Called once the input is known to be good, so that a mistake leaves no folder behind."""
        for (name, revision), source in self._opened.items():
            if source.commit and self.recall([name, revision]) is None:
                self._remember([name, revision], source.commit)

    def keep(self, question: object, answer: str) -> None:
        if self.recall(question) != answer:
            self._remember(question, answer)

    def identity(self, source: Source) -> str:
        """A commit hash or a folder's digest, with a suffix if the files alone would load another model."""
        stored = source.commit or self._folder_digest(source)
        changes = [source.overrides, source.ignores_adapter]
        return f"{stored}+{digest(changes)[:8]}" if any(changes) else stored

    def _folder_digest(self, source: Source) -> str:
        """The weights are read again only if they change."""
        chosen = source.weights_on_disk()
        patterns = _IDENTIFYING.get(Path(chosen[-1]).suffix, ()) if chosen else ()
        weights = {*chosen, *matching(listing(source.folder), patterns)}
        files = [source.folder / name for name in (*_CONFIGS, *sorted(weights))]
        stats = {path: path.stat() for path in files if path.exists()}
        # A copy can keep a file's size and modification time, but not its change time.
        state = [
            (str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for path, stat in stats.items()
        ]
        known = self.recall(state)
        if known is None:
            with ThreadPoolExecutor(8) as threads:
                known = digest(*threads.map(_file_digest, stats))
            self._remember(state, known)
        return known

    def _hub(self, name: str, revision: str | None) -> Source:
        commit = self.recall([name, revision])
        with hub.quietly():
            folder = hub.snapshot(name, commit or revision, _SMALL_FILES)
        return Source(name, folder, folder.name)

    def recall(self, question: object) -> str | None:
        # A format-1 folder has its locks under absolute paths.
        for asked in (self._stored(question), question) if self._locks else ():
            if self._locks and (path := self._locks / f"{digest(asked)}.json").exists():
                return json.loads(path.read_text())["is"]
        return None

    def _remember(self, question: object, answer: str) -> None:
        if self._locks:
            asked = self._stored(question)
            write_text(self._locks / f"{digest(asked)}.json", json.dumps({"of": asked, "is": answer}))

    def _stored(self, question: object) -> object:
        assert self._locks
        return with_paths(question, partial(stored_path, run=self._locks.parent), is_location=True)


def _folder(name: str, revision: str | None) -> Source:
    if not Path(name).is_dir():
        raise UserError(f"the folder {name} does not exist. Paths are relative to the file that holds them.")
    if revision:
        raise UserError(f"{name} is a folder, so it has no revision '{revision}'. Remove the revision.")
    return Source(name, Path(name), None)


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
