"""Where a checkpoint's files are, and exactly which files they are."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from prefladder.atomic import write_text
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models import hub
from prefladder.models.backends.weight_files import NESTED_ADAPTER, listing
from prefladder.models.prompting import tokenizer
from prefladder.models.weights.source import Source, matching
from prefladder.redaction import stored_path, with_paths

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
