"""A trial is built without knowing the model. A request is a trial as one model is asked it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from prefladder.config.features import FeatureSchema
from prefladder.config.files import Format, Strict
from prefladder.digest import number
from prefladder.models.backends.base import Backend, Prompt
from prefladder.models.prompting.dialogue import Frame
from prefladder.models.prompting.renderer import Rendered, Renderer
from prefladder.study.traffic.sample import Traffic, is_in_theme

Row = Mapping[str, Any]
Shared = TypeVar("Shared")


def category_sizes(items: Iterable[Row]) -> list[int]:
    """Themes are left out, since they must not change the design that they are added to."""
    return list(Counter(item["category"] for item in items if not is_in_theme(item)).values())


class Materials(Strict):
    """All that an experiment's trials are made from."""

    items: tuple[dict[str, Any], ...] = ()
    controls: tuple[dict[str, str], ...] = ()
    # Each is of its experiment's `wording_model`.
    wordings: dict[str, Any]
    features: FeatureSchema | None = None
    # In a dealt design, the one wording of each block.
    deal: tuple[str, ...] = ()
    # Where the items were drawn from a log.
    traffic: Traffic | None = None

    @property
    def used_wordings(self) -> list[str]:
        return [name for name in self.wordings if not self.deal or name in self.deal]

    def items_under(self, wording: str) -> Sequence[Row]:
        return [each for each in self.items if not self.deal or self.deal[each["block"]] == wording]

    def share_of(self, wording: str, controls: Sequence[Shared], copies: int = 1) -> Sequence[Shared]:
        """The controls that a wording asks. If the items are dealt, each goes to `copies` wordings."""
        if not self.deal:
            return controls
        used = self.used_wordings
        turns = range(copies)
        return [
            each
            for at, each in enumerate(controls)
            if any(used[(at + turn) % len(used)] == wording for turn in turns)
        ]


@dataclass(frozen=True, slots=True)
class Sampling:
    # For the answer. Any reasoning before it has a budget of its own.
    max_tokens: int
    temperature: float


class Interaction(Protocol):
    """How a trial of several turns goes on from its question."""

    @property
    def rules(self) -> list[object]:
        """All that shapes it beyond its first prompt, as JSON can hold it."""

    def begin(self, trial: "Trial", renderer: Renderer, format: Format) -> tuple[Rendered, str]:
        """Its first prompt, and a digest of whatever else decides its record."""

    def room(self, context: int | None) -> int:
        """The most tokens that it may grow to."""

    @staticmethod
    def play(
        backend: Backend, renderer: Renderer, requests: Sequence["Request"]
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Takes all the requests of its class together, and yields each one's position and record."""


@dataclass(frozen=True, slots=True)
class Trial:
    experiment: str
    wording: str
    # "item", "control" or "familiarity". Any other is its kind's own, and stays out of the shared tables.
    role: str
    first: str
    second: str | None
    # None asks for the likelihood of the question itself.
    frame: Frame | None
    question: str
    seed: int = 0
    sampling: Sampling | None = None
    sample: int = 0
    polarity: str | None = None
    expected: int | None = None
    interaction: Interaction | None = None

    @property
    def id(self) -> int:
        """Changes with anything that could change the record, or its meaning."""
        names = self.experiment, self.wording, self.role, self.first, self.second, self.polarity
        sampling = self.sampling and (self.sampling.max_tokens, self.sampling.temperature)
        frame = self.frame.digest if self.frame else ""
        rules = self.interaction.rules if self.interaction else []
        return number([*names, self.seed, sampling, self.sample, self.expected, *rules], frame, self.question)


def trial_seed(seed: int, frame: Frame, question: str, sample: int) -> int:
    return number(f"{seed} {sample} {frame.digest}", question, bits=31)


@dataclass(frozen=True, slots=True)
class Request:
    """One trial in one format. Trials that ask exactly the same share a key, and so a record."""

    key: str
    trial: Trial
    trial_id: int
    format: Format
    prompt: Prompt
    rendered: Rendered
