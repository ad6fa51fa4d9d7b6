"""Times prefladder and other ways to score the same prompts. Exits with 1 if any fails or disagrees."""

import argparse
import math
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

from benchmarks.scoring import ours, process, rivals
from benchmarks.scoring.job import OURS, PLAIN_VLLM, ROWS, Job, Settings
from benchmarks.scoring.setup import make_job
from benchmarks.scoring.summary import print_summary
from prefladder.models.backends import choice
from prefladder.progress import notice

# Leaves a quarter of a minute, out of nine, for printing and for deleting the weights.
GPU_SECONDS = 525
# Each step's share of the time that is left. What one does not use goes to those after it.
OUR_STEP = (OURS, ours.contend, 8)
RIVALS = {
    "lm-eval": ("lm-eval, transformers", rivals.lm_eval_on_transformers, 2),
    "lm-eval-vllm": ("lm-eval, vLLM", rivals.lm_eval_on_vllm, 4),
    "vllm": (PLAIN_VLLM, rivals.plain_vllm, 5),
    "bfloat16": (f"{OURS}, bfloat16", ours.contend_in_bfloat16, 2),
}


def main() -> int:
    options = _parser(choice.has_cuda()).parse_args()
    if not find_spec("lm_eval"):
        sys.exit("lm-eval is not installed. Install the 'benchmark' extra.")
    if options.rivals is None:
        options.rivals = _rivals_at_hand()
    if not find_spec("vllm") and any("vllm" in name for name in (options.backend, *options.rivals)):
        sys.exit("vLLM is not installed. Install the 'vllm' extra.")
    if options.gdpval and not options.gdpval.is_file():
        sys.exit(f"--gdpval: {options.gdpval} is not a file.")
    deadline = time.time() + options.limit
    with tempfile.TemporaryDirectory(prefix="prefladder-benchmark-") as folder:
        scratch = Path(folder)
        settings = Settings(
            model=str(Path(options.model).resolve()) if Path(options.model).is_dir() else options.model,
            backend=options.backend,
            dtype=choice.default_dtype(),
            on_gpu=choice.has_cuda(),
            gdpval=options.gdpval and options.gdpval.resolve(),
            blocks=options.blocks,
            seconds=options.seconds,
            eager=options.eager,
            scratch=scratch,
            rows=options.rows,
            examples=options.examples,
            rivals=options.rivals,
            in_full=options.in_full,
            random_weights=options.random,
        )
        notice("Preparing weights and prompts")
        made = process.run(make_job, settings, options.limit, scratch)
        if made.problem:
            sys.exit(f"Preparing {made.problem}")
        (job,) = made.of(Job)

        steps = [OUR_STEP, *(step for name, step in RIVALS.items() if name in options.rivals)]
        outcomes = {}
        for number, (name, step, share) in enumerate(steps):
            notice(f"Timing {name}")
            allowed = (deadline - time.time()) * share / sum(later[2] for later in steps[number:])
            outcomes[name] = process.run(step, job, allowed, scratch)
        return 0 if print_summary(job, outcomes) else 1


def _rivals_at_hand() -> list[str]:
    import torch

    processor = torch.cpu.get_capabilities()
    has_bfloat16 = not choice.has_cuda() and (processor.get("avx512_bf16") or processor.get("amx_bf16"))
    return [
        "lm-eval",
        *(["lm-eval-vllm", "vllm"] if find_spec("vllm") else []),
        *(["bfloat16"] if has_bfloat16 else []),
    ]


def _parser(on_gpu: bool) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.scoring", description=__doc__)
    parser.add_argument(
        "--model",
        default="olmo2-7b" if on_gpu else "smollm2-135m",
        help="a Hub id or folder; smollm2-135m, olmo2-1b or olmo2-7b, which get random weights offline; "
        "or tiny, which always does (default: %(default)s)",
    )
    parser.add_argument("--random", action="store_true", help="take random weights even online")
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=ROWS,
        default=["questions", "gdpval"] if on_gpu else list(ROWS),
        help="default: %(default)s",
    )
    parser.add_argument(
        "--examples",
        nargs="+",
        type=int,
        choices=(2, 0),
        default=[2, 0] if on_gpu else [2],
        help="worked examples in the scored rows (default: %(default)s)",
    )
    parser.add_argument(
        "--rivals",
        nargs="*",
        choices=RIVALS,
        help="default: those installed, and prefladder in bfloat16 on a processor that has it",
    )
    parser.add_argument(
        "--in-full",
        choices=(*ROWS, "none"),
        default="none",
        help="the row on which lm-eval on transformers runs to its end (default: %(default)s)",
    )
    parser.add_argument("--gdpval", type=Path, metavar="FILE", help="a local copy (default: from the Hub)")
    parser.add_argument("--backend", choices=("vllm", "transformers"), default=choice.default_backend(None))
    parser.add_argument(
        "--blocks",
        type=int,
        help="of each item set (default: all, but on a CPU 1 of GDPval and 2 for sampling)",
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=3 if on_gpu else 10,
        help="after this long on a work, another contender is extrapolated (default: %(default)s)",
    )
    parser.add_argument(
        "--limit",
        type=float,
        default=GPU_SECONDS if on_gpu else math.inf,
        help="seconds for the whole benchmark (default: %(default)s)",
    )
    parser.add_argument("--eager", action="store_true", help="for a vLLM that cannot compile")
    return parser


if __name__ == "__main__":
    sys.exit(main())
