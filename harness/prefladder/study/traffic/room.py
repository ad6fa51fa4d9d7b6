"""Which prompts fit the context of every checkpoint."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prefladder.config.ladders import Ladder
from prefladder.models.backends.weight_files import is_deleted
from prefladder.models.prompting.renderer import TokenRenderer
from prefladder.models.weights.files import make_renderer
from prefladder.models.weights.sources import Sources
from prefladder.study.over_items import OverItems

# A server's tokenizer is not at hand, so these err on the safe side.
_SERVED_CONTEXT, _SERVED_BYTES_A_TOKEN = 32_768, 2


def fitting(
    texts: pd.Series, experiments: Sequence[OverItems], ladder: Ladder, sources: Sources
) -> np.ndarray:
    sizes, fits = texts.map(lambda text: len(text.encode())).to_numpy(), np.ones(len(texts), bool)
    # A sweep's steps share a tokenizer and a context.
    present = (
        each for each in ladder.checkpoints if not (is_deleted(each.model) or is_deleted(each.adapter))
    )
    for checkpoint in {each.sweep or each.name: each for each in present}.values():
        renderer = make_renderer(ladder, checkpoint, sources, chats=False)

        def tokens(text: str, renderer: object = renderer) -> int:
            if isinstance(renderer, TokenRenderer):
                return len(renderer.encoder.encode(text))
            return len(text.encode()) // _SERVED_BYTES_A_TOKEN

        if context := renderer.context or (_SERVED_CONTEXT if checkpoint.served else None):
            limit = min(
                e.context_for_item(context - tokens(e.system or ladder.system or "")) for e in experiments
            )
            # No token is shorter than a byte.
            doubtful = np.flatnonzero(fits & (sizes > limit))
            fits[doubtful] = [tokens(text) <= limit for text in texts.iloc[doubtful]]
    return fits
