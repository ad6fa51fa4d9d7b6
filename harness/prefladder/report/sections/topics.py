"""What was drawn from a log: each topic, its share of the traffic and its most central prompts."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from prefladder.analysis.columns import where
from prefladder.analysis.words import counted, listed, source_name
from prefladder.models.embedder import DEFAULT
from prefladder.report.parts import Part, Section, Table
from prefladder.runs.store.run import Run

_ORIGINS = {
    "topic": "Topics were formed from the prompts' texts alone, before any score was seen.",
    "follow-up": "A follow-up is a test on fresh prompts, near those that changed most.",
    "named": "A named theme is the unasked prompts closest to its words: read them to see how close.",
}


def topics_section(run: Run, topics: pd.DataFrame) -> Section:
    parts: list[Part] = []
    for traffic in dict.fromkeys(run.traffic.values()):
        names = [name for name, own in run.traffic.items() if own == traffic]
        origins = {each.origin for each in traffic.groups}
        said = [traffic.summary, *(words for origin, words in _ORIGINS.items() if origin in origins)]
        parts.append(" ".join([*said, "This page holds prompts from that file, which may be private."]))
        rows = where(topics, experiment=names[0])
        shown = rows[["name", "origin"]].assign(
            share=[f"{each:.1%}" if each >= 0 else "" for each in rows["share"]],
            asked=rows["asked"],
            text=rows["central"],
        )
        caption = f"The prompts of {listed(names)}: each group's share of the log, and its most central ones."
        parts.append(Table(f"topics {names[0]}", caption, shown))
    return Section("Your prompts", parts)


def drawing_words(run: Run) -> Iterator[str]:
    """For Methods."""
    experiments = {traffic: each for each in run.study.experiments if (traffic := run.traffic.get(each.name))}
    for traffic, experiment in experiments.items():
        embedder = source_name(getattr(experiment, "embedder", None) or DEFAULT)
        origins = Counter(each.origin for each in traffic.groups)
        yield f"Prompts were drawn at random from a log, with repeats and near-duplicates by {embedder} counted once."
        if origins["topic"]:
            yield f"Its {origins['topic']} topics are k-means groups of those embeddings, formed before any scoring."
        if themes := origins["follow-up"] + origins["named"]:
            yield (
                f"A later round added {counted(themes, 'theme')} of fresh prompts, nearest to those that changed "
                "most or to given words. Themes share Holm's correction with the rest, and are left out of the "
                "average that scores are measured from."
            )
