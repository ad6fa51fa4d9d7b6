"""Keeping each tracker level with the run's journals, in the background."""

import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from prefladder.errors import UserError, suggest
from prefladder.progress import notice
from prefladder.redaction import without_keys
from prefladder.tracking.journal import Journal

if TYPE_CHECKING:
    from prefladder.report.summary import Summary

NAMES = ("tensorboard", "wandb", "mlflow")
# A last resort: the libraries give up on a server sooner, and making a local MLflow store can take minutes.
PATIENCE_SECONDS = 300
# The user's own settings win over these. By default both libraries report on their use to their makers.
_DEFAULTS = {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
_DEFAULTS |= {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}
# A trainer that starts the command passes these on, and they name its own run.
_TRAINERS = {"WANDB_SERVICE", "WANDB_RUN_ID", "WANDB_RESUME", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH"}


class Trackers:
    """Each library runs in a process of its own, which is ended if it hangs, and sees only the journals."""

    def __init__(self, out: str | Path, names: Sequence[str], with_prompts: bool = False) -> None:
        for name in names:
            if name not in NAMES:
                raise UserError(f"log-to: there is no tracker '{name}'. {suggest(name, NAMES)}")
            # A folder called wandb is found too, but has no origin.
            if not ((found := find_spec(name)) and found.origin):
                raise UserError(f"log-to: {name} is not installed. Run: pip install 'prefladder[{name}]'")
        self._out, self._with_prompts = Path(out).resolve(), with_prompts
        self._senders = {name: ThreadPoolExecutor(1) for name in names}
        self._queued: dict[str, Future[None]] = {}
        self._delivered: dict[str, list[Journal]] = {}

    def log(self, summary: "Summary") -> None:
        """Returns without waiting for any tracker. One that fails is named, and is tried again next time."""
        from prefladder.tracking.series import update_journals

        if not self._senders:
            return
        try:
            journals = update_journals(self._out, summary, self._with_prompts)
        except OSError as error:
            notice(f"Nothing was logged, since its journal could not be written: {error}")
            return
        for name, sender in self._senders.items():
            if name in self._queued:
                self._queued[name].cancel()
            self._queued[name] = sender.submit(self._send, name, journals)

    def close(self) -> None:
        """Waits for what is being sent."""
        for sender in self._senders.values():
            sender.shutdown()

    def _send(self, name: str, journals: list[Journal]) -> None:
        if self._delivered.get(name, []) == journals:
            return
        try:
            self._in_a_process(name, journals)
            self._delivered[name] = journals
        except (OSError, subprocess.TimeoutExpired) as error:
            why = error if isinstance(error, OSError) else f"no answer in {PATIENCE_SECONDS} s"
            notice(f"Could not log to {name} ({without_keys(str(why))}). What it lacks is logged next time.")

    def _in_a_process(self, name: str, journals: list[Journal]) -> None:
        environment = _DEFAULTS | {key: value for key, value in os.environ.items() if key not in _TRAINERS}
        # A file and not a pipe, which a library's own helper process could hold open.
        with TemporaryFile() as said:
            ended = subprocess.run(
                [sys.executable, "-P", "-m", "prefladder.tracking.send", name, str(self._out)],
                input="\n".join(each.model_dump_json() for each in journals).encode(),
                stdout=said,
                stderr=subprocess.DEVNULL,
                env=environment,
                timeout=PATIENCE_SECONDS,
            )
            said.seek(0)
            lines = said.read().decode(errors="replace").strip().splitlines()
        if ended.returncode:
            raise OSError(lines[-1] if lines else f"exit status {ended.returncode}")
