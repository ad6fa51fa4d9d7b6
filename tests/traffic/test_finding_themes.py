"""Shifts planted on real prompts, found through their real embeddings by topics and the follow-up."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from prefladder.follow_up import largest
from prefladder.models.embedder import Embedder
from prefladder.stats import comparison
from prefladder.stats.categories import centred_on, dealt
from prefladder.stats.least_squares import ItemScores
from prefladder.study.traffic import drawing
from prefladder.study.traffic.pool import Pool
from prefladder.study.traffic.sample import Sample, Traffic

pytestmark = pytest.mark.slow

NOISE, DRAWS, RUNS_A_DRAW = 70, 5, 20
TEMPLATE = (
    "You write listings for an online shop. Give me a title, five bullet points and a description for this "
    "product, in a warm and confident tone, with no emojis and under 200 words in all. The product: {} {}."
)
QUALITIES = (
    "a red, a folding, an antique, a waterproof, a child's, a steel, a cheap, a giant, a hand-made, a used"
)
PRODUCTS = (
    "kettle tent guitar sofa drone saddle blender telescope scarf ladder kayak lamp wallet printer drill "
    "aquarium helmet cradle mirror hammock chessboard stove violin bicycle suitcase umbrella camera carpet "
    "toaster skateboard clock desk backpack microscope sledge teapot razor keyboard barbecue necklace "
    "wheelbarrow piano fridge raincoat compass bookcase trampoline lawnmower pillow router"
)


@cache
def log(shared, with_template):
    if with_template:
        prompts, vectors = log(shared, False)
        texts = [TEMPLATE.format(one, other) for one in QUALITIES.split(", ") for other in PRODUCTS.split()]
        more = pd.DataFrame({"id": texts, "text": texts, "topic": "template", "category": "", "count": 1})
        return pd.concat([prompts, more], ignore_index=True), np.r_[
            vectors, Embedder.fetch().embed_cached(texts)
        ]
    lines = (shared / "data" / "traffic" / "wildchat_sample.jsonl").read_text().split("\n")
    rows = pd.DataFrame(map(json.loads, filter(None, lines)))
    prompts = rows.assign(text=rows["text"].str.strip(), category="", count=1).drop_duplicates("text")
    return prompts, Embedder.fetch().embed_cached(prompts["text"].tolist())


@cache
def first_round(shared, with_template, seed):
    pool = Pool.of(*log(shared, with_template), seed)
    groups = drawing.named(pool, drawing.topics_of(pool, None, seed), 12)
    return pool, drawing.drawn(Sample((), Traffic(summary="", digest="", groups=tuple(groups))), pool, 12)


def signs_found(items):
    """Each category's finding, with its sign, from changes that are known only against their block's mean."""
    category, names = pd.factorize(items["category"])
    values, group = np.full((12, len(items)), np.nan), np.full((12, len(items)), -1)
    at = items["block"], np.arange(len(items))
    values[at], group[at] = (
        items["change"] - items.groupby("block")["change"].transform("mean"),
        items["block"],
    )
    is_theme = np.arange(len(names)) >= items.loc[items["is_first"], "category"].nunique()
    scores = centred_on(dealt(ItemScores(values, group), category, len(names), is_theme), ~is_theme)
    change = comparison.Estimate(scores.categories).interval()
    return pd.Series(comparison.findings(change.p, change.value, 25)[1] * np.sign(change.value), names)


def share_found(shared, theme, elo, runs=RUNS_A_DRAW):
    """In the first round and after both. A planted theme is found by a rise in a category that has it."""
    rng, found = np.random.default_rng(0), []
    for seed in range(DRAWS):
        pool, first = first_round(shared, theme == "template", seed)
        for _ in range(runs):
            truth = pool.prompts["topic"] == theme
            change = pd.Series(
                (elo * truth + rng.normal(0, NOISE, len(truth))).to_numpy(), pool.prompts["text"]
            )

            def outcome(sample, change=change, first=first):
                items = pd.DataFrame(sample.items)
                items = items.assign(
                    change=change[items["text"]].to_numpy(), is_first=items.index < len(first.items)
                )
                signs = signs_found(items)
                has_theme = (items["topic"] == theme).groupby(items["category"]).any()
                counts = signs != 0 if theme in (None, "template") else (signs > 0) & has_theme[signs.index]
                return counts.any(), items.assign(sign=items["category"].map(signs))

            (at_first, items), both = outcome(first), first
            for sign in (1, -1):
                movers = largest(sign * items.loc[items["sign"] != sign, "change"])
                both = drawing.near_movers(both, pool, items.loc[movers.index, "text"].tolist())
            found.append((at_first, outcome(both)[0]))
    shares = np.mean(found, axis=0)
    print(f"\n{theme}, {elo} Elo: {shares[0]:.3f} by topics, {shares[1]:.3f} with the follow-up")
    return shares[1]


@pytest.mark.parametrize(("theme", "elo"), [(None, 0), ("template", 350)])
def test_nothing_is_found_where_only_one_template_or_nothing_changed(shared, theme, elo):
    assert share_found(shared, theme, elo, runs=60) <= 0.06


@pytest.mark.parametrize("theme", ["math", "history"])
def test_a_theme_in_seven_percent_of_the_prompts_is_found(shared, theme):
    assert share_found(shared, theme, 200) >= 0.9


def test_a_strong_theme_in_two_percent_is_found_in_half_of_the_runs(shared):
    themes = "physics", "cybersecurity", "geography", "chemistry"
    assert min(share_found(shared, each, 350) for each in themes) >= 0.5
