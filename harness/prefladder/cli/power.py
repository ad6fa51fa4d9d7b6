"""`power` and `extend`: how large a pilot has to become, and making it so."""

import json
import shlex
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from prefladder.cli import options
from prefladder.cli.output import print_table, stdout
from prefladder.cli.results import MinEffect
from prefladder.cli.run import show
from prefladder.errors import UserError

if TYPE_CHECKING:
    from prefladder.analysis.power import Forecast
    from prefladder.models.backends.settings import RunSettings

Blocks = Annotated[
    int | None,
    typer.Option("--items", "--blocks", metavar="N", help="Items a category.", show_default="the run's"),
]
Wordings = Annotated[int | None, typer.Option(metavar="K", help="Wordings.", show_default="the run's")]
Experiment = Annotated[str | None, typer.Option(metavar="NAME", help="Only this experiment.")]

_COLUMNS = {
    "half_width": "Interval",
    "smallest_found": "Smallest found",
}


def power(
    folder: options.Folder,
    blocks: Blocks = None,
    wordings: Wordings = None,
    effect: Annotated[
        float | None, typer.Option(metavar="ELO", help="Propose the cheapest size that finds this.")
    ] = None,
    experiment: Experiment = None,
    min_effect: MinEffect = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a list, with a row for each step.")] = False,
) -> None:
    """Say from a pilot what a larger run would find, and how long it would take."""
    from prefladder.analysis.power import forecasts
    from prefladder.analysis.tables import Tables
    from prefladder.runs.store.reader import open_run
    from prefladder.stats.power import POWER

    tables = Tables(open_run(folder), min_effect=min_effect)
    found = forecasts(tables, blocks, wordings, effect, experiment)
    if as_json:
        print(json.dumps([row for each in found for row in each.rows()], indent=1))
        return
    for each in found:
        _print_forecast(each)
    planned = [each.sizing.experiment for each in found]
    if not experiment and (
        rest := [each.name for each in tables.run.study.experiments if each not in planned]
    ):
        _say(f"Not planned, for want of a step or of items: {', '.join(rest)}.")
    has_steps = any(target.parent for pilot in found[0].sizing.pilots for target in pilot.targets)
    _say(
        f"The interval is 95%, on average over categories. The smallest found is the true "
        f"{'change' if has_steps else 'score'} of one category that is a finding in {POWER:.0%} of runs: "
        f"significant after Holm's correction, and at least {tables.run.study.min_effect:g} Elo."
    )


@options.taking(options.engine_settings)
def extend(
    settings: "RunSettings",
    folder: options.Folder,
    blocks: Blocks = None,
    wordings: Wordings = None,
    experiment: Experiment = None,
    topic: Annotated[
        list[str] | None, typer.Option(metavar="WORDS", help="Test the log's prompts near these. Repeatable.")
    ] = None,
    follow_up: Annotated[
        bool, typer.Option("--follow-up", help="Do the follow-up round of a run that was made in parts.")
    ] = False,
) -> None:
    """Add items, wordings or a topic to the run in DIR, and run only the new trials, on the same engine."""
    from prefladder.follow_up import run_both_rounds
    from prefladder.runs import workflow
    from prefladder.runs.freezing import claim
    from prefladder.runs.requests import Shard

    if not (blocks or wordings or topic or follow_up):
        raise UserError(
            "Give --items or --wordings, as a count, or --topic. `prefladder power` advises on sizes."
        )
    if follow_up:
        workflow.require_first_round(folder)
    design = workflow.extension(folder, blocks, wordings, experiment, topic or ())
    with claim(design, folder):
        succeeded = run_both_rounds(design, folder, workflow.as_before(folder, settings), (), Shard())
        succeeded &= show(folder)
    raise typer.Exit(0 if succeeded else 1)


def _print_forecast(forecast: "Forecast") -> None:
    from prefladder.analysis.words import amount

    for line in _heading(forecast):
        _say(line)
    print()
    sizing, rows = forecast.sizing, list(forecast.rows())
    digits = sizing.pilots[0].measure.unit.digits
    columns = [name for name in _COLUMNS if name == "half_width" or any(row[name] for row in rows)]
    cells = []
    notes: dict[str, list[str]] = {}
    for row in rows:
        step = f"{row['parent']} → {row['child']}" if row["parent"] else row["child"]
        shown_as = row["format"]
        unit = " Elo" * (row["unit"] == "Elo")
        figures = [
            "–" if row[name] is None else f"{sign}{amount(row[name], '', digits)}{unit}"
            for name, sign in zip(columns, ("±", ""), strict=False)
        ]
        cells.append([shown_as, step, *figures])
        notes.setdefault(row["note"], []).append(f"{shown_as}, {step}")
    headers = [_COLUMNS[name] for name in columns]
    print_table(["Format", "Step" if rows[0]["parent"] else "Checkpoint", *headers], cells, headers)
    said = [
        note if len(places) == len(rows) else f"{'; '.join(places)}: {note}"
        for note, places in notes.items()
        if note
    ]
    for line in [*said, *forecast.notes]:
        _say(line)
        print()
    if sizing.can_extend_to(size := forecast.advised):
        words = "prefladder", "extend", str(sizing.run.folder), *sizing.options(size)
        print(f"To run it:\n  {shlex.join(words)}\n")


def _heading(forecast: "Forecast") -> Iterator[str]:
    from prefladder.analysis.power import in_words

    sizing, size = forecast.sizing, forecast.size
    pilot = "as it was run" if size == sizing.size else f"from a pilot of {in_words(sizing.size)}"
    yield f"{sizing.experiment.name}: {in_words(size)}, {pilot}"
    if forecast.reaches:
        is_enough = "The pilot is already large enough to find" if size == sizing.size else None
        cheapest = f"This is the cheapest {'extension' if sizing.grows_to(size) else 'size'} that finds"
        yield f"{is_enough or cheapest} {forecast.effect:g} Elo."
    prompts, seconds = sizing.prompts(size), sizing.seconds(size)
    time = (
        f"about {_duration(seconds)} at the pilot's rate"
        if seconds
        else "the pilot's rate is not recorded, but `plan` estimates the time"
    )
    yield f"{prompts:,} prompts; {time}."
    if sizing.grows_to(size):
        rest = f": about {_duration(seconds - (sizing.seconds(sizing.size) or 0))}" if seconds else ""
        yield f"That is {prompts - sizing.prompts(sizing.size):,} more than the pilot has{rest}."


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def _say(text: str) -> None:
    console = stdout()
    console.print(textwrap.fill(text, min(console.width, 110), break_on_hyphens=False), soft_wrap=True)
