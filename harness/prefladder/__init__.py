"""Measure which tasks a language model prefers, and at which training stage each preference appears."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from prefladder.api import load_items, run, write_report
    from prefladder.errors import UserError
    from prefladder.models.prompting.replies import parse_choice
    from prefladder.results import Results
    from prefladder.watch.callback import TrainerCallback

__all__ = ["Results", "TrainerCallback", "UserError", "load_items", "parse_choice", "run", "write_report"]

_HOMES = {
    "Results": "results",
    "TrainerCallback": "watch.callback",
    "UserError": "errors",
    "parse_choice": "models.prompting.replies",
}


def __getattr__(name: str) -> Any:
    # On first use, so that the command line starts without pandas.
    if name not in __all__:
        raise AttributeError(f"module 'prefladder' has no attribute '{name}'")
    return getattr(import_module(f"prefladder.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
