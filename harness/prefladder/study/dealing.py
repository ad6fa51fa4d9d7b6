"""Dealing: each block of items is asked in one wording, where a crossed design asks it in all.

Most of an item's noise is the same under every wording. So prompts are better spent on further items and
further wordings than on the same item again.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from statistics import median_high

# With fewer of either, a dealt interval has too few degrees of freedom, and a crossed run is small anyway.
FEWEST_ITEMS = 12
FEWEST_WORDINGS = 6
# How many of the shipped wordings a crossed design takes.
CROSSED_WORDINGS = 4
# Fewer pairs than a dealt design has, since every wording asks them all.
CROSSED_CONTROLS = 20


def too_small(sizes: Collection[int], wordings: int) -> str | None:
    """Why categories of these sizes are better crossed with this many wordings, if they are."""
    if len(sizes) < 2:
        return "its items have no categories, so each item's own score matters"
    if min(median_high(sizes), sorted(sizes)[-2]) < FEWEST_ITEMS:
        return f"dealing needs {FEWEST_ITEMS} items in a typical category"
    if wordings < FEWEST_WORDINGS:
        return f"dealing needs {FEWEST_WORDINGS} wordings"
    return None


def deal_blocks(
    blocks: int, wordings: Sequence[str], earlier: Sequence[Sequence[str]] = ()
) -> tuple[str, ...]:
    """Each block's wording. It keeps to an `earlier` deal, unless that would leave a wording idle."""
    same = [each for each in earlier if set(each) == set(wordings)]
    deals = (_completed(each, blocks, wordings) for each in (*same, *earlier[:1], ()))
    return next(each for each in deals if len(set(each)) == min(blocks, len(wordings)))


def _completed(begun: Sequence[str], blocks: int, wordings: Sequence[str]) -> tuple[str, ...]:
    """A block with no wording goes where there are fewest."""
    kept = {block: name for block, name in enumerate(begun[:blocks]) if name in wordings}
    counts = Counter(kept.values())
    for block in range(blocks):
        if block not in kept:
            kept[block] = min(wordings, key=counts.__getitem__)
            counts[kept[block]] += 1
    return tuple(kept[block] for block in range(blocks))
