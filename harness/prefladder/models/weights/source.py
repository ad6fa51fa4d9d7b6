"""A model's or an adapter's files: which of them hold its weights, and getting those."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from prefladder.errors import abridge
from prefladder.models import hub
from prefladder.models.backends.weight_files import (
    ADAPTER_FILES,
    MODEL_FILES,
    NoWeights,
    choose,
    listing,
    on_disk,
    raw_tensors,
    shards,
    view,
)
from prefladder.models.prompting.tokenizer import read_settings

# Files that a library might load in place of the chosen weights, or on top of them.
_RIVALS = ("*.safetensors", "pytorch_model*.bin", "*.index.json", "adapter_*")
# The settings by which the same tensors make another adapter.
_SCALE = ("lora_alpha", "alpha_pattern", "use_rslora", "alpha", "scaling")
_GLANCE_BYTES = 4096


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
