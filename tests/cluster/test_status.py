import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ladders import invoke
from prefladder.errors import UserError
from prefladder.runs.slurm.status import read_status
from prefladder.runs.slurm.submission import parse_queue, read_submissions
from prefladder.runs.store import activity

STARTED = "job: started on node1, attempt 1\n"
STOPPED = "slurmstepd: error: *** JOB 7 ON node1 CANCELLED AT 2026-01-01T00:00:00{} ***\n"


def outcomes():
    return list(read_status(Path("out")).progress[["state", "detail"]].itertuples(index=False, name=None))


def write_log(task, text):
    log = read_submissions(Path("out"))[-1].task_log(Path("out"), task)
    log.write_text(text)
    return log


def test_the_queue_tells_what_the_store_cannot(slurm, run):
    invoke("submit", *run)
    slurm.set_queue((100, 0, "RUNNING"), (100, 1, "PENDING"), (101, None, "PENDING"))
    assert outcomes() == [("running", "job 100_0 on node1"), ("queued", "job 100_1 (Priority)")]
    assert "The report job: queued" in invoke("status", "out").stdout
    slurm.set_queue((100, 0, "OUT_OF_MEMORY"), (100, 1, "NODE_FAIL"))
    assert outcomes() == [
        ("failed", f"job 100_0: {activity.OUT_OF_MEMORY}"),
        ("failed", "job 100_1: its node failed"),
    ]


def test_once_the_queue_has_forgotten_a_job_its_log_gives_the_cause(slurm, run):
    invoke("submit", *run)
    log = write_log(0, STARTED + "job.sh: line 1: module: command not found\njob: exit status 127\n")
    assert outcomes() == [
        ("failed", "it exited with status 127, after: job.sh: line 1: module: command not found"),
        ("failed", "its job left the queue unstarted"),
    ]
    assert f"Log of base: {log}" in invoke("status", "out").stdout


def test_a_failed_shard_shows_while_the_others_run(slurm, run):
    invoke("submit", *run, "--shards", 3, "--only", "base")
    slurm.set_queue((100, 0, "RUNNING"), (100, 1, "TIMEOUT"), (100, 2, "PENDING"))
    assert outcomes() == [
        ("running", f"shards: 1 running, 1 queued, 1 failed; job 100_1: {activity.TIME_LIMIT}"),
        ("not started", ""),
    ]


def test_away_from_the_cluster_no_job_is_taken_for_failed(slurm, run, monkeypatch):
    invoke("submit", *run)
    write_log(0, STARTED)
    shutil.rmtree(slurm.folder)
    monkeypatch.setenv("PATH", str(slurm.folder))
    assert outcomes() == [("submitted", "its job has started"), ("submitted", "its job has not started")]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("", None),
        ("job: exit status 0\n", ""),
        (STOPPED.format(" DUE TO TIME LIMIT") + "job: exit status 143\n", activity.TIME_LIMIT),
        (STOPPED.format(" DUE TO PREEMPTION"), activity.PREEMPTED),
        (STOPPED.format(""), activity.CANCELLED),
        (STOPPED.format(" DUE TO TIME LIMIT") + STARTED, None),
        ("job: exit status 137\nslurmstepd: error: Detected 1 oom_kill event in", activity.OUT_OF_MEMORY),
        ("loading\nError: no such\n\x1bfolder.\njob: exit status 2\n", "no such  folder."),
    ],
)
def test_how_the_last_attempt_ended(log, cause):
    assert activity.read_ending(STARTED + log) == cause


@settings(derandomize=True, max_examples=50)
@given(st.text())
def test_whatever_a_job_printed_its_cause_is_one_short_line(text):
    cause = activity.read_ending(f"{STARTED}{text}\njob: exit status 3\n")
    assert cause.isprintable() and 0 < len(cause) < 700


def test_the_queue_is_read_with_a_cluster_heading_and_bars_in_a_reason():
    (job,) = parse_queue("CLUSTER: one\nname|7|2|NEW_STATE|1||needs a100|h100|\n").values()
    assert (job.id, job.restarts, job.reason, job.is_live) == ("7_2", 1, "needs a100|h100", True)
    with pytest.raises(UserError, match="cannot be read"):
        parse_queue("Welcome to the cluster\n")
