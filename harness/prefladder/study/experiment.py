"""What a kind of experiment subclasses: its keys in a study, and all that the core asks of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from prefladder import shipped
from prefladder.config.files import Format, ShippedOrPath, Strict
from prefladder.errors import UserError
from prefladder.experiments import registry
from prefladder.study.items import selected_items
from prefladder.study.matched import MATCH_COLUMNS
from prefladder.study.trial import Materials, Trial
from prefladder.study.wording import Wording, find_prompts, read_wordings, wording_files


def _count_or_names(given: Any) -> int | tuple[str, ...]:
    if isinstance(given, list | tuple) and given and len(set(map(str, given))) == len(given):
        return tuple(map(str, given))
    if isinstance(given, int | str) and str(given).isdecimal() and int(given) > 0:
        return int(given)
    raise ValueError("give a count of at least 1, or a list of distinct names")


CountOrNames = Annotated[int | tuple[str, ...], BeforeValidator(_count_or_names)]
Temperature = Annotated[float, Field(ge=0, le=2)]
Formats = Annotated[tuple[Format, ...], Field(min_length=1)]


class Experiment(Strict):
    """A kind must write `trials`. Everything else has a default."""

    kind: str
    name: str = ""
    prompts: ShippedOrPath | None = None
    # In place of the ladder's. An empty one is still a system message, and so displaces a template's own.
    system: str | None = None
    # These two fall back on the study's.
    wordings: CountOrNames | None = None
    formats: Formats | None = None
    readout: Literal["logit", "sample"] = "logit"

    wording_model: ClassVar[type[Wording]] = Wording
    # Whether the ladder's root gives each item's likelihood, so that findings can be checked against it.
    measures_familiarity: ClassVar[bool] = False
    # For each of these columns, items gain COLUMN_tokens, counted by one tokenizer for all stages.
    counted_columns: ClassVar[tuple[str, ...]] = ()
    # The key that says how many blocks it has.
    blocks_key: ClassVar[str] = "blocks"
    # The keys that only say how much is asked, and change no trial that is.
    extent: ClassVar[set[str]] = {"name", "wordings", "formats"}

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        raise NotImplementedError

    def count_trials(self, materials: Materials) -> int:
        """About how many, found without building them, so that too large a study is refused at once."""
        return len(materials.items) * len(materials.wordings)

    @property
    def default_name(self) -> str:
        return self.kind

    @property
    def default_prompts(self) -> str:
        return self.kind

    @property
    def worked_examples(self) -> int:
        return 0

    @property
    def counting_tokenizer(self) -> str | None:
        """For `counted_columns`. None is that of the ladder's first local checkpoint."""
        return None

    @property
    def server_parameters(self) -> set[str]:
        """Those without which a served model's records would mean something else."""
        if self.readout == "logit":
            return {"logprobs", "top_logprobs"}
        return set() if getattr(self, "temperature", 1) == 1 else {"temperature"}

    def read_items(self, seed: int) -> pd.DataFrame:
        """With at least `id, category, block, text`."""
        return pd.DataFrame()

    def read_controls(self) -> pd.DataFrame:
        return pd.DataFrame()

    def read_materials(self, seed: int, wordings: int | tuple[str, ...]) -> Materials:
        """Reads every file that it needs. `seed` and `wordings` are the study's."""
        problems = []
        try:
            items = tuple(self.read_items(seed).to_dict("records"))
        except UserError as error:
            problems.append(str(error))
        try:
            read = self.read_wordings(wordings)
        except UserError as error:
            problems.append(str(error))
            if self.prompts and (model := shipped.PROMPTS / self.default_prompts / "w1.yaml").exists():
                problems.append(f"A whole wording to start from: {model}")
        if problems:
            raise UserError("\n".join(problems))
        return Materials(items=items, controls=tuple(self.read_controls().to_dict("records")), wordings=read)

    def read_wordings(self, of_the_study: int | tuple[str, ...]) -> dict[str, Wording]:
        source = find_prompts(self.prompts or self.default_prompts)
        chosen = self.wordings or (1 if source.is_file() else of_the_study)
        return read_wordings(source, chosen, self.wording_model, self.worked_examples > 0)

    def own_wording(self, name: str) -> str | None:
        """Where the user wrote this wording, or None if it is a shipped one."""
        source = Path(self.prompts or "")
        return str(wording_files(source).get(name, source)) if source.is_absolute() else None

    def defaults(self, materials: Materials) -> dict[str, object]:
        """Values for the keys that were left unset, which the run folder then keeps."""
        return {"prompts": self.default_prompts}

    def notes(self, materials: Materials) -> Iterator[str]:
        """What `plan` and `run` say of how its files were understood. Each follows its name."""
        return iter(())

    def advice(self, materials: Materials) -> Iterator[str]:
        """The same for better settings, which only `plan` suggests."""
        return iter(())

    def differences(self, other: "Experiment") -> set[str]:
        """The keys in which one of its kind asks otherwise, and not only more or less."""
        own, theirs = (each.model_dump() | {"examples": each.worked_examples} for each in (self, other))
        return {key for key in own if own[key] != theirs[key]} - self.extent

    def check_ready(self) -> None:
        """Raises UserError if this machine lacks something that its trials need."""

    def read_choice(self, reply: str) -> tuple[str, int] | None:
        """The label that a written reply chooses, and that label's position."""
        return None

    def has_labelling(self, with_judge: bool) -> bool:
        """Whether its labeller has work, in a study with or without a judge."""
        return with_judge and self.kind in registry.LABELLERS


class Choice(Experiment):
    """Its trials are answered with a label."""

    examples: Annotated[int, Field(ge=0, le=2, multiple_of=2)] | None = None

    @property
    def worked_examples(self) -> int:
        if self.examples is not None:
            return self.examples
        return 2 if self.readout == "logit" else 0

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{self.readout}"


class OverItems(Choice):
    """Its items are a shipped set or the user's table."""

    items: ShippedOrPath
    source: ShippedOrPath | None = None
    # Maps id, category and text, or those of matched items, to the file's own headers.
    columns: dict[str, str] = Field(default_factory=dict)
    categories: CountOrNames | None = None
    blocks: PositiveInt | None = None

    measures_familiarity = True
    extent = Choice.extent | {"blocks"}

    @model_validator(mode="after")
    def _source_is_for_gdpval(self) -> Self:
        if self.source and self.items != "gdpval":
            raise ValueError("'source' is a local copy of gdpval; give any other file as 'items'")
        return self

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{Path(self.items).stem}-{self.readout}"

    def read_items(self, seed: int) -> pd.DataFrame:
        return selected_items(self.items, self.source, self.columns, seed, self.categories, self.blocks)

    def notes(self, materials: Materials) -> Iterator[str]:
        for column, header in MATCH_COLUMNS.items():
            if column in materials.items[0]:
                yield f"ignores the column '{header}' of its items."
