"""Sampling through transformers, with each reply drawn from its own seed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from transformers import GenerationConfig

from prefladder.models.backends.base import GenerateRequest, Reply, Tokens
from prefladder.models.backends.prefix_tree import Walk
from prefladder.models.backends.transformers.batches import HELD_TOKENS, MOST_ROWS
from prefladder.models.backends.transformers.drawing import draw
from prefladder.models.backends.transformers.lengths import forget_lengths, longest_in_company
from prefladder.models.backends.transformers.packed import PASS_TOKENS, logits_at_ends, longest_packable


def sample_replies(
    network: Any, tokenizer: Any, requests: Sequence[GenerateRequest], may_pad: Callable[[], bool]
) -> Iterator[tuple[int, Reply]]:
    limit = longest_packable(network.config)
    packed = {number: each for number, each in enumerate(requests) if sum(_shape(each)) <= limit}
    if packed:
        forget_lengths(network)
        yield from _in_a_tree(network, tokenizer, packed)

    others = {number: each for number, each in enumerate(requests) if number not in packed}
    longest = longest_in_company(network.config) if len(others) > 1 and may_pad() else 0
    for batch in _batches(others, HELD_TOKENS[network.device.type], longest):
        rows = [_Row(requests[number], tokenizer) for number in batch]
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
        HELD_TOKENS[network.device.type],
    )
    rows: dict[int, _Row] = {}
    for positions, logits in logits_at_ends(network, walk):
        for position in positions:
            if position not in rows:
                rows[position] = _Row(requests[order[position]], tokenizer)
        for position, token in zip(positions, _draw([rows[each] for each in positions], logits), strict=True):
            if rows[position].finish:
                yield order[position], rows.pop(position).reply()
            else:
                walk.extend(position, token)


def _batches(requests: Mapping[int, GenerateRequest], capacity: int, longest: float) -> Iterator[list[int]]:
    """Like budgets and lengths go together, since every row runs on until the last has finished."""
    batch: list[int] = []
    width = 0
    for number in sorted(requests, key=lambda n: _shape(requests[n])):
        budget, length = _shape(requests[number])
        reach = max(width, length) + budget
        if batch and (len(batch) == MOST_ROWS or reach > longest or (len(batch) + 1) * reach > capacity):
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
        self.random = np.random.default_rng(request.seed)
        self._tokens: list[int] = []
        self.finish: Literal["end", "stop", "length"] | None = None

    def add(self, token: int) -> None:
        self._tokens.append(token)
        if token in self.request.stop_tokens:
            self.finish = "end"
        elif self._has_stopped():
            self.finish = "stop"
        elif len(self._tokens) == self.request.max_tokens:
            self.finish = "length"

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


def _draw(rows: list[_Row], logits: Any) -> list[int]:
    """Adds a token to each reply. A row that has finished gets 0."""
    tokens = [0] * len(rows)
    if places := [place for place, row in enumerate(rows) if not row.finish]:
        temperatures = [rows[place].request.temperature for place in places]
        drawn = draw(logits[places], temperatures, [rows[place].random for place in places])
        for place, token in zip(places, drawn, strict=True):
            rows[place].add(token)
            tokens[place] = token
    return tokens


def _run(network: Any, rows: list[_Row]) -> None:
    forget_lengths(network)
    continue_padded(
        network,
        [row.request.prompt.tokens for row in rows],
        max(row.request.max_tokens for row in rows),
        lambda logits: _draw(rows, logits),
        lambda: all(row.finish for row in rows),
    )


@torch.inference_mode()
def continue_padded(
    network: Any,
    prompts: Sequence[Tokens],
    budget: int,
    choose: Callable[[Any], list[int]],
    is_finished: Callable[[], bool],
) -> None:
    """Pads the prompts on the left, and adds the tokens that `choose` picks from each step's logits."""

    def chosen(_: Any, logits: Any) -> Any:
        drawn = torch.tensor(choose(logits.float()), device=logits.device)
        return torch.zeros_like(logits).scatter_(1, drawn[:, None], 1.0)

    def finished(tokens: Any, *_: Any, **__: Any) -> Any:
        return torch.full((len(prompts),), is_finished(), device=tokens.device)

    tokens = np.zeros((len(prompts), max(map(len, prompts))), np.int64)
    mask = np.zeros_like(tokens)
    for number, prompt in enumerate(prompts):
        tokens[number, -len(prompt) :], mask[number, -len(prompt) :] = prompt, 1
    # Every field that is not given would otherwise come from the checkpoint's own settings.
    network.generation_config = GenerationConfig()
    network.generate(
        input_ids=torch.tensor(tokens, device=network.device),
        attention_mask=torch.tensor(mask, device=network.device),
        # Greedy decoding only passes on the token that was chosen.
        generation_config=GenerationConfig(do_sample=False, max_new_tokens=budget, pad_token_id=0),
        logits_processor=[chosen],
        stopping_criteria=[finished],
    )
