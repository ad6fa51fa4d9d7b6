"""Keeping the libraries' threads within the job's CPUs, and from spinning beside other work."""

import math
import os
from collections.abc import Iterator, MutableMapping
from contextlib import suppress
from pathlib import Path

# Lists what was set here. A job that `submit` queues inherits it all, and has CPUs of its own.
_OURS = "PREFLADDER_THREAD_DEFAULTS"
# GNU OpenMP spins 300,000 times for another thread, on a CPU that the other may be waiting for. A short spin
# still bridges the gap between two operators. LLVM's and Intel's OpenMP take milliseconds, 200 by default.
_WAITS = {"GOMP_SPINCOUNT": "3000", "KMP_BLOCKTIME": "1"}


def set_thread_defaults(environment: MutableMapping[str, str] = os.environ, root: Path = Path("/")) -> None:
    """Call this before NumPy or torch is imported. The user's own variables win."""
    for name, _, value in (each.partition("=") for each in environment.pop(_OURS, "").split()):
        if environment.get(name) == value:
            del environment[name]
    defaults = {} if "OMP_WAIT_POLICY" in environment else dict(_WAITS)
    # With the whole machine, a library's own choice is better: it may leave out hyperthreads.
    if (cpus := min(_limits(environment, root), default=math.inf)) < (os.cpu_count() or 1):
        # torch, BLAS and Arrow read the first, and tokenizers the second.
        defaults |= dict.fromkeys(("OMP_NUM_THREADS", "RAYON_NUM_THREADS"), str(max(1, int(cpus))))
    ours = {name: value for name, value in defaults.items() if name not in environment}
    environment.update(ours | {_OURS: " ".join(map("=".join, ours.items()))})


def _limits(environment: MutableMapping[str, str], root: Path) -> Iterator[float]:
    if hasattr(os, "sched_getaffinity"):
        yield len(os.sched_getaffinity(0))
    if (given := environment.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        yield int(given)
    with suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                # Any group above may have the quota. In a container, only the topmost is there.
                for each in (Path(group), *Path(group).parents):
                    yield _quota(root / "sys/fs/cgroup" / controllers / each.relative_to("/"))


def _quota(group: Path) -> float:
    """In CPUs, from either version of cgroups. No limit is "max" in one and -1 in the other."""
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((group / name).read_text() for name in files).split())
            if quota > 0:
                return quota / period
    return math.inf
