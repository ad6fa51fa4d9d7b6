"""Drawing tokens from logits, on the device that holds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from prefladder.models.backends.base import NotFinite

# Near the square root of a vocabulary, where the least noise is needed.
_BLOCK = 512


def draw(logits: Any, temperatures: Sequence[float], randoms: Sequence[np.random.Generator]) -> list[int]:
    """A token for each row, which depends on no other row.

    The largest logit after adding Gumbel noise is an exact draw from the softmax. That is done twice: for
    a block of the vocabulary, by its total probability, and then within the block. A token then needs about
    a thousand random numbers, and a seed gives the same ones on every device. One number against
    cumulative probabilities would do too, but then a batch's rounding would often move a rare token.
    """
    highest, likeliest = logits.max(1, keepdim=True)
    if not highest.isfinite().all():
        raise NotFinite
    temperature = logits.new_tensor(temperatures)[:, None]
    is_sampled = temperature > 0
    scaled = (logits - highest).div_(temperature.where(is_sampled, 1))
    blocks = torch.nn.functional.pad(scaled, (0, -scaled.shape[1] % _BLOCK), value=-torch.inf)
    blocks = blocks.unflatten(1, (-1, _BLOCK))
    noise = logits.new_tensor(np.stack([each.gumbel(size=_BLOCK + blocks.shape[1]) for each in randoms]))
    block = (blocks.logsumexp(2) + noise[:, _BLOCK:]).argmax(1)
    chosen = blocks[torch.arange(len(blocks), device=blocks.device), block]
    tokens = block * _BLOCK + (chosen + noise[:, :_BLOCK]).argmax(1)
    return tokens.where(is_sampled[:, 0], likeliest[:, 0]).tolist()
