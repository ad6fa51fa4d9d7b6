"""Sorted prompts as a prefix tree, walked depth first and cut into forward passes.

Each distinct prefix is computed once. A token's keys and values go into a numbered slot, which is used
again once no prompt or reply leads through it, so memory does not grow with the tree.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from prefladder.models.backends.base import Tokens

Indices = NDArray[np.int64]
Visible = NDArray[np.bool_]

# Each takes a row of logits as long as the vocabulary.
_MOST_ENDS = 256


@dataclass(frozen=True)
class Pass:
    tokens: Tokens
    positions: Indices
    slots: Indices
    # (tokens, slots in use): each token sees its ancestors and itself.
    visible: Visible
    # For each prompt or reply that ends in this pass: its position in the list, and its last token's row.
    ends: list[tuple[int, int]]


def shared_length(one: Tokens, other: Tokens) -> int:
    length = min(len(one), len(other))
    if not length:
        return 0
    differs = one[:length] != other[:length]
    first = int(differs.argmax())
    return first if differs[first] else length


def new_tokens(prompts: Iterable[Tokens]) -> list[int]:
    """How many tokens each sorted prompt adds to the tree."""
    neighbours = pairwise(chain([np.empty(0, np.int32)], prompts))
    return [len(prompt) - shared_length(last, prompt) for last, prompt in neighbours]


class Walk:
    """Yields passes of at most `size` tokens. Replies share them with the prompts that come next.

    `budgets` are the most tokens that each prompt may be extended by. A prompt waits while it and the
    replies under way could outgrow `capacity` slots.
    """

    def __init__(
        self, prompts: Sequence[Tokens], size: int, budgets: Sequence[int] = (), capacity: float = np.inf
    ) -> None:
        self._prompts, self._size, self._capacity = prompts, size, capacity
        self._budgets = budgets or [0] * len(prompts)
        self._extensions: dict[int, int] = {}
        # The slots that lead to each end of the latest pass.
        self._paths: dict[int, Indices] = {}

    def extend(self, number: int, token: int) -> None:
        """Has the next pass add a token to one of this pass's ends. The other ends are finished."""
        self._extensions[number] = token

    def __iter__(self) -> Iterator[Pass]:
        path = np.empty(0, np.int64)
        draft = self._begin(path)
        for number, (prompt, added) in enumerate(zip(self._prompts, new_tokens(self._prompts), strict=True)):
            # A prompt that repeats another still needs a row of its own to be read from.
            path = path[: len(prompt) - max(added, 1)]
            while len(path) < len(prompt):
                if self._is_full(draft, len(prompt) - len(path) + self._budgets[number]):
                    yield draft.finish()
                    draft = self._begin(path)
                else:
                    path = draft.add(path, prompt[len(path) :])
            self._end(draft, number, path)
        while draft.used:
            yield draft.finish()
            draft = self._begin(path)

    def _is_full(self, draft: "_Draft", wanted: int) -> bool:
        is_short_of_slots = bool(draft.ends) and draft.promised + wanted > self._capacity
        return draft.used == self._size or len(draft.ends) == _MOST_ENDS or is_short_of_slots

    def _begin(self, path: Indices) -> "_Draft":
        going_on = [(number, self._paths[number], token) for number, token in self._extensions.items()]
        self._extensions, self._paths = {}, {}
        draft = _Draft(np.concatenate([path, *(each for _, each, _ in going_on)]), self._size)
        for number, each, token in going_on:
            self._end(draft, number, draft.add(each, np.array([token], np.int32)))
        return draft

    def _end(self, draft: "_Draft", number: int, path: Indices) -> None:
        self._paths[number] = path
        draft.ends.append((number, draft.used - 1))
        draft.promised += len(self._prompts[number]) + self._budgets[number] - len(path)


class _Draft:
    def __init__(self, held: Indices, size: int) -> None:
        is_held = np.zeros(held.max(initial=-1) + 1 + size, bool)
        is_held[held] = True
        self.slots = np.flatnonzero(~is_held)[:size]
        self._least_width = len(is_held) - size
        # The slots in use, and those that the ends may yet need.
        self.promised = int(is_held.sum())
        self.used = 0
        self.tokens = np.empty(size, np.int32)
        self.positions = np.empty(size, np.int64)
        self.visible = np.zeros((size, len(is_held)), bool)
        self.ends: list[tuple[int, int]] = []

    def add(self, path: Indices, tokens: Tokens) -> Indices:
        """Continues the path with as many of the tokens as fit, and returns the longer path."""
        count = min(len(tokens), len(self.tokens) - self.used)
        rows = slice(self.used, self.used + count)
        self.tokens[rows] = tokens[:count]
        self.positions[rows] = len(path) + np.arange(count)
        self.visible[rows, path] = True
        self.visible[rows, self.slots[rows]] = np.tri(count, dtype=bool)
        self.used += count
        self.promised += count
        return np.concatenate([path, self.slots[rows]])

    def finish(self) -> Pass:
        rows = slice(self.used)
        visible = self.visible[rows, : max(self._least_width, self.slots[self.used - 1] + 1)]
        return Pass(self.tokens[rows], self.positions[rows], self.slots[rows], visible, self.ends)
