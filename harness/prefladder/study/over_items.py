"""An experiment whose items are a shipped set, the user's table, or a draw from a log."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pandas as pd
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from prefladder.config.files import Location, ShippedOrPath
from prefladder.errors import UserError
from prefladder.study.experiment import Chosen, CountOrNames, Experiment
from prefladder.study.items import item_sets, selected_items
from prefladder.study.matched import MATCH_COLUMNS
from prefladder.study.traffic.sample import Sample
from prefladder.study.trial import Materials

MOST_TOPICS = 200


def _count_or_switch(given: Any) -> int | bool | None:
    word = str(given).lower()
    if word in ("true", "false", "none"):
        return None if given is None else word == "true"
    if word.isdecimal() and 2 <= int(word) <= MOST_TOPICS:
        return int(word)
    raise ValueError(f"give a number of topics from 2 to {MOST_TOPICS}, or true or false")


class OverItems(Experiment):
    items: ShippedOrPath
    source: ShippedOrPath | None = None
    # Maps id, category and text, or those of matched items, to the file's own headers.
    columns: dict[str, str] = Field(default_factory=dict)
    categories: CountOrNames | None = None
    blocks: PositiveInt | None = None
    # Whether the items are traffic, from which a fixed number is drawn. Items that get topics always are.
    log: bool = False
    # Unset: formed where the items have no categories, and are enough.
    topics: Annotated[bool | int | None, BeforeValidator(_count_or_switch)] = None
    embedder: Location | None = None
    follow_up: bool = True

    extent = Experiment.extent | {"blocks", "follow_up"}
    # Whether it gets topics without asking for them.
    wants_topics: ClassVar[bool] = False

    _sample: Sample | None = None

    @model_validator(mode="after")
    def _source_is_for_gdpval(self) -> Self:
        if self.source and self.items != "gdpval":
            raise ValueError("'source' is a local copy of gdpval; give any other file as 'items'")
        return self

    @model_validator(mode="after")
    def _a_log_is_a_file(self) -> Self:
        if (self.log or self.topics) and self.items in item_sets():
            raise ValueError(
                f"'log' and 'topics' are for a file of your own, and '{self.items}' is a shipped set"
            )
        if self.topics and self.categories:
            raise ValueError("give 'topics' or 'categories', not both")
        return self

    @property
    def may_get_topics(self) -> bool:
        """Unasked, if its items have no categories and are enough."""
        return self.wants_topics and self.topics is None and self.items not in item_sets()

    @property
    def default_name(self) -> str:
        return f"{self.kind}-{Path(self.items).stem}-{self.readout}"

    @property
    def is_drawn(self) -> bool:
        """Whether the seed puts its items in blocks, and not the order of the rows."""
        return self.is_dealt

    def context_for_item(self, context: int) -> int:
        """The most tokens that one item may have, in a model with this context."""
        return context

    def on(self, sample: Sample) -> Self:
        """With these prompts as its items, in place of all those in its file."""
        own = self.model_copy(update={"log": True})
        own._sample = sample
        return own

    def read_items(self, seed: int, first: Sequence[str] = ()) -> pd.DataFrame:
        if self._sample:
            items = pd.DataFrame(self._sample.first(self.blocks))
        else:
            table = self.items, self.source, self.columns, seed
            items = selected_items(*table, self.categories, self.blocks, first if self.is_drawn else None)
        if self.is_dealt and items["category"].nunique() < 2:
            raise UserError(f"deal: '{self.items}' needs items in at least two categories. Remove 'deal'.")
        return items

    def read_materials(self, seed: int, wordings: Chosen, held: Sequence[Materials] = ()) -> Materials:
        materials, sample = super().read_materials(seed, wordings, held), self._sample
        if sample is None:
            return materials
        return materials.model_copy(update={"items": sample.first(self.blocks), "traffic": sample.traffic})

    def notes(self, materials: Materials) -> Iterator[str]:
        for column, header in MATCH_COLUMNS.items():
            if column in materials.items[0]:
                yield f"ignores the column '{header}' of its items."
