"""The watch itself: wait for a step, score it, tell what is new, and finish when training has."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from uuid import uuid4

from prefladder.errors import UserError, abridge
from prefladder.follow_up import follow_up
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.weight_files import is_deleted
from prefladder.progress import notice
from prefladder.runs.invocation import Invocation
from prefladder.runs.looks import note_looks
from prefladder.runs.store.activity import claiming
from prefladder.runs.store.folder import RunFolder
from prefladder.tracking import Trackers
from prefladder.watch.order import OVER, Order
from prefladder.watch.saves import Saves
from prefladder.watch.scorer import Scorer
from prefladder.watch.telling import Teller

POLL_SECONDS = 2.0


def watch(
    order: Order, settings: RunSettings, say: Callable[[str], None], finish: Callable[[Path, Trackers], bool]
) -> bool:
    """Returns whether all that is still on disk was scored. `finish` tells of the whole run, at its end."""
    given = order.read_while_training()
    out = given.out
    trackers = Trackers(out, order.log_to, with_prompts=order.log_prompts)
    with _turn(out) as has_waited, closing(trackers):
        given = order.read_while_training() if has_waited else given
        scorer, teller = Scorer(given, settings, order.reuse), Teller(out, settings, trackers, say)
        saves = Saves(given.trainers)
        notice(
            f"Watching {abridge(saves.trainers)} until training reaches its last step, nothing is saved for "
            f"{order.patience:g} minutes, or you touch {out / OVER}."
        )
        try:
            while not (ending := _follow(given, saves, scorer, teller, partial(order.ending, out))):
                given = order.read_while_training()
            notice(ending)
            if given.awaited:
                raise UserError(f"{given.awaited} has no checkpoint-N. Is it the trainer's output folder?")
            if not all(is_deleted(str(each)) for each in saves.trainers):
                # With the trainer's final save.
                given = order.read()
            _follow(given, saves, scorer, teller, lambda _: ending)
        finally:
            scorer.release()
        for step, why in saves.faults.items():
            notice(f"{step} is left out: {why}.")
        with given.claimed():
            note_looks(RunFolder(out), RunFolder(out).design().ladder, order.is_told_to_end(out))
            succeeded = not scorer.failed and teller.is_labelled and follow_up(out, settings, order.reuse)
            succeeded &= finish(out, trackers)
    if scorer.failed:
        # Last, where `status` reads why a job failed.
        notice(f"These failed, and the comparison is without them: {abridge(scorer.failed)}.")
    return succeeded


def _follow(
    given: Invocation, saves: Saves, scorer: Scorer, teller: Teller, ending: Callable[[Saves], str | None]
) -> str | None:
    """Returns why the watch ends; or None when an awaited trainer has its first step."""
    with given.claimed():
        scorer.begin(given)
        given.save()
        # After a kill, a step may have its records, but no labels and no place on a dashboard.
        idle_at, reason, is_told = None, None, False
        while True:
            saves.look()
            if any(step.parent == given.awaited for step in saves.whole):
                return None
            if saves.whole != idle_at and (due := scorer.due(saves)):
                started, is_told = time.monotonic(), False
                if scorer.score_first(due):
                    teller.say(f"{due[0].name}: scored in {time.monotonic() - started:,.0f} s.")
                    # Not yet if that was the start, whose next step is in the ladder with no records.
                    if is_told := bool(due[0].sweep) and teller.is_overdue:
                        teller.update()
                continue
            if not is_told:
                scorer.settle()
                # The start alone has no curve, and would get a tracker run of its own.
                if given.awaited:
                    teller.label()
                else:
                    teller.update()
            idle_at, is_told = saves.whole, True
            # Only after one more look, since the last step may have come just before the end.
            if reason and not saves.is_saving:
                return reason
            if not (reason := ending(saves)) or saves.is_saving:
                time.sleep(POLL_SECONDS)


@contextmanager
def _turn(out: Path) -> Iterator[bool]:
    """One watcher works at a time, so that no step is logged twice. Yields whether this one had to wait."""
    with ExitStack() as stack:
        has_waited = False
        while True:
            try:
                stack.enter_context(claiming(out / "watch", uuid4().hex))
                break
            except UserError:
                if not has_waited:
                    notice(f"Another process is watching {out}. This one takes over when that has ended.")
                has_waited = True
                # Two that start together each see the other.
                time.sleep(POLL_SECONDS * random.uniform(1, 2))
        yield has_waited
