"""`fetch`: download what a run needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from prefladder.cli import options
from prefladder.cli.output import gigabytes, print_table

if TYPE_CHECKING:
    from prefladder.runner.fetch import Weights


def fetch(
    ladder: options.Ladder,
    study: options.Study = "ladder",
    out: options.Out = None,
    checkpoints: options.Checkpoints = None,
    only: options.Only = None,
    engine_option: options.EngineOption = None,
) -> None:
    """Download the weights, tokenizers, data sets and judge of a run, and lock their commits."""
    from prefladder.runner.fetch import download, resolve_names, survey
    from prefladder.runner.freezing import prepare
    from prefladder.store.folder import RunFolder

    # Reading the design downloads its data sets.
    design, out = options.read_design(ladder, study, checkpoints, out)
    deleted = RunFolder(out).deleted(design.ladder)
    chosen = [each for each in design.chosen(only or ()) if each.name not in deleted]
    was_locked = RunFolder(out).locks.exists()
    preparation = prepare(design, out)
    weights = survey(preparation, chosen, options.engine_settings(engine_option=engine_option))
    print_weights(weights)
    download(weights)
    preparation.sources.lock()
    if was_locked:
        resolve_names(design, chosen)
    print(f"Ready to run offline. Commits are locked in {out}.")


def print_weights(weights: Sequence["Weights"]) -> None:
    from prefladder.runner.fetch import cache, free_bytes

    def size(each: "Weights") -> str:
        return "on disk" if each.is_on_disk else "unknown" if each.size is None else gigabytes(each.size)

    rows = ((each.source.name, each.source.commit or "a folder", size(each)) for each in weights)
    print_table(["Weights", "Commit", "Download"], rows, numbers=["Download"])
    known, unknown = sum(each.size or 0 for each in weights), sum(each.size is None for each in weights)
    amounts = [gigabytes(known)] if known or not unknown else []
    amounts += [f"an unknown amount for {unknown} of these"] if unknown else []
    # Flushed, so that a log has it before the download begins.
    print(f"Disk needed: {' and '.join(amounts)}. {cache()} has {gigabytes(free_bytes())} free.", flush=True)
