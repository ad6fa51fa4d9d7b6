"""What a run keeps of a log: the prompts that it asks, and a summary of the rest."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from prefladder.config.files import Strict

# An item of a theme has this key. Themes are asked after the topics, and stay out of their average.
IN_THEME = "in_theme"

Item = dict[str, Any]


def is_in_theme(item: Any) -> bool:
    """A column of the user's with this name would hold text."""
    return item.get(IN_THEME) is True


def without_themes(items: pd.DataFrame) -> pd.DataFrame:
    return items[items[IN_THEME].ne(True)] if IN_THEME in items else items


class Group(Strict):
    """One category of the drawn prompts."""

    name: str
    # The log's own category; a topic formed from the texts; a theme near the prompts that changed most;
    # or a theme that the user named.
    origin: Literal["category", "topic", "follow-up", "named"]
    # Of the log's usable rows, repeats included. A theme has no edge, and so no share.
    share: float | None = None
    # How many distinct prompts there were to draw from.
    available: int = 0
    # Its distinctive words, where a judge has given it another name.
    words: str = ""
    # A topic's mean embedding, by which further prompts are put in it: float16, in hexadecimal.
    centre: str = ""

    @property
    def is_theme(self) -> bool:
        return self.origin in ("follow-up", "named")


class Traffic(Strict):
    # One line on what was read and what was left out.
    summary: str
    # Of the log's file, so that a change to it is noticed.
    digest: str
    embedder_commit: str | None = None
    groups: tuple[Group, ...]
    # How many prompts a group gives an experiment that does not say.
    blocks: int = 12
    is_followed_up: bool = False

    def group(self, name: str) -> Group | None:
        return next((each for each in self.groups if each.name == name), None)


@dataclass(frozen=True)
class Sample:
    # Each has `id, category, text, block, count` and `centrality`, its similarity to its group's centre.
    items: tuple[Item, ...]
    traffic: Traffic

    def first(self, blocks: int | None) -> tuple[Item, ...]:
        return tuple(each for each in self.items if each["block"] < (blocks or self.traffic.blocks))

    def plus(self, items: list[Item], *groups: Group) -> "Sample":
        traffic = self.traffic.model_copy(update={"groups": (*self.traffic.groups, *groups)})
        return Sample((*self.items, *items), traffic)
