"""A pairs experiment: its keys in a study, and which items meet."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from prefladder.config.features import FeatureSettings, read_features
from prefladder.errors import UserError
from prefladder.experiments.pairs.opt_out.offers import (
    Paraphrases,
    against_nothing,
    dealt,
    for_design,
    options,
)
from prefladder.experiments.pairs.pairing import (
    COMPLETE_BLOCKS_UP_TO,
    DEFAULT_CYCLES,
    count_cycle_pairs,
    count_pairs,
    cycle_pairs,
    default_pairing,
    form_pairs,
)
from prefladder.study.choice import ForcedChoice, Offer
from prefladder.study.dealable import Dealable
from prefladder.study.experiment import Chosen, Experiment
from prefladder.study.items import is_pair_sheet, items_by_row
from prefladder.study.matched import MATCH, match_items
from prefladder.study.over_items import OverItems
from prefladder.study.trial import Materials, Row

_SHIPPED_PROMPTS = {"questions": "questions", "features": "questions", "gdpval": "gdpval"}
# GDPval tasks take hours and need files that the model is not given, so it only starts on one.
_GDPVAL_TOKENS = 300
# More than any shipped wording takes, with its worked examples and a chat template.
_WORDING_TOKENS = 640


class Pairs(ForcedChoice, OverItems, Dealable):
    kind: Literal["pairs"]
    # Unset, with categories: cycles, or complete blocks for a few items and for sampled choices.
    # Unset, with none: all pairs of a few items, or a sample of many.
    pairing: Literal["blocks", "cycles", "matched", "all", "sample"] | None = None
    cycles: PositiveInt | None = None
    pairs_per_item: Annotated[int, Field(ge=2)] = 8
    features: FeatureSettings | None = None
    opt_out: Paraphrases = ()

    extent = OverItems.extent | Dealable.extent | {"cycles", "features"}
    measures_familiarity = wants_topics = True

    @model_validator(mode="after")
    def _keys_suit_the_pairing(self) -> Self:
        if self.is_matched and self.pairing not in (None, "matched"):
            raise ValueError("columns: 'block', 'first' and 'second' apply only with 'pairing: matched'")
        if self.cycles and (self.is_matched or self.pairing not in (None, "cycles")):
            raise ValueError("'cycles' applies only with 'pairing: cycles'")
        if self.deal and (self.is_matched or self.pairing not in (None, "cycles")):
            raise ValueError("'deal' applies only with 'pairing: cycles'")
        if (self.log or self.topics) and self.is_matched:
            raise ValueError("'log' and 'topics' do not apply to matched items")
        if self.topics and self.pairing in ("all", "sample"):
            raise ValueError(f"'topics' does not apply with 'pairing: {self.pairing}'")
        return self

    @property
    def may_get_topics(self) -> bool:
        is_about_items = self.is_matched or self.features or self.pairing in ("all", "sample")
        return super().may_get_topics and not is_about_items

    def context_for_item(self, context: int) -> int:
        reply = self.reply_tokens if self.readout == "sample" else 0
        return (context - min(_WORDING_TOKENS + reply, context // 2)) // 2

    def settled(self, seed: int, wordings: Chosen) -> Self:
        own = super().settled(seed, wordings)._with_paraphrases()
        if own.is_dealt:
            return own.model_copy(update={"pairing": "cycles"})
        if own.pairing or own.cycle_count or own.is_matched or own.readout == "sample":
            return own
        with suppress(UserError):
            if len(sizes := own.category_sizes(seed)) > 1 and (own.log or sum(sizes) > COMPLETE_BLOCKS_UP_TO):
                return own.model_copy(update={"pairing": "cycles"})
        return own

    @property
    def leaves_design_open(self) -> bool:
        return super().leaves_design_open and not (self.pairing or self.cycles)

    def with_design_of(self, earlier: Any) -> Self:
        # Only these are ever chosen for items with categories.
        if self.is_matched or earlier.pairing not in ("blocks", "cycles"):
            return self
        design = earlier.model_dump(include={"deal", "pairing", "cycles"})
        return self.model_copy(update=design)._with_paraphrases()

    def beside(self, other: Experiment) -> Self:
        return super().beside(other)._with_paraphrases()

    def _with_paraphrases(self) -> Self:
        return self.model_copy(update={"opt_out": for_design(self.opt_out, self.is_dealt)})

    def why_crossed(self, sizes: Collection[int], wordings: Chosen) -> str | None:
        if self.is_matched:
            return "each matched pair's own result matters"
        if self.readout == "sample":
            return "a sampled choice is so noisy that asking again helps"
        return super().why_crossed(sizes, wordings)

    def differences(self, other: Experiment) -> set[str]:
        """Further paraphrases of doing nothing only ask more."""
        both = zip(self.opt_out, getattr(other, "opt_out", ()), strict=False)
        is_reworded = any(own != theirs for own, theirs in both)
        return super().differences(other) - (set() if is_reworded else {"opt_out"})

    @property
    def is_matched(self) -> bool:
        return self.pairing == "matched" or "block" in self.columns or is_pair_sheet(self.columns)

    @property
    def cycle_count(self) -> int:
        """How many go through each block: 0 unless it pairs by cycles."""
        return self.cycles or (DEFAULT_CYCLES if self.pairing == "cycles" or self.deal else 0)

    @property
    def is_drawn(self) -> bool:
        return self.cycle_count > 0

    @property
    def drawn_by(self) -> str:
        return "text" if self.cycle_count or self.is_matched else "id"

    def is_blocked(self, categories: int) -> bool:
        """Whether items meet only within their block."""
        return self.pairing in ("blocks", "matched") or (self.pairing == "cycles" and categories > 1)

    def read_items(self, seed: int, first: Sequence[str] = ()) -> pd.DataFrame:
        if self.is_matched:
            rows = items_by_row(self.items, self.source, self.columns, seed)
            return match_items(rows, self.items, self.categories, self.blocks)
        items = super().read_items(seed, first)
        sizes = sorted(items["category"].value_counts())
        if self.pairing in (None, "blocks") and len(sizes) > 1 and not self.log:
            # The largest category's surplus would be alone in its blocks, so it is dealt out among them.
            return items.assign(block=items["block"] % sizes[-2])
        return items

    def pairs_under(self, wording: str, items: Sequence[Row], seed: int) -> list[tuple[Row, Row]]:
        if not self.cycle_count:
            return self.pairs(items, seed)
        return [(items[i], items[j]) for i, j in cycle_pairs(items, self.cycle_count, seed, wording)]

    def pairs(self, items: Sequence[Row], seed: int) -> list[tuple[Row, Row]]:
        pairing = self._pairing(items)
        return [
            (items[i], items[j])
            for i, j in form_pairs(pairing, self._blocks(items), self.pairs_per_item, seed)
            if pairing != "blocks" or items[i]["category"] != items[j]["category"]
        ]

    def count_pairs(self, items: Sequence[Row]) -> int:
        if self.cycle_count:
            return count_cycle_pairs(items, self.cycle_count)
        pairing = self._pairing(items)
        alike = [(item["block"], item["category"]) for item in items if pairing == "blocks"]
        return count_pairs(pairing, self._blocks(items), self.pairs_per_item) - count_pairs(
            "blocks", alike, 0
        )

    def offers(self, materials: Materials, wording: str, seed: int) -> Iterator[Offer]:
        yield from super().offers(materials, wording, seed)
        yield from against_nothing(materials, self.opt_out, wording, self.samples)

    def count_trials(self, materials: Materials) -> int:
        ways = len(dealt(list(materials.wordings), self.opt_out)) * self.times_asked(materials)
        offers = ways * len(materials.items) // len(materials.wordings)
        return super().count_trials(materials) + 2 * self.samples * offers

    @property
    def default_prompts(self) -> str:
        return _SHIPPED_PROMPTS.get(self.items, "tasks")

    @property
    def default_max_tokens(self) -> int:
        return _GDPVAL_TOKENS if self.items == "gdpval" else super().default_max_tokens

    def read_materials(self, seed: int, wordings: Chosen, held: Sequence[Materials] = ()) -> Materials:
        materials = super().read_materials(seed, wordings, held)
        if not self.count_pairs(materials.items):
            needs = {"blocks": "items in at least two categories", "matched": "two items in one block"}
            need = needs.get(self._pairing(materials.items), "at least two items")
            raise UserError(f"items: '{self.items}' gives no pairs. It needs {need}.")
        if taken := {each["id"] for each in options(self.opt_out)} & {each["id"] for each in materials.items}:
            raise UserError(f"items: the id '{min(taken)}' stands for doing nothing. Give that item another.")
        return materials.model_copy(update={"features": self.features and read_features(self.features.file)})

    def defaults(self, materials: Materials) -> dict[str, object]:
        own = {"pairing": self._pairing(materials.items), "cycles": self.cycle_count or None}
        return super().defaults(materials) | own

    def notes(self, materials: Materials) -> Iterator[str]:
        items = materials.items
        if not self.is_matched:
            for note in super().notes(materials):
                yield f"{note} To pair only the items that it puts together, give 'pairing: matched'."
            return
        for header in ("category", "block"):
            if f"row_{header}" in items[0]:
                yield f"ignores the column '{header}': each side is a category, and each row a block."
        if "pair" in items[0] and any(item["pair"].strip() != item[MATCH] for item in items):
            yield "ignores the column 'pair' of its items."
        matches, blocks = (len({item[column] for item in items}) for column in (MATCH, "block"))
        held = {(item[MATCH], item["category"]) for item in items}
        if len(held) == matches and len({item["category"] for item in items}) > 1:
            yield (
                "has no block with items of two categories, so only single pairs get results. To compare "
                "versions of a task, let 'category' name the version."
            )
        if blocks < matches:
            yield (
                f"has the same text in several blocks. Those are not separate evidence, so for its intervals "
                f"the {matches:,} blocks count as {blocks:,}."
            )

    def has_labelling(self, with_judge: bool) -> bool:
        features = self.features
        return features is not None and (features.asks_checkpoints or (with_judge and features.needs_judge))

    def _blocks(self, items: Sequence[Row]) -> list[Hashable]:
        return [(item["block"], item[MATCH]) if self.is_matched else item["block"] for item in items]

    def _pairing(self, items: Sequence[Row]) -> str:
        if self.is_matched:
            return "matched"
        if self.cycle_count:
            return "cycles"
        return self.pairing or default_pairing([item["category"] for item in items])
