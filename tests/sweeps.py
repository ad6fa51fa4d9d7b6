"""A simulated sweep as it stood earlier."""

from dataclasses import replace


def so_far(run, steps, unfinished=()):
    """With its first checkpoint and this many steps, of which those `unfinished` have half their records."""
    ladder = run.ladder.model_copy(update={"checkpoints": run.ladder.checkpoints[: 1 + steps]})
    records, progress = (each[each["checkpoint"].isin(ladder.names)] for each in (run.records, run.progress))
    is_lost = records["checkpoint"].isin(unfinished) & (records["role"] == "item") & (records.index % 2 == 0)
    progress = progress.assign(
        state=progress["state"].mask(progress["checkpoint"].isin(unfinished), "running")
    )
    return replace(run, ladder=ladder, records=records[~is_lost].reset_index(drop=True), progress=progress)
