"""Drawing the prompts to ask: as many from each group, so that a rare one is measured as well as any."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from prefladder.errors import UserError, suggest
from prefladder.study.dealing import FEWEST_ITEMS
from prefladder.study.sample import IN_THEME, Group, Item, Sample, is_in_theme
from prefladder.study.traffic.pool import Pool
from prefladder.study.traffic.topics import as_vector, form_topics, nearest_topic

GROUPS = 30
BUDGET = GROUPS * FEWEST_ITEMS

THEME_SIZE = 24
MOVERS = 5
# A prompt less similar than this to a theme that the user names is seldom about it. At 0.35, "legal advice"
# drew mostly other advice from Quora questions that have almost nothing on law.
_ON_THEME, _FEWEST_ON_THEME = 0.4, 8

# Fewer would give a group no interval worth having.
_FEWEST_IN_GROUP = 3


def topics_of(pool: Pool, count: int | None, seed: int) -> list[Group]:
    """Commonest first, and as yet unnamed."""
    size = len(pool.prompts)
    if size < (needed := _FEWEST_IN_GROUP * count if count else 2 * FEWEST_ITEMS):
        raise UserError(f"topics: these need {needed:,} different prompts, and there are {size:,}.")
    # A user who gives a number gets smaller topics sooner than fewer.
    smallest = _FEWEST_IN_GROUP if count else FEWEST_ITEMS
    centres = form_topics(pool.vectors, count or min(GROUPS, size // FEWEST_ITEMS), smallest, seed)
    sizes = _sizes(pool, nearest_topic(pool.vectors, centres))
    return [Group(name="", origin="topic", centre=centres[at], **own) for at, own in sizes.items()]


def categories_of(pool: Pool, chosen: int | tuple[str, ...] | None) -> list[Group]:
    """Those named, or the commonest."""
    sizes = _sizes(pool, pool.prompts["category"])
    if isinstance(chosen, tuple):
        for name in set(chosen) - sizes.keys():
            raise UserError(f"categories: the items have no category '{name}'. {suggest(name, sizes)}")
    else:
        enough = [name for name, own in sizes.items() if own["available"] >= _FEWEST_IN_GROUP]
        chosen = tuple(enough or sizes)[: chosen or GROUPS]
    return [Group(name=name, origin="category", **sizes[name]) for name in chosen]


def _sizes(pool: Pool, group: np.ndarray | pd.Series) -> dict:
    counts = pool.prompts.groupby(group)["count"].agg(share="sum", available="size")
    counts["share"] = counts["share"] / counts["share"].sum()
    return counts.sort_values("share", ascending=False, kind="stable").to_dict("index")


def default_blocks(groups: Sequence[Group]) -> int:
    """A few large groups share the budget, in whole rounds of the wordings."""
    if len(groups) == 1:
        return BUDGET
    rounds = min(GROUPS // len(groups), int(np.median([each.available for each in groups])) // FEWEST_ITEMS)
    return FEWEST_ITEMS * max(rounds, 1)


def named(pool: Pool, groups: Sequence[Group], blocks: int) -> list[Group]:
    """By words from the first prompts that will be drawn, so that a name gives away no others."""
    names: list[str] = []
    for own in _members(pool, groups):
        names.append(pool.namer.name(own, own[:blocks], names))
    return [each.model_copy(update={"name": name}) for each, name in zip(groups, names, strict=True)]


def drawn(sample: Sample, pool: Pool, blocks: int) -> Sample:
    """With this many prompts of each group that has them. Those that it holds keep their places."""
    groups = [each for each in sample.traffic.groups if not each.is_theme]
    held = [sum(item["category"] == each.name for item in sample.items) for each in groups]
    fresh = [own[~pool.prompts["is_asked"].to_numpy()[own]] for own in _members(pool, groups)]
    # The largest group's surplus would have nothing to be compared with.
    blocks = min(blocks, sorted(count + len(own) for count, own in zip(held, fresh, strict=True))[-2:][0])
    items = []
    for group, count, own in zip(groups, held, fresh, strict=True):
        if len(places := own[: max(blocks - count, 0)]):
            centre = as_vector(group.centre) if group.centre else pool.vectors[own].mean(axis=0)
            items += _items(pool, places, group.name, range(count, blocks), pool.similarity(centre))
    return sample.plus(items)


def _members(pool: Pool, groups: Sequence[Group]) -> list[np.ndarray]:
    if groups[0].origin == "category":
        return [np.flatnonzero(pool.prompts["category"] == each.name) for each in groups]
    topic = nearest_topic(pool.vectors, [each.centre for each in groups])
    return [np.flatnonzero(topic == place) for place in range(len(groups))]


def near_movers(sample: Sample, pool: Pool, movers: Sequence[str]) -> Sample:
    """With a theme of the fresh prompts nearest to these texts. Being fresh, they give a fair test."""
    moved = np.flatnonzero(pool.prompts["text"].isin(movers))
    # Many prompts may tie, as when they are all refused. The mean of two themes would lie near neither.
    closeness = pool.directions[moved] @ pool.directions[moved].T
    neighbours = np.argsort(-closeness, axis=1)[:, :MOVERS]
    tightest = neighbours[np.take_along_axis(closeness, neighbours, 1).sum(axis=1).argmax()]
    similarity = pool.similarity(pool.vectors[moved[tightest]].mean(axis=0))
    places = _nearest_fresh(sample, pool, similarity)
    name = pool.namer.name(places, places, [each.name for each in sample.traffic.groups])
    return _with_theme(sample, pool, Group(name=name, origin="follow-up"), places, similarity)


def near_words(sample: Sample, pool: Pool, words: str, vector: np.ndarray) -> Sample:
    """With a theme that the user has put into words."""
    similarity = pool.similarity(vector)
    places = _nearest_fresh(sample, pool, similarity)
    if len(places := places[similarity[places] >= _ON_THEME]) < _FEWEST_ON_THEME:
        raise UserError(
            f"topic: {len(places)} of the prompts that are left to ask are close to '{words}', and a test "
            f"needs {_FEWEST_ON_THEME}. Try other words, or a typical prompt. Nothing was added."
        )
    return _with_theme(sample, pool, Group(name=words, origin="named"), places, similarity)


def _nearest_fresh(sample: Sample, pool: Pool, similarity: np.ndarray) -> np.ndarray:
    is_fresh = ~pool.prompts["text"].isin([each["text"] for each in sample.items]).to_numpy()
    order = np.argsort(-similarity, stable=True)
    # Back in the order of drawing, so that no wording gets the nearest ones.
    return np.sort(order[is_fresh[order]][:THEME_SIZE])


def _with_theme(
    sample: Sample, pool: Pool, group: Group, places: np.ndarray, similarity: np.ndarray
) -> Sample:
    blocks = min(FEWEST_ITEMS, 1 + max(each["block"] for each in sample.items if not is_in_theme(each)))
    items = _items(pool, places, group.name, [at % blocks for at in range(len(places))], similarity)
    return sample.plus([each | {IN_THEME: True} for each in items], group)


def _items(
    pool: Pool, places: np.ndarray, category: str, blocks: Sequence[int], similarity: np.ndarray
) -> list[Item]:
    rows = pool.prompts.iloc[places].drop(columns="is_asked")
    centrality = similarity[places].astype(float).round(3)
    return list(
        rows.assign(category=category, block=blocks[: len(rows)], centrality=centrality).to_dict("records")
    )
