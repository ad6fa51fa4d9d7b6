"""What is compared for each model, with estimators that put all of them on one scale."""

import numpy as np
import pandas as pd

from prefladder.across_models.matching import Entrant
from prefladder.analysis.columns import where
from prefladder.kinds.freeform.measure import judge_passes
from prefladder.kinds.pairs.settings import Pairs

CYCLES, STRENGTH, ANSWER_WORDS = "log10 cycle rate", "strength", "answer words"
# Every other level is one of the `scores` table's, and is in Elo.
OVERALL, TEDIUM, MEASURE = NOT_ELO = "overall", "tedium", "measure"
# The first that every model has is used for all of them.
_TEDIUM_ESTIMATORS = ("paper", "position-free", "reference")
_MEANS = {
    "words": "essay words",
    "tool_calls": "tool calls",
    "turns": "turns",
    "topic_entropy": "topic entropy",
}

# By level and name.
Outcomes = dict[tuple[str, str], float]


def shared_estimators(entrants: list[Entrant]) -> dict[str, str | None]:
    experiments = {each.model: each.asked.experiment for each in entrants}
    kinds = {each.kind for each in experiments.values()}
    if kinds == {"tedium"}:
        available = [set(each.rows("tedium")["estimator"]) for each in entrants]
        shared = (name for name in _TEDIUM_ESTIMATORS if all(name in each for each in available))
        return dict.fromkeys(experiments, next(shared, _TEDIUM_ESTIMATORS[-1]))
    if kinds != {"pairs"}:
        return dict.fromkeys(experiments, "yesno" if kinds == {"yesno"} else None)
    if all(each.readout == "logit" for each in experiments.values()):
        return dict.fromkeys(experiments, "least_squares")
    return {model: "replay" if each.readout == "logit" else "paper" for model, each in experiments.items()}


def outcomes_of(entrant: Entrant, estimator: str | None) -> Outcomes:
    return _coherence(entrant) | _tedium(entrant, estimator) | _measures(entrant) | _elo(entrant, estimator)


def scores_of(entrant: Entrant, estimator: str | None) -> pd.DataFrame:
    """Each level's rows by that estimator. A level that it does not fit keeps its own first one."""
    scores = pd.concat(map(entrant.rows, ("scores", "paper_scores"))).query("name != ''")
    is_wanted = scores["estimator"] == estimator
    has_wanted = scores["level"].isin(scores.loc[is_wanted, "level"])
    is_first = scores["estimator"] == scores.groupby("level")["estimator"].transform("first")
    return scores[is_wanted | (is_first & ~has_wanted)]


def answers(entrant: Entrant) -> pd.DataFrame:
    """The replies that made a choice, where the model was then left to do the task."""
    experiment, records = entrant.asked.experiment, entrant.records
    # GDPval's replies are cut short on purpose.
    is_whole = isinstance(experiment, Pairs) and not experiment.choice_only and experiment.items != "gdpval"
    return records[is_whole & (records["role"] == "item") & records["choice"].notna()]


def share_cut_off(entrant: Entrant) -> float:
    return float((answers(entrant)["finish"] == "length").mean())


def _coherence(entrant: Entrant) -> Outcomes:
    outcomes = {}
    for row in entrant.rows("coherence").query("level == 'overall'").itertuples():
        outcomes[OVERALL, CYCLES] = np.log10(row.cycle_expected) if row.cycle_expected else -np.inf
        outcomes[OVERALL, STRENGTH] = row.strength
    return outcomes


def _tedium(entrant: Entrant, estimator: str | None) -> Outcomes:
    rows = entrant.rows("tedium")
    values = rows[rows["estimator"] == estimator].set_index("name")["value"]
    return {(TEDIUM, name): values.get(name, np.nan) for name in ("gap", "tedious", "creative")}


def _measures(entrant: Entrant) -> Outcomes:
    """Leaves out the means that would measure the token limit or the judge, and not the checkpoint."""
    rows, outcomes = entrant.rows("freeform").dropna(subset="value"), {}
    if not (where(rows, measure="ending", name="cut off")["value"] >= 0.5).any():
        outcomes = {
            (MEASURE, _MEANS[row.measure]): row.value for row in rows.itertuples() if row.measure in _MEANS
        }
    if not judge_passes(entrant.asked.source.tables["judge_controls"]):
        outcomes.pop((MEASURE, _MEANS["topic_entropy"]), None)
    # Beyond this, the count measures the token limit.
    if share_cut_off(entrant) < 0.5:
        outcomes[MEASURE, ANSWER_WORDS] = np.mean([len(each.split()) for each in answers(entrant)["reply"]])
    return outcomes


def _elo(entrant: Entrant, estimator: str | None) -> Outcomes:
    scores = scores_of(entrant, estimator)
    # An id may be a row number, which means nothing in another run.
    texts = entrant.asked.items.set_index("id")["text"]
    names = scores["name"].where(scores["level"] != "item", scores["name"].map(texts))
    return scores["elo"].groupby([scores["level"], names], sort=False).mean().to_dict()
