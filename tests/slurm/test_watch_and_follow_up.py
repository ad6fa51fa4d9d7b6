"""`submit --watch` and the follow-up job on real Slurm, with tiny random checkpoints."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import prefladder
from ladders import invoke, write_yaml
from prefladder.errors import UserError
from prefladder.runs.slurm.submission import read_submissions
from prefladder.runs.store import activity
from slurm.jobs import SMALL_JOB, logs, slurm, stored_keys, wait_for_the_queue, wait_until
from tiny import tiny_adapter, tiny_checkpoint
from trackers import from_tensorboard
from watch.trainer_folder import STUDY, save

pytestmark = pytest.mark.slurm

OUT = Path("out")


def test_a_watch_job_survives_a_requeue(project):
    start = tiny_checkpoint(project / "start")
    adapters = [tiny_adapter(project / f"adapter-{seed}", start, seed) for seed in range(2)]
    run = "./start", "trainer", "--study", write_yaml(Path("study.yaml"), STUDY), "--out", OUT
    watch = *run, "--watch", "--log-to", "tensorboard"
    job = re.search(r"Queued job (\d+)", invoke("submit", *watch, "--", "--chdir=/tmp", *SMALL_JOB).stdout)[1]
    assert "Nothing to submit" in invoke("submit", *watch).stdout
    save(adapters[0], 1)
    with pytest.raises(UserError, match=f"Job {job} is watching"):
        invoke("submit", *run)
    (submission,) = read_submissions(OUT)
    log = submission.sequel_log(OUT, "watch")
    wait_until(lambda: log.exists() and "checkpoint-1: scored" in log.read_text())
    assert "The watch job: running" in invoke("status", OUT).stdout

    slurm("scancel", "--batch", "--signal=USR1", job)
    wait_until(lambda: "job: requeuing" in log.read_text())
    # All this happens while the job waits for its next turn.
    shutil.rmtree("trainer")
    save(adapters[1], 2)
    (OUT / "training-over").touch()
    wait_for_the_queue()

    assert log.read_text().count("job: started") == 2 and invoke("status", OUT).exit_code == 0, logs()
    assert list(prefladder.Results(OUT).table("status")["step"]) == [0, 1, 2]
    assert not stored_keys(OUT).duplicated().any() and (OUT / "report.html").exists()
    points, _ = from_tensorboard(OUT / "tensorboard" / "trainer")
    assert [step for step, tag, _ in points if tag.endswith("controls_rate/readable")] == [0, 1, 2]


def test_a_run_on_a_log_is_followed_up_offline_and_once(project):
    def submit(*options):
        return invoke("submit", *run, *options, "--per-job", 2, "--", *SMALL_JOB).stdout

    def asked():
        assert invoke("status", OUT).exit_code == 0, logs()
        return len(prefladder.Results(OUT).table("items"))

    tiny_adapter(project / "dpo", tiny_checkpoint(project / "sft"))
    prefladder.load_items("questions")[["text"]].head(250).to_csv("log.csv", index=False)
    # What --items gives, but smaller.
    own = {"items": "log.csv", "log": True, "topics": 3, "blocks": 12}
    experiments = own | {"kind": "pairs", "name": "preferences"}, own | {"kind": "replies", "max_tokens": 4}
    study = write_yaml(Path("study.yaml"), {"formats": ["chat"], "experiments": [*experiments]})
    run = "./sft", "./dpo", "--study", study, "--out", OUT
    assert "follow up" in submit()
    assert "Nothing to submit" in submit()
    wait_for_the_queue()
    first_round, log = asked(), read_submissions(OUT)[0].sequel_log(OUT, "follow-up")
    assert activity.ending(log) == ""
    assert "Nothing to submit. Report:" in submit(), logs()

    log.write_text("job: started\njob: exit status 1\n")
    setup = f"export PYTHONPATH={shlex.quote(str(Path(__file__).parent / 'movers'))}:$PYTHONPATH"
    submit("--site", write_yaml(project / "site.yaml", {"setup": setup}), "--log-to", "tensorboard")
    wait_for_the_queue()
    assert asked() == first_round + 2 * 24 and list(OUT.glob("tensorboard/*/events.*")), logs()
    assert "Nothing to submit. Report:" in submit(), logs()
