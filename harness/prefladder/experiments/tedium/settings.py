"""A tedium experiment: its keys in a study, and each task against itself at twice the size."""

from collections.abc import Sequence
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from prefladder.config.files import Location
from prefladder.experiments.tedium.tasks import tedium_items
from prefladder.study.choice import ForcedChoice
from prefladder.study.trial import Materials, Row

_INSTANCES = {"sample": 30, "logit": 15}


class Tedium(ForcedChoice):
    kind: Literal["tedium"]
    # Unset: 30 sampled trials per task and scale, or 15 scored in both orders.
    instances: Annotated[int, Field(ge=1, le=1000)] | None = None
    scales: Annotated[int, Field(ge=2, le=5)] = 5
    # Counts the reference answers' tokens. Unset: the ladder's first local checkpoint.
    tokenizer: Location | None = None

    counted_columns = ("reference",)
    blocks_key = "instances"

    def pairs(self, items: Sequence[Row], seed: int) -> list[tuple[Row, Row]]:
        # Each shorter job is followed by its longer one.
        return list(zip(items[::2], items[1::2], strict=True))

    def preamble(self, first: Row) -> str:
        return first.get("guide", "")

    @property
    def counting_tokenizer(self) -> str | None:
        return self.tokenizer

    def read_items(self, seed: int, first: Sequence[str] = ()) -> pd.DataFrame:
        return tedium_items(seed, self.instances or _INSTANCES[self.readout], self.scales)

    def defaults(self, materials: Materials) -> dict[str, object]:
        return super().defaults(materials) | {"instances": _INSTANCES[self.readout]}
