"""Which ways of batching a loaded model can take, found by setting each against plain forward passes.

No list could say: it depends on the architecture, the version of transformers and the kernels at hand.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from prefladder.models.backends.base import Tokens
from prefladder.models.backends.transformers import batches
from prefladder.models.backends.transformers.lengths import forget_lengths
from prefladder.models.backends.transformers.sampling import continue_padded

# The prefix that the trial's prompts share, and the tokens that each adds. Few are added, so that a cache
# which loses the prefix's state shows the most, and some are padded to several times their length.
_PREFIX = 12
_ADDED = 2, 3, 24


class Shortcuts:
    def __init__(self, network: Any) -> None:
        self._network = network
        size = network.config.get_text_config().vocab_size
        # The two ends of a vocabulary have its special tokens.
        draw = np.random.default_rng(0).integers
        prefix, *added = (draw(size // 8, size // 2, n, np.int32) for n in (_PREFIX, *_ADDED))
        self._prompts = [np.concatenate([prefix, each]) for each in added]

    @cached_property
    def pads(self) -> bool:
        """Whether padding on the right changes nothing."""
        return self._agrees(lambda: _in_order(batches.padded(self._network, self._prompts)))

    @cached_property
    def shares_prefixes(self) -> bool:
        """Whether a copied cache can be continued, for a further prefix and then for a batch."""
        return self._agrees(lambda: self._after(self._cache())) and self._reads_recurrent_states()

    @cached_property
    def pads_replies(self) -> bool:
        """Whether `generate` hides padding on the left."""

        def continued() -> Any:
            seen = []

            def choose(logits: Any) -> list[int]:
                seen.append(logits.clone())
                return [int(each[-1]) for each in self._prompts]

            continue_padded(self._network, [each[:-1] for each in self._prompts], 2, choose, lambda: False)
            return seen[1]

        return self._agrees(continued)

    def logits_at_ends(self, prompts: Sequence[Tokens]) -> Iterator[tuple[list[int], Any]]:
        """By the fastest way that is exact."""
        if len(prompts) > 1 and self.shares_prefixes:
            return batches.sharing_prefixes(self._network, prompts)
        is_batched = len(prompts) > 1 and self.pads
        return (batches.padded if is_batched else batches.alone)(self._network, prompts)

    @cached_property
    def _plain(self) -> Any:
        return _in_order(batches.alone(self._network, self._prompts))

    def _cache(self) -> Any:
        first, second = np.split(self._prompts[0][:_PREFIX], [_PREFIX - 2])
        return batches.extended(self._network, batches.extended(self._network, None, first), second)

    def _after(self, cache: Any) -> Any:
        numbers = range(len(self._prompts))
        return _in_order(batches.after_prefix(self._network, self._prompts, numbers, _PREFIX, cache))

    @torch.inference_mode()
    def _reads_recurrent_states(self) -> bool:
        """Mamba starts afresh when it is given several tokens. In 16 bits, that might pass for rounding."""
        cache = self._cache()
        held = [getattr(layer, "recurrent_states", None) for layer in cache.layers]
        states = (state for each in held for state in (each.values() if isinstance(each, dict) else [each]))
        spoiled = [state.fill_(torch.nan) for state in states if state is not None]
        return not spoiled or bool(self._after(cache).isnan().all())

    def _agrees(self, compute: Callable[[], Any]) -> bool:
        plain = self._plain
        forget_lengths(self._network)
        try:
            error = (compute().to(plain.device) - plain).std(1) / plain.std(1)
        except Exception:  # A model may fail in any way at what it was not built for. Plain passes work.
            return False
        return bool(error.max() < max(1e-4, 8 * torch.finfo(self._network.dtype).eps))


def _in_order(found: Iterable[tuple[list[int], Any]]) -> Any:
    rows = {number: row for numbers, logits in found for number, row in zip(numbers, logits, strict=True)}
    return torch.stack([rows[number] for number in sorted(rows)])
