"""`compare`, `report` and `export`: reading a run folder."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from prefladder.cli import options
from prefladder.cli.output import stdout
from prefladder.errors import UserError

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
) -> None:
    """Print what changed at each stage."""
    from prefladder.analysis.tables import Tables
    from prefladder.cli.comparison import print_comparison
    from prefladder.report.summary import Summary
    from prefladder.store.reader import open_run

    run = open_run(folder)
    steps = None
    if first is not None:
        if second in (None, first):
            raise UserError(
                f"Name two different checkpoints to compare, from: {', '.join(run.ladder.names)}."
            )
        steps = [(run.ladder.checkpoint(first).name, run.ladder.checkpoint(second or "").name)]
    print_comparison(Summary(Tables(run, steps=steps, min_effect=min_effect)), stdout(), everything)


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="One or more run folders.")],
    out: Annotated[Path | None, typer.Option(help="Where to write.", show_default="the first DIR")] = None,
    min_effect: MinEffect = None,
) -> None:
    """Write report.html, with figures/ and tables/."""
    from prefladder.report.reading import Reading
    from prefladder.report.write import write_report

    print(write_report(Reading(folders, min_effect), out or folders[0]))


def export(
    folder: options.Folder,
    table: Annotated[
        str, typer.Option(help="findings, scores, changes, records, diagnostics, items and more.")
    ] = "scores",
) -> None:
    """Print a table as tidy CSV. Text is exactly as it was written."""
    from prefladder.progress import notice
    from prefladder.results import Results

    results = Results(folder)
    results.write_csv(table, sys.stdout)
    if not results.complete:
        notice(f"Warning: this run is not finished. See `prefladder status {folder}`.")
