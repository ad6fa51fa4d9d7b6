"""The `fit` command."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from prefladder.cli import options
from prefladder.errors import UserError, suggest

_COLUMNS = ("first", "second", "first_won", "first_wins", "second_wins")


def fit(
    file: Annotated[
        Path,
        typer.Argument(
            help="Columns first, second, and first_won or first_wins, second_wins. A tie is 0.5 wins each."
        ),
    ],
    penalty: Annotated[float, typer.Option(help="L2 penalty on the scores; 0 is maximum likelihood.")] = 0.1,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    column: options.Column = None,
    exact_names: Annotated[
        bool,
        typer.Option("--exact-names", help="Names that differ only in case or spacing are different items."),
    ] = False,
) -> None:
    """Fit Bradley-Terry scores and a position bias to any table of choices."""
    from prefladder.paper.fit import fit_choices
    from prefladder.tabular import read_table

    table = read_table(file, required=("first", "second"), rename=_headers(column))
    # 'First won' is first_won, unless the file has that too.
    spaced = {name.replace("_", " "): name for name in _COLUMNS if name not in table}
    result = fit_choices(table.rename(columns=spaced), penalty, str(file), exact_names)
    for warning in result.warnings:
        typer.echo(f"Warning: {warning}", err=True)
    items = result.items
    if as_json:
        position = {"position_elo": result.position_elo, "position_se": result.position_se}
        # JSON has no infinity or NaN.
        finite = {key: value if math.isfinite(value) else None for key, value in position.items()}
        typer.echo(json.dumps({"elo": dict(zip(items["item"], items["elo"], strict=True)), **finite}))
        return

    grouped = bool(items["group"].max() > 1)
    lines = [f"{'Elo':>8} {'wins':>8} {'losses':>8}  {'group  ' * grouped}item"]
    for item, elo, wins, losses, group in items.itertuples(index=False):
        name = item if item.isprintable() else repr(item)
        lines.append(f"{elo:z8.1f} {wins:8.10g} {losses:8.10g}  {f'{group:5}  ' * grouped}{name}")
    estimate = f"{result.position_elo:+z.1f} Elo (s.e. {result.position_se:.1f})"
    bias = estimate if math.isfinite(result.position_elo) else "no finite estimate"
    lines += ["", f"Bias towards the first option: {bias}"]
    typer.echo("\n".join(lines))


def _headers(given: list[str] | None) -> dict[str, str]:
    headers = options.pairs(given, "--column")
    for name in headers:
        if name not in _COLUMNS:
            raise UserError(f"--column: '{name}' is not a name that fit reads. {suggest(name, _COLUMNS)}")
    return headers
