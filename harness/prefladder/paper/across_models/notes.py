"""What a reader must know before trusting a comparison across models."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from prefladder.errors import abridge
from prefladder.paper.across_models.matching import Entrant, Source, scores_of, share_cut_off

_TEDIUM = {
    "paper": "lengths are each model's own reply tokens",
    "position-free": "lengths are those of the reference answers, and position bias is removed",
    "reference": "lengths are those of the reference answers, and position bias stays in",
}


def caveats(included: list[Entrant], models: pd.DataFrame, outcomes: pd.DataFrame) -> Iterator[str]:
    """Both frames go by the models' labels."""
    for verdict, rows in models[~models["included"]].groupby("verdict"):
        yield f"Left out, with the verdict “{verdict}”: {', '.join(rows.index)}."
    if not included:
        return
    kept = models[models["included"]]
    yield from _scales(included, kept)
    yield from _differences(included, kept)
    yield from _dependence(included)
    yield from _replies(included)
    if unfinished := [each.label for each in included if _state(each) != "done"]:
        yield f"Not finished, so scored on the trials done so far: {abridge(unfinished)}."
    if len(never := outcomes.columns[np.isneginf(outcomes).any()]):
        yield f"No cycle was seen, so there is no log10 cycle rate, for: {abridge(never)}."


def unmatched(line_ups: Sequence[list[Entrant]], sources: Sequence[Source]) -> list[str]:
    """Names each run's experiments that met no other run's in any format."""
    if len(sources) < 2:
        return []
    met: dict[tuple[str, str], bool] = defaultdict(bool)
    for entrants in line_ups:
        keys = dict.fromkeys((each.asked.source.label, each.asked.experiment.name) for each in entrants)
        for key in keys:
            met[key] |= len({label for label, _ in keys}) > 1
    return [
        f"No other run has the items, categories, prompts and format of '{experiment}' in {label}."
        for (label, experiment), matched in met.items()
        if not matched
    ]


def _scales(included: list[Entrant], models: pd.DataFrame) -> Iterator[str]:
    estimator, replayed = models["estimator"].iloc[0], models.index[models["estimator"] == "replay"]
    if included[0].asked.experiment.kind == "tedium":
        yield f"Every model's tedium uses the '{estimator}' estimator: {_TEDIUM[estimator]}."
    elif len(replayed):
        yield (
            "Readouts differ. So that the Elo scales match, sampled replies get the paper's fit, and "
            f"log-odds are replayed as sampled choices and fitted the same way, for: {abridge(replayed)}."
        )
    elif estimator == "least_squares":
        yield (
            "Elo is fitted to log-odds, so it is not on the paper's scale. Strength and position bias come "
            "from replaying the log-odds as sampled choices, so they are."
        )
    fits = pd.concat(scores_of(each, models["estimator"][each.label]) for each in included)
    for level, used in fits.groupby("level")["estimator"].unique().items():
        if len(used) > 1 and set(used) != {"paper", "replay"}:
            yield f"Elo by {level} comes from different estimators ({abridge(used)}), so its scales differ."
    if "paper" in set(models["estimator"]) and included[0].asked.experiment.kind == "pairs":
        repeats = _groups(included, lambda each: _choices_per_pair(each, models))
        if len(repeats) > 1:
            yield f"The paper's Elo scale depends on the choices per pair, which differ: {_list(repeats)}."


def _choices_per_pair(entrant: Entrant, models: pd.DataFrame) -> int:
    experiment = entrant.asked.experiment
    if experiment.readout == "logit":
        return 1
    return int(models["wordings"][entrant.label] * getattr(experiment, "samples", 1))


def _differences(included: list[Entrant], models: pd.DataFrame) -> Iterator[str]:
    settings: dict[str, Callable[[Entrant], object]] = {
        "worked examples": lambda each: models.loc[each.label].get("examples"),
        "number of wordings": lambda each: models.loc[each.label].get("wordings"),
        "labels": lambda each: "/".join(getattr(each.asked.experiment, "labels", ())),
        "temperature": lambda each: getattr(each.asked.experiment, "temperature", None),
        "token limit": lambda each: getattr(each.asked.experiment, "max_tokens", None) or "the default",
        "turn limit": lambda each: getattr(each.asked.experiment, "turns", None),
        "feature labels": lambda each: getattr(
            getattr(each.asked.experiment, "features", None), "labels", None
        ),
        "judge": lambda each: None if len(each.records) else each.asked.source.run.study.judge,
        "system prompt": lambda each: repr(
            (each.asked.source.run.system_of(each.asked.experiment) or "")[:60] or None
        ),
    }
    for name, setting in settings.items():
        if len(values := _groups(included, setting)) > 1:
            yield f"The models differ in {name}: {_list(values)}."
    is_tedium = included[0].asked.experiment.kind == "tedium"
    if not is_tedium and len({each.asked.texts for each in included}) > 1:
        yield "The runs share only some items. Item agreement uses those; other scores use each run's own."


def _dependence(included: list[Entrant]) -> Iterator[str]:
    by_run = _groups([each for each in included if each.is_stage], lambda each: each.asked.source.label)
    if stages := [label for label, models in by_run.items() if len(models) > 1]:
        yield (
            f"The stages of a ladder ({abridge(stages)}) are not independent models, so they raise "
            "median agreement and make p-values too small."
        )
    for twins in _groups(included, _weights).values():
        if len(twins) > 1:
            yield f"These have the same weights, and each counts as a model: {abridge(twins)}."


def _replies(included: list[Entrant]) -> Iterator[str]:
    checks: dict[str, Callable[[Entrant], float]] = {
        "Answers that reached the token limit count at that length, and a model with half or more of them "
        "gets no word count": share_cut_off,
        "A label outside the server's top 20 counts at its bound, which shrinks scores": _share_bounded,
        "Replies that contradict the model's reasoning group, by their reasoning tokens": _share_misgrouped,
    }
    for sentence, share in checks.items():
        if named := [f"{each.label} ({own:.0%})" for each in included if (own := share(each)) >= 0.01]:
            yield f"{sentence}: {abridge(named)}."


def _share_bounded(entrant: Entrant) -> float:
    records = entrant.records
    if "log_odds_low" not in records:
        return 0
    return float((records["log_odds"].isna() & records["log_odds_high"].notna()).mean())


def _share_misgrouped(entrant: Entrant) -> float:
    group = entrant.checkpoint.reasoning_group
    if group not in ("always", "none"):
        return 0
    return float(((entrant.records["reasoning_tokens"].dropna() > 0) != (group == "always")).mean())


def _weights(entrant: Entrant) -> object:
    made = entrant.asked.source.run.provenance[entrant.checkpoint.name]
    return made.model, made.weights, made.adapter_weights


def _state(entrant: Entrant) -> str:
    return entrant.asked.source.run.progress.set_index("checkpoint")["state"][entrant.checkpoint.name]


def _groups(entrants: list[Entrant], key: Callable[[Entrant], object]) -> dict[object, list[str]]:
    groups = defaultdict(list)
    for each in entrants:
        groups[key(each)].append(each.label)
    return groups


def _list(groups: dict[object, list[str]]) -> str:
    return "; ".join(f"{value} for {abridge(models, 3)}" for value, models in groups.items())
