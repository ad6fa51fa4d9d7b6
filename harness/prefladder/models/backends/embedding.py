"""Running an embedding model, by sentence-transformers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from prefladder.errors import UserError
from prefladder.models.backends.transformers.isolation import isolated

_AT_ONCE = 256


def encode(folder: Path, texts: Sequence[str], tokens: int) -> Iterator[np.ndarray]:
    """Unit vectors of each text's first `tokens`, a few hundred texts at a time.

    On the CPU, which a login node has too, and which leaves a GPU's memory to the engine.
    """
    with isolated():
        try:
            model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})
        except (OSError, ValueError) as error:
            raise UserError(f"embedder: sentence-transformers cannot load it. It says: {error}") from error
        model.max_seq_length = min(tokens, model.max_seq_length or tokens)
        for start in range(0, len(texts), _AT_ONCE):
            part = list(texts[start : start + _AT_ONCE])
            yield np.asarray(model.encode(part, normalize_embeddings=True, show_progress_bar=False))
