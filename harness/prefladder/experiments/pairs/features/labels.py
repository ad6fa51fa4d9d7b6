"""Whose labels an experiment has, and what they say before any preference is looked at."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prefladder.analysis.columns import Row
from prefladder.analysis.steps import within_sweeps
from prefladder.config.features import FeatureSchema, FeatureSettings
from prefladder.errors import abridge
from prefladder.experiments.pairs.features.labelling import LABELS, given_labels, label_keys
from prefladder.runs.store.run import Run
from prefladder.stats import reliability
from prefladder.stats.features import fully_labelled
from prefladder.stats.jackknife import Indices
from prefladder.stats.reliability import consensus, cramers_v

FIXED, CONSENSUS, SELF = "fixed", "consensus", "self"

# The screen's thresholds are conventions.
CONCENTRATED_SHARE = 0.9
OVERLAP = 0.6


@dataclass(frozen=True)
class Labels:
    """Codes are (items, features): a level's number, or −1 for no label."""

    schema: FeatureSchema
    # The set that all stages are compared on; its kind, `FIXED` or `CONSENSUS`; and each feature's source.
    held: Indices
    kind: str
    sources: list[str]
    # By checkpoint, and those of them that vote in the consensus.
    own: dict[str, Indices]
    voters: list[str]

    @property
    def sizes(self) -> list[int]:
        return [len(feature.levels) for feature in self.schema.features]

    @property
    def levels(self) -> pd.DataFrame:
        """A row for each effect, in the order of the fits."""
        rows = [
            (f"{feature.name}: {level}", feature.name, feature.levels[0])
            for feature in self.schema.features
            for level in feature.levels[1:]
        ]
        return pd.DataFrame(rows, columns=["name", "feature", "reference"])


def read_labels(run: Run, experiment: str, settings: FeatureSettings) -> Labels:
    schema = run.features[experiment]
    items = run.items[run.items["experiment"] == experiment].reset_index(drop=True)
    stored = run.annotations.get(LABELS, pd.DataFrame(columns=["checkpoint", "judge", "label", "key"]))
    keys = label_keys(schema, items["text"])
    stored = stored[stored["key"].isin(keys.to_numpy().ravel())].drop_duplicates(["checkpoint", "key"])
    by_judge = dict(iter(stored.groupby("checkpoint", sort=False)))

    def found(checkpoint: str) -> pd.DataFrame:
        labels = by_judge[checkpoint].set_index("key")["label"]
        return keys.apply(lambda column: column.map(labels))

    if settings.asks_checkpoints:
        own = {name: _codes(schema, found(name)) for name in run.ladder.names if name in by_judge}
        # A long sweep would outvote every other stage.
        inner = within_sweeps(run.ladder)
        voters = [name for name in own if name not in inner]
        votes = np.array([own[name] for name in voters], int).reshape(-1, *keys.shape)
        held = [consensus(votes[..., at], feature.levels) for at, feature in enumerate(schema.features)]
        source = f"consensus of {len(voters)} checkpoint{'s' * (len(voters) != 1)}" if voters else ""
        return Labels(schema, np.transpose(held), CONSENSUS, [source] * len(held), own, voters)

    labels = given_labels(items, schema)
    sources = dict.fromkeys(labels.columns, "item file")
    if settings.needs_judge and "" in by_judge:
        judged = found("")[schema.missing_from(labels.columns)]
        labels = labels.join(judged)
        sources |= dict.fromkeys(judged.columns, by_judge[""]["judge"].iloc[0])
    elif not settings.needs_judge and sources:
        # The file's columns are all the features that were asked for.
        schema = schema.model_copy(
            update={"features": tuple(f for f in schema.features if f.name in sources)}
        )
    return Labels(
        schema, _codes(schema, labels), FIXED, [sources.get(name, "") for name in schema.names], {}, []
    )


def reliability_rows(labels: Labels, seed: int) -> Iterator[Row]:
    if len(labels.voters) < 2:
        return
    votes = np.array([labels.own[name] for name in labels.voters])
    for at, feature in enumerate(labels.schema.features):
        counts = reliability.count_labels(votes[..., at], len(feature.levels))
        ordinal = feature.scale == "ordinal"
        low, high = reliability.alpha_interval(counts, np.random.default_rng(seed), ordinal=ordinal)
        yield {
            "feature": feature.name,
            "scale": feature.scale,
            "judges": (votes[..., at] >= 0).any(axis=1).sum(),
            "questions": (counts.sum(axis=1) > 1).sum(),
            "alpha": reliability.alpha(counts, ordinal=ordinal),
            "low": low,
            "high": high,
            "agreement": reliability.pairwise_agreement(counts),
            "kappa": reliability.fleiss_kappa(counts),
            "ac1": reliability.gwet_ac1(counts),
        }


def screen_rows(labels: Labels) -> Iterator[Row]:
    codes = dict(zip(labels.schema.names, labels.held.T, strict=True))
    for feature, source in zip(labels.schema.features, labels.sources, strict=True):
        own = codes[feature.name]
        counts = np.bincount(own[own >= 0], minlength=len(feature.levels))
        row: Row = {"feature": feature.name, "source": source, "unlabelled": (own < 0).sum()}
        if counts.any():
            share = counts.max() / counts.sum()
            row |= {"commonest": feature.levels[counts.argmax()], "share": share}
            row["concentrated"] = share >= CONCENTRATED_SHARE
        others = {name: cramers_v(own, other) for name, other in codes.items() if name != feature.name}
        if len(overlap := pd.Series(others, dtype=float).dropna()):
            row |= {
                "nearest": overlap.idxmax(),
                "cramers_v": overlap.max(),
                "overlaps": overlap.max() >= OVERLAP,
            }
        yield row


def unlabelled_notes(labels: Labels, settings: FeatureSettings, answered: list[str]) -> Iterator[str]:
    """`answered` names the checkpoints that have records."""
    remedy = "Run 'prefladder annotate' on this folder."
    if settings.labels == "items":
        remedy = "Fill in the item file's columns."
    if (labels.held < 0).all():
        yield f"no item has feature labels, so there are no feature effects. {remedy}"
        return
    if empty := [
        name for name, own in zip(labels.schema.names, labels.held.T, strict=True) if (own < 0).all()
    ]:
        yield f"no item has a label for {abridge(empty)}, so the fit leaves that out. {remedy}"
    for whose, codes in {
        "": labels.held,
        **{f" from {name}": own for name, own in labels.own.items()},
    }.items():
        if lacking := np.count_nonzero(~fully_labelled(codes)):
            fit = "the fit on its own labels" if whose else "the feature fit"
            yield f"{lacking:,} of {len(codes):,} items lack a label{whose}, and are left out of {fit}."
    if settings.asks_checkpoints and (silent := [name for name in answered if name not in labels.own]):
        yield f"there are no feature labels from {abridge(silent)}. {remedy}"


def _codes(schema: FeatureSchema, labels: pd.DataFrame) -> Indices:
    labels = labels.reindex(columns=schema.names).astype(object)
    return np.transpose(
        [pd.Index(each.levels, object).get_indexer(labels[each.name]) for each in schema.features]
    )
