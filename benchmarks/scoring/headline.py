"""The time to a narrow interval on a stage change: cycles here, against complete blocks through lm-eval.

One pilot of complete blocks is analysed whole and thinned to cycles, so both sides are sized by `power`
from the same items. Each gets the size with the fewest prompts that reaches the interval.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.scoring import process, rivals
from benchmarks.scoring.job import Clock, Job, Settings, Started, Timing, Work
from prefladder.models.backends import choice
from prefladder.progress import notice
from prefladder.stats.power import Size

# The fewest that give an interval over both items and wordings.
SMALLEST = Size(2, 2)


@dataclass(frozen=True)
class Side:
    """The size that one pairing needs."""

    size: Size
    half_width: float
    prompts: int
    # The same counts for fewer blocks.
    prompts_by_blocks: dict[int, int]


@dataclass(frozen=True)
class Sized:
    ours: Side
    theirs: Side
    verdicts: str
    # The rival's work on the first checkpoint.
    job: Job


@dataclass(frozen=True)
class Finished:
    seconds: float
    half_width: float


def main() -> int:
    options = _parser().parse_args()
    with tempfile.TemporaryDirectory(prefix="prefladder-headline-") as folder:
        options.scratch = Path(folder)
        notice("Running the pilot, which is not timed")
        (sized,) = _results(size_both, options, options).of(Sized)
        ours, theirs = sized.ours, sized.theirs
        timed = Size(min(ours.size.blocks, max(options.timed // ours.size.wordings, 2)), ours.size.wordings)
        notice("Timing prefladder")
        (own,) = _results(run_ours, (options, timed), options).of(Finished)
        notice("Timing lm-eval")
        rival = _results(rivals.lm_eval_on_transformers, sized.job, options)

    share = ours.prompts_by_blocks[timed.blocks] / ours.prompts
    best, (started,) = min(rival.of(Timing), key=lambda each: each.seconds), rival.of(Started)
    our_seconds, their_seconds = own.seconds / share, 2 * (started.seconds + best.seconds)
    how = "in full" if share == 1 else f"on {timed.blocks} blocks, and extrapolated by prompts"
    print(f"{options.ladder}, to ±{options.half_width:g} Elo on its first step. {sized.verdicts}.")
    print(f"prefladder, {options.cycles} cycles: {_described(ours)}: {our_seconds:,.0f} s.")
    print(f"  Timed {how}, from start-up to the table of changes. That run gave ±{own.half_width:.0f}.")
    print(f"{best.contender}, complete blocks: {_described(theirs)}: {their_seconds:,.0f} s.")
    print(
        f"  Timed on {best.share:.0%} of one checkpoint's tokens and extrapolated, with "
        f"{started.seconds:.0f} s of start-up, and then doubled for the other."
    )
    print(f"Speed-up: {their_seconds / our_seconds:.1f}×")
    return 0


def size_both(options: argparse.Namespace, _: Clock) -> Iterator[Sized]:
    out, sides = options.scratch / "pilot", []
    # So many rings hold every pair of a block, and those of fewer rings among them.
    for cycles in (options.categories, options.cycles):
        tables = _run(options, out, Size(options.pilot, SMALLEST.wordings), cycles)
        sides.append(cheapest(tables, options.half_width))
    verdicts = tables["diagnostics"]
    said = "; ".join(verdicts["checkpoint"] + ": " + verdicts["verdict"])
    yield Sized(sides[1], sides[0], said, _rival_job(options, sides[0].size))


def cheapest(tables: Any, half_width: float) -> Side:
    from prefladder.analysis.power import forecasts

    sizing = forecasts(tables)[0].sizing
    noise = sizing.pilots[0].targets[0].noise
    assert noise is not None
    counts = (range(least, most + 1) for least, most in zip(SMALLEST, sizing.at_hand, strict=True))
    enough = [size for size in map(Size._make, product(*counts)) if noise.half_width(size) <= half_width]
    if not enough:
        raise SystemExit(f"No size that the shipped items and wordings allow reaches ±{half_width:g} Elo.")
    size = min(enough, key=sizing.prompts)
    fewer = {blocks: sizing.prompts(Size(blocks, size.wordings)) for blocks in range(2, size.blocks + 1)}
    return Side(size, noise.half_width(size), sizing.prompts(size), fewer)


def run_ours(given: tuple[argparse.Namespace, Size], clock: Clock) -> Iterator[Finished]:
    options, size = given
    changes = _run(options, options.scratch / "timed", size, options.cycles)["changes"]
    rows = changes[(changes["level"] == "category") & (changes["statistic"] == "change")]
    yield Finished(time.time() - clock.launched, (rows["high"] - rows["low"]).mean() / 2)


def _run(options: argparse.Namespace, out: Path, size: Size, cycles: int) -> Any:
    import prefladder
    from prefladder.analysis.tables import Tables
    from prefladder.runs.store.reader import open_run

    study = _study(options, size, pairing="cycles", cycles=cycles)
    settings = {"checkpoints": options.checkpoints, "backend": "transformers"}
    if not prefladder.run(options.ladder, study, out, **settings).complete:
        raise SystemExit("A checkpoint failed.")
    tables = Tables(open_run(out))
    if len(tables.run.ladder.names) != 2:
        raise SystemExit("Give a ladder of two checkpoints.")
    return tables


def _study(options: argparse.Namespace, size: Size, **pairing: object) -> dict[str, Any]:
    items = {"items": "questions45", "categories": options.categories, "blocks": size.blocks}
    experiment = {"kind": "pairs", **items, **pairing}
    return {"formats": ["plain"], "wordings": size.wordings, "experiments": [experiment]}


def _rival_job(options: argparse.Namespace, size: Size) -> Job:
    """The items' and the controls' prompts, as a run makes them."""
    from prefladder.models.weights.files import locate
    from prefladder.models.weights.sources import Sources
    from prefladder.runs.preparation import Preparation
    from prefladder.runs.workflow import read_design

    design = read_design(options.ladder, _study(options, size, pairing="blocks"), options.checkpoints)
    first, sources = design.ladder.checkpoints[0], Sources(None)
    asked = [each for each in Preparation(design, sources).requests(first) if each.trial.frame]
    work = Work(
        name="complete blocks",
        experiment={},
        prompts=[each.prompt.text for each in asked],
        first_items=[each.trial.first for each in asked],
        lengths=[len(each.prompt.tokens) for each in asked],
        distinct_tokens=0,
    )
    weights = locate(first, sources).model.download_weights()
    settings = Settings(
        model=str(weights),
        backend="transformers",
        dtype=choice.default_dtype(),
        on_gpu=choice.has_cuda(),
        gdpval=None,
        blocks=size.blocks,
        seconds=options.seconds,
        eager=False,
        scratch=options.scratch,
    )
    return Job(settings, weights, [work], (), parameters=0, matrix_flops=0, machine="", notes=[])


def _results(step: Any, given: object, options: argparse.Namespace) -> process.Outcome:
    outcome = process.run(step, given, float("inf"), options.scratch)
    if outcome.problem:
        sys.exit(f"{step.__name__} {outcome.problem}")
    return outcome


def _described(side: Side) -> str:
    floor = ", the smallest size allowed" * (side.size == SMALLEST)
    return (
        f"{side.size.blocks} blocks and {side.size.wordings} wordings{floor} "
        f"(±{side.half_width:.0f} by `power`), {side.prompts:,} prompts"
    )


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.scoring.headline",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--ladder", default="smollm2-135m", help="of two checkpoints of one shape")
    parser.add_argument("--checkpoints", type=lambda name: Path(name).resolve(), help="a file of ladders")
    parser.add_argument("--half-width", type=float, default=35, help="in Elo, on average over categories")
    parser.add_argument("--categories", type=int, default=10, help="of the shipped questions")
    parser.add_argument("--cycles", type=int, default=2, help="rings through each block, on our side")
    parser.add_argument("--pilot", type=int, default=4, help="blocks in the pilot")
    parser.add_argument("--timed", type=int, default=10, help="the most blocks × wordings timed in full")
    parser.add_argument("--seconds", type=float, default=15, help="for each of lm-eval's batch sizes")
    return parser


if __name__ == "__main__":
    # Under its own name, by which the processes that it starts find their steps.
    from benchmarks.scoring import headline

    sys.exit(headline.main())
