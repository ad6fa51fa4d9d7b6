"""An experiment whose items can be dealt to its wordings, and the choice between that and crossing them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, Self

from pydantic import PositiveInt

from prefladder.errors import UserError
from prefladder.study.dealing import too_small
from prefladder.study.experiment import Choice, Chosen, CountOrNames, Experiment
from prefladder.study.trial import Materials, category_sizes


class Dealable(Choice):
    # Unset: dealt where items and wordings are enough. In a settled experiment, unset means crossed.
    deal: bool | None = None
    categories: CountOrNames | None = None
    blocks: PositiveInt | None = None

    extent = Choice.extent | {"blocks", "deal"}

    @property
    def is_dealt(self) -> bool:
        return bool(self.deal)

    @property
    def leaves_design_open(self) -> bool:
        return self.deal is None

    def with_design_of(self, earlier: Any) -> Self:
        return self.model_copy(update={"deal": earlier.deal})

    def beside(self, other: Experiment) -> Self:
        """With the design of an experiment on the same items, so that the two share trials to compare."""
        if not self.asks_about_the_same(other):
            return self
        own = self.with_design_of(other)
        # Other wordings would get other items. Crossed, they have at least those that were dealt to them.
        ours, theirs = ((each.prompts or each.default_prompts, each.wordings) for each in (self, other))
        return own if self.is_dealt or ours == theirs else own.model_copy(update={"deal": None})

    def settled(self, seed: int, wordings: Chosen) -> Self:
        # Reading its materials will report any problem, with all the others.
        with suppress(UserError):
            if self.leaves_design_open and not self.why_crossed(self.category_sizes(seed), wordings):
                return self.model_copy(update={"deal": True})
        return self

    def category_sizes(self, seed: int) -> list[int]:
        return category_sizes(self.read_items(seed).to_dict("records"))

    def why_crossed(self, sizes: Collection[int], wordings: Chosen) -> str | None:
        chosen = self.chosen_wordings(wordings, is_dealt=True)
        return too_small(sizes, chosen if isinstance(chosen, int) else len(chosen))

    def design_words(self, materials: Materials, of_the_study: Chosen) -> str | None:
        count = len(materials.used_wordings)
        if self.is_dealt:
            return (
                f"is dealt: each item is asked in one of {count} wordings, which gives a narrower interval "
                "for the prompts than asking it in all."
            )
        why = self.why_crossed(category_sizes(materials.items), of_the_study)
        asked = f"all {count} wordings" if count > 1 else "its one wording"
        why = why or "its study or run folder says so"
        return f"is crossed: every item is asked in {asked}, because {why}."
