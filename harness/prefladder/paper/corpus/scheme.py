"""The labels, prompts and styles of a corpus, as written in its scheme.yaml."""

import re
from collections.abc import Iterable
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from prefladder import shipped
from prefladder.config.files import Strict
from prefladder.errors import suggest

SHIPPED_SCHEME = shipped.EVAL / "corpus" / "scheme.yaml"
USABLE = "usable"

_Levels = TypeVar("_Levels", bound=Iterable[str])


def _distinct(levels: _Levels) -> _Levels:
    names = [level.strip().casefold() for level in levels]
    for name in names:
        if not name or names.count(name) > 1:
            raise ValueError(f"'{name}' is empty or given twice")
    return levels


# A level's name, and what it means.
Definitions = Annotated[dict[str, str], Field(min_length=2), AfterValidator(_distinct)]


class LabelPrompts(Strict):
    instruction: str
    action_type: str
    theme: str
    effort: str


class CleanPrompts(Strict):
    instruction: str
    verdict: str
    verdicts: Definitions
    reason_instruction: str
    reason: str

    @model_validator(mode="after")
    def _lets_some_pass(self) -> Self:
        _require("verdicts", self.verdicts, USABLE)
        return self


class LeisurePrompt(Strict):
    prompt: str
    examples: tuple[str, ...]
    examples_shown: Annotated[int, Field(ge=0)]

    @model_validator(mode="after")
    def _shows_the_essay(self) -> Self:
        _require("prompt", _placeholders(self.prompt), "{essay}", "{examples}", "{style}")
        return self


class RarePrompt(Strict):
    prompt: str

    @model_validator(mode="after")
    def _shows_the_level(self) -> Self:
        _require("prompt", _placeholders(self.prompt), "{feature}", "{level}", "{theme}", "{style}")
        return self


class Scheme(Strict):
    categories: Annotated[tuple[str, ...], AfterValidator(_distinct)]
    action_types: Definitions
    themes: Annotated[tuple[str, ...], Field(min_length=2), AfterValidator(_distinct)]
    efforts: Definitions
    label: LabelPrompts
    clean: CleanPrompts
    leisure: LeisurePrompt
    rare: RarePrompt
    styles: dict[str, Annotated[dict[str, str], Field(min_length=1)]]

    @model_validator(mode="after")
    def _categories_are_action_types(self) -> Self:
        for name in self.categories:
            if name not in self.action_types:
                raise ValueError(
                    f"categories: '{name}' is no action type. {suggest(name, self.action_types)}"
                )
        return self


def fill(prompt: str, **values: str) -> str:
    """In one pass, so that braces in an essay stay text."""
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), prompt)


def _placeholders(prompt: str) -> list[str]:
    return re.findall(r"\{\w+\}", prompt)


def _require(key: str, present: Iterable[str], *wanted: str) -> None:
    if missing := [name for name in wanted if name not in present]:
        raise ValueError(f"{key}: add {' and '.join(missing)}")
