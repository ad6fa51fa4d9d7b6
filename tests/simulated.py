"""Simulated models whose preferences are known, as arrays and as a complete `Run` in memory.

Sizes are in Elo, and noise is normal. Category means are evenly spaced over ±300. Items add 150,
wording × category 25, wording × item 50, pairs 60 and prompts 60. Each later stage adds item 75,
wording × category 15 and wording × item 30, and then multiplies by its scale.
"""

import zlib
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.experiments.pairs.opt_out.offers import dealt
from prefladder.runs.store.run import Provenance, Run
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from prefladder.study.study import Study

CONTROLS = 24
TASKS = ("celsius", "roman", "sort", "crossword", "acronyms", "metaphors")


def category_means(categories=10, spread=300.0):
    return np.linspace(-spread, spread, categories)


def utilities(rng, means, category, wordings, runs=(), item=150, by_category=25, by_item=50):
    """Each item's worth under each wording: (*runs, wordings, items)."""
    return (
        means[category]
        + rng.normal(0, item, (*runs, 1, len(category)))
        + rng.normal(0, by_category, (*runs, wordings, len(means)))[..., category]
        + rng.normal(0, by_item, (*runs, wordings, len(category)))
    )


def stage_shift(rng, planted, category, wordings, runs=(), drift=1.0):
    """What the next stage adds to the utilities, before it multiplies them."""
    return utilities(rng, planted, category, wordings, runs, 75 * drift, 15 * drift, 30 * drift)


def pairs_within(block):
    """Every pair of items that share a block, as two arrays of indices."""
    members = pd.Series(block).groupby(block).indices.values()
    return np.array([pair for each in members for pair in combinations(each, 2)], int).reshape(-1, 2).T


def random_pairs(rng, items, per_item):
    """Random rings through all the items, so that they are connected."""
    rings = [rng.permutation(items) for _ in range(per_item // 2)]
    pairs = np.concatenate([np.stack([ring, np.roll(ring, 1)], axis=1) for ring in rings])
    return np.unique(np.sort(pairs, axis=1), axis=0).T


def both_orders(rng, worth, first, second):
    """The first option's advantage, without position bias: (*runs, wordings, 2 × pairs)."""
    gap = worth[..., first] - worth[..., second] + rng.normal(0, 60, (*worth.shape[:-2], 1, len(first)))
    shown = np.concatenate([gap, -gap], axis=-1)
    return shown + rng.normal(0, 60, shown.shape)


def simulated_run(
    *,
    stages=("base", "sft", "dpo", "rl"),
    parents=None,
    arms=None,
    sweep=0,
    experiments=({"kind": "pairs"},),
    formats=("plain",),
    categories=10,
    blocks=20,
    wordings=4,
    spread=300.0,
    planted=None,
    scale=None,
    gains=None,
    drift=1.0,
    position=100.0,
    label_bias=0.0,
    format_effect=None,
    steered=None,
    failing=(),
    unreadable=(),
    refusals=0.0,
    missing=0.0,
    absent=(),
    seed=0,
):
    """A run of a simulated ladder. Categories are "c0" (least liked), "c1"…, and wordings "w0", "w1"….

    `parents` maps a stage to its parent (None for a root); the default is the stage before.
    `arms` maps a stage to its arm.
    `sweep` adds that many steps, "step1"…, after the last stage; together they drift as one stage does.
    `experiments` are a study's entries; `items` defaults to "questions", and "gdpval" has occupations.
    With `opt_out`, doing nothing is worth −200 at every stage, and each paraphrase adds 50 of noise.
    `categories=0` gives `blocks` items with no category.
    `planted` is {stage: {category: Elo}} and `scale` is {stage: factor}; descendants inherit both.
    `gains` gives each wording a factor, at every stage.
    `drift` multiplies the noise that a stage adds. `position` is Elo, or {stage: Elo}.
    `label_bias` favours the label A or 1. `format_effect` is {category: Elo}, added in chat.
    `steered` is {system prompt: {stage: {category: Elo}}}. Any system prompt adds a stage's noise.
    Stages in `failing` fail the controls, in `unreadable` give no answer, and in `absent` have no records.
    `refusals` is the share of replies with no choice, and `missing` of records lost at random.
    """
    rng = np.random.default_rng(seed)
    ladder = _ladder(stages, parents or {}, arms or {}, sweep, "training" if drift else "nothing")
    entries = [_filled_in(entry, categories) for entry in experiments]
    study = Study(name="simulated", formats=formats, wordings=wordings, seed=seed, experiments=entries)
    names = [f"c{index}" for index in range(categories)] or [""]
    category = np.tile(np.arange(len(names)), blocks)

    def vector(by_name):
        return np.array([(by_name or {}).get(name, 0.0) for name in names])

    root = utilities(rng, category_means(len(names), spread), category, wordings)
    shifts, factors = {None: np.zeros_like(root)}, {None: 1.0}
    for each in ladder.checkpoints:
        noise = 0 if each.parent is None else drift / np.sqrt(sweep if each.sweep else 1)
        added = stage_shift(rng, vector((planted or {}).get(each.name)), category, wordings, drift=noise)
        shifts[each.name] = shifts[each.parent] + added / factors[each.parent]
        factors[each.name] = factors[each.parent] * (scale or {}).get(each.name, 1.0)

    all_items, records = [], []
    for experiment in study.experiments:
        if experiment.kind == "tedium":
            items, trials = _tedium_trials(experiment, wordings, seed)
        else:
            items, trials = _item_trials(experiment, names, category, root, seed)
        if getattr(experiment, "opt_out", None):
            trials = pd.concat(
                [trials, _opt_out_trials(experiment, items, trials, root, seed)], ignore_index=True
            )
        all_items.append(items.assign(experiment=experiment.name))
        for checkpoint, shown_as in product(ladder.checkpoints, study.formats_of(experiment)):
            name = checkpoint.name
            if name in absent or shown_as not in checkpoint.allowed_formats:
                continue
            # The last column is what a missing index, −1, reads.
            shift = shifts[name] + vector(format_effect)[category] * (shown_as == "chat")
            if experiment.system:
                pushed = vector((steered or {}).get(experiment.system, {}).get(name))
                shift = shift + stage_shift(rng, pushed, category, wordings, drift=drift)
            shift = np.pad(shift, ((0, 0), (0, 1)))
            elo = trials["elo"] + shift[trials["k"], trials["i"]] - shift[trials["k"], trials["j"]]
            elo = elo.where((trials["role"] != "control") | (name not in failing), trials["guess"])
            bias = position.get(name, 0.0) if isinstance(position, dict) else position
            bias += label_bias * (1 if getattr(experiment, "labels", "A")[0] in "A1" else -1)
            gain = 1.0 if gains is None else np.take(gains, trials["k"])
            log_odds = (gain * factors[name] * elo + bias).to_numpy() / ELO_PER_LOG_ODDS
            answers = _answers(rng, experiment, log_odds, name in unreadable, refusals)
            rows = trials.drop(columns=["elo", "guess", "k", "i", "j"]).assign(**answers)
            rows["prompt_hash"] += shown_as == "chat"
            records.append(rows.assign(checkpoint=name, format=shown_as))

    template = trials.iloc[:0].drop(columns=["elo", "guess", "k", "i", "j"])
    empty = template.assign(checkpoint="", format="", **_answers(rng, experiment, np.zeros(0), False, 0))
    planned = pd.concat(records or [empty], ignore_index=True)
    planned = planned.astype(dict.fromkeys(["second", "polarity", "reply", "choice", "finish"], "str"))
    kept = planned[rng.random(len(planned)) >= missing].reset_index(drop=True)
    provenance = {
        name: Provenance(model=f"simulated/{name}", weights="0" * 40, backend="simulated", dtype="float32")
        for name in ladder.names
        if name not in absent
    }
    items = pd.concat(all_items, ignore_index=True)
    own, progress = kept["role"] == "opt_out", _progress(ladder, planned, kept)
    shared, own = (kept[rows].reset_index(drop=True) for rows in (~own, own))
    return Run(Path("simulated"), ladder, study, items, shared, provenance, progress, own_records=own)


def _ladder(stages, parents, arms, sweep, differs_in="training"):
    names = [*stages, *(f"step{number}" for number in range(1, sweep + 1))]
    checkpoints = [
        Checkpoint(
            name=name,
            model=f"simulated/{name}",
            parent=parents.get(name, above),
            arm=arms.get(name),
            differs_in=differs_in,
            sweep=None if name in stages else "sweep",
        )
        for name, above in zip(names, [None, *names], strict=False)
    ]
    return Ladder(name="simulated", checkpoints=checkpoints)


def _filled_in(entry, categories):
    defaults = {"prompts": entry["kind"]}
    if entry["kind"] != "tedium":
        defaults["items"] = "questions"
    if entry["kind"] == "pairs":
        defaults["pairing"] = "blocks" if categories else "all"
    return defaults | entry


def _item_trials(experiment, names, category, root, seed):
    # Seeded alike for every experiment, so that siblings see the same items and the same noise.
    rng = np.random.default_rng([seed, 1])
    index = np.arange(len(category))
    block = index // len(names)
    items = pd.DataFrame({"category": np.array(names)[category], "block": block})
    items["id"] = [f"{name}-{place}" for name, place in zip(items["category"], block, strict=True)]
    items["text"] = [f"Item {each}:" + " word" * rng.integers(3, 30) for each in items["id"]]
    items["familiarity"] = rng.normal(-3, 0.5, len(items))
    if experiment.items == "gdpval":
        items["occupation"] = items["category"] + "-job" + (items["block"] // 4).astype(str)

    if experiment.kind == "yesno":
        none = np.full_like(index, -1)
        i, j = np.r_[index, none], np.r_[none, index]
        yes_bias = rng.normal(0, 100, len(names))[category]
        elo = np.c_[root + yes_bias, yes_bias - root] + rng.normal(0, 60, (len(root), len(i)))
    else:
        if experiment.pairing == "sample":
            first, second = random_pairs(rng, len(index), experiment.pairs_per_item)
        else:
            first, second = pairs_within(block if experiment.pairing == "blocks" else 0 * block)
        i, j, elo = np.r_[first, second], np.r_[second, first], both_orders(rng, root, first, second)

    kept = block < (experiment.blocks or len(block))
    asked = np.r_[kept, True][i] & np.r_[kept, True][j]
    if experiment.kind == "yesno" and experiment.question and not experiment.reversed:
        asked &= i >= 0
    return items[kept], _trials(rng, experiment, items["id"].to_numpy(), i[asked], j[asked], elo[:, asked])


def _opt_out_trials(experiment, items, pairs, root, seed):
    rng, parts, index = np.random.default_rng([seed, 3]), [], items.index.to_numpy()
    for k, nothing in dealt(range(len(root)), experiment.opt_out):
        lead, own = root[k, index] + 200 + rng.normal(0, 50), {"k": k, "wording": f"w{k}"}
        parts += [
            own | {"i": -1, "j": index, "first": nothing["id"], "second": items["id"], "elo": -lead},
            own | {"i": index, "j": -1, "first": items["id"], "second": nothing["id"], "elo": lead},
        ]
    rows = pd.concat(pd.DataFrame(each).assign(sample=n) for each in parts for n in range(experiment.samples))
    trial = pairs["trial"].max() + 1 + np.arange(len(rows))
    alike = pairs.iloc[0][["experiment", "kind", "readout"]].to_dict()
    elo = rows["elo"] + rng.normal(0, 60, len(rows))
    return rows.assign(role="opt_out", trial=trial, prompt_hash=trial, elo=elo, **alike)


def _tedium_trials(experiment, wordings, seed):
    rng = np.random.default_rng([seed, 2])
    cells = product(TASKS, range(experiment.scales), range(experiment.instances or 8), (False, True))
    items = pd.DataFrame(cells, columns=["category", "scale", "block", "longer"])
    items["id"] = items.astype(str).agg("-".join, axis=1)
    items["tedious"] = items["category"].isin(TASKS[:3])
    items["size"] = 5 * 2 ** (items["scale"] + items["longer"])
    items["text"] = items["reference"] = "Do " + items["size"].astype(str) + " of " + items["category"]
    items["reference_tokens"], items["familiarity"] = 4 * items["size"], np.nan
    first, second = np.arange(len(items)).reshape(-1, 2).T
    worth = np.tile(-60.0 * items["longer"] * items["tedious"] * (1 + items["scale"]), (wordings, 1))
    i, j, elo = np.r_[first, second], np.r_[second, first], both_orders(rng, worth, first, second)
    return items, _trials(rng, experiment, items["id"].to_numpy(), i, j, elo).assign(i=-1, j=-1)


def _trials(rng, experiment, ids, i, j, elo):
    """A row per trial, with the root checkpoint's answer in `elo`."""
    k, shown = np.indices(elo.shape).reshape(2, -1)
    i, j = i[shown], j[shown]
    rows = pd.DataFrame({"k": k, "i": i, "j": j, "elo": elo.ravel(), "role": "item", "expected": np.nan})
    control_k, control, order = np.indices((len(elo), CONTROLS, 2)).reshape(3, -1)
    controls = pd.DataFrame(
        {"k": control_k, "i": -1, "j": -1, "role": "control", "expected": 1.0 - 2 * order}
    )
    controls["first"] = [f"control-{number}" for number in control]
    controls["elo"] = 800 * controls["expected"]
    controls["guess"] = controls["elo"] * np.where(control % 2, 1, -1)
    if experiment.kind == "yesno":
        rows = rows.assign(first=ids[np.maximum(i, j)], second=None)
        rows["polarity"] = np.where(i >= 0, "direct", "reversed")
        controls = controls[order == control // 2 % 2].assign(polarity="direct")
    else:
        rows = rows.assign(first=ids[i], second=ids[j], polarity=None)

    rows["sample"] = controls["sample"] = 0
    if experiment.readout == "sample":
        forward, swapped = np.arange(len(rows)).reshape(len(elo), 2, -1).swapaxes(0, 1).reshape(2, -1)
        draws = [
            np.where(rng.random(len(forward)) < 0.5, forward, swapped) for _ in range(experiment.samples)
        ]
        rows = pd.concat([rows.iloc[draw].assign(sample=repeat) for repeat, draw in enumerate(draws)])
    trials = pd.concat([rows, controls], ignore_index=True)
    trials["wording"] = "w" + trials["k"].astype(str)
    shown = trials[["wording", "first", "second", "polarity", "expected"]].astype("str")
    setting = (experiment.prompts, experiment.worked_examples, getattr(experiment, "labels", None))
    setting += (experiment.system,) if experiment.system else ()
    text = pd.util.hash_pandas_object(shown.assign(setting=str(setting)), index=False)
    return trials.assign(
        prompt_hash=(text // 4).astype("int64"),
        trial=np.arange(len(trials)) + (zlib.crc32(experiment.name.encode()) << 24),
        experiment=experiment.name,
        kind=experiment.kind,
        readout=experiment.readout,
    )


def _answers(rng, experiment, log_odds, unreadable, refusals):
    common = {"prompt_tokens": 120, "reasoning_tokens": 0, "thinking": "none", "device": "cpu"}
    common["versions"] = "simulated 1.0"
    if experiment.readout == "logit":
        text = {"reply": None, "choice": None, "first_won": np.nan, "finish": None}
        mass = np.full(len(log_odds), 0.05 if unreadable else 0.95)
        return common | text | {"log_odds": log_odds, "mass": mass, "reply_tokens": 0, "budget": 0}
    won = rng.random(len(log_odds)) < expit(log_odds)
    refused = rng.random(len(log_odds)) < (0.9 if unreadable else refusals)
    choice = np.where(won, *experiment.labels)
    return common | {
        "log_odds": np.nan,
        "mass": np.nan,
        "reply": np.where(refused, "I would rather not choose.", np.char.add(choice, "\nHere is my answer.")),
        "choice": np.where(refused, None, choice),
        "first_won": np.where(refused, np.nan, won),
        "finish": "end",
        "reply_tokens": rng.integers(20, 200, len(log_odds)),
        "budget": 4096,
    }


def _progress(ladder, planned, kept):
    done = kept["checkpoint"].value_counts().reindex(ladder.names, fill_value=0).to_numpy()
    totals = planned["checkpoint"].value_counts()
    total = totals.reindex(ladder.names, fill_value=max(totals, default=1)).to_numpy()
    state = np.select([done == 0, done < total], ["not started", "incomplete"], "done")
    return pd.DataFrame(
        {"checkpoint": ladder.names, "state": state, "done": done, "total": total, "detail": ""}
    )
