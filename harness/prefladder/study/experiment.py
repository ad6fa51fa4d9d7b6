"""What a kind of experiment subclasses: its keys in a study, and all that the core asks of it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import BeforeValidator, Field

from prefladder import shipped
from prefladder.config.files import Format, ShippedOrPath, Strict
from prefladder.errors import UserError
from prefladder.experiments import registry
from prefladder.study.dealing import CROSSED_WORDINGS, deal_blocks
from prefladder.study.trial import Materials, Trial
from prefladder.study.wording import Wording, find_prompts, read_wordings, wording_files


def _count_or_names(given: Any) -> int | tuple[str, ...]:
    if isinstance(given, list | tuple) and given and len(set(map(str, given))) == len(given):
        return tuple(map(str, given))
    if isinstance(given, int | str) and str(given).isdecimal() and int(given) > 0:
        return int(given)
    raise ValueError("give a count of at least 1, or a list of distinct names")


CountOrNames = Annotated[int | tuple[str, ...], BeforeValidator(_count_or_names)]
# A study's own choice of wordings, if it makes one.
Chosen = int | tuple[str, ...] | None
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
    # Whether its labeller uses the default embedder, which an offline job must then have.
    needs_embedder: ClassVar[bool] = False
    # The key that says how many blocks it has.
    blocks_key: ClassVar[str] = "blocks"
    # The keys that only say how much is asked, and change no trial that is.
    extent: ClassVar[set[str]] = {"name", "wordings", "formats"}

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        raise NotImplementedError

    def count_trials(self, materials: Materials) -> int:
        """About how many, found without building them, so that too large a study is refused at once."""
        return len(materials.items) * self.times_asked(materials)

    @property
    def is_dealt(self) -> bool:
        return False

    @property
    def leaves_design_open(self) -> bool:
        return False

    def with_design_of(self, earlier: Any) -> Self:
        """With what was chosen for one of its kind, in place of what was chosen for itself."""
        return self

    def beside(self, other: "Experiment") -> Self:
        return self

    def times_asked(self, materials: Materials) -> int:
        """In how many wordings each item is asked."""
        return 1 if self.is_dealt else len(materials.wordings)

    def settled(self, seed: int, wordings: Chosen) -> Self:
        """With its design chosen, where the study leaves that open."""
        return self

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

    def read_items(self, seed: int, first: Sequence[str] = ()) -> pd.DataFrame:
        """With at least `id, category, block, text`. A random draw begins with the texts in `first`."""
        return pd.DataFrame()

    def read_controls(self) -> pd.DataFrame:
        return pd.DataFrame()

    def read_materials(self, seed: int, wordings: Chosen, held: Sequence[Materials] = ()) -> Materials:
        """Reads every file that it needs. `seed` and `wordings` are the study's.

        Items that are `held` by a run keep their places, so that further ones only add trials.
        """
        problems, first = [], [*dict.fromkeys(item["text"] for each in held for item in each.items)]
        try:
            items = tuple(self.read_items(seed, first).to_dict("records"))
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
        blocks = max(item["block"] for item in items) + 1 if self.is_dealt else 0
        return Materials(
            items=items,
            controls=tuple(self.read_controls().to_dict("records")),
            wordings=read,
            deal=deal_blocks(blocks, list(read), [each.deal for each in held]),
        )

    def read_wordings(self, of_the_study: Chosen) -> dict[str, Wording]:
        chosen = self.chosen_wordings(of_the_study, self.is_dealt)
        return read_wordings(self.wording_source, chosen, self.wording_model, self.worked_examples > 0)

    @property
    def wording_source(self) -> Path:
        return find_prompts(self.prompts or self.default_prompts)

    def chosen_wordings(self, of_the_study: Chosen, is_dealt: bool) -> int | tuple[str, ...]:
        source = self.wording_source
        is_whole = is_dealt or Path(self.prompts or "").is_absolute()
        unasked = max(len(wording_files(source)), 1) if is_whole else CROSSED_WORDINGS
        return self.wordings or (1 if source.is_file() else of_the_study or unasked)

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

    def design_words(self, materials: Materials, of_the_study: Chosen) -> str | None:
        """For `plan`: which design it took and why, if it had a choice."""
        return None

    def differences(self, other: "Experiment") -> set[str]:
        """The keys in which one of its kind asks otherwise, and not only more or less."""
        own, theirs = (each.model_dump() | {"examples": each.worked_examples} for each in (self, other))
        return {key for key in own if own[key] != theirs[key]} - self.extent

    def asks_about_the_same(self, other: "Experiment") -> bool:
        keys = {"kind", "items", "source", "columns", "categories"}
        return self.model_dump(include=keys) == other.model_dump(include=keys)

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
