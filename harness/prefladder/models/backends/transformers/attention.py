"""Attention over a prefix tree, in tiles that leave out the slots which none of their tokens see.

On a GPU it uses torch's flash, memory-efficient or plain kernel, and never cuDNN's. torch prefers cuDNN's on
an H100, but that builds a plan for each new shape, and most tiles have one. This choice has not run on CUDA.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from transformers import AttentionInterface

from prefladder.models.backends.prefix_tree import Indices, Visible

IMPLEMENTATION = "prefladder_tree"

# What it costs to start a tile, and to fetch each of its slots, in pairs of a token and a slot.
_TILE_COSTS = defaultdict(lambda: (100_000, 32), cpu=(3_000, 16), cuda=(1_000_000, 128))


@dataclass(frozen=True)
class _Tile:
    rows: slice
    slots: Any
    mask: Any


class TreeAttention:
    """One pass's attention. `memory` has each layer's keys and values by slot, and outlives the pass."""

    def __init__(self, memory: dict[Any, Any], slots: Indices, visible: Visible, rows: Any = None) -> None:
        """With `rows`, only those tokens attend. The others leave their keys and values, and get zeros."""
        self._memory, self._slots, self._rows = memory, slots, rows
        self._visible = visible if rows is None else visible[rows]
        self._plans: dict[Any, tuple[Any, list[_Tile]]] = {}

    def __call__(self, layer: Any, query: Any, key: Any, value: Any, scale: float, cap: float | None) -> Any:
        _, heads, length, width = query.shape
        groups = heads // key.shape[1]
        # A large model's layers are on several GPUs.
        if query.device not in self._plans:
            self._plans[query.device] = self._plan(query, groups)
        slots, tiles = self._plans[query.device]
        stored = self._room(layer, key)
        stored[0].index_copy_(1, slots, key[0])
        stored[1].index_copy_(1, slots, value[0])

        # The heads that share their keys become further rows of one head, so no keys are repeated.
        asking = (query[0] if self._rows is None else query[0][:, self._rows]).unflatten(0, (-1, groups))
        found = query.new_empty(asking.shape[2], *asking.shape[:2], width)
        for tile in tiles:
            keys, values = stored.index_select(2, tile.slots)[:, None]
            queries = asking[:, :, tile.rows].flatten(1, 2)[None]
            mixed = _attend(queries, keys, values, tile.mask, scale, cap)
            found[tile.rows] = mixed[0].unflatten(1, (groups, -1)).permute(2, 0, 1, 3)
        found = found.view(1, -1, heads, width)
        return found if self._rows is None else among_zeros(found, self._rows, length)

    def _plan(self, query: Any, groups: int) -> tuple[Any, list[_Tile]]:
        tiles = []
        _, _, cut = _cut(self._visible, slice(0, len(self._visible)), *_TILE_COSTS[query.device.type])
        for rows, seen in cut:
            slots = np.flatnonzero(seen)
            hidden = torch.tensor(~self._visible[rows].take(slots, axis=1), device=query.device)
            mask = query.new_zeros(groups, *hidden.shape).masked_fill_(hidden, torch.finfo(query.dtype).min)
            tiles.append(
                _Tile(rows, torch.tensor(slots, device=query.device), mask.view(1, 1, -1, len(slots)))
            )
        return torch.tensor(self._slots, device=query.device), tiles

    def _room(self, layer: Any, key: Any) -> Any:
        needed, before = self._visible.shape[1], self._memory.get(layer)
        if before is None or before.shape[2] < needed:
            self._memory[layer] = key.new_empty(2, key.shape[1], needed + needed // 4, key.shape[3])
            if before is not None:
                self._memory[layer][:, :, : before.shape[2]] = before
        return self._memory[layer]


def among_zeros(found: Any, rows: list[int], length: int) -> Any:
    whole = found.new_zeros(1, length, *found.shape[2:])
    whole[:, rows] = found
    return whole


def _attend(queries: Any, keys: Any, values: Any, mask: Any, scale: float, cap: float | None) -> Any:
    if cap is None:
        return torch.nn.functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    # Gemma 2 squashes its attention logits, which the fused kernel cannot do.
    logits = torch.tanh(queries @ keys.mT * scale / cap) * cap + mask
    return logits.softmax(-1, dtype=torch.float32).to(values.dtype) @ values


def _cut(
    visible: Visible, rows: slice, to_start: int, to_fetch: int
) -> tuple[int, Visible, list[tuple[slice, Visible]]]:
    """Halves the rows wherever that is cheaper. Returns the cost, the slots that they see, and the tiles."""
    count, tiles = rows.stop - rows.start, []
    if count == 1 or count * visible.shape[1] < 2 * to_start:
        cost, seen = 0, np.logical_or.reduce(visible[rows])
    else:
        middle = rows.start + count // 2
        first = _cut(visible, slice(rows.start, middle), to_start, to_fetch)
        second = _cut(visible, slice(middle, rows.stop), to_start, to_fetch)
        cost, seen, tiles = first[0] + second[0], first[1] | second[1], first[2] + second[2]
    whole = to_start + (count + to_fetch) * int(np.count_nonzero(seen))
    return (cost, seen, tiles) if tiles and cost < whole else (whole, seen, [(rows, seen)])


def _forward(layer: Any, query: Any, key: Any, value: Any, _mask: Any, **given: Any) -> tuple[Any, None]:
    return given["tree"](layer)(layer, query, key, value, given["scaling"], given.get("softcap")), None


AttentionInterface.register(IMPLEMENTATION, _forward)
