"""Which pairs of checkpoints are compared."""

from collections.abc import Iterator, Sequence

from prefladder.config.ladders import Ladder
from prefladder.errors import UserError
from prefladder.study.sweeps import by_sweep, step_number

Step = tuple[str, str]


def tested_steps(ladder: Ladder) -> list[Step]:
    """Every parent → child step, in the ladder's order; a panel has none.

    A sweep counts as one step, from its parent or else its first checkpoint to its last: testing each of
    many small steps would spend all the power on the correction.
    """
    sweeps = by_sweep(ladder)
    steps = []
    for checkpoint in ladder.checkpoints:
        own = sweeps[checkpoint.sweep] if checkpoint.sweep is not None else [checkpoint]
        if checkpoint is own[-1] and (start := own[0].parent or own[0].name) != checkpoint.name:
            steps.append((start, checkpoint.name))
    return steps


def within_sweeps(ladder: Ladder) -> set[str]:
    """The checkpoints that are plotted, but are neither end of their sweep."""
    return {each.name for steps in by_sweep(ladder).values() for each in steps[1:-1]}


def trainings(ladder: Ladder) -> dict[str, dict[str, int | None]]:
    """Each training run's checkpoints with their steps, after its parent at step 0.

    A run is a sweep, or a line of one trainer's `checkpoint-N` folders, which is named for the first.
    """
    runs: dict[str, dict[str, int | None]] = {}
    run_of: dict[str | None, str] = {}
    for each in ladder.checkpoints:
        step, name = step_number(each), each.sweep or each.name
        if each.sweep is None and step is None:
            continue
        if each.sweep is None and each.parent in run_of:
            is_alike = ladder.checkpoint(each.parent or "").saved_as.parent == each.saved_as.parent
            name = run_of[each.parent] if is_alike else name
        own = runs.setdefault(name, {each.parent: 0} if each.parent and step != 0 else {})
        last = next(reversed(own.values()), -1)
        # A count that has started again, as in a second stage, would put two points in one place.
        own[each.name], run_of[each.name] = step if last is not None and (step or 0) > last else None, name
    return {name: own for name, own in runs.items() if len(own) > 1 or name in by_sweep(ladder)}


def latest(ladder: Ladder, names: Sequence[str]) -> list[str]:
    """The last of these checkpoints on each branch."""
    earlier = set()
    for checkpoint in reversed(ladder.checkpoints):
        if checkpoint.name in names or checkpoint.name in earlier:
            earlier.add(checkpoint.parent)
    return [name for name in names if name not in earlier]


def chosen_steps(ladder: Ladder, steps: Sequence[Step]) -> list[Step]:
    """A user's own (from, to) checkpoints, in the ladder's order."""
    parents: dict[str, str] = {}
    for parent, child in steps:
        if ladder.checkpoint(parent) is ladder.checkpoint(child):
            raise UserError(f"'{child}' cannot be compared with itself; name two different checkpoints.")
        if parents.setdefault(child, parent) != parent:
            raise UserError(f"steps: two of them end at '{child}'; compare those one at a time.")
    return [(parents[child], child) for child in ladder.names if child in parents]


def step_name(ladder: Ladder, parent: str, child: str) -> str:
    """Where a change appears. A step that skips checkpoints cannot be pinned on the last of them."""
    start, end = ladder.label(parent), ladder.label(child)
    return f"at {end}" if ladder.checkpoint(child).parent == parent else f"between {start} and {end}"


def branches(ladder: Ladder) -> Iterator[list[str]]:
    """Every checkpoint from the root to each leaf, inside sweeps too. A branch is named for its last."""
    parent = {child: parent for parent, child in tested_steps(ladder)}
    for leaf in parent:
        if leaf not in parent.values():
            path = [leaf]
            while above := ladder.checkpoint(path[0]).parent:
                path.insert(0, above)
            yield path
