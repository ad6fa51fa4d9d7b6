"""Running prompts side by side through a model's own attention and cache, where the tree cannot be used.

Rows are padded on the right, and have no mask. No token of a causal model sees what follows it, so
positions, sliding windows and recurrent states are those of a prompt that runs alone.

A prefix that many prompts share is computed once, and its cache is copied. Mamba and Jamba drop their cached
state when given several tokens, so their prompts run whole.

`benchmarks/architectures.py` measured these, in CPU seconds on one thread with random float32 weights. It
scores 160 prompts with a prefix of 150 tokens and about 45 more each, and samples 8 replies of 32 tokens.
Scoring one at a time is timed on an eighth of the prompts, and extrapolated by tokens.

Shape | Runs in | Scoring | One at a time | Speed-up | Speed-up of sampling
Gemma 3 270M, 6 of 18 layers, in the class with vision | The tree | 5.2 s | 37.9 s | 7.3× | 3.4×
Granite 3.1 1B-A400M, 2 of 24 layers | Batches | 7.9 s | 33.2 s | 4.2× | 1.5×
Qwen3.5 0.8B, 4 of 24 layers | Batches | 28.9 s | 92.7 s | 3.2× | 1.4×
"""

import copy
import inspect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from prefladder.models.backends.base import Tokens
from prefladder.models.backends.prefix_tree import shared_length
from prefladder.models.backends.transformers.lengths import forget_lengths
from prefladder.models.backends.transformers.packed import PASS_TOKENS

# The most tokens whose keys and values are held at once.
HELD_TOKENS = defaultdict(lambda: 8_192, cuda=32_768)
# Each row of a recurrent model has a state of its own, which in a large one takes over 100 MB.
MOST_ROWS = 32
# A prefix gets a pass of its own if that saves this share of a full pass.
_LEAST_SAVING = 0.25


def alone(network: Any, prompts: Sequence[Tokens]) -> Iterator[tuple[list[int], Any]]:
    """As `padded`, by plain forward passes."""
    head = {"logits_to_keep": 1} if "logits_to_keep" in inspect.signature(network.forward).parameters else {}
    for number, prompt in enumerate(prompts):
        forget_lengths(network)
        yield [number], _forward(network, [prompt], use_cache=False, **head).logits[:, -1].float()


def padded(network: Any, prompts: Sequence[Tokens]) -> Iterator[tuple[list[int], Any]]:
    """For each batch, its prompts' positions in the list, and a row of float32 logits for each."""
    return after_prefix(network, prompts, range(len(prompts)), 0, None)


def sharing_prefixes(network: Any, prompts: Sequence[Tokens]) -> Iterator[tuple[list[int], Any]]:
    """As `padded`, but a prefix that many sorted prompts share is computed once, and its cache copied."""
    # A prompt keeps its last token, to be read from.
    shared = np.array([shared_length(one[:-1], other[:-1]) for one, other in pairwise(prompts)])
    least_saving = _LEAST_SAVING * PASS_TOKENS[network.device.type]

    def descend(group: range, done: int, cache: Any) -> Iterator[tuple[list[int], Any]]:
        waiting, rest = [group], list[int]()
        while waiting:
            part = waiting.pop()
            if len(part) < 2:
                rest += part
                continue
            between = shared[part.start : part.stop - 1]
            common = int(between.min())
            if (common - done) * (len(part) - 1) >= least_saving:
                prefix = prompts[part.start][done:common]
                yield from descend(part, common, extended(network, cache, prefix))
            else:
                cuts = (part.start + 1 + np.flatnonzero(between == common)).tolist()
                waiting += [range(*ends) for ends in pairwise([part.start, *cuts, part.stop])]
        yield from after_prefix(network, prompts, rest, done, cache)

    return descend(range(len(prompts)), 0, None)


def likelihoods(network: Any, texts: Sequence[Tokens]) -> list[float]:
    """For one batch, each text's summed log-probability of every token after the first."""
    forget_lengths(network)
    found = []
    for text, logits in zip(texts, _forward(network, texts, use_cache=False).logits, strict=True):
        following = torch.tensor(text[1:, None], dtype=torch.long, device=logits.device)
        logprobs = logits[: len(following)].float().log_softmax(-1).gather(1, following)
        found.append(float(logprobs.cpu().numpy().sum(dtype=float)))
    return found


def like_lengths(
    network: Any, prompts: Sequence[Tokens], numbers: Iterable[int], done: int = 0
) -> Iterator[list[int]]:
    """Batches that need little padding. The first `done` tokens of each prompt are in a cache."""
    device, batch = network.device.type, list[int]()
    for number in sorted(numbers, key=lambda each: len(prompts[each])):
        rows, length = len(batch) + 1, len(prompts[number])
        is_too_large = rows * (length - done) > PASS_TOKENS[device] or rows * length > HELD_TOKENS[device]
        if batch and (is_too_large or rows > MOST_ROWS):
            yield batch
            batch = []
        batch.append(number)
    if batch:
        yield batch


def after_prefix(
    network: Any, prompts: Sequence[Tokens], numbers: Iterable[int], done: int, cache: Any
) -> Iterator[tuple[list[int], Any]]:
    """As `padded`, for some of the prompts, whose first `done` tokens are in the cache."""
    for batch in like_lengths(network, prompts, numbers, done):
        rows = [prompts[number][done:] for number in batch]
        yield batch, _at_ends(network, rows, cache, use_cache=cache is not None).logits[:, 0].float()


def extended(network: Any, cache: Any, tokens: Tokens) -> Any:
    """A new cache, which also has these tokens."""
    if cache is None and _only_has_windows(network):
        # This keeps every token, and leaves windows to the masks. A model's own cache drops those beyond
        # its config's window, even where a plain pass has none.
        cache = DynamicCache()
    return _at_ends(network, [tokens], cache, use_cache=True)[_cache_keyword(network)]


def _only_has_windows(network: Any) -> bool:
    kinds = {type(layer) for layer in DynamicCache(config=network.config).layers}
    return kinds - {DynamicLayer} == {DynamicSlidingWindowLayer}


@torch.inference_mode()
def _at_ends(network: Any, rows: Sequence[Tokens], cache: Any, use_cache: bool) -> Any:
    """The head runs only on each row's last token. `cache` has one row, and is left as it is."""
    given = {}
    if cache is not None:
        given[_cache_keyword(network)] = own = copy.deepcopy(cache)
        # As beam search does. Recurrent layers have no other way to repeat a row.
        own.reorder_cache(torch.zeros(len(rows), dtype=torch.long, device=network.device))
    # Not tensors, which would be on the first GPU while the rows are on the last.
    ends = list(range(len(rows))), [len(row) - 1 for row in rows]
    with network.get_output_embeddings().register_forward_pre_hook(lambda _, read: read[0][ends][:, None]):
        return _forward(network, rows, use_cache=use_cache, **given)


def _cache_keyword(network: Any) -> str:
    """It has changed between versions of transformers."""
    accepted = inspect.signature(network.forward).parameters
    return next((name for name in ("cache", "cache_params") if name in accepted), "past_key_values")


@torch.inference_mode()
def _forward(network: Any, rows: Sequence[Tokens], **given: Any) -> Any:
    width = max(map(len, rows))
    tokens = np.stack([np.pad(row, (0, width - len(row)), "edge") for row in rows])
    return network(input_ids=torch.tensor(tokens, dtype=torch.long, device=network.device), **given)
