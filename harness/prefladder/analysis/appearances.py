"""Where each preference appears, along every branch of the ladder. An arm counts as one stage."""

from collections.abc import Iterator, Sequence

import numpy as np

from prefladder.analysis.columns import Row
from prefladder.analysis.conditions import ARM, SCORE, STAGE
from prefladder.analysis.results import Result
from prefladder.analysis.steps import branches, step_name
from prefladder.analysis.words import amount
from prefladder.config.ladders import Checkpoint, Ladder


def appearance_rows(results: Sequence[Result]) -> Iterator[Row]:
    """From the scores, stages and arms of one measure in one format."""
    measure = results[0].measure
    ladder = _by_arm(measure.run.ladder)
    scores = {each.contrast.child: each for each in results if each.contrast.kind == SCORE}
    steps = [each for each in results if each.contrast.kind in (STAGE, ARM) and not each.contrast.is_seed]
    for path in branches(ladder):
        stages = [
            scores[name] for name in path if name in scores and not measure.run.ladder.checkpoint(name).arm
        ]
        # A checkpoint has one step into it, and that lies on every branch through it.
        own = [each for name in path for each in steps if each.contrast.child == name]
        for place, name in enumerate(measure.names):
            key = {"branch": path[-1], "level": measure.level, "name": name}
            tested = ([each for each in group if not np.isnan(each.p_holm[place])] for group in (stages, own))
            yield measure.key(results[0].contrast.format) | key | _summary(ladder, path, place, *tested)


def _summary(
    ladder: Ladder, path: list[str], place: int, stages: Sequence[Result], steps: Sequence[Result]
) -> Row:
    """The row's numbers are those of the largest step that is a finding, or else of the score.

    With two categories they are for the whole gap, as in the sentences.
    """
    moves, said = [each for each in steps if each.finding[place]], []
    scores = [each for each in stages[:1] if each.finding[place]]
    for first in (each.contrast.child for each in scores):
        is_root = ladder.checkpoint(first).parent is None
        said.append(f"{'present in' if is_root else 'first measurable at'} {ladder.label(first)}")
    said += [_step_words(ladder, place, each) for each in moves]
    if not said and (scores := [each for each in stages[-1:] if each.finding[place]]):
        said.append(f"present in {ladder.label(scores[0].contrast.child)}, though no step is a finding")
    if not said:
        allowed = [
            abs(limit[place]) * e.measure.gap for e in steps for limit in (e.interval.low, e.interval.high)
        ]
        reached = max((each.contrast.child for each in (*stages, *steps)), key=path.index, default=None)
        summary = "none detected" if reached else "not measurable"
        if reached and reached != path[-1]:
            summary += f" up to {ladder.label(reached)}"
        return {"summary": summary, "largest_allowed": max(allowed, default=np.nan)}
    shown = max(moves or scores, key=lambda each: each.elo[place])
    numbers = {
        column: getattr(shown.interval, column)[place] * shown.measure.gap
        for column in ("value", "low", "high")
    }
    named = {"checkpoint": shown.contrast.child, "statistic": "change" if moves else "score"}
    return {"summary": "; ".join(said)} | named | numbers


def _step_words(ladder: Ladder, place: int, step: Result) -> str:
    value, unit = step.interval.value[place] * step.measure.gap, step.measure.unit
    size = f"{amount(value * unit.factor, '+', unit.digits)} {unit.name}"
    if step.is_sharpening and step.split:
        size += ", by sharpening" if step.split.factor.value[0] > 1 else ", by flattening"
    where = step_name(ladder, step.contrast.parent or "", step.contrast.child)
    return f"{'rises' if value > 0 else 'falls'} {where} ({size})"


def _by_arm(ladder: Ladder) -> Ladder:
    """The ladder with each arm as one checkpoint."""
    named = {each.name: each.arm or each.name for each in ladder.checkpoints}
    merged: dict[str, Checkpoint] = {}
    for each in ladder.checkpoints:
        own = {"name": named[each.name], "parent": each.parent and named[each.parent]}
        own |= {"sweep": None, "label": None} if each.arm else {}
        merged.setdefault(named[each.name], each.model_copy(update=own))
    return ladder.model_copy(update={"checkpoints": tuple(merged.values())})
