"""`list`, `items` and `init`: what there is to run, and copying it out for editing."""

import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from prefladder import shipped
from prefladder.cli import options
from prefladder.cli.output import print_table


def list_all(checkpoints: options.Checkpoints = None) -> None:
    """List the ladders, panels, studies and item sets."""
    from prefladder import shipped
    from prefladder.config.ladders import read_has_run
    from prefladder.study.catalog import all_ladders, find_study, shipped_studies
    from prefladder.study.items import item_sets

    ladders = all_ladders(checkpoints).values()
    has_run = read_has_run(shipped.CHECKPOINTS)
    # A user's ladder may take a shipped one's name, and only they know whether it has run.
    own = read_has_run(checkpoints) if checkpoints else {}
    has_run |= {name: "" if mark == "no" else mark for name, mark in own.items()}
    for title, has_parents in (("Ladder", True), ("Panel", False)):
        chosen = [each for each in ladders if any(c.parent for c in each.checkpoints) == has_parents]
        if chosen:
            rows = (
                (each.name, ", ".join(each.names), has_run[each.name], each.description) for each in chosen
            )
            print_table([title, "Checkpoints", "Has run", "Description"], rows)
    print_table(
        ["Study", "Description"], ((name, find_study(name).description) for name in shipped_studies())
    )
    print_table(["Item set"], ([name] for name in item_sets()))


def items(
    name: Annotated[str, typer.Argument(metavar="NAME|FILE", help="An item set, or a table of your own.")],
    source: Annotated[Path | None, typer.Option(help="A local copy of gdpval.")] = None,
    column: options.Column = None,
    log: Annotated[
        bool, typer.Option("--log", help="Read FILE as a log: count repeats, and leave out faulty rows.")
    ] = False,
    seed: Annotated[
        int, typer.Option(help="Draws the gdpval tasks or a large log's sample, as a study's seed does.")
    ] = 0,
) -> None:
    """Print items as they are read, as CSV."""
    from prefladder.study.items import load_items
    from prefladder.study.traffic.log import read_log

    columns = options.pairs(column, "--column")
    if log:
        found = read_log(Path(name), columns, seed)
        found.prompts.to_csv(sys.stdout, index=False)
        print(found.summary, file=sys.stderr)
    else:
        table = load_items(name, str(source) if source else None, columns, seed)
        table[["id", "category", "text"]].to_csv(sys.stdout, index=False)


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to put the copies.")]) -> None:
    """Copy the ladders, prompts, studies and Slurm scripts into a folder. Existing files are kept."""
    files = [shipped.CHECKPOINTS]
    for part in (shipped.PROMPTS, shipped.EVAL, shipped.SLURM_SCRIPTS):
        files += [path for path in sorted(part.rglob("*")) if path.is_file()]
    copies = {folder / path.relative_to(shipped.ROOT): path for path in files}
    new = {copy: path for copy, path in copies.items() if not copy.exists()}
    for copy, path in new.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    kept = f", and kept {len(copies) - len(new)} that were there" if len(new) < len(copies) else ""
    print(f"Copied {len(new)} files into {folder}{kept}.")
    starter = folder / shipped.EVAL.name / "starter.yaml"
    print(f"Start a new study from {starter}.")
    print(
        "Pass your copies with --checkpoints and --study. In a study, a bare name means the shipped set, so "
        "give edited items and prompts by path, as in 'prompts: ../prompts/questions'."
    )
