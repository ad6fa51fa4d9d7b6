"""What a run keeps of a log: the prompts that it asks, and a summary of the rest."""

from dataclasses import dataclass
from typing import Any, Literal

from prefladder.config.files import Strict

# An item of a theme has this key. Themes are asked after the topics, and stay out of their average.
IN_THEME = "in_theme"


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
    # A topic's mean embedding, by which further prompts are put in it.
    centre: tuple[float, ...] = ()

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
    is_followed_up: bool = False

    def group(self, name: str) -> Group | None:
        return next((each for each in self.groups if each.name == name), None)


@dataclass(frozen=True)
class Sample:
    # Each has `id, category, text, block, count`, and a topic's also `centrality`.
    items: tuple[dict[str, Any], ...]
    traffic: Traffic
