"""Which checkpoints of several runs were asked the same thing, and their outcomes on one scale."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd

from prefladder.analysis.columns import where
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.experiments.freeform.notes import judge_passes
from prefladder.experiments.pairs.settings import Pairs
from prefladder.experiments.tedium.settings import Tedium
from prefladder.experiments.yesno.settings import YesNo
from prefladder.runs.store.run import Run
from prefladder.study.study import Experiment

# By run and checkpoint.
_Names = dict[tuple[str, str], str]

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


class Source(Protocol):
    """A run, its tables, and a label that no other run has."""

    @property
    def run(self) -> Run: ...
    @property
    def tables(self) -> Mapping[str, pd.DataFrame]: ...
    @property
    def label(self) -> str: ...


@dataclass(frozen=True, eq=False)
class Asked:
    """One experiment of one run."""

    source: Source
    experiment: Experiment

    @cached_property
    def items(self) -> pd.DataFrame:
        items = self.source.run.items
        return items[items["experiment"] == self.experiment.name]

    @cached_property
    def texts(self) -> frozenset[str]:
        return frozenset(self.items["text"])

    @cached_property
    def question(self) -> tuple[object, ...]:
        """Scores are centred on the categories, so a run with fewer of them has another zero."""
        own = self.experiment
        return (
            own.kind,
            own.prompts,
            frozenset(self.items["category"]),
            (own.question, own.reversed) if isinstance(own, YesNo) else None,
            _pairing(own, self.items["category"].nunique()) if isinstance(own, Pairs) else None,
            own.scales if isinstance(own, Tedium) else None,
        )

    def matches(self, other: "Asked") -> bool:
        if self.question != other.question:
            return False
        # Tedium's lists are random draws, and any draw measures the same thing.
        fewest = min(len(self.texts), len(other.texts))
        return isinstance(self.experiment, Tedium) or 2 * len(self.texts & other.texts) >= fewest


def _pairing(own: Pairs, categories: int) -> str | None:
    """Cycles ask only some of the pairs of another pairing, and their scores are on its scale."""
    if own.pairing != "cycles":
        return own.pairing
    return "blocks" if own.is_blocked(categories) else "sample"


@dataclass(frozen=True, eq=False)
class Entrant:
    """One checkpoint's answers to one experiment in one format."""

    asked: Asked
    checkpoint: Checkpoint
    format: str
    # Each is unique among all the runs. A reader sees the label.
    model: str
    label: str

    @property
    def is_stage(self) -> bool:
        return _is_stage(self.asked.source, self.checkpoint.name)

    def rows(self, table: str) -> pd.DataFrame:
        return self._own(self.asked.source.tables[table])

    @cached_property
    def records(self) -> pd.DataFrame:
        return self._own(self.asked.source.run.records)

    def _own(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows["checkpoint"] == self.checkpoint.name]
        return rows[(rows["experiment"] == self.asked.experiment.name) & (rows["format"] == self.format)]


def line_ups(sources: Sequence[Source]) -> Iterator[list[Entrant]]:
    """For each thing asked and each format, every checkpoint that answered it, once."""
    names, labels = _model_names(sources, lambda _, name: name), _model_names(sources, Ladder.label)
    for alike in _matching(sources):
        entrants = [each for asked in alike for each in _entrants(asked, names, labels)]
        for shown_as in dict.fromkeys(each.format for each in entrants):
            yield _one_per_model([each for each in entrants if each.format == shown_as], [*names.values()])


def _model_names(sources: Sequence[Source], call: Callable[[Ladder, str], str]) -> _Names:
    uses = Counter(call(source.run.ladder, name) for source in sources for name in source.run.ladder.names)
    names = {}
    for source in sources:
        for name in source.run.ladder.names:
            own = call(source.run.ladder, name)
            # Beside other runs, a stage's name alone ("sft") does not say whose it is.
            unclear = uses[own] > 1 or (len(sources) > 1 and _is_stage(source, name))
            names[source.label, name] = f"{source.label}/{own}" if unclear else own
    return names


def _is_stage(source: Source, name: str) -> bool:
    return any(each.parent and name in (each.name, each.parent) for each in source.run.ladder.checkpoints)


def _matching(sources: Sequence[Source]) -> list[list[Asked]]:
    groups: list[list[Asked]] = []
    for source in sources:
        for experiment in source.run.study.experiments:
            asked = Asked(source, experiment)
            if alike := next((each for each in groups if all(map(asked.matches, each))), None):
                alike.append(asked)
            else:
                groups.append([asked])
    return groups


def _entrants(asked: Asked, names: _Names, labels: _Names) -> Iterator[Entrant]:
    source = asked.source
    tables = [source.tables[name] for name in ("diagnostics", "freeform")]
    answered = pd.concat(each[each["experiment"] == asked.experiment.name] for each in tables)
    for name, shown_as in dict.fromkeys(zip(answered["checkpoint"], answered["format"], strict=True)):
        key = source.label, name
        yield Entrant(asked, source.run.ladder.checkpoint(name), shown_as, names[key], labels[key])


def _one_per_model(entrants: list[Entrant], order: list[str]) -> list[Entrant]:
    """A study may ask the same thing in several ways. The results play no part in choosing one."""
    users = Counter(readout for _, readout in {(e.model, e.asked.experiment.readout) for e in entrants})
    chosen: dict[str, Entrant] = {}
    for each in sorted(
        entrants,
        key=lambda e: (
            e.asked.experiment.system is not None,
            -len(e.asked.items),
            -users[e.asked.experiment.readout],
        ),
    ):
        chosen.setdefault(each.model, each)
    return [chosen[model] for model in order if model in chosen]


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
