"""`run`: score what is missing, then compare and report."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prefladder.cli import options
from prefladder.cli.output import stdout
from prefladder.cli.results import Everything

if TYPE_CHECKING:
    from prefladder.models.backends.settings import RunSettings
    from prefladder.tracking import Trackers


@options.taking(options.engine_settings)
def run(
    settings: "RunSettings",
    models: options.Models,
    items: options.Items = None,
    out: options.Out = None,
    column: options.Column = None,
    topics: options.Topics = None,
    no_replies: options.NoReplies = False,
    study: options.Study = None,
    checkpoints: options.Checkpoints = None,
    only: options.Only = None,
    reuse: options.Reuse = None,
    shard: options.ShardText = "0/1",
    everything: Everything = False,
    watch: options.Watch = False,
    quiet_minutes: options.QuietMinutes = None,
    log_to: options.LogTo = None,
    log_prompts: options.LogPrompts = False,
    since: Annotated[float | None, typer.Option(hidden=True, help="When the watch first began.")] = None,
) -> None:
    """Measure the models, print what changed and write the report.

    Example: prefladder run ./sft ./dpo --items traffic.jsonl --out runs/dpo
    """
    # Before the imports, which take seconds.
    since = since or time.time()
    from prefladder.follow_up import run_both_rounds
    from prefladder.tracking import Trackers

    part = options.parse_shard(shard)
    options.check_watching(watch, quiet_minutes, {"--only": only, "--shard": part.count > 1})
    if watch:
        from prefladder.watch import watcher
        from prefladder.watch.order import Order

        prompts = options.prompts(items, column, no_replies, topics)
        asked = models, study, prompts, checkpoints, out, reuse or (), log_to or (), log_prompts
        order = Order(*asked, quiet_minutes, since)
        succeeded = watcher.watch(order, settings, _say, lambda at, trackers: show(at, everything, trackers))
        raise typer.Exit(0 if succeeded else 1)
    given = options.read(models, items, column, no_replies, topics, study, checkpoints, out)
    design, out = given.design, given.out
    with closing(Trackers(out, log_to or (), with_prompts=log_prompts)) as trackers, given.claimed():
        succeeded = run_both_rounds(design, out, settings, only or (), part, reuse or ())
        # Shards run side by side, and none of them has the whole picture.
        if part.count == 1:
            succeeded &= show(out, everything, trackers)
    raise typer.Exit(0 if succeeded else 1)


def _say(line: str) -> None:
    from prefladder.cli.comparison import _printable

    # Flushed, as a log is read while it grows.
    print(_printable(line), flush=True)


def show(out: Path, everything: bool = False, trackers: "Trackers | None" = None) -> bool:
    """Prints the comparison, and writes the report unless it is current.

    Returns False if a step's two sides cannot be compared, as when they gave identical records.
    """
    from prefladder.cli.comparison import print_comparison
    from prefladder.report.summary import Reading
    from prefladder.runs.store.report_stamp import report_is_current

    reading = Reading([out])
    print_comparison(reading.runs[0], stdout(), everything)
    if trackers:
        trackers.log(reading.runs[0])
    if not report_is_current(out):
        from prefladder.report.write import write_report

        write_report(reading, out)
    print(f"Report: {out / 'report.html'}")
    tables = reading.runs[0].tables
    return not any(tables.contrasts.records.incomparable(*step) for step in tables.steps)
