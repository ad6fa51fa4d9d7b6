"""What was drawn from a log, in words."""

from collections import Counter
from collections.abc import Iterator

from prefladder.analysis.words import counted, source_name
from prefladder.models.embedder import DEFAULT
from prefladder.runs.store.run import Run

_ORIGINS = {
    "topic": "This topic was formed from the prompts' texts alone, before any score was seen.",
    "follow-up": "This is a follow-up: a test on fresh prompts, near those that changed most.",
    "named": "These are the unasked prompts closest to its words: read them to see how close.",
}


def log_words(run: Run) -> Iterator[str]:
    for traffic in dict.fromkeys(run.traffic.values()):
        yield f"{traffic.summary} This page holds the prompts that were asked, which may be private."


def origin_words(run: Run, name: str) -> str:
    groups = filter(None, (traffic.group(name) for traffic in run.traffic.values()))
    return next((_ORIGINS.get(each.origin, "") for each in groups), "")


def drawing_words(run: Run) -> Iterator[str]:
    """For Methods."""
    experiments = {traffic: each for each in run.study.experiments if (traffic := run.traffic.get(each.name))}
    for traffic, experiment in experiments.items():
        embedder = source_name(getattr(experiment, "embedder", None) or DEFAULT)
        origins = Counter(each.origin for each in traffic.groups)
        yield f"Prompts were drawn at random from a log, in which near-duplicates by {embedder} counted once."
        if topics := origins["topic"]:
            yield (
                f"The {topics} topics are k-means groups of its embeddings, formed before any scoring. They "
                "served as the categories."
            )
        if themes := origins["follow-up"] + origins["named"]:
            yield (
                f"A later round added {counted(themes, 'theme')} of fresh prompts, nearest to those that "
                "changed most or to given words. Themes share Holm's correction with the rest, and are left "
                "out of the average that scores are measured from."
            )
