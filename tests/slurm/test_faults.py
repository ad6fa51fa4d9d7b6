"""Tiny random checkpoints on real Slurm, with jobs that are stopped, broken or side by side."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest

import prefladder
from ladders import SMALL, invoke, write_ladder, write_study, write_yaml
from prefladder import shipped
from prefladder.runs.slurm.submission import read_submissions
from prefladder.runs.store import activity
from slurm.jobs import (
    PAUSE,
    SMALL_JOB,
    assert_same_records,
    logs,
    progress,
    slurm,
    wait_for_the_queue,
    wait_until,
)
from tiny import tiny_checkpoint

pytestmark = pytest.mark.slurm

RUN, REPORT = (shipped.SLURM_SCRIPTS / name for name in ("run.sbatch", "report.sbatch"))
SAMPLED = SMALL | {"readout": "sample", "max_tokens": 3, "blocks": 1}


def tiny_run(project, *names):
    """The arguments of a run into `out`."""
    folders = [tiny_checkpoint(project / "models" / name, seed=seed) for seed, name in enumerate(names)]
    ladder = write_ladder(project, *({"name": folder.name, "model": folder} for folder in folders))
    return ["tiny", "--checkpoints", ladder, "--study", write_study(project, SMALL, SAMPLED), "--out", "out"]


def unbroken_run():
    return prefladder.run("tiny", "study.yaml", "unbroken", checkpoints="ladders.yaml").folder


def paused():
    return {int(file.name): int(file.read_text()) for file in Path("paused").glob("[0-9]*")}


def test_requeued_and_killed_tasks_lose_no_trial_and_count_none_twice(project):
    run = tiny_run(project, "warned", "requeued", "killed", "cancelled")
    site = write_yaml(project / "site.yaml", {"setup": f"export PYTHONPATH={shlex.quote(str(PAUSE))}"})
    array = re.search(r"array (\d+)", invoke("submit", *run, "--site", site, "--", *SMALL_JOB).stdout)[1]
    unbroken, study = unbroken_run(), Path("study.yaml").read_text()
    Path("study.yaml").write_text("Jobs in the queue never read this.")
    wait_until(lambda: len(paused()) == 4)
    assert list(progress("out")["state"]) == ["running"] * 4

    slurm("scancel", "--batch", "--signal=USR1", f"{array}_0")
    slurm("scontrol", "requeue", f"{array}_1")
    os.kill(paused()[2], signal.SIGKILL)
    slurm("scancel", f"{array}_3")
    wait_for_the_queue()

    found = progress("out")
    assert list(found["state"]) == ["done", "done", "failed", "failed"], logs()
    assert "SIGKILL" in found.detail["killed"] and "cancelled" in found.detail["cancelled"]
    # Only a process that is killed outright loses the records in its memory.
    assert (found.done["killed"], found.done["cancelled"]) == (2, 5)
    (first,) = read_submissions(Path("out"))
    attempts = [first.task_log(Path("out"), task).read_text().count("job: started") for task in range(4)]
    assert attempts == [2, 2, 1, 1]

    Path("study.yaml").write_text(study)
    invoke("submit", *run, "--per-job", 2, "--", *SMALL_JOB)
    assert "Nothing to submit" in invoke("submit", *run).stdout
    _, second = read_submissions(Path("out"))
    assert [task.checkpoints for task in second.tasks] == [("killed", "cancelled")]
    wait_for_the_queue()
    assert_same_records("out", unbroken)
    assert "Nothing to submit. Report:" in invoke("submit", *run).stdout, logs()


def test_one_broken_checkpoint_stops_neither_the_others_nor_the_report(project):
    run = tiny_run(project, "first", "truncated", "last")
    os.truncate(project / "models" / "truncated" / "model.safetensors", 100_000)
    invoke("submit", *run, "--throttle", 2, "--", *SMALL_JOB)
    wait_for_the_queue()

    found = progress("out")
    assert list(found["state"]) == ["done", "failed", "done"], logs()
    assert "SafetensorError" in found.detail["truncated"]
    assert "truncated failed" in Path(found.log["truncated"]).read_text()
    status = invoke("status", "out")
    assert status.exit_code == 1
    assert (
        "SafetensorError" in status.stdout and f"Log of truncated: {found.log['truncated']}" in status.stdout
    )
    assert Path("out/report.html").exists(), logs()
    assert re.search(r"truncated[^<]*SafetensorError", Path("out/report.html").read_text())


def test_eight_shards_at_once_record_what_one_process_does(project):
    run = tiny_run(project, "only")
    shards = ["--array=0-7", f"--export=ALL,PYTHONPATH={PAUSE}", *SMALL_JOB]
    array = slurm("sbatch", "--parsable", *shards, RUN, *run)
    slurm("sbatch", f"--dependency=afterany:{array}", REPORT, "out")
    unbroken = unbroken_run()
    # All eight are then part of the way through, and are let go together.
    wait_until(lambda: len(paused()) == 8)
    Path("go").touch()
    wait_for_the_queue()
    assert_same_records("out", unbroken)
    assert Path("out/report.html").exists(), logs()


def test_requeues_are_bounded(project, monkeypatch):
    never_finishes = project / "prefladder"
    never_finishes.write_text('#!/bin/bash\nscancel --batch --signal=USR1 "$SLURM_JOB_ID"\nexec sleep 900\n')
    never_finishes.chmod(0o755)
    monkeypatch.setenv("PATH", str(project), prepend=os.pathsep)
    monkeypatch.setenv("PREFLADDER_MAX_REQUEUES", "1")
    log = Path(f"slurm-{slurm('sbatch', '--parsable', RUN, 'tiny')}.out")
    wait_for_the_queue()
    assert log.read_text().count("job: started") == 2
    assert "last allowed requeue" in activity.ending(log)
