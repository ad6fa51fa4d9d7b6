"""Which checkpoints, in any of several runs, were asked the same thing."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import pandas as pd

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.design.study import Experiment
from prefladder.kinds.pairs.settings import Pairs
from prefladder.kinds.tedium.settings import Tedium
from prefladder.kinds.yesno.settings import YesNo
from prefladder.store.run import Run

# By run and checkpoint.
_Names = dict[tuple[str, str], str]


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
    """Rings ask only some of the pairs of another pairing, and their scores are on its scale."""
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
