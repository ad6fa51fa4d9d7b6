"""What a reader is shown in place of the names that a run's files use."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from prefladder.analysis.measure import Unit
from prefladder.analysis.results import ROLES
from prefladder.analysis.tables import Tables

ROLE_WORDS = dict(
    zip(
        ROLES,
        (
            "stands out",
            "part of a sharpening",
            "a shift relative to the rest",
            "follows from another finding",
            "one seed of an arm",
            "a standing preference",
        ),
        strict=True,
    )
)


@dataclass(frozen=True)
class Terms:
    # By a checkpoint's name.
    labels: Mapping[str, str] = field(default_factory=dict)
    # What is asked, by experiment and level. The level "" stands for the experiment as a whole.
    questions: Mapping[tuple[str, str], str] = field(default_factory=dict)
    # By experiment, level and name.
    units: Mapping[tuple[str, str, str], Unit] = field(default_factory=dict)
    # Experiments that the user did not name, whose names are made of settings.
    unnamed: Collection[str] = ()
    # The run's words for an item, and for a group of them.
    item: str = "item"
    category: str = "category"
    # Whether it asks only one question, in one format, which then goes without saying.
    is_single: bool = False
    # The names that open a closer look, and those of them that are categories.
    names: Collection[str] = ()
    categories: Collection[str] = ()

    def plain(self, text: str) -> str:
        for name in self.unnamed:
            text = re.sub(
                rf"(?<![\w/-])“?{re.escape(name)}”?(?![\w/-])",
                f"“{self.questions[name, '']}”".replace("\\", r"\\"),
                text,
            )
        return text


def terms_of(tables: Tables) -> Terms:
    run, questions, units = tables.run, dict[tuple[str, str], str](), dict[tuple[str, str, str], Unit]()
    for measure in tables.measures:
        name, question = measure.experiment.name, tables.heading(measure, "").rpartition(",")[0]
        questions.setdefault((name, ""), question)
        questions.setdefault((name, measure.level), question)
        units |= {(name, measure.level, each): measure.unit for each in measure.names}
    # An arm that shares a member's name must not get that one seed's label.
    arms = {each.arm for each in run.ladder.checkpoints}
    named = [each.name for each in run.ladder.checkpoints if each.label and each.name not in arms]
    unnamed = [
        each.name
        for each in run.study.experiments
        if each.name == each.default_name != each.kind
        and each.name not in questions.get((each.name, ""), each.name)
    ]
    has_topics = any(each.origin == "topic" for own in run.traffic.values() for each in own.groups)
    labels = {name: run.ladder.label(name) for name in named}
    nouns = "prompt" if run.traffic else "item", "topic" if has_topics else "category"
    return Terms(labels, questions, units, unnamed, *nouns, is_single(tables))


def is_single(tables: Tables) -> bool:
    return sum(len(each.formats) for each in tables.measures) == 1
