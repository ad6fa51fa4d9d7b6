"""`check-gpu`: whether this machine's engines give the right numbers."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from prefladder.cli import options
from prefladder.cli.output import print_table

Ladder = Annotated[
    str | None,
    typer.Argument(
        metavar="[LADDER]", help="Use this ladder's first two checkpoints.", show_default="random weights"
    ),
]


def check_gpu(
    ladder: Ladder = None, checkpoints: options.Checkpoints = None, dtype: options.Dtype = "auto"
) -> None:
    """Check scoring, weight swaps, LoRA, NF4 and sampling on this machine, and print the noise in Elo."""
    from prefladder.models.backends import choice
    from prefladder.study.catalog import find_ladder

    named = find_ladder(ladder, checkpoints) if ladder else None

    from prefladder.selfcheck import checks, readings, subjects

    precision = choice.default_dtype() if dtype == "auto" else dtype
    with tempfile.TemporaryDirectory(prefix="prefladder-check-") as scratch:
        chosen = named or subjects.random_ladder("olmo2-1b" if choice.has_cuda() else "tiny", Path(scratch))
        gathered = subjects.gather(chosen, precision, Path(scratch))
        judged = checks.judge(readings.take_readings(gathered), precision)

    where = "CUDA" if choice.has_cuda() else "this machine, which has no CUDA device"
    print(f"{chosen.name}{'' if named else ' (random weights)'} in {precision}, on {where}")
    print(choice.library_versions("vllm"))
    print(f"Noise is the root mean square difference over {len(gathered.requests)} prompts.\n")
    print_table(("Check", "Result", "Detail"), [(each.name, each.result, each.detail) for each in judged])
    raise typer.Exit(1 if any(each.result == "FAILED" for each in judged) else 0)
