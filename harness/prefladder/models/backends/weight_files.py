"""Which files of a checkpoint hold its weights, so that every back end reads the same ones.

They are the first whole set: safetensors, or else .bin files. Shards beside a single file of the same format
are refused, since one of them is stale.
"""

import atexit
import json
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from prefladder.errors import UserError


def view(folder: Path, names: Iterable[str], rewritten: Mapping[str, object]) -> Path:
    """Links to the named files, with some JSON files replaced. It lasts as long as this process."""
    linked = tuple(sorted(set(names) - set(rewritten)))
    return _view(folder.absolute(), linked, json.dumps(rewritten))


# Cached, because vLLM keeps its weights for as long as their path is the same.
@cache
def _view(folder: Path, linked: tuple[str, ...], rewritten: str) -> Path:
    root = Path(tempfile.mkdtemp(prefix="prefladder-"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    # The same path under another root, so that a library's message still names the user's folder.
    made = root / folder.resolve().relative_to(folder.anchor)
    made.mkdir(parents=True, exist_ok=True)
    for name in linked:
        (made / name).symlink_to(folder / name)
    for name, content in json.loads(rewritten).items():
        (made / name).write_text(json.dumps(content))
    return made


# In transformers' order of preference: many repositories hold the same weights twice.
MODEL_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
ADAPTER_FILES = ("adapter_model.safetensors", "adapter_model.bin")
# Where verl saves an adapter, beside weights that are still the base's.
NESTED_ADAPTER = "lora_adapter"
_LONGEST_HEADER = 100_000_000


class NoWeights(UserError):
    """The files are known, and no one whole set of weights is among them."""


def choose(wanted: tuple[str, ...], names: Collection[str], get: Callable[[str], Path]) -> list[str]:
    """The first whole set of weights among `names`, with its index if it has one. `get` fetches an index."""
    for name in wanted:
        if name in names:
            files = [name, *shards(get(name))] if name.endswith(".json") else [name]
            if all(file in names for file in files):
                # Saving in shards leaves an older single file, which every library would then prefer.
                if (index := f"{name}.index.json") in names:
                    listed = shards(get(index))
                    if listed != [name] and all(file in names for file in listed):
                        raise NoWeights(
                            f"{get(index).parent} holds two sets of weights: {name}, and the shards that "
                            f"{index} lists. One is left from an earlier save. Name a folder without it."
                        )
                return files
    return []


def on_disk(folder: Path, wanted: tuple[str, ...] = MODEL_FILES) -> list[str]:
    return choose(wanted, listing(folder), folder.joinpath)


def is_deleted(location: str | None) -> bool:
    """Whether it names a folder, and no weights are there."""
    folder = Path(location or "")
    names = {*listing(folder), *listing(folder / NESTED_ADAPTER)} if folder.is_absolute() else None
    return names is not None and not {*MODEL_FILES, *ADAPTER_FILES} & names


def listing(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*") if path.is_file())


def shards(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{index} is damaged: it gives no 'weight_map'. Save or download it again."
        ) from error


def raw_tensors(paths: Iterable[Path]) -> dict[str, np.ndarray]:
    """Each tensor's bytes, read only when used, and without torch. A pickle counts as one tensor."""
    tensors: dict[str, np.ndarray] = {}
    for path in paths:
        content = np.memmap(path, np.uint8, "r")
        if path.suffix == ".safetensors":
            start = 8 + min(int.from_bytes(content[:8].tobytes(), "little"), _LONGEST_HEADER)
            for name, entry in json.loads(content[8:start].tobytes()).items():
                if name != "__metadata__":
                    tensors[name] = content[start:][slice(*entry["data_offsets"])]
        elif path.suffix != ".json":
            tensors[path.name] = content
    return tensors
