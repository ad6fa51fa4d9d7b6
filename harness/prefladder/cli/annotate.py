"""`annotate`: label a run's items and freeform output, or a file of items."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prefladder.cli import options
from prefladder.errors import UserError

if TYPE_CHECKING:
    from prefladder.models.backends.settings import RunSettings


@options.taking(options.engine_settings)
def annotate(
    settings: "RunSettings",
    target: Annotated[Path, typer.Argument(metavar="DIR|FILE", help="A run folder, or a table of items.")],
    judge: options.Judge = None,
    features: Annotated[
        Path | None, typer.Option(help="For a FILE: a schema of your own.", show_default="the 15 features")
    ] = None,
    column: options.Column = None,
    checkpoints: options.Checkpoints = None,
) -> None:
    """Label a run as its study asks, or print a file of items with their features added."""
    if not target.exists():
        raise UserError(f"There is no run folder or file {target}.")
    if target.is_dir():
        if judge or features or column or checkpoints:
            raise UserError(
                "A run takes its judge and features from its study. Edit that and repeat `prefladder run`, "
                "which keeps every record."
            )
        _annotate_run(target, settings)
        return
    if judge is None:
        raise UserError("Name a judge, as in --judge smollm2-1.7b/instruct.")

    from prefladder.config.features import column_name, read_features
    from prefladder.experiments.pairs.features.labelling import label_features
    from prefladder.runs.judge.labelling import open_judge
    from prefladder.study.items import read_items

    schema = read_features(str(features) if features else None)
    items = read_items(target.resolve(), options.pairs(column, "--column"))
    with open_judge(judge, target.with_name(f"{target.name}.labels"), settings, checkpoints) as opened:
        labels = label_features(opened, schema, list(items["text"]))
    others = [header for header in items.columns if column_name(header) not in schema.names]
    items[others].reset_index(drop=True).join(labels).to_csv(sys.stdout, index=False)


def _annotate_run(folder: Path, settings: "RunSettings") -> None:
    from prefladder.runs.judge.labelling import annotate_run
    from prefladder.runs.store.folder import RunFolder

    if not RunFolder(folder).design().annotates:
        raise UserError(
            f"The study in {folder} has nothing to label. That takes a 'judge', and essays, episodes or "
            "an experiment with 'features'."
        )
    annotate_run(folder, settings)
    print(f"Labelled. `prefladder report {folder}` shows the result.")
