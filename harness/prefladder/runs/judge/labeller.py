"""What an experiment subclasses to have its items or its replies labelled."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import pandas as pd

from prefladder.experiments import registry
from prefladder.runs.judge.judge import Judge
from prefladder.runs.store.run import Run
from prefladder.study.design import Design
from prefladder.study.study import Study

# Takes the name of one of the ladder's checkpoints, or None for the study's judge.
OpenJudge = Callable[[str | None], AbstractContextManager[Judge]]


class Labeller:
    """One instance serves all of a study's experiments that name its class."""

    def check(self, design: Design) -> None:
        """Finds, before any model loads, what would stop the labelling after hours of it."""

    def annotate(self, run: Run, open_judge: OpenJudge) -> dict[str, pd.DataFrame]:
        """Its frames of `Run.annotations`."""
        raise NotImplementedError

    def unlabelled(self, run: Run) -> Iterator[str]:
        """The experiments that it has yet to go through, found from the folder alone."""
        raise NotImplementedError


def labellers(study: Study) -> list[Labeller]:
    names = {registry.LABELLERS.get(each.kind, "") for each in study.experiments} - {""}
    if study.names_topics:
        names.add(registry.TOPIC_NAMER)
    return [each() for each in registry.load(sorted(names))]


def unlabelled(run: Run) -> list[str]:
    """The experiments that a judge has yet to go through."""
    return list(dict.fromkeys(name for each in labellers(run.study) for name in each.unlabelled(run)))
