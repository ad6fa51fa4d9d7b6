"""The parent's side of the worker process: starting it, talking to it and ending it."""

import functools
import os
import re
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from prefladder.errors import BackendError
from prefladder.models.backends.vllm.options import worker_environment

# Slurm sends these to every process of a job. The parent alone decides what they mean.
PARENTS_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
SHUTDOWN_SECONDS = 20

TOO_LITTLE_MEMORY = re.compile(
    "No available memory for the cache|larger than the available KV cache|Free memory on device"
    "|exceeds available Mamba cache"
)
LOGGED_ERROR = re.compile(r"\b\w+Error: .+")


class Worker:
    """Runs one command at a time. After any error or interruption the process is gone."""

    def __init__(self) -> None:
        scratch = Path(_job_scratch().name)
        self._log = scratch / f"worker-{id(self)}.log"
        self._connection, theirs = Pipe()
        self._awaited = 0
        with theirs, self._log.open("wb") as log, _signals_blocked():
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "prefladder.models.backends.vllm.worker",
                    str(theirs.fileno()),
                    scratch,
                ],
                env=worker_environment(scratch),
                pass_fds=[theirs.fileno()],
                # Never written to: it closes when this process dies, however that happens.
                stdin=subprocess.PIPE,
                stdout=2 if "VLLM_LOGGING_LEVEL" in os.environ else log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._kill = weakref.finalize(self, _kill_group, self._process)

    def call(self, command: str, *arguments: object) -> Any:
        self._send(command, arguments, answers=1)
        return self._receive()

    def stream(self, command: str, requests: Sequence[object]) -> Iterator[Any]:
        self._send(command, (requests,), answers=len(requests))
        for _ in requests:
            yield self._receive()

    def close(self) -> None:
        self._connection.close()
        try:
            if not self._awaited:
                # An idle engine shuts itself down, which frees its ranks' shared memory.
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(SHUTDOWN_SECONDS)
        finally:
            self._kill()

    def _send(self, command: str, arguments: tuple[object, ...], answers: int) -> None:
        if self._connection.closed:
            raise BackendError("The vLLM engine is closed.")
        with self._closing_on_error():
            if self._awaited:
                raise BackendError("The vLLM engine still holds results that were never read.")
            self._awaited = answers
            self._connection.send((command, arguments))

    def _receive(self) -> Any:
        with self._closing_on_error():
            # A dead worker's children can hold its end of the connection open.
            while not self._connection.poll(1):
                if self._process.poll() is not None:
                    raise EOFError
            answer = self._connection.recv()
            if isinstance(answer, BackendError):
                raise self._failure(str(answer))
        self._awaited -= 1
        return answer

    @contextmanager
    def _closing_on_error(self) -> Iterator[None]:
        try:
            try:
                yield
            except (EOFError, OSError):
                raise self._death() from None
        except BaseException as error:
            self._connection.close()
            self._kill()
            if isinstance(error, BackendError) and (log := self._logged()):
                error.add_note(f"The vLLM worker's log:\n{log}")
            raise

    def _failure(self, cause: str) -> BackendError:
        # With several GPUs, a rank's own error reaches only the log.
        logged = LOGGED_ERROR.findall(self._logged())
        if "root cause" in cause and logged:
            cause = logged[-1]
        return BackendError(
            f"vLLM {'ran out of memory' if TOO_LITTLE_MEMORY.search(cause) else 'failed'}: {cause}"
        )

    def _death(self) -> BackendError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._kill()
        status = self._process.returncode
        how = (
            f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        if status == -signal.SIGKILL:
            how += ", as happens when a job exceeds its share of the host's RAM"
        last_lines = "\n".join(self._logged().splitlines()[-8:])
        return BackendError(
            f"The vLLM worker {how}." + (f" Its log ends:\n{last_lines}" if last_lines else "")
        )

    def _logged(self) -> str:
        return self._log.read_text(errors="replace")


@functools.cache
def _job_scratch() -> tempfile.TemporaryDirectory[str]:
    """One folder for all of this process's engines, so that a restart finds its kernels compiled."""
    return tempfile.TemporaryDirectory(prefix="prefladder-vllm-", ignore_cleanup_errors=True)


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A child inherits the mask, so it is deaf from its first instruction, whatever handlers vLLM sets."""
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, PARENTS_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    # Closed only now, or the worker would take it for this process's death.
    process.communicate()
