import subprocess
import sys

import pytest

from prefladder.errors import UserError
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.records import RecordWriter, read_records

DIES_MID_WRITE = """
import os, pathlib, signal, sys
from prefladder.runs.store import records as store
def torn(table, path, **options):
    pathlib.Path(path).write_bytes(b"PAR1 half a shard")
    os.kill(os.getpid(), signal.SIGKILL)
with store.RecordWriter(pathlib.Path(sys.argv[1]), lambda: None) as writer:
    writer.add({"key": "theirs", "log_odds": 3.0})
store.pq.write_table = torn
with store.RecordWriter(pathlib.Path(sys.argv[1]), lambda: None) as writer:
    writer.add({"key": "lost", "log_odds": 4.0})
"""


def write(folder, **log_odds):
    with RecordWriter(folder, lambda: None) as writer:
        for key, value in log_odds.items():
            writer.add({"key": key, "log_odds": value})


def stored(folder):
    return dict(read_records(folder, ["log_odds"]).values.tolist())


def test_a_writer_killed_mid_write_harms_no_other(tmp_path):
    with RecordWriter(tmp_path, lambda: None) as writer:
        writer.add({"key": "ours", "log_odds": 1.0})
        assert subprocess.run([sys.executable, "-c", DIES_MID_WRITE, tmp_path], check=False).returncode == -9
    assert stored(tmp_path) == {"ours": 1.0, "theirs": 3.0}


def test_records_that_pile_up_are_written_before_their_time(tmp_path, monkeypatch):
    monkeypatch.setattr("prefladder.runs.store.records.FLUSH_SECONDS", 3600)
    monkeypatch.setattr("prefladder.runs.store.records._MOST_WAITING", 2)
    with RecordWriter(tmp_path, lambda: None) as writer:
        writer.add({"key": "a", "log_odds": 1.0})
        writer.add({"key": "b", "log_odds": 2.0})
        writer.add({"key": "c", "log_odds": 3.0})
        assert stored(tmp_path) == {"a": 1.0, "b": 2.0}
    assert stored(tmp_path) == {"a": 1.0, "b": 2.0, "c": 3.0}


def test_a_duplicate_counts_once_and_the_first_stands(tmp_path):
    write(tmp_path, a=1.0)
    write(tmp_path, a=1.5, b=2.0)
    assert read_records(tmp_path, ["log_odds"]).values.tolist() == [["a", 1.0], ["b", 2.0]]


def test_a_truncated_shard_is_named_and_counts_as_missing(tmp_path, capsys):
    write(tmp_path, a=1.0)
    (shard,) = tmp_path.iterdir()
    shard.write_bytes(shard.read_bytes()[:-20])
    write(tmp_path, b=2.0)
    assert stored(tmp_path) == {"b": 2.0}
    assert shard.name in capsys.readouterr().err


def test_a_folder_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 3, "layout": "unknown"}')
    with pytest.raises(UserError, match="Upgrade prefladder"):
        RunFolder(tmp_path).design()
