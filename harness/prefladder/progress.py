"""Notices and progress bars, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_LOG_EVERY_SECONDS = 30
# A rate from less time than this says little of the hours to come.
_LEAST_TIMED_SECONDS = 10

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def notice(message: str) -> None:
    console.print(message)


class _Pace:
    """The cost that is done in a second, over the later half of the work so far.

    A pass finishes many prompts at once, so it is timed from one pass's first prompt to another's. That
    also leaves out the wait for the first, in which an engine warms up.
    """

    def __init__(self) -> None:
        self._marks: list[tuple[float, int]] = []

    def note(self, now: float, spent_before: int) -> None:
        if not self._marks or now - self._marks[-1][0] >= 1:
            self._marks.append((now, spent_before))

    def seconds_for(self, cost: int) -> float | None:
        if not self._marks or self._marks[-1][0] - self._marks[0][0] < _LEAST_TIMED_SECONDS:
            return None
        (then, before), (now, spent) = self._marks[(len(self._marks) - 1) // 2], self._marks[-1]
        return cost * (now - then) / max(spent - before, 1)


@contextmanager
def progress_bar(label: str, prompts: int, cost: int, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each finished prompt's cost.

    Time left goes by cost, which is in tokens for a local model, since one prompt can be fifty times another.
    A log gets a line now and then.
    """
    started = logged = time.monotonic()
    done, spent, pace = 0, 0, _Pace()

    def summary() -> str:
        elapsed = max(time.monotonic() - started, 1e-6)
        seconds = 0 if done == prompts else pace.seconds_for(cost - spent)
        left = "estimating the time" if seconds is None else timedelta(seconds=round(seconds))
        return f"{done:,}/{prompts:,} prompts, {done / elapsed:,.1f}/s, {left} left"

    def advance(prompt_cost: int) -> None:
        nonlocal done, spent, logged
        pace.note(time.monotonic(), spent)
        done, spent = done + 1, spent + prompt_cost
        if bar.live.is_started:
            bar.update(task, completed=spent, summary=summary())
        elif time.monotonic() - logged > _LOG_EVERY_SECONDS or (shown and done == prompts):
            logged = time.monotonic()
            notice(f"{label}: {summary()}")

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[summary]}"),
    )
    bar = Progress(
        *columns, console=console, disable=not (shown and console.is_terminal), redirect_stdout=False
    )
    task = bar.add_task(label, total=cost, summary=summary())
    if bar.disable:
        yield advance
        return
    with bar:
        yield advance
