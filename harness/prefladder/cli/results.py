"""`status`, `compare`, `report` and `export`: reading a run folder."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prefladder.cli import options, tables
from prefladder.cli.output import print_table, stdout

if TYPE_CHECKING:
    from prefladder.results import Results

Everything = Annotated[bool, typer.Option("--all", help="Print every score, change and warning too.")]
MinEffect = Annotated[
    float | None,
    typer.Option(metavar="ELO", help="The smallest effect that is a finding.", show_default="the study's"),
]


def compare(
    folder: options.Folder,
    first: Annotated[str | None, typer.Argument(metavar="[FROM]", help="Compare this checkpoint…")] = None,
    second: Annotated[
        str | None, typer.Argument(metavar="[TO]", help="…with this one, and no others.")
    ] = None,
    everything: Everything = False,
    min_effect: MinEffect = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings table as JSON.")] = False,
) -> None:
    """Print what changed at each stage."""
    from prefladder import results
    from prefladder.cli.comparison import print_comparison
    from prefladder.runs.store.reader import open_run

    if as_json:
        opened = results.Results(folder)
        print(results.as_json(opened.compare(first, second, min_effect=min_effect)))
        _warn_if_unfinished(opened)
    else:
        print_comparison(
            results.comparison(open_run(folder), first, second, min_effect), stdout(), everything
        )


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="One or more run folders.")],
    out: Annotated[Path | None, typer.Option(help="Where to write.", show_default="the first DIR")] = None,
    min_effect: MinEffect = None,
    log_to: options.LogTo = None,
    log_prompts: options.LogPrompts = False,
) -> None:
    """Write report.html, with figures/ and tables/."""
    from prefladder.report.summary import Reading
    from prefladder.report.write import write_report
    from prefladder.tracking import Trackers

    reading = Reading(folders, min_effect)
    for summary in reading.runs if log_to or log_prompts else ():
        with closing(Trackers(summary.run.folder, log_to or (), with_prompts=log_prompts)) as trackers:
            trackers.log(summary)
    print(write_report(reading, out or folders[0]))


def export(
    folder: options.Folder,
    table: Annotated[str, typer.Option(help=f"One of: {', '.join(tables.NAMES)}.")] = "scores",
) -> None:
    """Print a table as tidy CSV. Text is exactly as it was written."""
    from prefladder.results import Results

    results = Results(folder)
    results.write_csv(table, sys.stdout)
    _warn_if_unfinished(results)


def _warn_if_unfinished(results: "Results") -> None:
    from prefladder.progress import notice

    if not results.complete:
        notice(f"Warning: this run is not finished. See `prefladder status {results.folder}`.")


def status(folder: options.Folder) -> None:
    """Show what is done, queued, running or failed, and why. Exits 1 unless everything is done."""
    from prefladder.runs.slurm.status import read_status
    from prefladder.runs.store.activity import tracebacks
    from prefladder.runs.store.folder import RunFolder

    found = read_status(folder)
    progress = found.progress
    rows = progress[["checkpoint", "state", "done", "total", "detail"]].itertuples(index=False)
    print_table(["Checkpoint", "State", "Done", "Trials", "Detail"], rows, numbers=["Done", "Trials"])
    # Outside the table, which would fold a path.
    for name, log in zip(progress["checkpoint"], progress["log"], strict=True):
        if log:
            print(f"Log of {name}: {log}")
    for name in progress.loc[progress["state"] != "done", "checkpoint"]:
        for file in tracebacks(RunFolder(folder).activity(name)):
            print(f"Traceback of {name}: {file}")
    is_labelled = _print_labelling(folder)
    for sequel, outcome in found.sequels.items():
        print(f"The {sequel} job: {outcome.state}; {outcome.detail}")
        if outcome.log:
            print(f"Log of the {sequel} job: {outcome.log}")
    raise typer.Exit(0 if (progress["state"] == "done").all() and is_labelled and not found.sequels else 1)


def _print_labelling(path: Path) -> bool:
    """Says what is left of it, and returns whether it is done."""
    from prefladder.runs.judge.labeller import unlabelled
    from prefladder.runs.store import activity
    from prefladder.runs.store.folder import RunFolder
    from prefladder.runs.store.reader import open_run

    folder = RunFolder(path)
    if not (left := folder.design().annotates and unlabelled(open_run(path))):
        return True
    print(f"Not labelled yet: {', '.join(left)}. `prefladder annotate {path}` does that.")
    for _, sign in activity.read_signs(folder.labelling.parent):
        print(f"Labelling failed: {sign.error}")
    for file in activity.tracebacks(folder.labelling.parent):
        print(f"Traceback of the labelling: {file}")
    return False
