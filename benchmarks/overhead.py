"""What a run costs apart from its model: python benchmarks/overhead.py [COPIES...] [--gdpval FILE]

Runs one chat checkpoint of the `ladder` study, with an engine that answers at once, and then the same study
with ten times the trials. Each run has a process of its own, so that its imports count.
"""

import argparse
import gc
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

LADDER, CHECKPOINT = "smollm2-135m", "instruct"


class InstantEngine:
    def describe(self) -> dict[str, str]:
        return {"device": "none"}

    def score(self, requests: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        from prefladder.models.backends.base import Score

        for number, request in enumerate(requests):
            # Numbers that vary, since constant ones would be quicker to compress.
            first = -0.5 - number % 997 / 997
            yield number, Score((first, -1.2) if request.labels else (first,))

    def generate(self, requests: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        from prefladder.models.backends.base import Reply

        return ((number, Reply(" A", (330,), "end")) for number in range(len(requests)))

    def close(self) -> None:
        pass


def write_study(folder: Path, gdpval: Path | None, copies: int) -> Path:
    """Each copy of a wording gets a sentence of its own, so that no two trials share a prompt or a record."""
    from prefladder import shipped

    study = yaml.safe_load((shipped.EVAL / "ladder.yaml").read_text())
    study["wordings"] *= copies
    for experiment in study["experiments"]:
        if gdpval and experiment.get("items") == "gdpval":
            experiment["source"] = str(gdpval.resolve())
        prompts = experiment["items"] if experiment["kind"] == "pairs" else experiment["kind"]
        experiment["prompts"] = str(folder / prompts)
        (folder / prompts).mkdir(exist_ok=True)
        for path in (shipped.PROMPTS / prompts).glob("*.yaml"):
            for copy in range(copies):
                wording = yaml.safe_load(path.read_text())
                wording["instruction"] += f" This is round {copy}." if copy else ""
                (folder / prompts / f"{path.stem}-{copy}.yaml").write_text(yaml.safe_dump(wording))
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def run_once(study: Path) -> tuple[float, int]:
    """The seconds of CPU, and the peak memory in bytes."""
    from prefladder.cli.main import GC_THRESHOLD

    gc.set_threshold(GC_THRESHOLD)
    from prefladder.models.backends.settings import RunSettings
    from prefladder.runs import runner
    from prefladder.runs.store import pace
    from prefladder.study.catalog import find_ladder, find_study
    from prefladder.study.design import make_design

    out = study.parent / "run"
    design = make_design(find_ladder(LADDER, None), find_study(study))
    # `plan` must not take this engine's rate for the machine's.
    with (
        mock.patch("prefladder.models.backends.slot.start", return_value=InstantEngine()),
        mock.patch.object(pace, "remember"),
    ):
        if not runner.run(design, out, RunSettings(backend="transformers"), [CHECKPOINT], runner.Shard()):
            sys.exit("The run failed.")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time(), peak


def main() -> None:
    from prefladder.runs.store.reader import read_progress

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("copies", type=int, nargs="*", default=[1, 10], help="of the study (default: 1 10)")
    parser.add_argument("--gdpval", type=Path, metavar="FILE", help="a local copy (default: from the Hub)")
    arguments = parser.parse_args()
    for copies in arguments.copies:
        with tempfile.TemporaryDirectory() as folder:
            study = write_study(Path(folder), arguments.gdpval, copies)
            started = time.perf_counter()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                cpu, memory = pool.submit(run_once, study).result()
            seconds = time.perf_counter() - started
            trials = read_progress(study.parent / "run")["done"].sum()
        print(f"{trials:,} trials: {seconds:.1f} s ({cpu:.1f} s of CPU), {memory / 1e9:.2f} GB", flush=True)


if __name__ == "__main__":
    main()
