"""Putting a checkpoint's failure into words that say what to try, and keeping its traceback."""

import traceback
from dataclasses import dataclass
from pathlib import Path

from prefladder.atomic import write_text
from prefladder.config.ladders import Checkpoint
from prefladder.errors import BackendError, UserError, is_debugging
from prefladder.models.backends.settings import RunSettings
from prefladder.progress import notice
from prefladder.redaction import without_keys, without_paths
from prefladder.runs.store import activity
from prefladder.study.design import Design


@dataclass(frozen=True)
class Failure:
    """Only text, so that it does not keep a failed model's memory alive as its exception would."""

    cause: str
    # With its notes, among which is vLLM's log. A user's mistake has none.
    traceback: str | None

    @classmethod
    def of(cls, error: Exception, cause: str, design: Design) -> "Failure":
        ladders = filter(None, (design.ladder, design.judge))
        variables = [each.api_key_env for ladder in ladders for each in ladder.checkpoints]
        whole = without_keys("".join(traceback.format_exception(error)), variables)
        if is_debugging():
            notice(whole)
        return cls(without_keys(cause, variables), None if isinstance(error, UserError) else whole)

    def record(self, sign: Path) -> str:
        """Keeps it for `status`, and returns the message."""
        activity.record_failure(sign, self.cause)
        if self.traceback is None:
            return self.cause
        text = without_paths(self.traceback, activity.run_of(sign))
        write_text(activity.traceback_file(sign), text.encode(errors="replace").decode())
        return f"{self.cause}\nTraceback: {activity.traceback_file(sign)}"


def describe(error: Exception) -> str:
    is_ours = isinstance(error, BackendError | UserError)
    return (str(error) if is_ours else f"{type(error).__name__}: {error}").strip()


def explain(error: Exception, settings: RunSettings, checkpoint: Checkpoint) -> str:
    cause = describe(error)
    is_out_of_memory = "out of memory" in cause.lower() or isinstance(error, MemoryError)
    if checkpoint.served or not is_out_of_memory:
        return cause
    options = ["--dtype bfloat16, which halves the weights"] if settings.dtype == "float32" else []
    if not (checkpoint.quantize or settings.quantize):
        options.append("--quantize nf4, which takes about a third of the memory")
    more = 2 * settings.tensor_parallel
    options.append(f"{more} GPUs (with --tensor-parallel {more} on vLLM)")
    return f"{cause} To make it fit, use {'; or '.join(options)}."
