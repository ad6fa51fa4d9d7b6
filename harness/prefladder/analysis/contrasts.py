"""Listing the contrasts that a ladder, its arms and its system prompts call for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from math import inf

from prefladder.analysis.columns import Row, where
from prefladder.analysis.conditions import ARM, ARMS, SCORE, STAGE, SYSTEM, Condition, Contrast, Records
from prefladder.analysis.looks import level_shares
from prefladder.analysis.measure import Measure
from prefladder.analysis.steps import Step, within_sweeps
from prefladder.config.ladders import Arm, find_arms
from prefladder.errors import abridge
from prefladder.runs.store.run import Run
from prefladder.study.experiment import Experiment
from prefladder.study.sweeps import by_sweep, step_number

# The keys that change what an answer means. The others only say how much is asked, or of which pairs.
_MEANING = {"items", "source", "columns", "scales", "prompts", "question", "reversed", "opt_out"}
_MEANING |= {"readout", "examples", "labels"}


def differences(run: Run, one: Experiment, other: Experiment) -> set[str]:
    """The ways in which two experiments put another question to the model."""
    system = {"system"} if run.system_of(one) != run.system_of(other) else set()
    if one.kind == other.kind:
        return one.differences(other) & _MEANING | system
    items = [each.model_dump(include={"items", "source", "columns"}) for each in (one, other)]
    return {"kind"} | system | ({"items"} if items[0] != items[1] else set())


def obstacle(measure: Measure, contrast: Contrast) -> str | None:
    """Why a contrast allows no claim, or None if it allows one."""
    label = measure.run.ladder.label
    for condition in contrast.conditions:
        if fault := measure.fault(condition):
            return f"{label(condition.checkpoint)} has the verdict “{fault}”"
    for arm in filter(None, (contrast, contrast.rival)):
        for start, end in zip(arm.before, arm.after, strict=False):
            step = start.checkpoint, end.checkpoint
            if start.checkpoint != end.checkpoint and (why := measure.records.incomparable(*step)):
                return why
    return None


class Contrasts:
    def __init__(self, records: Records, steps: Sequence[Step], follows_ladder: bool) -> None:
        self.records, self.run, self.steps = records, records.run, steps
        checkpoints = self.run.ladder.checkpoints
        self.arms = find_arms(checkpoints) if follows_ladder else []
        self.members = {each.name for each in checkpoints if each.arm in {arm.name for arm in self.arms}}
        self.finished = set(where(self.run.progress, state="done")["checkpoint"])
        self._inner, self._shares = within_sweeps(self.run.ladder), level_shares(self.run)
        sweeps = by_sweep(self.run.ladder).values() if follows_ladder else ()
        self._on_the_way = {steps[-1].name: [each.name for each in steps[:-1]] for steps in sweeps}

    def listed(self, kind: str, measure: Measure) -> Iterator[Contrast]:
        lists = {
            SCORE: self._scores,
            STAGE: self._stages,
            ARM: self._arms,
            ARMS: self._rivals,
            SYSTEM: self._systems,
        }
        for shown_as in measure.formats:
            for contrast in lists[kind](measure, shown_as):
                # A sweep's inner steps are a family apart, or they would spend the power of its two ends.
                is_inner = kind in (SCORE, SYSTEM) and contrast.child in self._inner
                family = contrast.family or measure.family(shown_as), is_inner
                share = min(self._shares.get(each.checkpoint, 1.0) for each in contrast.conditions)
                yield replace(contrast, family=family, level_share=share)

    # The ladder

    def _scores(self, measure: Measure, shown_as: str) -> Iterator[Contrast]:
        return (Contrast(SCORE, (each,), child=each.checkpoint) for each in measure.conditions(shown_as))

    def _stages(self, measure: Measure, shown_as: str) -> Iterator[Contrast]:
        for first, child in self.steps:
            parent = self.start(measure, shown_as, [first, *self._on_the_way.get(child, ())])
            if not self.records.incomparable(parent, child) and (
                contrast := _step(measure, shown_as, parent, child)
            ):
                yield replace(contrast, is_seed=child in self.members)

    def start(self, measure: Measure, shown_as: str, names: Sequence[str]) -> str:
        """The first that allows a claim, or may yet. A base model has no chat, and may fail the controls."""
        for name in names:
            own = Condition(name, shown_as, measure.experiment.name)
            if name not in self.finished or (measure.has(own) and not measure.fault(own)):
                return name
        return names[0]

    def step_warnings(self) -> Iterator[Row]:
        for parent, child in dict.fromkeys([*self.steps, *(seed for arm in self.arms for seed in arm.seeds)]):
            if why := self.records.incomparable(parent, child):
                yield {
                    "kind": "incomparable",
                    "parent": parent,
                    "checkpoint": child,
                    "message": why,
                    "serious": True,
                }

    # Arms

    def _arms(self, measure: Measure, shown_as: str) -> Iterator[Contrast]:
        for arm in self.arms:
            (seeds,) = self._seeds(measure, shown_as, [arm])
            yield from _over_seeds(measure, arm, seeds)

    def _rivals(self, measure: Measure, shown_as: str) -> Iterator[Contrast]:
        for arms in combinations(self.arms, 2):
            if arms[0].parent == arms[1].parent:
                both = zip(arms, self._seeds(measure, shown_as, arms), strict=True)
                usable = [each for arm, seeds in both for each in _over_seeds(measure, arm, seeds)]
                if len(usable) == 2:
                    yield replace(usable[1], kind=ARMS, rival=usable[0], parent=arms[0].name)

    def _seeds(self, measure: Measure, shown_as: str, arms: Sequence[Arm]) -> list[list[Contrast]]:
        """Each arm's seeds that have records."""
        stand_in = self._last_common_step(measure, shown_as, [end for arm in arms for _, end in arm.seeds])
        steps = (
            [_step(measure, shown_as, start, stand_in.get(end, end)) for start, end in arm.seeds]
            for arm in arms
        )
        return [list(filter(None, each)) for each in steps]

    def _last_common_step(self, measure: Measure, shown_as: str, ends: Sequence[str]) -> dict[str, str]:
        """For each end of a sweep: its checkpoint at the last step that all the sweeps have, or else ""."""
        ladder, measured = self.run.ladder, {each.checkpoint for each in measure.conditions(shown_as)}
        saves: dict[str, dict[float, str]] = {}
        for end in ends:
            sweep = ladder.checkpoint(end).sweep
            for each in ladder.checkpoints:
                if sweep and each.sweep == sweep and each.name in measured:
                    # A step with no number is a trainer's final save.
                    number = step_number(each)
                    saves.setdefault(end, {})[inf if number is None else number] = each.name
        common = set.intersection(*map(set, saves.values())) if saves else set()
        # Final saves are alike only if the sweeps ran equally long.
        if len({max(steps.keys() - {inf}, default=0) for steps in saves.values()}) > 1:
            common -= {inf}
        return {end: steps[max(common)] if common else "" for end, steps in saves.items()}

    def arm_warnings(self, measure: Measure) -> Iterator[Row]:
        label = self.run.ladder.label
        for shown_as in measure.formats:
            title, key = f"{measure.experiment.name}, {shown_as}", measure.key(shown_as)
            for arm in self.arms:
                (seeds,) = self._seeds(measure, shown_as, [arm])
                if names := [label(each.child) for each in seeds if obstacle(measure, each)]:
                    message = (
                        f"The arm {arm.name} leaves out {abridge(names, 4)}, whose step allows no claim."
                    )
                    yield key | {"kind": "left_out", "message": f"{title}: {message}"}
                if not seeds and any(_step(measure, shown_as, *each) for each in arm.seeds):
                    message = f"The seeds of the arm {arm.name} share no training step, so it is not tested."
                    yield key | {"kind": "no_common_step", "message": f"{title}: {message}", "serious": True}

    # System prompts

    @cached_property
    def _system_rivals(self) -> list[tuple[Experiment, Experiment, set[str]]]:
        """Each two experiments of one kind with different system prompts, and what else they differ in."""
        ordered = sorted(self.run.study.experiments, key=lambda each: each.system is not None)
        return [
            (against, experiment, experiment.differences(against) - {"system"})
            for against, experiment in combinations(ordered, 2)
            if against.kind == experiment.kind
            and self.run.system_of(against) != self.run.system_of(experiment)
        ]

    @cached_property
    def system_pairs(self) -> list[tuple[str, str]]:
        """The reference comes first: the one with the ladder's prompt, or else the earlier."""
        return [(one.name, other.name) for one, other, more in self._system_rivals if not more]

    def _systems(self, measure: Measure, shown_as: str) -> Iterator[Contrast]:
        family = measure.items_asked, measure.level, shown_as
        for against, experiment in self.system_pairs:
            for after in measure.conditions(shown_as) if experiment == measure.experiment.name else ():
                before = after._replace(experiment=against)
                if measure.has(before) and not self.saw_same_text(before, after):
                    yield Contrast.between(before, after, SYSTEM, family=family)

    def saw_same_text(self, one: Condition, other: Condition) -> bool:
        seen = [set(self.records.of(each, columns=["prompt_hash"])["prompt_hash"]) for each in (one, other)]
        return not seen[0].isdisjoint(seen[1])

    def system_warnings(self) -> Iterator[Row]:
        ladder = self.run.ladder
        for against, experiment in self.system_pairs:
            for shown_as in self.run.study.formats_of(self.records.experiments[experiment]):
                every = (Condition(name, shown_as, experiment) for name in ladder.names)
                if same := [
                    c.checkpoint for c in every if self.saw_same_text(c, c._replace(experiment=against))
                ]:
                    message = (
                        f"{experiment} and {against} gave {abridge(map(ladder.label, same), 3)} the very "
                        f"same prompts in {shown_as} format, so their system prompts are not compared there."
                    )
                    key = {"kind": "same_prompt", "experiment": experiment, "format": shown_as}
                    yield key | {"message": message, "serious": True}
        told = {name for pair in self.system_pairs for name in pair}
        for one, other, more in sorted(self._system_rivals, key=lambda each: len(each[2])):
            if other.name not in told and "items" not in more:
                told.add(other.name)
                message = (
                    f"The system prompts of {other.name} and {one.name} are not compared, since these differ "
                    f"too: {', '.join(sorted(more))}."
                )
                yield {"kind": "unpaired", "experiment": other.name, "message": message, "serious": True}


def _step(measure: Measure, shown_as: str, parent: str, child: str) -> Contrast | None:
    before, after = (Condition(name, shown_as, measure.experiment.name) for name in (parent, child))
    return (
        Contrast.between(before, after, parent=parent) if measure.has(before) and measure.has(after) else None
    )


def _over_seeds(measure: Measure, arm: Arm, seeds: Sequence[Contrast]) -> Iterator[Contrast]:
    if kept := [each for each in seeds if not obstacle(measure, each)]:
        after, before = tuple(each.after[0] for each in kept), tuple(each.before[0] for each in kept)
        yield Contrast(ARM, after, before, child=arm.name, parent=arm.parent)
