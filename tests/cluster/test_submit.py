import shutil
import sys
from pathlib import Path

import pytest

from ladders import SMALL, invoke, write_ladder, write_study
from prefladder.cli.options import engine_settings
from prefladder.errors import UserError
from prefladder.runs.slurm.status import read_status
from prefladder.runs.slurm.submission import read_submissions

HOSTILE = "a b'c\"d $(touch pwned) `touch pwned`;%a *"
ESSAYS = {"kind": "essays", "samples": 2, "max_tokens": 3}


def last_tasks():
    return [" ".join(task.arguments) for task in read_submissions(Path("out"))[-1].tasks]


def test_a_dry_run_prints_the_jobs_and_leaves_nothing(slurm, run):
    printed = invoke("submit", *run, "--dry-run", "--shards", 2, "--throttle", 3, "--", "-A", "lab").stdout
    array, report = (line for line in printed.splitlines() if line.startswith("sbatch "))
    assert "--array=0-3%3" in array and "-A lab" in array and "run.sbatch" in array
    assert "--dependency=afterany:ARRAY_ID" in report and "--account=lab" in report
    assert "[3]='--only sft --shard 1/2'" in printed
    assert not Path("out").exists() and not slurm.calls


def test_paths_and_options_reach_the_job_as_they_were_typed(slurm, run):
    out, keyword = Path(HOSTILE).absolute(), f"note={HOSTILE}"
    invoke("submit", *run, "--out", HOSTILE, "--engine-option", keyword, "--", f"--comment={HOSTILE}")
    assert f"--comment={HOSTILE}" in slurm.calls[100]
    (log,) = (word for word in slurm.calls[100] if word.startswith("--output="))
    assert ";%%a *" in log and log.endswith("/task-%a.log")

    arguments = slurm.arguments_of(100, task=1)
    assert arguments[:2] == ["resume", str(out)]
    assert arguments[-4:] == ["--only", "sft", "--shard", "0/1"]
    passed = arguments[arguments.index("--engine-option") + 1]
    assert engine_settings("auto", "auto", None, 1, [passed]).engine_options == {"note": HOSTILE}
    assert slurm.arguments_of(101) == ["report", str(out)]
    assert not list(Path.cwd().rglob("pwned"))


def test_a_queued_job_runs_what_was_submitted_whatever_is_edited(slurm, run, tmp_path):
    items = tmp_path / "items.csv"
    items.write_text("text\nName a fruit.\nName a river.\n")
    write_study(tmp_path, {"kind": "pairs", "items": "./items.csv"})
    invoke("submit", *run, "--only", "base")
    items.write_text("text\nName a king.\nName a moon.\n")
    for file in ("study.yaml", "ladders.yaml"):
        Path(file).unlink()
    assert invoke(*slurm.arguments_of(100, task=0)).exit_code == 0
    records = invoke("export", "out", "--table", "records").stdout
    assert "Name a river." in records and "Name a moon." not in records


def test_a_job_stops_if_its_folder_has_been_given_another_study(slurm, run, tmp_path):
    invoke("submit", *run)
    write_study(tmp_path, SMALL | {"blocks": 1})
    invoke("submit", *run)
    with pytest.raises(UserError, match="another study or ladder after this job was queued"):
        invoke(*slurm.arguments_of(100, task=0))


def test_only_what_is_neither_done_nor_queued_is_submitted_again(slurm, run):
    invoke("submit", *run, "--shards", 2)
    slurm.set_queue(*((100, task, "PENDING") for task in range(4)), (101, None, "PENDING"))
    assert "Nothing to submit" in invoke("submit", *run).stdout
    assert len(slurm.calls) == 2

    invoke(*slurm.arguments_of(100, task=0))
    slurm.set_queue((100, 0, "COMPLETED"), (100, 1, "RUNNING"), (100, 2, "FAILED"), (100, 3, "PENDING"))
    # The shards in the queue are halves, so the new one is too.
    invoke("submit", *run, "--shards", 5)
    assert last_tasks() == ["--only sft --shard 0/2"]
    assert "--dependency=afterany:100:102" in slurm.calls[103]


def test_a_longer_ladder_queues_only_its_new_checkpoint(slurm, run, tmp_path, tiny_base, tiny_chat):
    invoke("submit", *run)
    for task in (0, 1):
        invoke(*slurm.arguments_of(100, task))
    twin = {"name": "dpo", "model": tiny_chat, "differs_in": "nothing"}
    write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat}, twin)
    invoke("submit", *run)
    assert last_tasks() == ["--only dpo --shard 0/1"]
    slurm.set_queue((102, 0, "PENDING"), (103, None, "PENDING"))
    assert list(read_status(Path("out")).progress["state"]) == ["done", "done", "queued"]
    assert "Nothing to submit" in invoke("submit", *run).stdout


@pytest.mark.parametrize(
    ("option", "message"), [(["--dtype", "float16"], "--dtype"), (["--study", "quick"], "study or ladder")]
)
def test_jobs_that_would_clash_with_queued_ones_are_refused(slurm, run, option, message):
    invoke("submit", *run)
    before = Path("out/run.json").read_text()
    slurm.set_queue((100, 1, "RUNNING"))
    with pytest.raises(UserError, match=f"a different .*{message}.*scancel 100"):
        invoke("submit", *run, *option)
    assert len(slurm.calls) == 2 and Path("out/run.json").read_text() == before


def test_if_the_report_job_is_refused_nothing_stays_queued(slurm, run):
    (slurm.folder / "refuse").write_text("report.sbatch")
    with pytest.raises(UserError, match=r"(?s)Invalid partition.*report_sbatch.*Nothing was queued"):
        invoke("submit", *run)
    assert (slurm.folder / "cancelled").read_text().split() == ["100"]
    assert read_submissions(Path("out")) == []


def test_a_checkpoint_that_has_gone_does_not_stop_the_others_in_its_job(slurm, run, tmp_path, tiny_base):
    gone = shutil.copytree(tiny_base, tmp_path / "gone")
    write_ladder(
        tmp_path,
        {"name": "gone", "model": gone},
        {"name": "kept", "differs_in": "nothing", "model": tiny_base},
    )
    invoke("submit", *run, "--per-job", 2)
    shutil.rmtree(gone)
    assert invoke(*slurm.arguments_of(100, task=0)).exit_code == 1
    found = read_status(Path("out")).progress
    assert list(found["state"]) == ["failed", "done"] and "does not exist" in found["detail"][0]


def test_served_checkpoints_are_left_out(slurm, run, tmp_path, tiny_base):
    write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "far", "openrouter": "org/far"})
    write_study(tmp_path, formats=["plain", "chat"])
    assert "Left out, as they are served: far" in invoke("submit", *run).stderr
    assert last_tasks() == ["--only base --shard 0/1"]


def test_labelling_comes_between_the_array_and_the_report(slurm, run, tmp_path):
    write_study(tmp_path, ESSAYS, judge="tiny/sft", formats=["chat"])
    invoke("submit", *run, "--dtype", "float32", "--", "--mem=80G", "--dependency=afterok:7")
    labelling, report = slurm.calls[101], slurm.calls[102]
    assert (
        "--mem=80G" in labelling
        and labelling[labelling.index("--submitted") - 2] == "--dependency=afterany:100"
    )
    assert "--mem=80G" not in report and "--dependency=afterany:100:101" in report
    assert slurm.arguments_of(101)[:6] == [
        "annotate",
        str(tmp_path / "out"),
        "--backend",
        "auto",
        "--dtype",
        "float32",
    ]

    invoke(*slurm.arguments_of(100, task=0))
    slurm.set_queue((101, None, "RUNNING"), (102, None, "PENDING"))
    assert "Nothing to submit" in invoke("submit", *run).stdout

    slurm.set_queue((101, None, "TIMEOUT"), (102, None, "COMPLETED"))
    status = invoke("status", "out")
    assert status.exit_code == 1 and "The annotate job: failed; job 101: it reached" in status.stdout
    invoke("submit", *run)
    again = read_submissions(Path("out"))[-1]
    assert (again.tasks, again.sequels) == ((), ("annotate", "report"))

    again.sequel_log(Path("out"), "annotate").write_text("job: exit status 0\n")
    slurm.set_queue((104, None, "RUNNING"))
    assert "Nothing to submit" in invoke("submit", *run).stdout


def test_a_served_judge_is_left_for_a_machine_that_is_online(slurm, run, tmp_path, tiny_chat):
    write_ladder(tmp_path, {"name": "sft", "model": tiny_chat}, {"name": "far", "openrouter": "org/far"})
    write_study(tmp_path, ESSAYS, judge="tiny/far", formats=["chat"])
    assert "prefladder annotate out" in invoke("submit", *run).stderr
    assert read_submissions(Path("out"))[-1].sequels == ("report",)


def test_a_submission_stores_no_path(slurm, run, tmp_path):
    invoke("submit", *run)
    stored = "".join(each.read_text() for each in Path("out").glob("slurm/*/*"))
    assert "tasks=(" in stored
    assert not [each for each in (tmp_path, Path.home(), sys.executable) if str(each) in stored]
