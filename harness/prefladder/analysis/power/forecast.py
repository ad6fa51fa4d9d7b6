"""The planner's answers: for each experiment a size and its cost, and for each comparison a row."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from prefladder.analysis.columns import Row
from prefladder.analysis.power.pilot import Target, pilots
from prefladder.analysis.power.sizing import LARGEST, Sizing
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError, suggest
from prefladder.stats.power import POWER, Size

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
                f"These figures are for {in_words(self.advised)}. More blocks do not help without more wordings, "
                "and may find less."
            )
        thin = {
            "So few items say little of others": len(items) < _FEWEST_ITEMS,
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
    if noise and not noise.wordings and size.wordings > noise.size.wordings:
        noise, note = None, "One wording says nothing of others. Run the pilot with two or more."
    elif noise and size.wordings == 1:
        note = note or "With one wording, this says nothing of others."
    return {
        "half_width": noise and noise.half_width(size) * target.gap,
        "smallest_found": noise and rule and noise.smallest_found(size, rule) * target.gap,
        "tests": rule and rule.tests,
        "note": note,
    }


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
    for name, given, least, most in zip(Size._fields, size, (2, 1), MOST, strict=True):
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
    return "None of its experiments has blocks and wordings."


def in_words(size: Size) -> str:
    return " and ".join(
        f"{n:,} {noun}{'s' * (n != 1)}" for n, noun in zip(size, ("block", "wording"), strict=True)
    )
