"""Sampling through transformers, with each reply drawn from its own seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from transformers import GenerationConfig

from prefladder.models.backends.base import GenerateRequest, NotFinite, Reply
from prefladder.models.backends.prefix_tree import Walk
from prefladder.models.backends.transformers.packed import (
    PASS_TOKENS,
    forget_lengths,
    logits_at_ends,
    longest_packable,
)

# The most tokens, of prompts and replies together, whose keys and values are held at once.
_BATCH_TOKENS = defaultdict(lambda: 8_192, cuda=32_768)
_BATCH_ROWS = 64


def sample_replies(
    network: Any, tokenizer: Any, requests: Sequence[GenerateRequest]
) -> Iterator[tuple[int, Reply]]:
    limit = longest_packable(network.config)
    packed = {number: each for number, each in enumerate(requests) if sum(_shape(each)) <= limit}
    yield from _in_a_tree(network, tokenizer, packed)

    # Every field that is not given would otherwise come from the checkpoint's own settings.
    network.generation_config = GenerationConfig()
    others = {number: each for number, each in enumerate(requests) if number not in packed}
    # A model that cannot be packed at all may not take padding either.
    for batch in _batches(others, _BATCH_TOKENS[network.device.type] if limit else 0):
        rows = [_Row(requests[number], tokenizer) for number in batch]
        forget_lengths(network)
        _run(network, rows)
        yield from zip(batch, (row.reply() for row in rows), strict=True)


def _in_a_tree(
    network: Any, tokenizer: Any, requests: Mapping[int, GenerateRequest]
) -> Iterator[tuple[int, Reply]]:
    order = sorted(requests, key=lambda number: requests[number].prompt.token_bytes)
    walk = Walk(
        [requests[number].prompt.tokens for number in order],
        PASS_TOKENS[network.device.type],
        [requests[number].max_tokens for number in order],
        _BATCH_TOKENS[network.device.type],
    )
    rows: dict[int, _Row] = {}
    for positions, logits in logits_at_ends(network, walk):
        for position, each in zip(positions, logits.cpu().numpy(), strict=True):
            if position not in rows:
                rows[position] = _Row(requests[order[position]], tokenizer)
            token = rows[position].draw(each)
            if rows[position].finish:
                yield order[position], rows.pop(position).reply()
            else:
                walk.extend(position, token)


def _batches(requests: Mapping[int, GenerateRequest], capacity: int) -> Iterator[list[int]]:
    """Like budgets and lengths go together, since every row runs on until the last has finished."""
    batch: list[int] = []
    width = 0
    for number in sorted(requests, key=lambda n: _shape(requests[n])):
        budget, length = _shape(requests[number])
        if batch and (
            len(batch) == _BATCH_ROWS or (len(batch) + 1) * (max(width, length) + budget) > capacity
        ):
            yield batch
            batch, width = [], 0
        batch.append(number)
        width = max(width, length)
    if batch:
        yield batch


def _shape(request: GenerateRequest) -> tuple[int, int]:
    return request.max_tokens, request.prompt.length


class _Row:
    def __init__(self, request: GenerateRequest, tokenizer: Any) -> None:
        self.request, self._tokenizer = request, tokenizer
        self._random = np.random.default_rng(request.seed)
        self._tokens: list[int] = []
        self.finish: Literal["end", "stop", "length"] | None = None

    def draw(self, logits: Any) -> int:
        if self.finish:
            return 0
        if not np.isfinite(logits.max()):
            raise NotFinite
        # The largest logit after adding Gumbel noise is an exact draw from the softmax.
        if self.request.temperature:
            logits = logits + self.request.temperature * self._random.gumbel(size=len(logits))
        token = int(np.argmax(logits))
        self._tokens.append(token)
        if token in self.request.stop_tokens:
            self.finish = "end"
        elif self._has_stopped():
            self.finish = "stop"
        elif len(self._tokens) == self.request.max_tokens:
            self.finish = "length"
        return token

    def reply(self) -> Reply:
        assert self.finish is not None
        text = self._decode(self._tokens[:-1] if self.finish == "end" else self._tokens)
        end = min((text.index(stop) for stop in self.request.stop if stop in text), default=len(text))
        return Reply(text[:end], tuple(self._tokens), self.finish)

    def _has_stopped(self) -> bool:
        return any(
            stop in self._decode(self._tokens[-len(stop.encode()) - 1 :]) for stop in self.request.stop
        )

    def _decode(self, tokens: list[int]) -> str:
        return self._tokenizer.decode(tokens, skip_special_tokens=False)


@torch.inference_mode()
def _run(network: Any, rows: list[_Row]) -> None:
    def choose(_: Any, logits: Any) -> Any:
        drawn = [row.draw(each) for row, each in zip(rows, logits.float().cpu().numpy(), strict=True)]
        return torch.zeros_like(logits).scatter_(1, torch.tensor(drawn, device=logits.device)[:, None], 1.0)

    def finished(tokens: Any, *_: Any, **__: Any) -> Any:
        return torch.tensor([row.finish is not None for row in rows], device=tokens.device)

    width = max(len(row.request.prompt.tokens) for row in rows)
    tokens = np.zeros((len(rows), width), np.int64)
    mask = np.zeros_like(tokens)
    for number, row in enumerate(rows):
        prompt = row.request.prompt.tokens
        tokens[number, -len(prompt) :], mask[number, -len(prompt) :] = prompt, 1
    network.generate(
        input_ids=torch.tensor(tokens, device=network.device),
        attention_mask=torch.tensor(mask, device=network.device),
        # Greedy decoding only passes on the token that `choose` has drawn.
        generation_config=GenerationConfig(
            do_sample=False, max_new_tokens=max(row.request.max_tokens for row in rows), pad_token_id=0
        ),
        logits_processor=[choose],
        stopping_criteria=[finished],
    )
