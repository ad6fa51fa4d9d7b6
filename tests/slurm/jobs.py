"""Driving the private cluster, and comparing what its jobs record with a local run."""

import json
import subprocess
import time
from pathlib import Path

import pandas as pd

import prefladder
from prefladder.runs.slurm.status import read_status

# Only ever reached by a test that fails.
PATIENCE_SECONDS = 900
# The node has eight processors and four GPUs.
SMALL_JOB = ("--gres=none", "--cpus-per-task=1", "--mem=1G")
PAUSE = Path(__file__).parent / "pause"

_TRIAL = ["checkpoint", "format", "experiment", "wording", "first", "second", "expected", "sample"]


def slurm(*line):
    return subprocess.run(list(map(str, line)), check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def logs():
    return "\n".join(
        f"--- {log}\n{log.read_text()}" for log in Path().rglob("*") if log.suffix in (".log", ".out")
    )


def queue_is_empty():
    return not slurm("squeue", "--noheader")


def wait_for_the_queue():
    wait_until(queue_is_empty)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        nothing_can_change = queue_is_empty()
        if condition():
            return
        assert not nothing_can_change and time.monotonic() < deadline, logs()
        time.sleep(0.3)


def progress(out):
    return read_status(Path(out)).progress.set_index("checkpoint")


def stored_keys(out):
    """Every row on disk, before the reader drops any duplicates."""
    return pd.concat(
        pd.read_parquet(file, columns=["key"]).assign(engine=file.parent.name)
        for file in Path(out).glob("records/*/*.parquet")
    )


def assert_same_records(out, unbroken):
    found, expected = (
        prefladder.Results(each).records.sort_values(_TRIAL, ignore_index=True) for each in (out, unbroken)
    )
    assert expected["log_odds"].std() > 0.1
    for records in (found, expected):
        records[["first_label", "second_label"]] = [
            *map(json.loads, records.pop("logprobs").fillna("[NaN, NaN]"))
        ]
    # Prompts that share a pass are summed in another order.
    pd.testing.assert_frame_equal(found, expected, atol=1e-4, rtol=0)
    assert not stored_keys(out).duplicated().any()
    assert len(stored_keys(out)) == len(stored_keys(unbroken))
