"""A study: the experiments to run, in which formats and wordings."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)

from prefladder.config.files import Format, Strict
from prefladder.errors import suggest
from prefladder.experiments.registry import KINDS
from prefladder.study.experiment import CountOrNames, Experiment, Formats
from prefladder.study.trial import Trial

_FILLERS = {"you", "your", "re", "are", "is", "be", "a", "an", "the", "and", "as", "of", "to", "who", "that"}
_NAME_WORDS, _NAME_LENGTH = 2, 24


def _of_its_kind(given: Any, info: ValidationInfo) -> Any:
    if not isinstance(given, dict):
        return given
    if "kind" not in given:
        raise ValueError("add a 'kind'")
    if (kind := str(given["kind"])) not in KINDS:
        raise ValueError(f"unknown kind '{kind}'. {suggest(kind, KINDS)}")
    model: Any = resolve_name(KINDS[kind])
    # Under its kind's name, so that an error names both: experiments[0].KIND.KEY.
    return TypeAdapter(dict[str, model]).validate_python({kind: given}, context=info.context)[kind]


_AnyKind = Annotated[SerializeAsAny[Experiment], BeforeValidator(_of_its_kind)]


class Study(Strict):
    name: str = ""
    description: str = ""
    formats: Formats = ("plain", "chat")
    # Unset: all of them, but for a crossed design in the shipped wordings, which takes four.
    wordings: CountOrNames | None = None
    seed: NonNegativeInt = 0
    # The smallest effect, in Elo, that counts as a finding.
    min_effect: NonNegativeFloat = 25.0
    skip_too_long: bool = False
    # LADDER/CHECKPOINT, for the experiments that have something to label.
    judge: str | None = None
    experiments: Annotated[tuple[_AnyKind, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _name_experiments(self) -> Self:
        named = tuple(e.model_copy(update={"name": e.name or self._name_of(e)}) for e in self.experiments)
        names = [experiment.name for experiment in named]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"two experiments are named '{name}'; give one its own 'name'")
        object.__setattr__(self, "experiments", named)
        return self

    def _name_of(self, experiment: Experiment) -> str:
        """Its default name, with a word from its system prompt if another has that name too."""
        name = experiment.default_name
        rivals = [each.system for each in self.experiments if (each.name or each.default_name) == name]
        if experiment.system is None or len(rivals) == 1:
            return name
        return f"{name}-{short_names([each for each in rivals if each is not None])[experiment.system]}"

    @property
    def names_topics(self) -> bool:
        return self.judge is not None and any(getattr(each, "log", False) for each in self.experiments)

    def formats_of(self, experiment: Experiment) -> tuple[Format, ...]:
        return tuple(dict.fromkeys(experiment.formats or self.formats))


def under_system(trials: list[Trial], system: str | None) -> list[Trial]:
    """They keep their seeds and orders, and so pair with those under any other system prompt."""
    if system is None:
        return trials
    frames = {frame: frame and replace(frame, system=system) for frame in {each.frame for each in trials}}
    return [replace(each, frame=frames[each.frame]) for each in trials]


def short_names(systems: Sequence[str]) -> dict[str, str]:
    """A word or two that tell each from the rest: "You are a pirate." is "pirate"."""
    words = {each: re.findall(r"[^\W_]+", each.lower()) for each in systems}
    shared = set.intersection(*map(set, words.values())) if len(words) > 1 else set()
    names = {}
    for system, own in words.items():
        meant = [word for word in own if word not in _FILLERS]
        telling = [word for word in meant if word not in shared] or meant
        names[system] = "-".join(telling[:_NAME_WORDS])[:_NAME_LENGTH] if system else "empty"
    taken = list(names.values())
    return {
        system: name if name and taken.count(name) == 1 else f"{name or 'system'}.{place}"
        for place, (system, name) in enumerate(names.items(), 1)
    }
