"""The planner: an experiment at other sizes, what each costs and finds, and the cheapest."""

import math
import operator
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from prefladder.analysis.columns import Row, where
from prefladder.analysis.pilot import Pilot, Target, pilots
from prefladder.analysis.tables import Tables
from prefladder.analysis.words import counted
from prefladder.errors import UserError, suggest
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.pace import has_writing, seconds_per_token, tokens
from prefladder.stats.comparison import SIGNIFICANCE
from prefladder.stats.power import POWER, Noise, Size
from prefladder.study.experiment import Experiment
from prefladder.study.items import GDPVAL_PER_SECTOR
from prefladder.study.trial import Materials
from prefladder.study.wording import wording_files

LARGEST = Size(500, 12)
# No forecast is good enough to tell 100 blocks from 101.
_BLOCKS = [*range(2, 60), *range(60, 200, 5), *range(200, LARGEST.blocks + 1, 20)]


class Sizing:
    def __init__(self, pilots: Sequence[Pilot]) -> None:
        """From the pilots of one experiment's formats."""
        self.pilots, self.run, self.size = pilots, pilots[0].run, pilots[0].size
        self.experiment: Experiment = pilots[0].measure.experiment

    @cached_property
    def targets(self) -> list[Target]:
        """Those that some size could make a finding."""
        return [each for pilot in self.pilots for each in pilot.targets if each.rule]

    def cheapest(self, elo: float, blocks: int | None = None, wordings: int | None = None) -> Size | None:
        """The extension with the fewest prompts that finds this effect in every comparison.

        It keeps to the items and wordings at hand if it can, and else to the wordings.
        """

        def is_enough(size: Size) -> bool:
            return all(target.finds(elo, size) for target in self.targets)

        at_hand = self.at_hand
        for most in dict.fromkeys([at_hand, Size(LARGEST.blocks, at_hand.wordings), LARGEST]):
            found = []
            for count in [wordings] if wordings else self.wordings_up_to(most.wordings):
                sizes = [
                    Size(each, count) for each in ([blocks] if blocks else self._blocks_up_to(most.blocks))
                ]
                # A forecast is never worse with more blocks, so bisection finds the fewest.
                if is_enough(sizes[-1]):
                    found.append(sizes[bisect_left(sizes[:-1], True, key=is_enough)])
            if found:
                return min(found, key=lambda size: self.growth(size).sum())
        return None

    def useful(self, size: Size) -> Size:
        """The part of this size that helps. With few wordings, more blocks can lower the test's power."""
        best = [each.noise.best(size, each.rule) for each in self.targets if each.noise and each.rule]
        blocks = max([self.size.blocks, *(each.blocks for each in best)])
        # The search takes large sizes in steps of up to a tenth.
        return size._replace(blocks=blocks) if best and blocks < 0.9 * size.blocks else size

    def wordings_up_to(self, most: int) -> range:
        can_add = all(each.noise and each.noise.covers_wordings for each in self.targets)
        return range(self.size.wordings, max(most * can_add, self.size.wordings) + 1)

    def _blocks_up_to(self, most: int) -> list[int]:
        return sorted({self.size.blocks, most, *(each for each in _BLOCKS if self.size.blocks < each < most)})

    # What it costs.

    def growth(self, size: Size) -> "pd.Series[float]":
        """For each of the pilot's records, how many this size has in its place."""
        is_control = self._records["role"] == "control"
        by_wordings = 1 if self.experiment.is_dealt else size.wordings / self.size.wordings
        factors = by_wordings, self._trials(size) / self._trials(self.size)
        return pd.Series(np.where(is_control, *factors), is_control.index)

    def prompts(self, size: Size) -> int:
        """For all the pilot's checkpoints and formats."""
        return round(self.growth(size).sum())

    def seconds(self, size: Size) -> float | None:
        """For all those prompts at the pilot's rate, or None if it was too quick to be timed."""
        if self._paces is None:
            return None
        return float((self.growth(size) * tokens(self._records) * self._paces).sum())

    @cached_property
    def _records(self) -> pd.DataFrame:
        columns = ["experiment", "checkpoint", "role", "prompt_tokens", "reply_tokens"]
        parts = (each[columns] for each in (self.run.records, self.run.own_records) if len(each))
        return where(pd.concat(parts, ignore_index=True), experiment=self.experiment.name)

    @cached_property
    def _paces(self) -> "pd.Series[float] | None":
        """Each record's. A checkpoint that was not timed gets the mean of those that were."""
        folder, checkpoints = RunFolder(self.run.folder), self._records["checkpoint"]
        timed = {
            name: pace
            for name, own in self._records.groupby("checkpoint", observed=True)
            if (pace := seconds_per_token(folder.records_of(self.run.provenance[name]), has_writing(own)))
        }
        return checkpoints.map(timed).astype(float).fillna(np.mean([*timed.values()])) if timed else None

    def _trials(self, size: Size) -> float:
        """But for controls. Further blocks are like the pilot's, which take turns to stand for them."""
        blocks, wordings = size.blocks, dict.fromkeys(map(str, range(size.wordings)))

        def count(items: Iterable[Row]) -> int:
            materials = Materials.model_construct(items=tuple(items), wordings=wordings)
            return self.experiment.count_trials(materials)

        own = [rows.to_dict("records") for _, rows in self.pilots[0].items.groupby("block")]
        if (apart := sum(map(count, own))) == count(chain(*own)):
            return max(apart, 1) * blocks / len(own)
        # Items of different blocks meet, so the count grows faster than the blocks.
        return count(item | {"block": at} for at in range(blocks) for item in own[at % len(own)])

    # What there is to build it from.

    @cached_property
    def at_hand(self) -> Size:
        """The largest size that the experiment's files allow, as far as they are on this machine."""
        return Size(
            max(self._blocks_at_hand(), self.size.blocks), max(self._wordings_at_hand(), self.size.wordings)
        )

    def grows_to(self, size: Size) -> bool:
        """Whether this size holds the whole pilot, and more."""
        return size != self.size and all(map(operator.ge, size, self.size))

    def can_extend_to(self, size: Size) -> bool:
        return self.grows_to(size) and not self.shortages(size)

    def options(self, size: Size) -> list[str]:
        """For `prefladder extend`."""
        named = ["--experiment", self.experiment.name] if self.run.study.experiments[1:] else []
        return ["--items", str(size.blocks), "--wordings", str(size.wordings), *named]

    def shortages(self, size: Size) -> list[str]:
        own, at_hand, said = self.experiment, self.at_hand, []
        if size.blocks > at_hand.blocks:
            items = getattr(own, "items", own.name)
            said.append(
                f"“{Path(items).name}” has {at_hand.blocks} items a category here, which is too few. "
                f"Each category needs {size.blocks}."
            )
        least = self.size.blocks + size.wordings - self.size.wordings
        if own.is_dealt and size.wordings > self.size.wordings and size.blocks < least:
            said.append(
                f"Each item is asked in one wording, so {size.wordings} wordings need {least} items a "
                "category. These figures are for the wordings that get items."
            )
        if size.wordings > at_hand.wordings:
            said.append(
                f"“{Path(own.prompts or '').name}” has {at_hand.wordings} wordings here, which is too few. "
                f"Put {size.wordings} in a folder, and give it as 'prompts'."
            )
        return said

    def _blocks_at_hand(self) -> int:
        own = self.experiment
        if not hasattr(own, "items"):
            # It makes its own items.
            return LARGEST.blocks
        if traffic := self.run.traffic.get(own.name):
            # Topics differ much in size, and a forecast that suited the smallest would allow no growth.
            return int(np.quantile([each.available for each in traffic.groups if not each.is_theme], 0.25))
        # Planning downloads nothing.
        return GDPVAL_PER_SECTOR if own.items == "gdpval" else self._blocks_in_file()

    def _blocks_in_file(self) -> int:
        """Its smallest category, among the pilot's."""
        whole = self.experiment.model_copy(update={self.experiment.blocks_key: None})
        try:
            read = whole.read_items(self.run.study.seed)
        except (UserError, OSError):
            return 0
        sizes = (
            read["category"].value_counts().reindex(self.pilots[0].items["category"].unique(), fill_value=0)
        )
        # Matched sets that share a text are one block.
        return int(min(sizes.min(), read["block"].nunique()))

    def _wordings_at_hand(self) -> int:
        try:
            return len(wording_files(self.experiment.wording_source))
        except UserError:
            return 0


MOST = Size(10_000, 1_000)
# With fewer, the variance over items is often out by half.
_FEWEST_ITEMS = 20


@dataclass(frozen=True)
class Forecast:
    sizing: Sizing
    size: Size
    # The effect that was asked for, in Elo, and whether this size finds it.
    effect: float | None = None
    reaches: bool | None = None
    # Where the search for it ended.
    largest: Size = LARGEST

    @cached_property
    def advised(self) -> Size:
        return self.sizing.useful(self.size)

    @property
    def notes(self) -> list[str]:
        """On the size as a whole."""
        pilot, items = self.sizing.size, self.sizing.pilots[0].items
        if self.reaches is False and self.sizing.targets:
            size = self.largest
            has_seeds = any(each.noise and each.noise.seeds for each in self.sizing.targets)
            notes = [
                f"No size up to {in_words(size)} finds {self.effect:g} Elo."
                + " Only more training seeds shrink their noise." * has_seeds
            ]
        else:
            size, notes = self.size, self.sizing.shortages(self.size)
            least, most = items["category"].value_counts().agg(["min", "max"])
            if size.blocks != pilot.blocks and least < most:
                notes.append(
                    f"The pilot has {least} to {most} items a category, and this keeps those proportions."
                )
        if self.advised != self.size:
            notes.append(
                f"These figures are for {in_words(self.advised)}. More items do not help without more "
                "wordings, and may find less."
            )
        thin = {
            "So few items say little of others": len(items) < _FEWEST_ITEMS,
            "One item of a category in each wording cannot tell their noise apart": (
                self.sizing.experiment.is_dealt and pilot.blocks < 2 * pilot.wordings
            ),
            "Two wordings say little of others": pilot.wordings == 2 < size.wordings,
            "Sampled choices hide how much wordings differ": self.sizing.experiment.readout == "sample",
        }
        if size != pilot and (why := next(filter(thin.get, thin), None)):
            notes.append(f"{why}, so this is rough. Plan again once the run has more.")
        return notes

    def rows(self) -> Iterator[Row]:
        sizing, size = self.sizing, self.size
        whole = size._asdict() | {f"pilot_{name}": each for name, each in sizing.size._asdict().items()}
        whole |= {"prompts": sizing.prompts(size), "pilot_prompts": sizing.prompts(sizing.size)}
        whole |= {"seconds": sizing.seconds(size), "pilot_seconds": sizing.seconds(sizing.size)}
        whole |= {"effect": self.effect, "reaches": self.reaches, "design_note": " ".join(self.notes)}
        for pilot in sizing.pilots:
            for target in pilot.targets:
                measure = pilot.measure
                named = {
                    "ladder": sizing.run.ladder.name,
                    **measure.key(pilot.format),
                    "level": measure.level,
                }
                named |= {
                    "parent": target.parent,
                    "child": target.child,
                    "unit": measure.unit.name.removeprefix("in "),
                }
                yield named | numbers(target, size) | whole


def numbers(target: Target, size: Size) -> Row:
    noise, rule, note = target.noise, target.rule, target.note
    if noise and not noise.covers_wordings and size.wordings > noise.size.wordings:
        noise, note = None, "One wording says nothing of others. Run the pilot with two or more."
    elif noise and size.wordings == 1:
        note = note or "With one wording, this says nothing of others."
    return {
        "half_width": noise and _half_width(noise, size) * target.gap,
        "smallest_found": noise and rule and noise.smallest_found(size, rule) * target.gap,
        "tests": rule and rule.tests,
        "note": note,
    }


def _half_width(noise: Noise, size: Size) -> float:
    """A forecast is for the best design within its size. The pilot's own interval is already known."""
    if size != noise.size:
        return noise.half_width(size)
    source = noise.at(size)
    return float(np.mean(stdtrit(source.freedom, 1 - SIGNIFICANCE / 2) * np.sqrt(source.variance)))


def forecasts(
    tables: Tables,
    blocks: int | None = None,
    wordings: int | None = None,
    effect: float | None = None,
    experiment: str | None = None,
) -> list[Forecast]:
    """What is not given stays as in the pilot or, with an `effect`, is chosen to find it."""
    _check(tables, Size(2 if blocks is None else blocks, 1 if wordings is None else wordings), effect)
    names = [each.name for each in tables.run.study.experiments]
    if experiment not in (None, *names):
        raise UserError(f"experiment: the run has no '{experiment}'. {suggest(str(experiment), names)}")
    chosen = [each for each in pilots(tables) if experiment in (None, each.measure.experiment.name)]
    found = []
    for _, own in groupby(
        (each for each in chosen if each.targets), lambda each: each.measure.experiment.name
    ):
        sizing = Sizing(list(own))
        size = Size(blocks or sizing.size.blocks, wordings or sizing.size.wordings)
        if effect is None:
            found.append(Forecast(sizing, size))
        else:
            is_known = sizing.targets and size.wordings <= sizing.wordings_up_to(MOST.wordings)[-1]
            cheapest = sizing.cheapest(effect, blocks, wordings) if is_known else None
            largest = Size(blocks or LARGEST.blocks, wordings or sizing.wordings_up_to(LARGEST.wordings)[-1])
            found.append(Forecast(sizing, cheapest or size, effect, cheapest is not None, largest))
    rows = [numbers(t, each.size) for each in found for pilot in each.sizing.pilots for t in pilot.targets]
    if all(row["half_width"] is None for row in rows):
        why = " ".join(dict.fromkeys(str(row["note"]) for row in rows)) or _why_no_rows(tables)
        raise UserError(f"{tables.run.folder}: nothing can be planned. {why}")
    return found


def _check(tables: Tables, size: Size, effect: float | None) -> None:
    for name, given, least, most in zip(("items", "wordings"), size, (2, 1), MOST, strict=True):
        if not least <= given <= most:
            raise UserError(f"{name}: give a number from {least} to {most:,}, not {given}.")
    least_effect = tables.run.study.min_effect
    if effect is not None and not least_effect < effect < math.inf:
        raise UserError(
            f"effect: give more than {least_effect:g} Elo. A finding must be at least that large, so no size "
            f"finds {effect:g} in {POWER:.0%} of runs. --min-effect lowers the limit."
        )


def _why_no_rows(tables: Tables) -> str:
    if (tables.run.progress["state"] != "done").any():
        return "Too little of the run is finished. Finish it, then plan."
    if pilots(tables):
        return "In that experiment, no checkpoint was asked in the same format as its parent."
    return "None of its experiments has items and wordings to add."


def in_words(size: Size) -> str:
    return f"{counted(size.blocks, 'item')} a category and {counted(size.wordings, 'wording')}"
