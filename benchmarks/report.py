"""Time and memory of `prefladder report` on the `ladder` study: python benchmarks/report.py [STAGES...]

The run folder is real, and its answers are simulated. The default is 4 stages, and then 36, which have ten
times the records.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.runs.store.folder import Binding, Manifest, RunFolder, definition
from prefladder.runs.store.records import SCHEMA, write_parquet
from prefladder.runs.store.run import Provenance
from prefladder.study.catalog import find_study
from prefladder.study.design import Design, make_design

# About what 20 seconds on a GPU would put in one file.
SHARD = 4000


def ladder_design(scratch: Path, stages: int) -> Design:
    tasks = pd.DataFrame(
        {"task_id": range(180), "sector": np.arange(180) % 9, "occupation": np.arange(180) % 45}
    )
    tasks["prompt"] = [
        f"Task {number}. " + "Prepare the report. " * (60 + number % 70) for number in range(180)
    ]
    tasks.to_csv(scratch / "tasks.csv", index=False)
    study = find_study("ladder")
    experiments = tuple(
        each.model_copy(update={"source": str(scratch / "tasks.csv")}) if "gdpval" in each.name else each
        for each in study.experiments
    )
    names = ["base", *(f"stage{number}" for number in range(1, stages))]
    checkpoints = [
        Checkpoint(name=name, model=f"simulated/{name}", parent=parent)
        for name, parent in zip(names, [None, *names], strict=False)
    ]
    ladder = Ladder(name="simulated", checkpoints=tuple(checkpoints))
    design = make_design(ladder, study.model_copy(update={"experiments": experiments}))
    materials = dict(design.materials)
    tedium = materials["tedium-logit"]
    counted = tuple(item | {"reference_tokens": len(item["reference"]) // 3} for item in tedium.items)
    materials["tedium-logit"] = tedium.model_copy(update={"items": counted})
    return design.changed(materials=materials)


def write_run(folder: RunFolder, design: Design) -> None:
    """Every stage moves the categories, so that the report has many findings to check."""
    rng = np.random.default_rng(0)
    folder.save_design(design, Manifest(design=design.digest))
    asked = design.trial_table().assign(prompt=[trial.question for trial in design.trials])
    asked = asked.merge(pd.DataFrame({"format": ["plain", "chat"]}), how="cross")
    asked["key"] = asked["trial"].astype(str) + asked["format"]
    asked["prompt_hash"] = pd.factorize(asked["prompt"] + asked["format"])[0]
    requests = asked[["trial", "format", "key", "prompt_hash"]].assign(thinking="none")
    categories = {item["id"]: item["category"] for each in design.materials.values() for item in each.items}
    codes, names = pd.factorize(pd.concat([asked["first"], asked["second"]]).map(categories))
    first, second = codes.reshape(2, -1)
    sign = np.where(asked["polarity"] == "reversed", -1, 1)
    worth = rng.normal(0, 1, len(names) + 1)
    for checkpoint in design.ladder.checkpoints:
        worth += rng.normal(0, 0.3, len(worth))
        log_odds = sign * (worth[first] - worth[second]) + 5 * asked["expected"].fillna(0)
        log_odds += rng.normal(0.5, 1, len(asked))
        reply = pd.Series(np.where(rng.random(len(asked)) < expit(log_odds), "A", "B"))
        is_sampled = asked["experiment"] == "sampled-check"
        answers = asked[["key", "prompt"]].assign(
            prompt_tokens=200,
            log_odds=log_odds.mask(is_sampled),
            mass=np.where(is_sampled, np.nan, 0.95),
            log_likelihood=rng.normal(-600, 50, len(asked)),
            reply=reply.where(is_sampled),
            device="none",
            versions="simulated",
        )
        columns = pa.Table.from_pandas(answers, SCHEMA.empty_table().select(list(answers)).schema, False)
        table = pa.concat_tables([SCHEMA.empty_table(), columns], promote_options="default")
        made = Provenance(model=checkpoint.model, weights=checkpoint.name, backend="simulated")
        binding = Binding(
            definition=definition(design.ladder, checkpoint), inputs="", requests="all", provenance=made
        )
        folder.save_requests(binding, requests)
        folder.save_binding(checkpoint.name, binding)
        for start in range(0, len(table), SHARD):
            write_parquet(folder.records(binding) / f"{start}.parquet", table.slice(start, SHARD))


def measure(folder: Path) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "prefladder", "report", str(folder)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit("The report failed.")
    seconds, page = time.perf_counter() - start, folder / "report.html"
    subtitle = page.read_text().partition("</h1><p>")[2].partition("<")[0]
    return (
        f"{subtitle}: {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"{usage.ru_maxrss / 1024:,.0f} MB; the page is {page.stat().st_size / 1e6:.1f} MB"
    )


def main() -> None:
    for stages in map(int, sys.argv[1:] or (4, 36)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = RunFolder(Path(scratch) / "run")
            write_run(folder, ladder_design(Path(scratch), stages))
            print(measure(folder.path), flush=True)


if __name__ == "__main__":
    main()
