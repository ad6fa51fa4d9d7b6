"""The `prefladder` command: its subcommands, and how errors and signals end it."""

import atexit
import gc
import inspect
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import FrameType
from typing import Annotated, Any

import typer

from prefladder.cli import annotate, catalog, check_gpu, corpus, fit, plan, power, results, run, submit
from prefladder.cli.threads import set_thread_defaults
from prefladder.errors import DEBUG_VARIABLE, BackendError, UserError, is_debugging
from prefladder.redaction import without_keys

# Ctrl-C, a kill or preemption, Slurm's warning of the time limit, and a connection that dropped.
_NAMES = "SIGINT", "SIGTERM", "SIGUSR1", "SIGHUP"


class Stopped(BaseException):
    """Unwinds like KeyboardInterrupt, so that finished records are written and engines released."""

    is_handled = False

    def __del__(self) -> None:
        """Raised inside an import or a finaliser, it can be dropped there. Then the signal comes again."""
        if not self.is_handled:
            stop_on_signals()
            again = threading.Timer(0.05, os.kill, (os.getpid(), self.args[0]))
            again.daemon = True
            again.start()


def stop_on_signals() -> None:
    numbers = {name: getattr(signal, name) for name in _NAMES if hasattr(signal, name)}
    if "SIGHUP" in numbers and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        # Under nohup, which asks to go on.
        del numbers["SIGHUP"]
    terminals = [stream for stream in (1, 2) if os.isatty(stream)]

    def stop(number: int, _: FrameType | None) -> None:
        # A second signal must not cut short the last write.
        for each in numbers.values():
            signal.signal(each, signal.SIG_IGN)
        # Nor must an error from writing to a terminal that has gone.
        for stream in terminals:
            if not os.isatty(stream):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        sys.unraisablehook = _unless_stopped
        raise Stopped(number)

    for each in numbers.values():
        signal.signal(each, stop)


def _unless_stopped(dropped: "sys.UnraisableHookArgs") -> None:
    """Python prints a traceback for what a finaliser raises."""
    if not isinstance(dropped.exc_value, Stopped):
        sys.__unraisablehook__(dropped)


Debug = Annotated[bool, typer.Option("--debug", help="Print the traceback of any failure.")]


def set_debug(debug: Debug = False) -> None:
    if debug:
        # In the environment, where the jobs that `submit` queues find it too.
        os.environ[DEBUG_VARIABLE] = "1"


def with_debug(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def debuggable(*, debug: bool, **options: Any) -> None:
        set_debug(debug)
        command(**options)

    signature = inspect.signature(command)
    option = inspect.Parameter("debug", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=Debug)
    parameters = [*signature.parameters.values(), option]
    debuggable.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    debuggable.__annotations__ = command.__annotations__ | {"debug": Debug}
    return debuggable


app = typer.Typer(
    help="Find what a fine-tune changed: which prompts the model prefers, refuses or answers at length.\n\n"
    "Example: prefladder run ./sft ./dpo --items traffic.jsonl --out runs/dpo",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables could show a key.
    pretty_exceptions_enable=False,
)
app.callback()(set_debug)
_PAPER = "Tools for the paper's experiments"
# In the order of --help.
_PANELS: dict[str, list[Callable[..., None]]] = {
    "Compare models": [run.run, plan.plan, results.compare, results.report, results.export],
    "Grow a run": [power.power, power.extend],
    "On a cluster": [submit.submit, results.status, submit.fetch, submit.resume, check_gpu.check_gpu],
    "Set up a study": [catalog.list_all, catalog.items, catalog.init, annotate.annotate],
    _PAPER: [fit.fit],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command("list" if command is catalog.list_all else None, rich_help_panel=panel)(
            with_debug(command)
        )
app.add_typer(corpus.app, name="corpus", rich_help_panel=_PAPER)

# Trials and figures are many small objects with few cycles, which Python's default would scan over and over.
GC_THRESHOLD = 100_000


def main() -> None:
    set_thread_defaults()
    # Batch jobs often have an ASCII locale, and a table is UTF-8 wherever it is printed.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    gc.set_threshold(GC_THRESHOLD)
    # Python would otherwise search them all for cycles as it exits.
    atexit.register(gc.freeze)
    stop_on_signals()
    if cache := os.environ.get("HF_HOME"):
        # So that one setting moves every cache out of a small home folder.
        os.environ.setdefault("MPLCONFIGDIR", str(Path(cache).expanduser() / "prefladder" / "matplotlib"))
    try:
        app()
    except UserError as error:
        _exit(2, f"Error: {error}")
    except BackendError as error:
        _exit(1, f"Error: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _exit(2, f"Error: {where}{error.strerror or error}. Finished records are kept.")
    except Stopped as stopped:
        stopped.is_handled = True
        _exit(128 + stopped.args[0], "Stopped. Finished records are kept, and the same command carries on.")
    except Exception:
        # Not left to Python, which would print any key that a library put in its message.
        print(without_keys(traceback.format_exc()), end="", file=sys.stderr)
        sys.exit(1)


def _exit(status: int, message: str) -> None:
    if is_debugging():
        print(without_keys(traceback.format_exc()), end="", file=sys.stderr)
    print(message, file=sys.stderr)
    sys.exit(status)
