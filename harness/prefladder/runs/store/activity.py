"""Who is working in a run folder, from heartbeat files; and why an attempt failed, from those or its log."""

import os
import re
import signal
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import BaseModel

from prefladder.atomic import write_text
from prefladder.errors import UserError
from prefladder.redaction import located_path, stored_path, without_paths
from prefladder.runs.store.records import UNREADABLE

_TAIL_BYTES = 65_536

TIME_LIMIT = "it reached its time limit. Submit again, with a longer --time or more --shards"
OUT_OF_MEMORY = "it was killed for using more host memory than it asked for. Submit again with a larger --mem"
PREEMPTED = "it was preempted"
NODE_FAILED = "its node failed"
CANCELLED = "it was cancelled"

# In order of precedence. Slurm writes all but the first.
_MARKS = (
    (r"^job: gave up", "it was stopped again after its last allowed requeue. Submit again to carry on"),
    (r"error: .*(oom[-_]kill event|Exceeded job memory limit)", OUT_OF_MEMORY),
    (r"\*\*\* JOB .* DUE TO TIME LIMIT", TIME_LIMIT),
    (r"\*\*\* JOB .* DUE TO PREEMPTION", PREEMPTED),
    (r"\*\*\* JOB .* DUE TO NODE FAILURE", NODE_FAILED),
    (r"\*\*\* JOB .* DUE TO JOB REQUEUE", "it was requeued, and has not started again"),
    (r"\*\*\* JOB .* CANCELLED AT", CANCELLED),
)

# A process on another host has this long between heartbeats. A large model can take minutes to load.
_SILENT_SECONDS = 600


class Activity(BaseModel, frozen=True):
    host: str
    pid: int
    error: str | None = None
    # Only in a batch job.
    log: Path | None = None


@contextmanager
def working(path: Path) -> Iterator[None]:
    """The file stands while the work runs, and afterwards only if `record_failure` writes it again."""
    forget(path)
    _sign(path, None)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def claiming(run: Path, study: str) -> Iterator[None]:
    """Keeps commands with another `study` out of the run folder, without a lock.

    Each command writes its heartbeat file before it looks for others, so at least one of two sees the other.
    """
    new = [each for each in (run, *run.parents) if not each.exists()]
    sign, ended = run / f".running-{study}-{uuid.uuid4().hex[:8]}.json", threading.Event()

    def beat() -> None:
        while not ended.wait(_SILENT_SECONDS / 10):
            renew(sign)

    try:
        # A command that cannot write here can do no harm.
        with suppress(OSError):
            _sign(sign, None)
        threading.Thread(target=beat, daemon=True).start()
        _refuse_rivals(run, study)
        yield
    finally:
        ended.set()
        with suppress(OSError):
            sign.unlink(missing_ok=True)
            # A mistake leaves no folder behind.
            for each in new:
                each.rmdir()


def _refuse_rivals(run: Path, study: str) -> None:
    for path in run.glob(".running-*.json"):
        for touched, other in read_signs(run, path.name):
            # In a container that was started again, another process may have the same number.
            if not _is_alive(other, touched) or _failure(other) or time.time() - touched > _SILENT_SECONDS:
                with suppress(OSError):
                    path.unlink()
            elif study not in path.name:
                raise UserError(
                    f"Another study or ladder is being run into {run}, by process {other.pid} on "
                    f"{other.host}. Give this one its own --out. If that process has ended, delete {path}."
                )


def run_of(sign: Path) -> Path:
    """The run folder that holds a checkpoint's sign, the labelling's or a command's."""
    if sign.name.startswith(".running-"):
        return sign.parent
    return next((each for each in sign.parents if (each / "run.json").exists()), sign.parent)


def renew(path: Path) -> None:
    # A second job on the same shard removes the file when it ends, and touching would leave an empty one.
    with suppress(FileNotFoundError):
        os.utime(path)


def record_failure(path: Path, error: str) -> None:
    _sign(path, error)


def traceback_file(sign: Path) -> Path:
    return sign.with_suffix(".log")


def tracebacks(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.log"))


def forget(sign: Path) -> None:
    """Removes what an earlier attempt left."""
    for path in filter(Path.exists, (sign, traceback_file(sign))):
        path.unlink(missing_ok=True)


def read_signs(folder: Path, pattern: str = "[!.]*.json") -> list[tuple[float, Activity]]:
    """Each shard's file with the time when it was last touched, oldest first."""
    found = []
    for path in folder.glob(pattern):
        with suppress(*UNREADABLE):
            sign = Activity.model_validate_json(path.read_bytes())
            if sign.log:
                stored = str(sign.log) if sign.log.parts[0] in ("/", "~") else f"./{sign.log}"
                sign = sign.model_copy(update={"log": Path(located_path(stored, run_of(path)))})
            found.append((path.stat().st_mtime, sign))
    return sorted(found, key=lambda each: each[0])


def read_activity(folder: Path) -> tuple[str, str] | None:
    """The state and its detail: running if any shard is, or else what became of the latest."""
    signs = read_signs(folder)
    for touched, activity in signs:
        if not _failure(activity) and _is_alive(activity, touched):
            return "running", f"on {activity.host}"
    if not signs:
        return None
    cause = _failure(signs[-1][1])
    return ("failed", cause) if cause else ("incomplete", "its process was killed")


def _sign(path: Path, error: str | None) -> None:
    run, log = run_of(path), own_log()
    activity = Activity(
        host=socket.gethostname(),
        pid=os.getpid(),
        error=error and without_paths(error, run),
        log=log and Path(stored_path(str(log), run)),
    )
    write_text(path, activity.model_dump_json())


def _failure(activity: Activity) -> str | None:
    """A process that is killed outright records nothing, but its job's log does."""
    return activity.error or (ending(activity.log) if activity.log else None)


def _is_alive(activity: Activity, touched: float) -> bool:
    if activity.host != socket.gethostname():
        return time.time() - touched < _SILENT_SECONDS
    try:
        os.kill(activity.pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def own_log() -> Path | None:
    """The file that this process's messages go to, if it is in a batch job."""
    log = Path(os.path.realpath("/proc/self/fd/2"))
    return log if "SLURM_JOB_ID" in os.environ and log.is_file() else None


def ending(log: Path) -> str | None:
    """Why the latest attempt stopped: "" if it succeeded, and None if the log does not say."""
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return read_ending(file.read().decode(errors="replace"))
    except OSError:
        return None


def read_ending(text: str) -> str | None:
    attempt = re.split(r"^job: started .*", text, flags=re.MULTILINE)[-1]
    exited = re.search(r"^job: exit status (\d{1,3})$", attempt, re.MULTILINE)
    status = int(exited[1]) if exited else None
    if status == 0:
        return ""
    for mark, cause in _MARKS:
        if re.search(mark, attempt, re.MULTILINE):
            return cause
    if not exited or status is None:
        return None
    if status == 128 + signal.SIGKILL:
        return "its process was killed by SIGKILL, often for lack of host memory. Try a larger --mem"
    said = attempt[: exited.start()].strip()
    if error := re.search(r"^Error: (.*)", said, re.MULTILINE | re.DOTALL):
        return _printable(error[1])
    last_line = _printable(said.rpartition("\n")[2])
    return f"it exited with status {status}" + (f", after: {last_line}" if last_line else "")


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)[:600].strip()
