"""`corpus curate` as a person meets it: the real command, on a terminal."""

import os
import pty
import re
import select
import subprocess
import sys
import termios
import time
from contextlib import contextmanager

import pytest

from prefladder.errors import UserError
from prefladder.paper.corpus.curation import read_curation
from prefladder.paper.corpus.folder import Corpus

PATIENCE_SECONDS = 120


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process = descriptor, process
        self.screen = self._next_screen()

    def press(self, key):
        os.write(self.descriptor, key.encode())
        self.screen = self._next_screen()

    def leave(self, key):
        os.write(self.descriptor, key.encode())
        assert self.process.wait(PATIENCE_SECONDS) == 0
        assert termios.tcgetattr(self.descriptor)[3] & termios.ECHO

    @property
    def question(self):
        return re.search(r"\[\S+\] Zebra.*\?", self.screen)[0].replace(" number", "\nnumber")

    def _next_screen(self):
        """Keys typed before the command waits for one are dropped, so wait until it does."""
        shown, deadline = b"", time.monotonic() + PATIENCE_SECONDS
        while b"q quit" not in shown or termios.tcgetattr(self.descriptor)[3] & termios.ICANON:
            assert time.monotonic() < deadline and self.process.poll() is None, shown
            if select.select([self.descriptor], [], [], 0.01)[0]:
                shown += os.read(self.descriptor, 65536)
        return re.sub(r"\x1b\[[0-9;]*m", "", shown.decode())


@contextmanager
def curating(bench, *options):
    ours, theirs = pty.openpty()
    line = [sys.executable, "-m", "prefladder", "corpus", "curate", bench.folder, *options]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    with subprocess.Popen(line, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_keys_undo_a_kill_and_resuming(cleaned):
    with curating(cleaned, "--category", "how-to", "--per-category", "2") as terminal:
        first = terminal.question
        terminal.press("g")
        assert terminal.question != first
        terminal.press("u")
        assert terminal.question == first
        for ignored in ("u", "x", "\x1b[C", "\r"):
            terminal.press(ignored)
            assert terminal.question == first
        terminal.press("Y")
        rejected = terminal.question
        terminal.press("t")
        third = terminal.question

    # Automatic selection keeps the decisions, and takes no rejected question.
    cleaned.step("curate", "--auto")
    chosen = cleaned.items()[["text", "selection"]].to_numpy().tolist()
    assert chosen == [[first, "curated"], [third, "automatic (seed 0)"]]

    with curating(cleaned) as terminal:
        assert "1 of 2 accepted" in terminal.screen
        assert terminal.question == third
        terminal.press("y")
        assert "No question is left" in terminal.screen
        terminal.press("u")
        terminal.press("c")
        fourth = terminal.question
        terminal.press("y")
        terminal.leave("q")
    chosen = cleaned.items()[["text", "selection"]].to_numpy().tolist()
    assert chosen == [[first, "curated"], [fourth, "curated"]]
    verdicts = [each.verdict for each in read_curation(Corpus(cleaned.folder)).decisions]
    assert verdicts == ["accepted", "too niche", "unclear", "accepted"]

    cleaned.step("extend", "--real", 26, "--per-level", 0)
    assert not {rejected, third} & set(cleaned.items("--extended")["text"])


def test_a_question_cannot_steer_the_terminal_and_ctrl_c_quits(bench):
    bench.quora.write_text("question1,question2\n[how-to] [red]Why\x1b[31m so?,\n")
    bench.step("sample", bench.quora)
    bench.step("label")
    with curating(bench) as terminal:
        assert "[how-to] [red]Why\ufffd[31m so?" in terminal.screen
        terminal.leave("\x03")


def test_without_a_terminal_it_points_to_auto(cleaned):
    with pytest.raises(UserError, match="--auto"):
        cleaned.step("curate")
