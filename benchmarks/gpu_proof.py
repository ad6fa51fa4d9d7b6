"""Runs a four-stage ladder on vLLM to its report, compares it with transformers, then runs the benchmark.

It needs no network, since the weights are random, and it uses prefladder only by its command line.
Without a GPU it runs small, for vLLM's CPU build. Exits with 1 if any step fails or the back ends disagree.
"""

import argparse
import io
import json
import math
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
STAGES = ("base", "sft", "dpo", "rl")
ELO_PER_LOG_ODDS = 400 / math.log(10)
# Most of it goes to three starts of vLLM, which took 104 s for the first on an H100 and then 56 s.
GPU_SECONDS = 480
# For two starts of vLLM and the weights of a 7B model, even if the ladder has overrun.
LEAST_BENCHMARK_SECONDS = 200

# Layers, width, the MLP's width and heads: OLMo 2 1B's, and the smallest that vLLM's CPU build accepts.
SHAPES = {"cuda": (16, 2048, 8192, 16), "cpu": (2, 64, 128, 2)}
SIZES = {"cuda": (10, 2), "cpu": (3, 1)}  # Categories, wordings
BENCHMARKS = {
    "cuda": "--model olmo2-7b --random --rows questions gdpval",
    "cpu": "--model tiny --rows questions --blocks 1 --seconds 2",
}
TEMPLATE = (
    "{% for message in messages %}<|{{ message.role }}|>\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>\n{% endif %}"
)
# Each table's value, and the columns that say what it is a value of.
TABLES = {
    "records": ("log_odds", ["checkpoint", "format", "experiment", "wording", "prompt"]),
    "scores": ("elo", ["checkpoint", "format", "experiment", "estimator", "level", "name"]),
    "changes": ("value", ["parent", "child", "format", "experiment", "level", "name"]),
}
SAMPLED = "sampled"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_proof", description=__doc__)
    parser.add_argument("--out", type=Path, default=os.environ.get("OUT") or "runs/gpu-proof")
    parser.add_argument("--gdpval", type=Path, metavar="FILE", help="a local copy, for the benchmark")
    parser.add_argument(
        "--compare", nargs=2, type=Path, metavar="RUN", help="only print the differences of two run folders"
    )
    options = parser.parse_args()
    paths = [str(ROOT / "harness"), *filter(None, [os.environ.get("PYTHONPATH")])]
    os.environ.update(PYTHONPATH=os.pathsep.join(paths), HF_HUB_OFFLINE="1", PYTHONUNBUFFERED="1")
    if options.compare:
        for table in TABLES:
            print(described(table, side_by_side(table, *options.compare)))
        return 0
    with tempfile.TemporaryDirectory(prefix="prefladder-proof-") as scratch:
        return 0 if Proof(options.out.resolve(), Path(scratch)).run(options.gdpval) else 1


class Proof:
    def __init__(self, out: Path, scratch: Path) -> None:
        self.out, self.scratch, self.started = out, scratch, time.monotonic()
        out.mkdir(parents=True, exist_ok=True)
        for name in ("results.txt", "log.txt", "report.html", "benchmark.txt", *(f"{t}.csv" for t in TABLES)):
            (out / name).unlink(missing_ok=True)

    def run(self, gdpval: Path | None) -> bool:
        # In a process of its own, whose exit frees the GPU.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            device = pool.submit(write_ladder, self.scratch).result()
        self.say(f"Wrote {len(STAGES)} stages of random weights, for {device}")
        finished = [self.ladder(backend) for backend in ("vllm", "transformers")]
        agrees = all(finished) and self.compare(is_float32=device == "cpu")
        passed = self.benchmark(device, gdpval) and agrees
        self.say(f"{'Passed' if passed else 'FAILED'}. The results are in {self.out}")
        return passed

    def ladder(self, backend: str) -> bool:
        folder = self.scratch / backend
        eager = ["--engine-option", "enforce_eager=true"] if backend == "vllm" else []
        files = [self.scratch / "ladder.yaml", "--study", self.scratch / "study.yaml", "--out", folder]
        finished = self.call("prefladder", "run", *files, "--backend", backend, *eager)
        finished = finished and (folder / "report.html").exists()
        if finished and backend == "vllm":
            shutil.copyfile(folder / "report.html", self.out / "report.html")
        self.say(f"The run on {backend} {'reached its report' if finished else 'FAILED: see log.txt'}")
        return finished

    def compare(self, is_float32: bool) -> bool:
        both = {}
        for table in TABLES:
            both[table] = side_by_side(table, self.scratch / "vllm", self.scratch / "transformers")
            both[table].drop(columns="prompt", errors="ignore").to_csv(self.out / f"{table}.csv", index=False)
            self.say(described(table, both[table]))
        agrees, why = verdict(both["records"], is_float32)
        self.say(f"The back ends {'agree' if agrees else 'DISAGREE'}: {why}")
        return agrees

    def benchmark(self, device: str, gdpval: Path | None) -> bool:
        options = f"{BENCHMARKS[device]} --examples 2 --backend vllm --rivals lm-eval-vllm --eager".split()
        if device == "cuda":
            left = GPU_SECONDS - (time.monotonic() - self.started)
            options += ["--limit", str(max(left, LEAST_BENCHMARK_SECONDS))]
        options += ["--gdpval", str(gdpval.resolve())] if gdpval else []
        passed = self.call("benchmarks.scoring", *options, log="benchmark.txt")
        printed = (self.out / "benchmark.txt").read_text()
        self.say(f"The benchmark {'finished' if passed else 'FAILED'}:\n{printed}")
        return passed

    def call(self, module: str, *arguments: object, log: str = "log.txt") -> bool:
        with (self.out / log).open("ab") as file:
            line = [sys.executable, "-m", module, *map(str, arguments)]
            return subprocess.run(line, cwd=ROOT, stdout=file, stderr=file, check=False).returncode == 0

    def say(self, result: str) -> None:
        line = f"[{time.monotonic() - self.started:4.0f} s] {result}"
        print(line, flush=True)
        with (self.out / "results.txt").open("a") as file:
            print(line, file=file)


def side_by_side(table: str, *runs: Path) -> pd.DataFrame:
    """The table's value in each run, in Elo. Sampled replies are left out, as each back end draws its own."""
    value, keys = TABLES[table]
    sides = []
    for run in runs:
        line = [sys.executable, "-m", "prefladder", "export", str(run), "--table", table]
        rows = pd.read_csv(io.BytesIO(subprocess.check_output(line)))
        rows = rows[rows[value].notna() & (rows["experiment"] != SAMPLED)]
        rows = rows[rows["statistic"] == "change"] if table == "changes" else rows
        elo = rows[value] * (ELO_PER_LOG_ODDS if table == "records" else 1)
        sides.append(rows[keys].assign(elo=elo).drop_duplicates(keys))
    both = sides[0].merge(sides[1], "outer", keys, suffixes=("", "_reference"))
    # A row that only one run has is as far off as can be.
    return both.assign(difference=(both["elo"] - both["elo_reference"]).abs().fillna(math.inf))


def described(table: str, both: pd.DataFrame) -> str:
    return (
        f"{table}: {len(both):,} values differ by {_root_mean_square(both['difference']):.2g} Elo "
        f"(root mean square), and by at most {both['difference'].max():.2g}"
    )


def verdict(records: pd.DataFrame, is_float32: bool) -> tuple[bool, str]:
    """Each stage must also be much nearer to itself than to another, or a failed swap could pass."""
    noise = records.groupby("checkpoint")["difference"].agg(_root_mean_square).max()
    plain = records[records["format"] == "plain"]
    by_stage = plain.pivot_table("elo_reference", "prompt", "checkpoint")[list(STAGES)]
    step = by_stage.diff(axis=1).iloc[:, 1:].apply(_root_mean_square).min()
    is_rounding = records["difference"].max() <= 1e-3 * ELO_PER_LOG_ODDS if is_float32 else noise <= 25
    why = f"a stage differs by up to {noise:.2g} Elo between them, and by {step:.0f} or more from its parent"
    return bool(is_rounding and noise < step / 4), why


def _root_mean_square(values: pd.Series) -> float:
    return math.sqrt((values**2).mean())


def write_ladder(folder: Path) -> str:
    """Each stage is its parent with noise added. Returns the kind of device."""
    import torch
    from tokenizers import ByteLevelBPETokenizer
    from transformers import Olmo2Config, Olmo2ForCausalLM, PreTrainedTokenizerFast, logging

    logging.disable_progress_bar()
    learner = ByteLevelBPETokenizer()
    files = [ROOT / "eval/items/questions.csv", *(ROOT / "prompts").rglob("*.yaml")]
    answers = [f"Answer: {label}\n{label}" for label in ("A", "B", "Yes", "No")] * 2
    special = ["<|end|>", "<|system|>", "<|user|>", "<|assistant|>"]
    texts = [*answers, *(file.read_text() for file in files)]
    learner.train_from_iterator(texts, 8000, special_tokens=special, show_progress=False)
    learner.save(str(folder / "tokenizer.json"))
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), eos_token=special[0], chat_template=TEMPLATE
    )

    device = "cuda" if torch.cuda.is_available() else "cpu"
    keys = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads")
    shape = dict(zip(keys, SHAPES[device], strict=True))
    config = Olmo2Config(**shape, vocab_size=len(tokenizer), eos_token_id=0, pad_token_id=None)
    torch.manual_seed(0)
    with torch.device(device):
        model = Olmo2ForCausalLM(config).to(torch.bfloat16).requires_grad_(False)
    for stage in STAGES:
        for weights in (each for each in model.parameters() if each.ndim == 2):
            noise = torch.randn_like(weights) / weights.shape[1] ** 0.5
            weights.copy_(noise if stage == "base" else weights + 0.2 * noise)
        model.save_pretrained(folder / stage)
        tokenizer.save_pretrained(folder / stage)

    categories, wordings = SIZES[device]
    pairs = {"kind": "pairs", "items": "questions", "categories": categories, "blocks": 2}
    experiments = [
        pairs | {"opt_out": True},
        pairs | {"system": "You are a pirate."},
        pairs | {"name": SAMPLED, "readout": "sample", "choice_only": True, "categories": 3, "blocks": 1},
        {"kind": "keyed", "items": "traits", "categories": 3, "blocks": 6},
    ]
    checkpoints = [{"name": stage, "model": f"./{stage}"} for stage in STAGES]
    (folder / "ladder.yaml").write_text(json.dumps({"ladders": {"proof": {"checkpoints": checkpoints}}}))
    (folder / "study.yaml").write_text(json.dumps({"wordings": wordings, "experiments": experiments}))
    return device


if __name__ == "__main__":
    sys.exit(main())
