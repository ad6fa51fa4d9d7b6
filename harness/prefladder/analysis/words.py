"""Numbers, counts, lists and names, as sentences write them."""

from collections.abc import Collection, Iterable
from math import floor, isfinite, log10
from pathlib import PurePath

from prefladder.runs.store.run import Run
from prefladder.stats.comparison import ROUNDING_ELO

_LONGEST_PROMPT = 40


def amount(value: float, sign: str = "", digits: int = 0) -> str:
    """With more places where these would round to zero, and hide on which side of it a limit lies."""
    if abs(value) >= ROUNDING_ELO and round(value, digits) == 0:
        digits = places_for_figures(value, 1)
    text = f"{value:{sign if round(value, digits) else ''}z,.{digits}f}"
    return text.replace("-", "−").replace("inf", "∞")


def places_for_figures(value: float, figures: int) -> int:
    """The decimal places that show this many significant figures."""
    return max(0, figures - 1 - floor(log10(abs(value)))) if value and isfinite(value) else 0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def ranged(numbers: Collection[int], noun: str) -> str:
    least, most = min(numbers), max(numbers)
    return counted(most, noun) if least == most else f"{least:,} to {counted(most, noun)}"


def listed(names: Iterable[str], link: str = "and") -> str:
    *first, last = list(dict.fromkeys(names)) or ["unknown"]
    return f"{', '.join(first)} {link} {last}" if first else last


def source_name(location: str) -> str:
    """A local path says nothing to a reader, and more than its owner may wish to send."""
    return PurePath(location).name if PurePath(location).is_absolute() else location


def system_words(run: Run, experiment: str) -> str:
    """An experiment's system prompt, in a few words."""
    prompts = {each.name: run.system_of(each) for each in run.study.experiments}
    if not (system := prompts[experiment]):
        return "the default system prompt" if system is None else "an empty system prompt"
    if _start(system) in {_start(other) for other in prompts.values() if other and other != system}:
        return f"the system prompt of {experiment}"
    return f"the system prompt “{_start(system)}”"


def _start(system: str) -> str:
    text = " ".join(system.split())
    return text if len(text) <= _LONGEST_PROMPT else f"{text[:_LONGEST_PROMPT].rsplit(' ', 1)[0]}…"


def category_words(run: Run, experiment: str, name: str, noun: str = "prompts") -> str:
    """A category's items, such as: prompts about “cooking, recipes” (2% of your prompts)."""
    traffic = run.traffic.get(experiment)
    if not (group := traffic and traffic.group(name)):
        return f"“{name}” {noun}"
    if group.share is None:
        return (
            f"{noun} close to “{name}”" if group.origin == "named" else f"{noun} about “{name}” (a follow-up)"
        )
    said = f"“{name}” {noun}" if group.origin == "category" else f"{noun} about “{name}”"
    return f"{said} ({f'{group.share:.0%}' if group.share >= 0.005 else 'under 1%'} of your prompts)"
