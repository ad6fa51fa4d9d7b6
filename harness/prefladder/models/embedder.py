"""The model that turns texts into vectors, so that similar ones can be found.

The default was chosen on 800 WildChat prompts, by how well 30 groups follow their subject labels. Its
adjusted mutual information was 0.36, against 0.34 for granite-embedding-107m-multilingual and 0.29 for
all-MiniLM-L6-v2, which takes half the time and groups other languages by language.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from prefladder.atomic import replacing
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models import hub
from prefladder.progress import progress_bar

DEFAULT = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_COMMIT = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
_FILES = ("*.json", "*.safetensors", "*.txt", "*.model")
# A text's subject shows early, and the cost grows with its length.
_TOKENS = 128
_CHARACTERS_A_TOKEN = 16
_SHOWN_FROM = 1000


@dataclass(frozen=True)
class Embedder:
    folder: Path
    # None for a folder of the user's.
    commit: str | None

    @classmethod
    def fetch(cls, name: str | None = None, commit: str | None = None) -> "Embedder":
        """A folder or a Hub id. The default is pinned to one commit."""
        if name and Path(name).is_absolute():
            if not Path(name).is_dir():
                raise UserError(f"embedder: the folder {name} does not exist.")
            return cls(Path(name), None)
        pinned = commit or (_DEFAULT_COMMIT if name in (None, DEFAULT) else None)
        with hub.quietly():
            folder = hub.snapshot(name or DEFAULT, pinned, _FILES)
        return cls(folder, folder.name)

    def embed(self, texts: Sequence[str], tokens: int = _TOKENS) -> np.ndarray:
        """A unit vector for each of one or more texts."""
        from prefladder.models.backends.embedding import encode

        starts = [text[: tokens * _CHARACTERS_A_TOKEN] for text in texts]
        # Texts of one length waste least on padding.
        order = np.argsort([len(text) for text in starts], stable=True)
        costs = [min(len(starts[place]) // 4, tokens) + 1 for place in order]
        vectors: list[np.ndarray] = []
        with progress_bar("embedding", len(texts), sum(costs), len(texts) >= _SHOWN_FROM) as advance:
            for part in encode(self.folder, [starts[place] for place in order], tokens):
                for vector in part:
                    advance(costs[len(vectors)])
                    vectors.append(vector)
        return np.array(vectors)[order.argsort()]

    def embed_cached(self, texts: Sequence[str]) -> np.ndarray:
        """Kept outside the run folder, and for the user's eyes only: a vector gives away much of its text."""
        files = self.commit or [
            (str(each), each.stat().st_mtime_ns) for each in sorted(self.folder.rglob("*"))
        ]
        path = hub.cache_folder() / "embeddings" / f"{digest(files, _TOKENS, *texts)}.npy"
        with suppress(OSError, ValueError):
            return np.asarray(np.load(path))
        vectors = self.embed(texts)
        # A compute node may see the cache as read-only.
        with suppress(OSError), replacing(path) as temporary:
            temporary.touch(0o600)
            with temporary.open("wb") as file:
                np.save(file, vectors)
        return vectors
