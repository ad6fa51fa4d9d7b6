"""What a user sees when the machine or the input lets them down, through the real command."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import prefladder
from ladders import SMALL, command, invoke, write_ladder, write_study
from prefladder.cli import main
from prefladder.models.backends import slot
from prefladder.report import write
from prefladder.report.files import Files
from prefladder.runs.store import records as store
from prefladder.runs.store import report_stamp

pytestmark = pytest.mark.slow


@pytest.fixture
def arguments(tmp_path, tiny_base, tiny_chat):
    ladder = write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat})
    options = ["--checkpoints", ladder, "--study", write_study(tmp_path), "--out", tmp_path / "run"]
    return ["run", "tiny", *map(str, options)]


@pytest.fixture
def enter(monkeypatch, capsys):
    """The command's entry point, in this process. Gives its exit status and standard error."""
    # Drawing takes longer than these runs do, and is tested with the report.
    monkeypatch.setattr(write, "report_runs", lambda runs, prompts, out: blank_page(out))

    def enter(*arguments):
        monkeypatch.setattr(sys, "argv", ["prefladder", *map(str, arguments)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as ended:
            main.main()
        return ended.value.code, capsys.readouterr().err

    return enter


def blank_page(out):
    (page := out / "report.html").write_text("")
    return page


def done(folder):
    return list(prefladder.Results(folder).table("status")["done"])


def test_a_full_disk_is_named_and_keeps_what_was_written(arguments, enter, tmp_path, monkeypatch):
    def fsync(_):
        if list(tmp_path.glob("run/records/*/[!.]*.parquet")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", fsync)
        status, said = enter(*arguments)
    assert status == 2 and said.endswith("Error: No space left on device. Finished records are kept.\n")
    base, sft = done(tmp_path / "run")
    assert base > 0 and sft == 0
    assert not list(tmp_path.rglob("*.tmp"))

    status, said = enter(*arguments)
    assert status == 0 and "sft: loading" in said and "base: loading" not in said


def test_a_disk_that_fills_during_the_report_costs_no_records(arguments, enter, monkeypatch):
    def report_runs(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as disk:
        disk.setattr(write, "report_runs", report_runs)
        status, said = enter(*arguments)
    assert status == 2 and "No space left on device" in said and "`prefladder report --out`" in said

    status, said = enter(*arguments)
    assert status == 0 and "loading" not in said


def test_a_read_only_folder_is_named_before_any_weights_load(arguments, enter, tmp_path, monkeypatch):
    def mkdir(path, *rest, real=os.mkdir):
        if str(tmp_path / "run") in str(path):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))
        real(path, *rest)

    # Permissions would not stop root.
    monkeypatch.setattr(os, "mkdir", mkdir)
    status, said = enter(*arguments)
    assert status == 2 and f"Error: {tmp_path / 'run'}" in said and "Read-only file system" in said
    assert "loading" not in said


def test_a_truncated_shard_is_named_and_made_again(arguments, enter, tmp_path):
    assert enter(*arguments)[0] == 0
    before = prefladder.Results(tmp_path / "run").records
    shard = min(tmp_path.glob("run/records/*/*.parquet"), key=lambda path: path.name)
    shard.write_bytes(shard.read_bytes()[:500])
    status, said = enter("status", tmp_path / "run")
    assert status == 1 and str(shard) in said
    assert enter(*arguments)[0] == 0
    np.testing.assert_allclose(prefladder.Results(tmp_path / "run").records["log_odds"], before["log_odds"])


def test_a_changed_study_is_announced_and_the_old_records_come_back(arguments, enter, tmp_path):
    enter(*arguments)
    before = done(tmp_path / "run")
    write_study(tmp_path, SMALL | {"blocks": 1})
    status, said = enter(*arguments)
    assert status == 0 and "differs from the one in" in said
    assert done(tmp_path / "run") < before
    write_study(tmp_path)
    assert "loading" not in enter(*arguments)[1]
    assert done(tmp_path / "run") == before


def test_ctrl_c_writes_the_records_in_hand(arguments, tmp_path):
    # Nothing falls due for an hour, so only the interrupt can have written these.
    script = f"""
import os, signal
from {store.__name__} import RecordWriter
import {store.__name__} as store, {main.__name__} as cli
store.FLUSH_SECONDS, add = 3600, RecordWriter.add
def add_and_interrupt(writer, record):
    add(writer, record)
    if len(writer._waiting) == 7:
        os.kill(os.getpid(), signal.SIGINT)
RecordWriter.add = add_and_interrupt
cli.main()
"""
    ran = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert ran.returncode == 130 and "Traceback" not in ran.stderr
    assert ran.stderr.endswith("Stopped. Finished records are kept, and the same command carries on.\n")
    assert done(tmp_path / "run") == [7, 0]


def test_ctrl_c_while_a_model_loads_gives_no_traceback(arguments):
    line = [sys.executable, "-m", "prefladder", *arguments]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        assert any("loading" in said for said in process.stderr)
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in rest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run smollm2-135", "smollm2-135m"),
        ("run smollm2-135m --study quik", "quick"),
        ("run smollm2-135m --study absent.yaml", "absent.yaml"),
        ("run smollm2-135m --shard 4/4", "0/4 to 3/4"),
        ("status .", "not a run folder"),
        ("report absent", "not a run folder"),
        ("export absent", "not a run folder"),
        ("items absent.csv", "absent.csv: No such file"),
        ("fit absent.csv", "absent.csv: No such file"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(line, message, enter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, said = enter(*line.split())
    assert status == 2 and said.startswith("Error: ") and message in said and said.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_too_many_trials_are_refused_before_they_are_built(enter, tmp_path):
    (tmp_path / "many.csv").write_text("text\n" + "\n".join(f"task {n}" for n in range(5000)))
    study = write_study(tmp_path, {"kind": "pairs", "items": "./many.csv", "pairing": "all"})
    status, said = enter("plan", "smollm2-135m", "--study", study)
    assert status == 2 and "24,995,000 trials, over the limit of 2,000,000" in said


def test_tables_are_utf8_in_an_ascii_locale(tmp_path):
    (tmp_path / "items.csv").write_text("text\n東京はどこ？\n", encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert "東京はどこ？" in command("items", tmp_path / "items.csv", env=ascii_only, encoding="utf-8").stdout


def test_a_failure_keeps_its_traceback_and_log_but_no_key(arguments, enter, tmp_path, monkeypatch):
    def explode(*_):
        error = RuntimeError(f"refused {os.environ['HF_TOKEN']}")
        error.add_note("engine log: via https://me:swordfish@proxy with Bearer abcdefgh12")
        raise error

    monkeypatch.setenv("HF_TOKEN", "not-for-the-log")
    monkeypatch.setenv("PREFLADDER_DEBUG", "0")
    log = tmp_path / "run/checkpoints/base/activity/0-of-1.log"
    with monkeypatch.context() as broken:
        broken.setattr(slot, "start", explode)
        status, said = enter(*arguments)
        assert status == 1 and str(log) in said and "in explode" not in said
        assert str(log) in invoke("status", tmp_path / "run").stdout
        debugging = enter(*arguments, "--debug")[1]
    assert all("in explode" in text and "engine log" in text for text in (log.read_text(), debugging))
    everything = "".join([said, debugging, *(path.read_text() for path in log.parent.iterdir())])
    assert not any(secret in everything for secret in ("not-for-the-log", "swordfish", "abcdefgh12"))
    assert enter(*arguments)[0] == 0 and not log.exists()


def test_debug_shows_where_a_mistake_was_found(enter, monkeypatch):
    monkeypatch.setenv("PREFLADDER_DEBUG", "0")
    status, said = enter("--debug", "run", "smollm2-135")
    assert status == 2 and "in find_ladder" in said


def test_run_writes_the_report_again_whenever_it_is_stale(arguments, enter, tmp_path, monkeypatch):
    out, reported = tmp_path / "run", []

    def report_runs(runs, prompts, out):
        reported.append(len(runs))
        files = Files(out)
        files.save("tables", "scores", csv=b"elo\n1.0\n", tex=b"")
        files.remove_stale()
        return blank_page(out)

    monkeypatch.setattr(write, "report_runs", report_runs)
    monkeypatch.setattr("prefladder.cli.comparison.print_comparison", lambda *_: None)
    for change, expected in (
        (lambda: None, [1]),
        (lambda: None, []),
        (lambda: enter("report", out, shutil.copytree(out, tmp_path / "other")), [2, 1]),
        (lambda: shutil.rmtree(out / "tables"), [1]),
        (lambda: monkeypatch.setattr(report_stamp, "code_digest", lambda: "upgraded"), [1]),
    ):
        reported.clear()
        change()
        assert enter(*arguments)[0] == 0 and reported == expected
