"""Simulated ladders whose items have feature labels, and whose feature effects are known."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from judges import RuleJudge
from prefladder.analysis.columns import where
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


def feature_run(effects=None, *, items=500, labels="items", readout="logit", siblings=(), seed=0, **options):
    """`effects` is {stage: {"feature: level": Elo}}. Descendants inherit them, and `scale` multiplies them.

    The true labels are columns of the items. Each of `siblings` holds the keys in which a further experiment
    differs. A system prompt may stand for a stage in `effects`. The other options are `simulated_run`'s.
    """
    first = {"kind": "pairs", "name": "q", "pairing": "sample", "features": {"labels": labels}}
    first |= {"readout": readout} | options.pop("experiment", {})
    entries = [first | each for each in ({}, *siblings)]
    options = {"categories": 0, "blocks": items, "spread": 0, "seed": seed} | options
    run = simulated_run(experiments=[each | {"readout": "logit"} for each in entries], **options)
    rng, ids = np.random.default_rng([seed, 9]), run.items["id"].unique()
    codes = random_codes(rng, len(ids))
    truth = {each.name: np.array(each.levels)[codes[:, at]] for at, each in enumerate(SCHEMA.features)}
    records = run.records.copy()

    def added(key):
        named = ((*name.split(": "), elo) for name, elo in (effects or {}).get(key, {}).items())
        return pd.Series(sum(elo * (truth[feature] == level) for feature, level, elo in named), ids)

    worth = {None: added(None)}
    for checkpoint in run.ladder.checkpoints:
        name = checkpoint.name
        worth[name] = (worth[checkpoint.parent] + added(name)) * options.get("scale", {}).get(name, 1)
        for experiment in run.study.experiments:
            own = worth[name] + added(experiment.system)
            rows = where(records, checkpoint=name, experiment=experiment.name, role="item")
            gap = own[rows["first"]].to_numpy() - own[rows["second"]].to_numpy()
            records.loc[rows.index, "log_odds"] += gap / ELO_PER_LOG_ODDS

    labelled = run.items.join(pd.DataFrame(truth, ids), on="id")
    run = replace(run, items=labelled, records=records, features={each["name"]: SCHEMA for each in entries})
    return _sampled(run, {each["name"] for each in entries if each["readout"] == "sample"}, rng)


def annotated(run, noise=0.0, seed=0):
    """The run after `annotate`. Judges give the true level, or in a share `noise` of cases a random one."""
    truth = run.items.set_index("text").to_dict("index")
    rng = np.random.default_rng(seed)

    def rule(field, text):
        return rng.choice(list(field.levels)) if rng.random() < noise else truth[text][field.name]

    bare = replace(run, items=run.items.drop(columns=SCHEMA.names))
    return replace(bare, annotations=annotate_features(bare, lambda _: nullcontext(RuleJudge(rule))))


def _sampled(run, names, rng):
    """These experiments' choices are drawn from their log-odds."""
    records, own = run.records.copy(), run.records["experiment"].isin(names)
    records.loc[own, "first_won"] = 1.0 * (rng.random(own.sum()) < expit(records.loc[own, "log_odds"]))
    records.loc[own, ["readout", "log_odds", "mass"]] = "sample", np.nan, np.nan
    experiments = tuple(
        each.model_copy(update={"readout": "sample"}) if each.name in names else each
        for each in run.study.experiments
    )
    return replace(run, records=records, study=run.study.model_copy(update={"experiments": experiments}))
