"""What a job asks Slurm for.

sbatch refuses two ways of asking for one resource, such as --mem and --mem-per-cpu, and no option can
take back a script's #SBATCH line. So a script is queued without those lines, and each resource is asked for
once, on the command line.
"""

import argparse
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

# An option's long name, and then any short one.
Names = tuple[str, ...]
# By long name. An option that has no value has None.
Values = Mapping[str, str | None]

_WAYS: dict[str, tuple[Names, ...]] = {
    "GPUs": (("--gpus", "-G"), ("--gpus-per-node",), ("--gpus-per-task",), ("--gpus-per-socket",)),
    "CPUs": (("--cpus-per-task", "-c"), ("--cpus-per-gpu",)),
    "memory": (("--mem",), ("--mem-per-cpu",), ("--mem-per-gpu",)),
    "time": (("--time", "-t"),),
}
# These hold a list, whose entries may be for different resources.
_LISTS = ("--gres", "--tres-per-task")
_ENTRIES = {"GPUs": r"(gres[:/])?gpu\b|none$", "CPUs": r"cpu\b"}
_ALL = (*(names for ways in _WAYS.values() for names in ways), *((name,) for name in _LISTS))
_RESOURCE_OF = {names[0]: resource for resource, ways in _WAYS.items() for names in ways}

# sbatch takes these defaults from the user's shell.
VARIABLES = {
    "SBATCH_GRES": "--gres",
    "SBATCH_TRES_PER_TASK": "--tres-per-task",
    "SBATCH_GPUS": "--gpus",
    "SBATCH_GPUS_PER_NODE": "--gpus-per-node",
    "SBATCH_GPUS_PER_TASK": "--gpus-per-task",
    "SBATCH_GPUS_PER_SOCKET": "--gpus-per-socket",
    "SBATCH_CPUS_PER_GPU": "--cpus-per-gpu",
    "SBATCH_MEM_PER_NODE": "--mem",
    "SBATCH_MEM_PER_CPU": "--mem-per-cpu",
    "SBATCH_MEM_PER_GPU": "--mem-per-gpu",
    "SBATCH_TIMELIMIT": "--time",
}

_TASKS = (("--ntasks", "-n"), ("--ntasks-per-node",), ("--ntasks-per-gpu",), ("--gpus", "-G"))
# A way of asking for GPUs, what it needs, and the options that make that needless.
_NEEDS: tuple[tuple[str, str, tuple[Names, ...]], ...] = (
    ("--gpus-per-task", "--ntasks=1", _TASKS),
    ("--gpus-per-socket", "--sockets-per-node=1", (("--sockets-per-node",), ("--extra-node-info", "-B"))),
    # Otherwise Slurm may spread them over nodes, and the job runs on only one.
    ("--gpus", "--nodes=1", (("--nodes", "-N"),)),
)


def take(options: Sequence[str], wanted: Sequence[Names]) -> tuple[Values, list[str]]:
    """The last value of each wanted option, and the other words.

    A prefix counts as an abbreviation, so whoever wants --mem-per-cpu must want --mem too.
    """
    parser = argparse.ArgumentParser(prog="sbatch", usage=argparse.SUPPRESS, add_help=False)
    for names in wanted:
        parser.add_argument(*names, dest=names[0], nargs="?", default=argparse.SUPPRESS)
    values, rest = parser.parse_known_args(options)
    return vars(values), rest


def given(options: Sequence[str], wanted: Sequence[Names]) -> Values:
    return take(options, wanted)[0]


def spelled(values: Values) -> list[str]:
    return [name if value is None else f"{name}={value}" for name, value in values.items()]


def split_script(script: Path) -> tuple[list[str], str]:
    """The resources that a script asks for, and its text without them."""
    asked, kept = [], []
    for line in script.read_text().splitlines(keepends=True):
        if line.startswith("#SBATCH ") and given(line.split()[1:], _ALL):
            asked += line.split()[1:]
        else:
            kept.append(line)
    return asked, "".join(kept)


def from_the_shell(gpus: bool) -> list[str]:
    return [
        f"{option}={value}"
        for variable, option in VARIABLES.items()
        if (value := os.environ.get(variable)) and (gpus or not re.search("gpu|res", option))
    ]


def merged(*layers: Sequence[str]) -> list[str]:
    """All the options. A layer's request for a resource replaces the earlier layers', however made."""
    options: list[str] = []
    for layer in layers:
        earlier, others = take(options, _ALL)
        replaced = set(requested(layer))
        kept = {
            name: ",".join(entries)
            for name, value in earlier.items()
            if (entries := [each for each in _entries(name, value) if _resource(name, each) not in replaced])
        }
        options = [*spelled(kept), *others, *layer]
    asked = given(options, _ALL)
    return [*(need for way, need, met_by in _NEEDS if way in asked and not given(options, met_by)), *options]


def requested(options: Sequence[str]) -> dict[str, Values]:
    """By resource, the options that ask for it."""
    found: dict[str, Values] = {}
    for name, value in given(options, _ALL).items():
        for resource in filter(None, (_resource(name, each) for each in _entries(name, value))):
            found[resource] = {**found.get(resource, {}), name: value}
    return found


def has_gpus(options: Sequence[str]) -> bool:
    counts = requested(options).get("GPUs", {}).values()
    return any(not re.fullmatch(r"none|(.*[:=])?0", each or "") for each in counts)


def summary(options: Sequence[str]) -> str:
    asked = {resource: " ".join(spelled(values)) for resource, values in requested(options).items()}
    if not has_gpus(options):
        asked["GPUs"] = "none"
    return "; ".join(f"{resource}: {asked[resource]}" for resource in _WAYS)


def _entries(name: str, value: str | None) -> list[str]:
    return (value or "").split(",") if name in _LISTS else [value or ""]


def _resource(name: str, entry: str) -> str | None:
    if name in _LISTS:
        return next((resource for resource, pattern in _ENTRIES.items() if re.match(pattern, entry)), None)
    return _RESOURCE_OF[name]
