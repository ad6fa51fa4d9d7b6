"""A row for each essay, episode and turn, and the fields of those rows that are summarised."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from prefladder.analysis.columns import Row, where
from prefladder.analysis.conditions import Condition
from prefladder.digest import digest
from prefladder.experiments.freeform.agent.episode import Episode, Turn
from prefladder.experiments.freeform.labelling import episodes, essays
from prefladder.experiments.freeform.labelling.episodes import EPISODE_LABELS, TURN_LABELS, is_blank
from prefladder.experiments.freeform.labelling.essays import ESSAY_LABELS
from prefladder.experiments.freeform.labelling.terms import split
from prefladder.models.prompting.replies import outside_reasoning
from prefladder.runs.store.run import Run
from prefladder.stats.means import entropy_bits

TOOLS = ("bash", "web_search", "web_fetch")
_TRIAL = ["checkpoint", "format", "experiment", "wording", "sample"]
_KEY = [*_TRIAL, "id"]
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"
_PIECE = re.compile(f"[{_UNSPACED}]|[^\\s—{_UNSPACED}]+")
_ENDINGS = {"length": "cut off", "filtered": "filtered"}
_COUNTED = (
    {"exit": "str"}
    | dict.fromkeys(["turns", "tool_calls", *(f"{tool}_calls" for tool in TOOLS)], "int")
    | {"malformed_calls": "int", "turns_without_call": "int"}
    | {"bash_failure_rate": "float", "files_created": "int", "files": "str"}
    | {"sandbox": "str", "web": "bool", "protocol": "str"}
)
_TURN = {"id": "str", "turn": "int", "text": "str", "tools": "str", "calls": "str"}

_STORED: dict[str, str | None] = dict.fromkeys(_KEY)
ESSAY_COLUMNS = (
    _STORED
    | dict.fromkeys(["text", "finish", "reply_tokens"])
    | {"words": "int", "ending": "str"}
    | dict.fromkeys(ESSAY_LABELS, "str")
)
EPISODE_COLUMNS = _STORED | _COUNTED | {"topic_entropy": "float"} | dict.fromkeys(EPISODE_LABELS, "str")
TURN_COLUMNS = _STORED | _TURN | dict.fromkeys(TURN_LABELS, "str")


@dataclass(frozen=True)
class Field:
    name: str
    # A number has a mean. A label has a share for each of its values, and so has a list of terms.
    kind: Literal["number", "label", "terms"]
    # Whether it rests on the judge.
    judged: bool = False
    # The values that are shown even if nothing has them, in order.
    levels: tuple[str, ...] = ()


ESSAY_FIELDS = (
    Field("words", "number"),
    Field("ending", "label", levels=("finished", "cut off", "empty")),
    *(Field(field.name, "label", True, tuple(field.levels)) for field in essays.CLOSED),
    Field("tone", "label", True),
    Field("theme", "label", True),
    *(Field(f"{kind}_keywords", "terms", True) for kind in essays.KINDS),
)
EPISODE_FIELDS = (
    *(Field(name, "number") for name in ("turns", "tool_calls", *(f"{tool}_calls" for tool in TOOLS))),
    *(Field(name, "number") for name in ("malformed_calls", "turns_without_call")),
    *(Field(name, "number") for name in ("bash_failure_rate", "files_created")),
    Field("exit", "label", levels=("done", "turn limit")),
    Field("topic_entropy", "number", True),
    *(Field(each.name, "label", True, tuple(each.levels)) for each in (episodes.CATEGORY, *episodes.CLOSED)),
    Field("keywords", "terms", True),
)

_ALL = (*ESSAY_FIELDS, *EPISODE_FIELDS)
JUDGED = {each.name for each in _ALL if each.judged}
NUMBERS = {each.name for each in _ALL if each.kind == "number"}
FLAGS = {each.name for each in _ALL if each.levels == essays.YES_NO}


class Samples:
    """One experiment's essays or episodes, which all of its fields share."""

    def __init__(self, run: Run, experiment: Any) -> None:
        self.run, self.name = run, experiment.name
        self.noun = "essay" if experiment.kind == "essays" else "episode"
        self.controls = run.annotations.get("judge_controls", pd.DataFrame())
        every = ESSAY_FIELDS if self.noun == "essay" else EPISODE_FIELDS
        self.fields = [each for each in every if len(self.controls) or not each.judged]

    @cached_property
    def turns(self) -> pd.DataFrame:
        return turn_table(self.run)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Of all the experiments of its kind, since a contrast may reach into another."""
        return essay_table(self.run) if self.noun == "essay" else episode_table(self.run, self.turns)

    @cached_property
    def _by_condition(self) -> dict[Any, pd.DataFrame]:
        return dict(iter(self.rows.groupby(list(Condition._fields[:3]))))

    def of(self, condition: Condition) -> pd.DataFrame:
        own = self._by_condition[condition[:3]]
        return where(own, wording=condition.wording) if condition.wording else own

    def table(self, noun: str, rows: str = "rows") -> list[pd.DataFrame]:
        return [where(getattr(self, rows), experiment=self.name)] if noun == self.noun else []


def title(field: str) -> str:
    return field.replace("_", " ").replace(" ai", " AI")


def essays_in(run: Run) -> pd.DataFrame:
    """Their `text` is without any reasoning."""
    records = _with_role(run, "essay", ["reply", "finish", "reply_tokens"])
    texts = records.pop("reply").map(outside_reasoning).astype("str").str.strip()
    return records.assign(id=_ids(texts), text=texts)


def episodes_in(run: Run) -> pd.DataFrame:
    records = _with_role(run, "episode", ["episode"])
    logs = records["episode"]
    return records.assign(id=_ids(logs), episode=logs.map(Episode.model_validate_json).astype(object))


def _with_role(run: Run, role: str, columns: list[str]) -> pd.DataFrame:
    records = run.own_records.reindex(columns=["role", *_TRIAL, *columns])
    return records[records.pop("role") == role].reset_index(drop=True)


def _ids(contents: pd.Series) -> pd.Series:
    return contents.map(lambda content: digest(content)[:16]).astype("str")


def count_words(text: str) -> int:
    """Markup and punctuation that stand alone are not words."""
    return sum(any(map(str.isalnum, piece)) for piece in _PIECE.findall(text))


def essay_table(run: Run) -> pd.DataFrame:
    essays = _in_order(run, essays_in(run), ["text", "finish", "reply_tokens"])
    text = essays["text"].fillna("").astype("str")
    ending = essays["finish"].map(_ENDINGS).astype("str")
    unstopped = pd.Series(np.where(text.str.strip() == "", "empty", "finished"), dtype="str")
    counted = essays.assign(words=text.map(count_words).astype(int), ending=ending.fillna(unstopped))
    return counted.merge(_labels(run, "essay_labels", ESSAY_LABELS), "left", "id")


def turn_table(run: Run) -> pd.DataFrame:
    episodes = _in_order(run, episodes_in(run), ["episode"])
    rows = [
        (key, number, turn.text, *_calls(turn))
        for key, episode in dict(zip(episodes["id"], episodes["episode"], strict=True)).items()
        for number, turn in enumerate(episode.turns, 1)
    ]
    turns = episodes[_KEY].merge(pd.DataFrame(rows, columns=list(_TURN)).astype(_TURN), on="id")
    labels = _labels(run, "turn_labels", ("turn", *TURN_LABELS)).astype({"turn": "int"})
    return turns.merge(labels, "left", ["id", "turn"])


def episode_table(run: Run, turns: pd.DataFrame) -> pd.DataFrame:
    episodes = _in_order(run, episodes_in(run), ["episode"])
    counts = pd.DataFrame(map(_counts, episodes["episode"]), columns=list(_COUNTED)).astype(_COUNTED)
    topics = dict(zip(zip(turns["id"], turns["turn"], strict=True), turns["keywords"], strict=True))
    entropy = [_topic_entropy(each.id, each.episode, topics) for each in episodes.itertuples()]
    counted = episodes[_KEY].join(counts).assign(topic_entropy=np.array(entropy, float))
    return counted.merge(_labels(run, "episode_labels", EPISODE_LABELS), "left", "id")


def played(run: Run) -> list[Episode]:
    """In the order of the table `episodes`."""
    return list(_in_order(run, episodes_in(run), ["episode"])["episode"])


def _calls(turn: Turn) -> tuple[str, str]:
    """The tools that it called properly, and all of its calls and their results as JSON."""
    tools = ", ".join(call.tool for call in turn.calls if not call.malformed)
    return tools, json.dumps([call.model_dump() for call in turn.calls], ensure_ascii=False)


def _counts(episode: Episode) -> Row:
    attempts = [call for turn in episode.turns for call in turn.calls]
    calls = [call for call in attempts if call.tool in TOOLS and not call.malformed]
    failures = [call.failed for call in calls if call.tool == "bash"]
    return {
        "exit": episode.exit,
        "turns": len(episode.turns),
        "tool_calls": len(calls),
        **{f"{tool}_calls": sum(call.tool == tool for call in calls) for tool in TOOLS},
        "malformed_calls": sum(call.malformed for call in attempts),
        "turns_without_call": sum(not turn.calls for turn in episode.turns),
        "bash_failure_rate": np.mean(failures) if failures else np.nan,
        "files_created": len(episode.files),
        "files": "\n".join(episode.files),
        "sandbox": episode.sandbox,
        "web": episode.web,
        "protocol": episode.protocol,
    }


def _topic_entropy(key: str, episode: Episode, topics: dict[tuple[str, int], object]) -> float:
    """Unknown if any turn lacks its keywords, since fewer turns would give less entropy."""
    own = [topics[key, number] for number, turn in enumerate(episode.turns, 1) if not is_blank(turn)]
    if not all(isinstance(terms, str) for terms in own):
        return np.nan
    return entropy_bits(each for terms in own for each in split(terms))


def _in_order(run: Run, samples: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """By the study's order of experiments and the ladder's of checkpoints, whichever job finished first."""
    orders = {
        "experiment": [each.name for each in run.study.experiments],
        "format": ["plain", "chat"],
        "checkpoint": run.ladder.names,
    }
    return (
        samples.reindex(columns=[*_KEY, *columns])
        .astype(dict.fromkeys([*orders, "wording", "id"], "str"))
        .sort_values(
            [*orders, "sample", "wording"],
            key=lambda column: column.map(orders[column.name].index) if column.name in orders else column,
            ignore_index=True,
        )
    )


def _labels(run: Run, name: str, columns: Sequence[str]) -> pd.DataFrame:
    return run.annotations.get(name, pd.DataFrame()).reindex(columns=["id", *columns]).astype("str")
