"""Which items meet which: in blocks, in cycles or at random.

Every draw is a hash of an item's text. So it depends on no other item and on no row's place, and more
blocks, wordings or cycles only add pairs. Run folders depend on these draws, so they never change.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations
from math import comb

from prefladder.digest import number
from prefladder.study.traffic.sample import is_in_theme
from prefladder.study.trial import Row

Pair = tuple[int, int]

ALL_PAIRS_UP_TO = 30
# Beyond this many items, complete blocks cost much and add little to cycles.
COMPLETE_BLOCKS_UP_TO = 120
_WITHIN_BLOCKS = ("blocks", "matched")

DEFAULT_CYCLES = 2


def default_pairing(categories: Sequence[str]) -> str:
    if len(set(categories)) > 1:
        return "blocks"
    return "all" if len(categories) <= ALL_PAIRS_UP_TO else "sample"


def count_pairs(pairing: str, blocks: Sequence[Hashable], per_item: int) -> int:
    """Known without building them, so that too large a design is refused at once."""
    if pairing in _WITHIN_BLOCKS:
        return sum(comb(size, 2) for size in Counter(blocks).values())
    every = comb(len(blocks), 2)
    return every if pairing == "all" else min(every, len(blocks) * per_item // 2)


def form_pairs(pairing: str, blocks: Sequence[Hashable], per_item: int, seed: int) -> list[Pair]:
    if pairing in _WITHIN_BLOCKS:
        members = defaultdict(list)
        for position, block in enumerate(blocks):
            members[block].append(position)
        return [pair for block in members.values() for pair in combinations(block, 2)]
    wanted = count_pairs(pairing, blocks, per_item)
    if wanted == comb(len(blocks), 2):
        return list(combinations(range(len(blocks)), 2))
    return _connected_sample(len(blocks), wanted, random.Random(seed))


def _connected_sample(items: int, wanted: int, generator: random.Random) -> list[Pair]:
    """Random tours through all the items: the first connects them, and each adds two pairs per item."""
    pairs: dict[Pair, None] = {}
    while len(pairs) < wanted:
        # random() is the one method whose sequence Python keeps the same across versions.
        tour = sorted(range(items), key=lambda _: generator.random())
        for one, other in zip(tour, tour[1:] + tour[:1], strict=True):
            pairs[min(one, other), max(one, other)] = None
    return sorted(list(pairs)[:wanted])


def cycle_pairs(items: Sequence[Row], cycles: int, seed: int, wording: str) -> list[Pair]:
    """An item has two partners in each cycle, or the whole of a block that is too small for that."""

    def shuffled(members: list[int], draw: int | str) -> list[int]:
        return sorted(members, key=lambda each: number([seed, wording, draw], items[each]["text"]))

    pairs: set[Pair] = set()
    for members, surplus in _blocks(items):
        if 2 * cycles >= len(members) - 1:
            pairs.update(combinations(members, 2))
        else:
            for turn in range(cycles):
                cycle = _without_repeats(shuffled(members, turn), pairs)
                pairs.update(map(_pair, cycle, cycle[1:] + cycle[:1]))
        # Kept out of the cycles, where they would mostly meet their own category.
        if surplus:
            largest = items[surplus[0]]["category"]
            rivals = shuffled([each for each in members if items[each]["category"] != largest], "surplus")
            for extra in surplus:
                start = number([seed, wording], items[extra]["text"])
                places = range(start, start + min(2 * cycles, len(rivals)))
                pairs.update(_pair(extra, rivals[place % len(rivals)]) for place in places)
    return sorted([*pairs, *_theme_pairs(items, cycles, seed, wording)])


def _theme_pairs(items: Sequence[Row], partners: int, seed: int, wording: str) -> Iterator[Pair]:
    """An item of a theme meets a random few of its block. That puts it on their scale, and moves no pair."""
    blocks = {items[members[0]]["block"]: members for members, _ in _blocks(items)}
    for place, item in enumerate(items):
        if is_in_theme(item):
            draws = {
                at: number([seed, wording], item["text"], items[at]["text"]) for at in blocks[item["block"]]
            }
            yield from (_pair(place, at) for at in sorted(draws, key=draws.__getitem__)[:partners])


def count_cycle_pairs(items: Sequence[Row], cycles: int) -> int:
    """Under one wording. Cycles that fill most of a block may repeat a pair, and then there are fewer."""
    return cycles * sum(map(is_in_theme, items)) + sum(
        min(cycles * len(members), comb(len(members), 2)) + len(surplus) * min(2 * cycles, len(members) - 1)
        for members, surplus in _blocks(items)
    )


def _blocks(items: Sequence[Row]) -> Iterator[tuple[list[int], list[int]]]:
    """Each block's first item of every category, and its further items. Without categories, one of all."""
    if len({item["category"] for item in items}) < 2:
        yield list(range(len(items))), []
        return
    blocks: dict[int, dict[str, list[int]]] = defaultdict(dict)
    for position, item in enumerate(items):
        if not is_in_theme(item):
            blocks[item["block"]].setdefault(item["category"], []).append(position)
    for block in blocks.values():
        yield sorted(own[0] for own in block.values()), [each for own in block.values() for each in own[1:]]


def _without_repeats(cycle: list[int], taken: set[Pair]) -> list[int]:
    """Parts neighbours who have met, by reversing a stretch of the cycle (Palmer 1997).

    That always succeeds while each item has yet to meet half of the block.
    """
    size = len(cycle)
    for one, other in list(zip(cycle, cycle[1:] + cycle[:1], strict=True)):
        if _pair(one, other) not in taken:
            continue
        at = cycle.index(one)
        turned = cycle[at:] + cycle[:at]
        if turned[-1] == other:
            turned[1:] = turned[:0:-1]
        if turned[1] == other:
            for end in range(2, size - 1):
                if taken.isdisjoint([_pair(one, turned[end]), _pair(other, turned[end + 1])]):
                    cycle = [one, *turned[end:0:-1], *turned[end + 1 :]]
                    break
    return cycle


def _pair(one: int, other: int) -> Pair:
    return min(one, other), max(one, other)
