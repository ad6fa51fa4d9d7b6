"""Checkpoints, ladders, panels and arms, as written in checkpoints.yaml."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, PositiveInt, model_validator

from prefladder.config.files import Format, Location, Name, Strict, read_yaml
from prefladder.errors import UserError, suggest

OPENROUTER_URL = "https://openrouter.ai/api/v1"
OPENROUTER_KEY = "OPENROUTER_API_KEY"

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]

Quantization = Literal["nf4", "int8"]
_WEIGHTS = ("model", "revision", "adapter", "adapter_revision")


class ReasoningSettings(Strict):
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    max_tokens: PositiveInt | None = None
    enabled: bool | None = None

    @model_validator(mode="after")
    def _has_one_setting(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give exactly one of 'effort', 'max_tokens' and 'enabled'")
        return self

    @property
    def is_on(self) -> bool:
        return self.effort != "none" and self.enabled is not False


class Price(Strict):
    """US dollars per million tokens."""

    prompt: Dollars
    completion: Dollars

    def of(self, prompt_tokens: float, reply_tokens: float) -> float:
        return (self.prompt * prompt_tokens + self.completion * reply_tokens) / 1e6


def _plain_address(url: str) -> str:
    """No message here or in `_variable_name` repeats its input, which may hold a key."""
    if any(mark in url for mark in "@?#"):
        raise ValueError(
            "an address is saved in the run folder, so it cannot hold a user, a password or a query. "
            "Put the key in an environment variable, and name that in 'api_key_env'"
        )
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or not url.isprintable() or " " in url:
        raise ValueError("give an address such as http://localhost:8000/v1")
    return url.rstrip("/")


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, in capitals, and never the key itself")
    return name


BaseUrl = Annotated[str, AfterValidator(_plain_address)]
KeyVariable = Annotated[str, AfterValidator(_variable_name)]


class Checkpoint(Strict):
    name: Name
    # What the report calls it. Commands and exported columns keep to `name`.
    label: Annotated[str, Field(min_length=1)] | None = None
    stage: str | None = None
    parent: str | None = None
    # Checkpoints with one `arm` are one recipe, trained with different seeds.
    arm: Name | None = None
    model: Location | None = None
    revision: str | None = None
    adapter: Location | None = None
    adapter_revision: str | None = None
    tokenizer: Location | None = None
    # Replaces these keys of the model's config.json.
    config: dict[str, JsonValue] | None = None
    quantize: Quantization | None = None
    # What is meant to set it apart from its parent.
    differs_in: Literal["training", "quantisation", "nothing"] = "training"
    context: PositiveInt | None = None
    thinking: Literal["closed", "trace"] = "closed"
    formats: Annotated[tuple[Format, ...], Field(min_length=1)] | None = None
    # A pattern turns this entry into a sweep. Each step keeps the entry's name in `sweep`.
    steps: str | None = None
    every: PositiveInt = 1
    sweep: str | None = None
    openrouter: str | None = None
    base_url: BaseUrl | None = None
    api_key_env: KeyVariable | None = None
    provider: str | None = None
    # The name in its server's replies, where that is not the name it is asked by, as with Azure.
    answers_as: str | None = None
    reasoning: ReasoningSettings | None = None
    price: Price | None = None
    # For comparisons across models. An index is a number, or a date as YYYY-MM-DD.
    family: str | None = None
    reasoning_group: Literal["always", "none", "adaptive"] | None = None
    indices: dict[str, str] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.model is None) == (self.openrouter is None):
            raise ValueError("give either 'model' (a Hub id or a folder) or 'openrouter' (a served model)")
        local_only = ("revision", "adapter", "tokenizer", "config", "quantize", "steps")
        served_only = ("base_url", "api_key_env", "provider", "answers_as", "reasoning", "price")
        for key in local_only if self.served else served_only:
            if getattr(self, key) is not None:
                raise ValueError(f"'{key}' does not apply to a {'served' if self.served else 'local'} model")
        if self.served and "plain" in (self.formats or ()):
            raise ValueError("a served model takes the chat format only; remove 'plain' from 'formats'")
        if self.adapter_revision and not self.adapter:
            raise ValueError("'adapter_revision' needs 'adapter'")
        if self.every != 1 and not self.steps:
            raise ValueError("'every' needs 'steps'")
        return self

    @model_validator(mode="after")
    def _suits_its_server(self) -> Self:
        if self.served and self.thinking != "closed":
            raise ValueError("'thinking' does not apply to a served model; give it 'reasoning'")
        if self.served and not self.on_openrouter:
            if self.api_key_env == OPENROUTER_KEY:
                raise ValueError(f"{OPENROUTER_KEY} goes to OpenRouter only; name another 'api_key_env'")
            if self.provider:
                raise ValueError("'provider' is for OpenRouter; remove it or 'base_url'")
            if self.reasoning and self.reasoning.max_tokens:
                raise ValueError("only OpenRouter takes 'max_tokens' for reasoning; give an 'effort'")
        return self

    @property
    def served(self) -> bool:
        return self.openrouter is not None

    @property
    def on_openrouter(self) -> bool:
        return self.served and self.base_url in (None, OPENROUTER_URL)

    @property
    def allowed_formats(self) -> tuple[Format, ...]:
        if self.formats:
            return self.formats
        if self.served:
            return ("chat",)
        # Many base tokenizers ship a template that the model was never trained on.
        is_base = (self.stage or self.sweep or self.name).lower() == "base"
        return ("plain",) if is_base else ("plain", "chat")

    @property
    def saved_as(self) -> Path:
        """The folder, or the repository and revision, of what was trained."""
        if self.adapter:
            return Path(self.adapter, self.adapter_revision or "")
        return Path(self.model or "", self.revision or "")

    @property
    def may_be_untrained(self) -> bool:
        """Step 1 counts with step 0, since a warm-up begins with a learning rate of 0."""
        start = re.search(r"(?i)(step|checkpoint)s?[-_]?0*[01]\b|^0+$", self.saved_as.name)
        return self.differs_in == "nothing" or start is not None

    def is_seed_beside(self, other: "Checkpoint") -> bool:
        """Whether the two are of different training runs in one arm."""
        is_one_run = (self.sweep or self.name) == (other.sweep or other.name)
        return self.arm is not None and self.arm == other.arm and not is_one_run

    def may_repeat(self, parent: "Checkpoint") -> bool:
        """Whether it may hold its parent's weights, as a final save holds those of the last step."""
        own, last = self.saved_as, parent.saved_as
        follows_a_step = parent.sweep or re.fullmatch(r"checkpoint-\d+", last.name)
        is_unnumbered_beside = own.parent == last.parent and not re.search(r"\d", own.name)
        return self.may_be_untrained or bool(follows_a_step and (own == last.parent or is_unnumbered_beside))


class Ladder(Strict):
    """A ladder, or a panel: a ladder in which no checkpoint has a parent."""

    name: str = ""
    description: str = ""
    chat_template_from: str | None = None
    system: str | None = None
    # A table with a `name` column, whose other columns are added to the checkpoints' `indices`.
    indices: Location | None = None
    checkpoints: Annotated[tuple[Checkpoint, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        seen: list[str] = []
        for checkpoint in self.checkpoints:
            # Names become folder names, and some file systems ignore case.
            if checkpoint.name.lower() in map(str.lower, seen):
                raise ValueError(f"two checkpoints are named '{checkpoint.name}'; rename one")
            if checkpoint.parent is not None and checkpoint.parent not in seen:
                raise ValueError(
                    f"the parent of '{checkpoint.name}', '{checkpoint.parent}', is not listed above it. "
                    + suggest(checkpoint.parent, seen)
                )
            seen.append(checkpoint.name)
        local = [checkpoint.name for checkpoint in self.checkpoints if not checkpoint.served]
        if self.chat_template_from is not None and self.chat_template_from not in local:
            raise ValueError(
                f"chat_template_from: no local checkpoint is named '{self.chat_template_from}'. "
                + suggest(self.chat_template_from, local)
            )
        return self

    @property
    def names(self) -> list[str]:
        return [checkpoint.name for checkpoint in self.checkpoints]

    def label(self, name: str) -> str:
        """What to call a checkpoint or an arm. Where a label is shared, as by a sweep, the name follows."""
        labels = {each.name: each.label for each in self.checkpoints if each.label}
        label, shown = labels.get(name, name), [each.label or each.name for each in self.checkpoints]
        return f"{label} ({name})" if label != name and shown.count(label) > 1 else label

    def checkpoint(self, name: str) -> Checkpoint:
        for checkpoint in self.checkpoints:
            if checkpoint.name == name:
                return checkpoint
        raise UserError(f"'{self.name}' has no checkpoint '{name}'. {suggest(name, self.names)}")

    def should_differ(self, one: Checkpoint, other: Checkpoint) -> bool:
        """Whether it would be a mistake for the two to be the same model."""
        if one.is_seed_beside(other):
            return not (one.may_be_untrained and other.may_be_untrained and one.sweep and other.sweep)
        settings = {"tokenizer", "config", "thinking"}
        if one.model_dump(include=settings) != other.model_dump(include=settings):
            return False
        first, second = (self._origin(each, Checkpoint.may_repeat) for each in (one, other))
        # Nothing is claimed between roots, such as a panel's models.
        return first is not second and bool(first.parent or second.parent)

    def compares_quantisation(self, one: Checkpoint, other: Checkpoint) -> bool:
        """Whether the ladder says that the two are one model, quantised in two ways."""

        def is_requantised(child: Checkpoint, parent: Checkpoint) -> bool:
            is_same_entry = all(getattr(child, key) == getattr(parent, key) for key in _WEIGHTS)
            return child.differs_in == "quantisation" or (is_same_entry and child.quantize != parent.quantize)

        return self._origin(one, is_requantised) is self._origin(other, is_requantised)

    def _origin(
        self, checkpoint: Checkpoint, repeats: Callable[[Checkpoint, Checkpoint], bool]
    ) -> Checkpoint:
        while checkpoint.parent and repeats(checkpoint, parent := self.checkpoint(checkpoint.parent)):
            checkpoint = parent
        return self.checkpoint(checkpoint.name)


class Catalog(Strict):
    ladders: dict[Name, Ladder] = Field(default_factory=dict)
    panels: dict[Name, Ladder] = Field(default_factory=dict)
    # Per ladder, the checkpoints that are known to run. Kept apart, so that adding one changes no design.
    has_run: dict[Name, tuple[Name, ...]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _panels_are_flat(self) -> Self:
        for name, panel in self.panels.items():
            if name in self.ladders:
                raise ValueError(f"'{name}' names both a ladder and a panel; rename one")
            if any(checkpoint.parent for checkpoint in panel.checkpoints):
                raise ValueError(f"panel '{name}' gives a 'parent'; move it under 'ladders'")
        return self

    @model_validator(mode="after")
    def _arms_are_recipes(self) -> Self:
        for name, ladder in (self.ladders | self.panels).items():
            try:
                find_arms((_with_default_parents(ladder) if name in self.ladders else ladder).checkpoints)
            except ValueError as error:
                raise ValueError(f"in '{name}', {error}") from None
        return self

    @model_validator(mode="after")
    def _what_has_run_exists(self) -> Self:
        ladders = self.ladders | self.panels
        for name, checkpoints in self.has_run.items():
            if name not in ladders:
                raise ValueError(f"has_run: there is no ladder '{name}'. {suggest(name, ladders)}")
            if unknown := [each for each in checkpoints if each not in ladders[name].names]:
                raise ValueError(f"has_run: '{name}' has no checkpoint '{unknown[0]}'; remove it")
        return self


def read_ladders(path: Path) -> dict[str, Ladder]:
    return ladders_in(read_yaml(path, Catalog))


def ladders_in(catalog: Catalog) -> dict[str, Ladder]:
    """Every ladder and panel, with names and default parents filled in."""
    ladders = {name: _with_default_parents(ladder) for name, ladder in catalog.ladders.items()}
    return {name: each.model_copy(update={"name": name}) for name, each in (ladders | catalog.panels).items()}


def read_has_run(path: Path) -> dict[str, str]:
    """For every ladder and panel in a file: "all", "no", or the checkpoints that have been run."""
    catalog = read_yaml(path, Catalog)
    marks = {}
    for name, ladder in (catalog.ladders | catalog.panels).items():
        run = catalog.has_run.get(name, ())
        marks[name] = "all" if set(run) == set(ladder.names) else ", ".join(run) or "no"
    return marks


def _with_default_parents(ladder: Ladder) -> Ladder:
    """The entry above, or for a later member of an arm, the first member's parent."""
    checkpoints: list[Checkpoint] = []
    for each, above in zip(ladder.checkpoints, [None, *ladder.names], strict=False):
        default = next((first.parent for first in checkpoints if each.arm and first.arm == each.arm), above)
        is_given = "parent" in each.model_fields_set
        checkpoints.append(each if is_given else each.model_copy(update={"parent": default}))
    return ladder.model_copy(update={"checkpoints": tuple(checkpoints)})


@dataclass(frozen=True)
class Arm:
    name: str
    # Its members' parent, or the arm that their parents are.
    parent: str
    # For each seed, the checkpoints at which its training began and ended.
    seeds: tuple[tuple[str, str], ...]


def find_arms(checkpoints: Sequence[Checkpoint]) -> list[Arm]:
    """Those that have a parent. A sweep is one seed. Raises ValueError if an arm is not one recipe."""
    arm_of = {each.name: each.arm for each in checkpoints}
    runs: dict[str, dict[str, tuple[str | None, str]]] = {}
    for each in checkpoints:
        if each.arm is not None:
            own, entry = runs.setdefault(each.arm, {}), each.sweep or each.name
            own[entry] = (own[entry][0] if entry in own else each.parent, each.name)
    arms = []
    for name, own in runs.items():
        if arm_of.get(name, name) != name:
            raise ValueError(f"'{name}' names both an arm and a checkpoint outside it; rename one")
        seeds = tuple((start, end) for start, end in own.values() if start is not None)
        parents = list(dict.fromkeys(start for start, _ in own.values()))
        above = {arm_of.get(start or "") for start in parents}
        if len(parents) > 1 and (len(above) > 1 or above & {None, name}):
            raise ValueError(
                f"the members of arm '{name}' have different parents "
                f"({', '.join(each or 'none' for each in parents)}); give them one 'parent', "
                "or parents that are the seeds of one other arm"
            )
        if seeds:
            arms.append(Arm(name, seeds[0][0] if len(parents) == 1 else str(above.pop()), seeds))
    return arms
