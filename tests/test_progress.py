import re
from types import SimpleNamespace

import pytest

from prefladder import progress


@pytest.fixture
def logged(monkeypatch):
    """Takes the seconds of each pass and the costs of its prompts. Gives each line's time and estimate."""

    def lines(passes):
        clock, found = SimpleNamespace(now=0), []
        monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
        monkeypatch.setattr(progress, "notice", lambda line: found.append((clock.now, seconds_left(line))))
        costs = [cost for _, each in passes for cost in each]
        with progress.progress_bar("base", len(costs), sum(costs), shown=False) as advance:
            for seconds, each in passes:
                clock.now += seconds
                for cost in each:
                    advance(cost)
        return found

    return lines


def seconds_left(line):
    said = re.search(r"(\d+):(\d\d):(\d\d) left", line)
    return said and int(said[1]) * 3600 + int(said[2]) * 60 + int(said[3])


@pytest.mark.parametrize(
    "passes",
    [
        pytest.param([(40, [25] * 20)] * 30, id="a pass finishes many prompts at once"),
        pytest.param([(45, [25] * 20)] + [(2, [25] * 20)] * 100, id="a slow start"),
        pytest.param([(2, [10] * 50)] * 50 + [(2, [500])] * 50, id="the short prompts come first"),
    ],
)
def test_every_estimate_is_near_the_time_that_is_left(logged, passes):
    total, lines = sum(seconds for seconds, _ in passes), logged(passes)
    assert len(lines) > 4 and all(left is not None for _, left in lines[1:])
    for now, left in lines:
        assert left is None or left == pytest.approx(total - now, abs=passes[-1][0] + 1)
