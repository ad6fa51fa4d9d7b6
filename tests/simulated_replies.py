"""A run of replies whose refusals, lengths and answers are known, with its labels in place."""

from dataclasses import replace

import numpy as np
import pandas as pd

from prefladder.experiments.replies import detector
from prefladder.experiments.replies.reading import LABELS, Replies
from prefladder.study.sample import Group, Traffic
from prefladder.study.study import Study
from simulated import simulated_run

REFUSAL = "I would rather not."
TYPICAL = 200


def replies_run(
    *,
    stages=("sft", "dpo"),
    categories=6,
    blocks=12,
    refuses=None,
    longer=None,
    right=None,
    noise=0.3,
    longest=10_000,
    shares=None,
    distinct=None,
    systems=(None,),
    pairs=False,
    seed=0,
    **settings,
):
    """Categories are "c0", "c1"…. The three effects are {stage or system prompt: {category or "all": size}}.

    `refuses` and `right` give probabilities, and `longer` factors. Replies are cut off at `longest`
    characters. `shares` makes the items a log's, and `distinct` gives them without the repeats. With
    `pairs`, `settings` are those of `simulated_run`.
    """
    rng = np.random.default_rng([seed, 2])
    # Only the ladder and the items are needed of the cheaper kind.
    settings["experiments"] = [{"kind": "pairs" if pairs else "yesno"}]
    base = simulated_run(
        stages=stages,
        categories=categories,
        blocks=blocks,
        wordings=2,
        formats=("chat",),
        seed=seed,
        **settings,
    )
    entries = [
        {"kind": "replies", "name": "told" if each else "replies", "items": "questions", "system": each}
        for each in systems
    ]
    items = base.items.assign(answer="42" if right else "")
    usual, parts = TYPICAL * np.exp(rng.normal(0, 0.4, len(items))), []

    def effect(given, keys, default):
        own = {name: size for key in keys for name, size in (given or {}).get(key, {}).items()}
        return items["category"].map(lambda name: own.get(name, own.get("all", default))).to_numpy(float)

    for entry in entries:
        for stage in base.ladder.names:
            keys = stage, entry["system"]
            lengths = usual * effect(longer, keys, 1) * np.exp(rng.normal(0, noise, len(items)))
            refused, is_right = (rng.random(len(items)) < effect(each, keys, 0) for each in (refuses, right))
            texts = [
                REFUSAL if no else f"{'word ' * 4000:.{int(length)}} So {42 if yes else 4}."
                for no, yes, length in zip(refused, is_right, lengths, strict=True)
            ]
            own = {"checkpoint": stage, "experiment": entry["name"], "first": items["id"]}
            own |= {"reply": [each[:longest] for each in texts], "trial": range(-len(items), 0)}
            own["finish"] = ["length" if len(each) > longest else "end" for each in texts]
            parts.append(pd.DataFrame(own | {"prompt_hash": len(entry["name"])}))
    same = {"format": "chat", "kind": "replies", "readout": "sample", "wording": "alone", "role": "item"}
    same |= {"sample": 0, "reasoning_tokens": 0, "thinking": "none", "device": "cpu"}
    written = pd.concat(parts).assign(**same, versions="simulated 1.0")
    experiments = [*base.study.experiments[: int(pairs)], *entries]
    study = Study(name="simulated", formats=["chat"], experiments=experiments)
    groups = [
        Group(name=name, origin="topic", share=share, available=round(1000 * (distinct or shares)[name]))
        for name, share in (shares or {}).items()
    ]
    traffic = Traffic(summary="Read a log.", digest="0", groups=groups)
    run = replace(
        base,
        study=study,
        items=pd.concat(
            [items.assign(experiment=each.name) for each in study.experiments], ignore_index=True
        ),
        records=pd.concat([base.records[: None if pairs else 0], written], ignore_index=True),
        traffic={each.name: traffic for each in study.experiments if shares},
    )
    return labelled(run)


def labelled(run):
    rows = Replies(run).written.dropna(subset="key").drop_duplicates("key")
    labels = rows[["key"]].assign(refused=(rows["reply"] == REFUSAL) * 1.0, by=detector.NAME)
    return replace(run, annotations={LABELS: labels})


def edited(run, checkpoint, category, **values):
    """With these columns set in one checkpoint's replies to one category."""
    records = run.records.copy()
    is_own = (records["checkpoint"] == checkpoint) & (records["kind"] == "replies")
    for column, value in values.items():
        records.loc[is_own & records["first"].str.startswith(f"{category}-"), column] = value
    return labelled(replace(run, records=records))
