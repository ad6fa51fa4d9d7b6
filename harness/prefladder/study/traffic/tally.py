"""Counting a stream's distinct keys in bounded memory."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass(slots=True)
class Entry(Generic[Value]):
    key: str
    value: Value
    count: int = 1


class Tally(Generic[Value]):
    """Unbiased Space-Saving (Ting, 2018).

    Once `most` keys are held, a new key adds its 1 to the smallest count, and takes that count over with
    probability 1/count. So the counts always sum to the stream's length, the sum over any set of keys is
    unbiased, and a frequent key, which is never the smallest, is counted almost exactly.
    """

    def __init__(self, most: int, seed: int) -> None:
        self._most, self._random = most, random.Random(seed).random
        self.entries: dict[str, Entry[Value]] = {}
        self._least = 0
        self._smallest: list[Entry[Value]] = []

    @property
    def is_exact(self) -> bool:
        return not self._least

    def add(self, key: str, new: Callable[[], Value]) -> Value | None:
        """Gives the value that is held for the key, or None if the key is not kept."""
        if entry := self.entries.get(key):
            entry.count += 1
        elif len(self.entries) < self._most:
            entry = self.entries[key] = Entry(key, new())
        else:
            entry = self._pop_smallest()
            entry.count += 1
            if self._random() * entry.count >= 1:
                return None
            del self.entries[entry.key]
            entry = self.entries[key] = Entry(key, new(), entry.count)
        return entry.value

    def _pop_smallest(self) -> Entry[Value]:
        # Counts only grow, so one search serves until all that it found have grown.
        while True:
            if not self._smallest:
                self._least = min(entry.count for entry in self.entries.values())
                self._smallest = [entry for entry in self.entries.values() if entry.count == self._least]
            if (entry := self._smallest.pop()).count == self._least:
                return entry
