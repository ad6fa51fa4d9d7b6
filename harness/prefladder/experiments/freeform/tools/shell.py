"""One sandbox, alive for one episode.

Its files are in size-limited memory inside it, so the host has nothing to list or delete. Its process 1 is
a shell that takes orders from the host. No signal from inside can stop process 1, and it uses only
built-ins, so a fork bomb cannot starve it. When the host hangs up or dies it exits, and the kernel removes
the rest; `bwrap --die-with-parent` would instead end the sandbox with the thread that started it.
"""

import contextlib
import os
import re
import secrets
import selectors
import shlex
import shutil
import signal
import socket
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

from prefladder.errors import BackendError, UserError
from prefladder.experiments.freeform.tools import launch
from prefladder.experiments.freeform.tools.launch import Launch
from prefladder.experiments.freeform.tools.settings import SandboxSettings

_POLL_SECONDS = 0.02
# For the sandbox itself to answer. Apptainer may first have to unpack its image.
_PATIENCE_SECONDS = 120.0
# Far more than a model is shown, so that a command that is only talkative still finishes its work.
_MOST_OUTPUT_BYTES = 2 << 20

# `kill -9 -1` reaches every process in sight, so the first line insists on a namespace of our own.
# Without `setsid`, a command's `kill 0` would reach the engine's processes on the host.
_SUPERVISOR = """\
[ $$ = 1 ] || {{ echo 'the sandbox has no process namespace of its own'; exit 1; }}
exec 2>/dev/null
trap : INT TERM HUP QUIT
start() {{ ( {limits} && exec setsid bash -c -- "$1" ) </dev/null 2>&1 & job=$!; }}
stop() {{
  [ "$job" ] || return
  kill -9 -1; wait $job; status=$?; job=
  while kill -9 -1; do :; done
  echo "{mark} $status"
}}
poll() {{ kill -0 "$job" || stop; }}
echo "{mark} 0"
"""

_KINDS = {
    "bubblewrap": ("bwrap", launch.bubblewrap),
    "apptainer": ("apptainer", launch.apptainer),
    "docker": ("docker", launch.docker),
}
_ADVICE = (
    "Install bubblewrap 0.8 or later (apt-get install bubblewrap, or from conda-forge); "
    "or Apptainer, and set the study's sandbox.image to a SIF file or a root folder; "
    f"or Docker, and run: docker pull {launch.DOCKER_IMAGE}"
)
# Forks under the limits, writes to both folders, and uses the programs that listing the files needs.
_PROBE = "echo > /tmp/probe && echo > probe && chmod u+r probe && find . -name probe"


@dataclass(frozen=True)
class Outcome:
    output: bytes
    status: int
    stopped_by: Literal["time", "output"] | None


class Shell:
    def __init__(self, launch: Launch, settings: SandboxSettings) -> None:
        mark = secrets.token_hex(16)
        self._end = re.compile(rf"{mark} (\d+)\n".encode())
        self._received = bytearray()
        self._open(launch)
        limits = [f"ulimit -v {settings.memory_mb << 10}", "ulimit -c 0"]
        limits += [f"ulimit -u {launch.process_limit}"] if launch.process_limit else []
        self._send(_SUPERVISOR.format(mark=mark, limits=" && ".join(limits)))
        self._await_end()

    def run(self, command: str, seconds: float) -> Outcome:
        """Run a command to its end or to a limit. Nothing that it started is left running."""
        self._received.clear()
        self._send(f"start {shlex.quote(command)}\n")
        deadline = time.monotonic() + seconds
        late = False
        # The margin is for an end mark that has only partly arrived.
        while not self._end.search(self._received) and len(self._received) <= _MOST_OUTPUT_BYTES + 100:
            if late := time.monotonic() > deadline:
                break
            self._send("poll\n")
            self._receive(_POLL_SECONDS)
        self._send("stop\n")
        output, status = self._await_end()
        if len(output) > _MOST_OUTPUT_BYTES:
            return Outcome(output[:_MOST_OUTPUT_BYTES], status, "output")
        return Outcome(output, status, "time" if late else None)

    def close(self) -> None:
        # Unlike closing, this hangs up even if a forked child of ours holds a copy of the socket.
        with contextlib.suppress(OSError):
            self._orders.shutdown(socket.SHUT_RDWR)
        self._orders.close()
        self._selector.close()
        self._output.close()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _open(self, launch: Launch) -> None:
        # Unlike a pipe, a socket cannot be opened through /proc/1/fd.
        self._orders, theirs = socket.socketpair()
        self._orders.settimeout(_PATIENCE_SECONDS)
        reader, writer = os.pipe()
        # Lets a command of any user write to /dev/stdout, and none read from it.
        os.fchmod(writer, 0o222)
        self._output = os.fdopen(reader, "rb", buffering=0)
        try:
            self._process = subprocess.Popen(
                launch.command,
                stdin=theirs.fileno(),
                stdout=writer,
                stderr=writer,
                cwd="/",
                env=launch.environment,
                user=launch.user,
                group=launch.user,
                extra_groups=None if launch.user is None else [],
                pass_fds=launch.descriptors,
                # No terminal for a command to type into, and none whose Ctrl-C would end the sandbox.
                start_new_session=True,
            )
        except OSError as error:
            self._orders.close()
            self._output.close()
            raise BackendError(f"the sandbox did not start: {error}") from error
        finally:
            theirs.close()
            for descriptor in (writer, *launch.descriptors):
                os.close(descriptor)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._output, selectors.EVENT_READ)

    def _send(self, orders: str) -> None:
        if self._output.closed:
            raise BackendError("the sandbox has already ended")
        # If the sandbox has gone, the next read finds out, and has its last words.
        with contextlib.suppress(OSError):
            self._orders.sendall(orders.encode(errors="replace"))

    def _receive(self, seconds: float) -> None:
        if self._selector.select(seconds):
            chunk = self._output.read(1 << 16)
            if not chunk:
                raise self._broken("ended")
            self._received += chunk

    def _await_end(self) -> tuple[bytes, int]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (end := self._end.search(self._received)):
            if time.monotonic() > deadline:
                raise self._broken("stopped answering")
            self._receive(_POLL_SECONDS)
        return bytes(self._received[: end.start()]), int(end[1])

    def _broken(self, how: str) -> BackendError:
        self.close()
        last_words = self._received[-500:].decode(errors="replace").strip()
        return BackendError(f"the sandbox {how}" + (f": {last_words}" if last_words else ""))


@cache
def choose_sandbox(settings: SandboxSettings) -> str:
    """The kind of sandbox to use: the first that really runs a command here."""
    faults = []
    for kind in _candidates(settings):
        try:
            with closing(open_sandbox(kind, settings)) as shell:
                outcome = shell.run(_PROBE, seconds=60)
        except BackendError as error:
            faults.append(f"  {kind}: {error}")
            continue
        if outcome.output.endswith(b"./probe\n"):
            return kind
        faults.append(f"  {kind}: a test command failed: {outcome.output.decode(errors='replace').strip()}")
    heading = "No sandbox works here, and a model's commands never run without one."
    raise UserError("\n".join([heading, *faults, _ADVICE]))


def open_sandbox(kind: str, settings: SandboxSettings) -> Shell:
    name, launcher = _KINDS[kind]
    program = shutil.which(name)
    if program is None:
        raise BackendError(f"'{name}' is not on the PATH")
    return Shell(launcher(str(Path(program).absolute()), settings), settings)


def _candidates(settings: SandboxSettings) -> list[str]:
    if settings.kind != "auto":
        return [settings.kind]
    if settings.image is None:
        return ["bubblewrap", "docker"]
    is_path = settings.image.startswith(("/", ".")) or settings.image.endswith(".sif")
    return ["apptainer" if is_path else "docker"]
