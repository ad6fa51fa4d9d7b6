"""What is summarised of essays and episodes. A field is a column of the table `essays` or `episodes`."""

from dataclasses import dataclass
from typing import Literal

from prefladder.kinds.freeform.labelling import episodes, essays


@dataclass(frozen=True)
class Field:
    name: str
    # A number has a mean. A label has a share for each of its values, and so has a list of terms.
    kind: Literal["number", "label", "terms"]
    # Whether it rests on the judge.
    judged: bool = False
    # The values that are shown even if nothing has them, in order.
    levels: tuple[str, ...] = ()


TOOLS = ("bash", "web_search", "web_fetch")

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


def title(field: str) -> str:
    return field.replace("_", " ").replace(" ai", " AI")
