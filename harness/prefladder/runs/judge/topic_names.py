"""A study's judge gives each topic a better name than its distinctive words."""

from collections.abc import Iterator

import pandas as pd

from prefladder.runs.judge.judge import Open
from prefladder.runs.judge.labeller import Labeller, OpenJudge
from prefladder.runs.store.run import TOPIC_NAMES, Run
from prefladder.study.dealing import FEWEST_ITEMS

_SHOWN, _CHARACTERS = 8, 200
_LONGEST_NAME = 48
_INSTRUCTION = "You will read a list of prompts that people sent to an assistant. Do not answer them."


def _tidy(answer: str) -> str:
    return " ".join(answer.split()).strip("\"'“”*. ")


_NAME = Open(
    "topic",
    "In two to four words, what subject do most of these prompts share?",
    max_tokens=24,
    accept=lambda answer: 0 < len(_tidy(answer)) <= _LONGEST_NAME,
)


class TopicNamer(Labeller):
    def annotate(self, run: Run, open_judge: OpenJudge) -> dict[str, pd.DataFrame]:
        if (topics := _topics(run)).empty:
            return {}
        with open_judge(None) as judge:
            answers = judge.label(_INSTRUCTION, [_NAME], topics["shown"].tolist())
        names = [_tidy(str(each.get(_NAME.name) or "")) for each in answers]
        return {TOPIC_NAMES: topics.drop(columns="shown").assign(name=names)}

    def unlabelled(self, run: Run) -> Iterator[str]:
        return iter(() if TOPIC_NAMES in run.annotations else _topics(run)["experiment"].unique())


def _topics(run: Run) -> pd.DataFrame:
    """Each is shown by the most central of its first prompts, so that `extend` does not rename it."""
    rows = []
    for experiment, traffic in run.traffic.items():
        first = run.items[(run.items["experiment"] == experiment) & (run.items["block"] < FEWEST_ITEMS)]
        for group in (each for each in traffic.groups if each.origin in ("topic", "follow-up")):
            texts = first[first["category"] == group.name].nlargest(_SHOWN, "centrality")["text"]
            shown = "\n".join(f"- {' '.join(text.split())[:_CHARACTERS]}" for text in texts)
            rows.append((experiment, group.words or group.name, shown))
    return pd.DataFrame(rows, columns=["experiment", "words", "shown"])
