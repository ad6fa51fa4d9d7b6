"""The Python API: what the commands do, from a notebook. `prefladder` exports it."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from prefladder.config.files import validate
from prefladder.config.ladders import Quantization
from prefladder.follow_up import run_both_rounds
from prefladder.models.backends.settings import Dtype, RunSettings
from prefladder.results import Results, comparison
from prefladder.runs import invocation
from prefladder.runs.requests import Shard
from prefladder.runs.store.reader import open_run
from prefladder.side_effects import as_found
from prefladder.study import items as item_sets
from prefladder.tracking import Trackers


@as_found()
def run(
    ladder: str | Path | Mapping[str, Any] | Sequence[str | Path],
    study: str | Path | Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    *,
    items: str | Path | pd.DataFrame | None = None,
    columns: Mapping[str, str] | None = None,
    topics: int | bool | None = None,
    replies: bool = True,
    checkpoints: str | Path | None = None,
    only: Sequence[str] = (),
    reuse: str | Path | Sequence[str | Path] = (),
    log_to: str | Sequence[str] = (),
    log_prompts: bool = False,
    backend: str = "auto",
    dtype: Dtype = "auto",
    quantize: Quantization | None = None,
    tensor_parallel: int = 1,
    engine_options: Mapping[str, Any] | None = None,
    concurrency: int = 16,
    deadline: float = 900,
    max_cost: float | None = None,
) -> Results:
    """Runs what `out` is missing, and leaves the caller's random state and settings as they were.

    `ladder` is a list of models in the order of training; or a name, a file with one ladder, or a dict with
    a ladder's keys. `items` is a file, a frame or a shipped set of prompts. In its place, `study` is a
    shipped name, a file, or a dict with a study file's keys, in which `items` may be a frame. `reuse` names
    run folders to copy records from, and `log_to` the trackers to log each step to.

    Bad input raises UserError. A checkpoint that fails does not: see `Results.complete`.
    """
    prompts = invocation.Prompts(items, columns or {}, replies, topics)
    given = invocation.read(
        ladder, study, prompts, Path(checkpoints) if checkpoints else None, Path(out) if out else None
    )
    local = {"backend": backend, "dtype": dtype, "quantize": quantize, "tensor_parallel": tensor_parallel}
    served = {"concurrency": concurrency, "deadline": deadline, "max_cost": max_cost}
    settings = validate(
        local | served | {"engine_options": engine_options or {}}, RunSettings, "run()", Path.cwd()
    )
    design, folder = given.design, given.out
    others = [Path(each) for each in ([reuse] if isinstance(reuse, str | Path) else reuse)]
    trackers = Trackers(folder, [log_to] if isinstance(log_to, str) else log_to, with_prompts=log_prompts)
    with closing(trackers), given.claimed():
        run_both_rounds(design, folder, settings, [only] if isinstance(only, str) else only, Shard(), others)
        if log_to:
            trackers.log(comparison(open_run(folder), None, None, None))
        return Results(folder)


@as_found()
def load_items(
    name: str | Path,
    *,
    source: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """A shipped item set, `gdpval` or a table, as it is read: `id, category, text` and further columns."""
    return item_sets.load_items(str(name), str(source) if source else None, columns or {}, seed)


@as_found()
def write_report(
    *folders: str | Path, out: str | Path | None = None, min_effect: float | None = None
) -> Path:
    """Writes report.html, figures/ and tables/ into `out`, or the first folder. Returns the page's path."""
    from prefladder.report.summary import Reading
    from prefladder.report.write import write_report

    return write_report(Reading([Path(folder) for folder in folders], min_effect), Path(out or folders[0]))
