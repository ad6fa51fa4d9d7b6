"""A connection that drops takes the terminal with it."""

import os
import pty
import signal
import subprocess
import sys

import pytest

from prefladder.runs.store.records import read_records

# Like a served run, it keeps a reply that comes after the signal, and says so first.
AT_WORK = """
import fcntl, os, pathlib, sys, termios, time
from prefladder.cli import main
from prefladder.progress import notice
from prefladder.runs.store.records import RecordWriter
fcntl.ioctl(2, termios.TIOCSCTTY, 0)
def app():
    with RecordWriter(pathlib.Path(sys.argv[1]), lambda: None) as writer:
        writer.add({"key": "before"})
        try:
            print("ready", flush=True)
            sys.stdin.read()
        finally:
            if os.environ.get("SAYS"):
                notice("Stopping.")
            writer.add({"key": "after"})
main.app = app
main.main()
"""


def hang_up(folder, *launcher):
    ours, theirs = pty.openpty()
    line = [*launcher, sys.executable, "-c", AT_WORK, folder]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": theirs}
    environment = os.environ | ({} if launcher else {"SAYS": "1"})
    with subprocess.Popen(line, **pipes, env=environment, start_new_session=True) as process:
        os.close(theirs)
        assert process.stdout.readline() == b"ready\n"
        os.close(ours)
        if launcher:
            process.stdin.close()
        return process.wait()


def test_a_hang_up_keeps_every_record(tmp_path):
    assert hang_up(tmp_path) == 128 + signal.SIGHUP
    assert list(read_records(tmp_path)["key"]) == ["before", "after"]


def test_a_hang_up_that_is_to_be_ignored_stops_nothing(tmp_path):
    assert hang_up(tmp_path, "sh", "-c", 'trap "" HUP; exec "$@"', "sh") == 0


@pytest.mark.parametrize("swallowed", ["signal.raise_signal(signal.SIGINT)", "Finalised()"])
def test_a_signal_that_a_library_swallows_comes_again(swallowed):
    script = """
import contextlib, signal, time
from prefladder.cli import main

class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def app():
    with contextlib.suppress(BaseException):
        SWALLOWED
    time.sleep(30)

main.app = app
main.main()
"""
    line = [sys.executable, "-c", script.replace("SWALLOWED", swallowed)]
    ran = subprocess.run(line, capture_output=True, text=True)
    assert ran.returncode == 130 and "Traceback" not in ran.stderr
