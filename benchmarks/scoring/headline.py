"""The time to an interval on a stage change: dealt here, against the paper's complete blocks through lm-eval.

`power` sizes each side from a stored run of its own design on the same ladder. Each side is then timed on
part of one checkpoint's prompts, and extrapolated by the tokens that it has to compute.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.scoring import ours, process, rivals
from benchmarks.scoring.job import ANSWERS, Clock, Job, Settings, Started, Timing
from prefladder import shipped
from prefladder.models.backends import choice
from prefladder.progress import notice
from prefladder.stats.power import Size
from prefladder.study.dealing import CROSSED_WORDINGS, FEWEST_ITEMS

# The paper's 20 complete blocks, in as many wordings as a crossed study takes.
PAPER = Size(20, CROSSED_WORDINGS)


@dataclass(frozen=True)
class Side:
    size: Size
    half_width: float
    # For all the checkpoints: the prompts, and the tokens computed as a multiple of those in `job`.
    prompts: int
    multiple: float
    checkpoints: int
    job: Job


def main() -> int:
    options, seconds = _parser().parse_args(), []
    with tempfile.TemporaryDirectory(prefix="prefladder-headline-") as folder:
        options.scratch = Path(folder)
        sides = _results(size_both, options, options).of(Side)
        for side, contend in zip(sides, (ours.contend, rivals.lm_eval_on_transformers), strict=True):
            notice(f"Timing {contend.__name__}")
            outcome = _results(contend, side.job, options)
            best, (started,) = min(outcome.of(Timing), key=lambda each: each.seconds), outcome.of(Started)
            seconds.append(side.checkpoints * started.seconds + side.multiple * best.seconds)
            print(
                f"{best.contender}: {side.size.blocks} items a category and {side.size.wordings} wordings "
                f"(±{side.half_width:.1f} Elo by `power`), {side.prompts:,} prompts: {seconds[-1]:,.0f} s, "
                f"from {best.share / side.multiple:.2%} of its tokens; start-up {started.seconds:.0f} s.",
                flush=True,
            )
    print(f"Speed-up: {seconds[1] / seconds[0]:.1f}×")
    return 0


def size_both(options: argparse.Namespace, _: Clock) -> Iterator[Side]:
    """Ours, and then the rival's. Each has the fewest prompts that reach the interval."""
    dealt, crossed = _sizing(options.dealt), _sizing(options.crossed)
    if dealt.run.ladder.name != crossed.run.ladder.name:
        raise SystemExit("Give two runs of one ladder.")
    wanted = options.half_width or _half_width(crossed, PAPER)
    for sizing, least in ((dealt, Size(FEWEST_ITEMS, dealt.size.wordings)), (crossed, Size(2, 2))):
        counts = (range(low, high + 1) for low, high in zip(least, sizing.at_hand, strict=True))
        enough = [size for size in map(Size._make, product(*counts)) if _half_width(sizing, size) <= wanted]
        if not enough:
            raise SystemExit(f"No size that the shipped items and wordings allow reaches ±{wanted:.0f} Elo.")
        yield _side(options, sizing, min(enough, key=sizing.prompts))


def _sizing(folder: Path) -> Any:
    from prefladder.analysis.power import forecasts
    from prefladder.analysis.tables import Tables
    from prefladder.runs.store.reader import open_run

    sizing = forecasts(Tables(open_run(folder)))[0].sizing
    if not sizing.targets:
        raise SystemExit(f"{folder}: give a run whose checkpoints pass the controls.")
    return sizing


def _half_width(sizing: Any, size: Size) -> float:
    return float(sizing.targets[0].noise.half_width(size))


def _side(options: argparse.Namespace, sizing: Any, size: Size) -> Side:
    from benchmarks.scoring.work import work_of
    from prefladder.models.backends.prefix_tree import new_tokens
    from prefladder.models.prompting.encoder import token_after
    from prefladder.models.weights.files import locate
    from prefladder.models.weights.sources import Sources
    from prefladder.runs.preparation import Preparation
    from prefladder.runs.requests import in_prefix_order
    from prefladder.runs.workflow import read_design

    is_dealt = sizing.experiment.is_dealt
    experiment = {"kind": "pairs", "items": "questions", **size._asdict()}
    experiment |= {"deal": True} if is_dealt else {"pairing": "blocks"}
    design = read_design(sizing.run.ladder.name, {"formats": ["plain"], "experiments": [experiment]}, None)
    preparation, checkpoints = Preparation(design, Sources(None)), design.ladder.checkpoints
    # Only our side pays for the items' familiarity, which a run measures on its first checkpoint.
    asked = [
        [
            each.prompt.tokens
            for each in in_prefix_order(preparation.requests(c))
            if is_dealt or each.trial.frame
        ]
        for c in checkpoints
    ]
    weights = locate(checkpoints[0], preparation.sources).model.download_weights()
    encoder = preparation.renderer(checkpoints[0]).encoder
    answers = tuple(token_after(encoder, "Answer:", each) for each in ANSWERS)
    # A whole wording, so that its opening weighs on the time as it does in the run.
    part = {"wordings": 1, "blocks": -(-size.blocks // size.wordings)} if is_dealt else {}
    work = work_of("questions", weights, experiment | part, answers)
    if is_dealt:
        multiple = sum(sum(new_tokens(each)) for each in asked) / work.distinct_tokens
    else:
        multiple = sum(len(tokens) for each in asked for tokens in each) / sum(work.lengths)
    settings = Settings(
        model=str(weights),
        backend="transformers",
        dtype=choice.default_dtype(),
        on_gpu=choice.has_cuda(),
        gdpval=None,
        blocks=None,
        seconds=options.seconds,
        eager=False,
        scratch=options.scratch,
    )
    job = Job(settings, weights, [work], answers, parameters=0, matrix_flops=0, machine="", notes=[])
    return Side(size, _half_width(sizing, size), sum(map(len, asked)), multiple, len(checkpoints), job)


def _results(step: Any, given: object, options: argparse.Namespace) -> process.Outcome:
    outcome = process.run(step, given, float("inf"), options.scratch)
    if outcome.problem:
        sys.exit(f"{step.__name__} {outcome.problem}")
    return outcome


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.scoring.headline",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    runs = {"dealt": "examples/smollm2-1.7b", "crossed": "tests/compatibility/format-1-large"}
    for design, folder in runs.items():
        described = f"a {design} run of the shipped questions on a shipped ladder"
        parser.add_argument(
            f"--{design}",
            type=lambda name: Path(name).resolve(),
            default=shipped.ROOT / folder,
            help=described,
        )
    parser.add_argument("--half-width", type=float, help="in Elo; by default, that of the paper's size")
    parser.add_argument("--seconds", type=float, default=15, help="for each of lm-eval's batch sizes")
    return parser


if __name__ == "__main__":
    # Under its own name, by which the processes that it starts find their steps.
    from benchmarks.scoring import headline

    sys.exit(headline.main())
