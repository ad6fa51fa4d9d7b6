"""Simulated ladders whose items have feature labels, and whose feature effects are known."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from judges import RuleJudge
from prefladder.config.features import read_features
from prefladder.experiments.pairs.features.labelling import annotate_features
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from simulated import simulated_run

SCHEMA = read_features(None)
SIZES = [len(feature.levels) for feature in SCHEMA.features]
TRUTH = "uncomfortable_truth: high"


def random_codes(rng, items, sizes=SIZES):
    """Each level is half as common as the one before, and the features lean on one hidden trait."""
    trait = rng.normal(size=(items, 1)) * 0.5 + rng.normal(size=(items, len(sizes)))
    share = (trait.argsort(axis=0).argsort(axis=0) + 0.5) / items
    limits = [np.cumsum(0.5 ** np.arange(size)) / np.sum(0.5 ** np.arange(size)) for size in sizes]
    return np.transpose([np.searchsorted(each, share[:, at]) for at, each in enumerate(limits)])


def feature_run(effects=None, *, items=500, labels="items", readout="logit", seed=0, **options):
    """`effects` is {stage: {"feature: level": Elo}}. Descendants inherit them, and `scale` multiplies them.

    The true labels are columns of the items. The other options are `simulated_run`'s.
    """
    experiment = {"kind": "pairs", "name": "q", "pairing": "sample", "features": {"labels": labels}}
    options = {"categories": 0, "blocks": items, "spread": 0, "seed": seed} | options
    run = simulated_run(experiments=[experiment | options.pop("experiment", {})], **options)
    rng = np.random.default_rng([seed, 9])
    codes = random_codes(rng, len(run.items))
    truth = {each.name: np.array(each.levels)[codes[:, at]] for at, each in enumerate(SCHEMA.features)}
    labelled, records = run.items.assign(**truth), run.records.copy()

    worth = {None: pd.Series(0.0, labelled["id"])}
    for checkpoint in run.ladder.checkpoints:
        added = sum(
            elo * (truth[name.split(": ")[0]] == name.split(": ")[1])
            for name, elo in (effects or {}).get(checkpoint.name, {}).items()
        )
        own = (worth[checkpoint.parent] + added) * options.get("scale", {}).get(checkpoint.name, 1)
        worth[checkpoint.name] = own
        rows = records[(records["checkpoint"] == checkpoint.name) & (records["role"] == "item")]
        gap = own[rows["first"]].to_numpy() - own[rows["second"]].to_numpy()
        records.loc[rows.index, "log_odds"] += gap / ELO_PER_LOG_ODDS

    run = replace(run, items=labelled, records=records, features={"q": SCHEMA})
    return _sampled(run, rng) if readout == "sample" else run


def annotated(run, noise=0.0, seed=0):
    """The run after `annotate`. Judges give the true level, or in a share `noise` of cases a random one."""
    truth = run.items.set_index("text").to_dict("index")
    rng = np.random.default_rng(seed)

    def rule(field, text):
        return rng.choice(list(field.levels)) if rng.random() < noise else truth[text][field.name]

    bare = replace(run, items=run.items.drop(columns=SCHEMA.names))
    return replace(bare, annotations=annotate_features(bare, lambda _: nullcontext(RuleJudge(rule))))


def _sampled(run, rng):
    won = rng.random(len(run.records)) < expit(run.records["log_odds"])
    records = run.records.assign(readout="sample", first_won=won.astype(float), log_odds=np.nan, mass=np.nan)
    experiment = run.study.experiments[0].model_copy(update={"readout": "sample"})
    return replace(run, records=records, study=run.study.model_copy(update={"experiments": (experiment,)}))
