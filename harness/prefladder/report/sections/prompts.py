"""What the models saw and wrote, exactly."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from prefladder.analysis.columns import where
from prefladder.analysis.items import ItemMeasure
from prefladder.analysis.steps import within_sweeps
from prefladder.config.ladders import Ladder
from prefladder.report.parts import Section, Table, Verbatim
from prefladder.report.sentences import Finding
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed, tidy
from prefladder.runs.store.folder import RunFolder
from prefladder.study.experiment import Choice

_LONGEST_REPLY = 1500
_ITEMS = 5
_KIND = ["experiment", "format", "wording", "polarity"]


def prompts_section(analysed: Analysed) -> Section:
    # Essays and episodes show their prompts beside their texts.
    chosen = set(analysed.run.records["experiment"].unique())
    folds = [
        Section(analysed.headings[key], verbatim_prompts(rows, analysed.run.ladder), folded=True)
        for key, rows in analysed.prompts.groupby(["experiment", "format"], sort=False)
        if key in analysed.headings and key[0] in chosen
    ]
    replies = Table(
        "sample replies",
        "Each checkpoint's first two replies that hold a choice, and its first that holds none.",
        _sample_replies(analysed),
    )
    introduction = "One trial under each wording. The exported table “records” has them all."
    return Section(
        "Prompts and replies",
        [introduction if folds else "", *folds, Section("Sample replies", [replies], folded=True)],
    )


def verbatim_prompts(prompts: pd.DataFrame, ladder: Ladder) -> list[Verbatim]:
    """The first under each wording."""
    return [
        Verbatim(
            f"Wording {row.wording}{'' if pd.isna(row.polarity) else ', ' + row.polarity}, "
            f"as {ladder.label(row.checkpoint)} saw it",
            row.prompt,
        )
        for row in prompts.drop_duplicates(["wording", "polarity"])
        .sort_values("wording", kind="stable")
        .itertuples()
    ]


def _sample_replies(analysed: Analysed) -> pd.DataFrame:
    columns = "experiment format checkpoint reply choice finish first second"
    records = analysed.run.records
    inner = within_sweeps(analysed.run.ladder)
    written = records["reply"].notna() & (records["role"] == "item") & ~records["checkpoint"].isin(inner)
    choices = [each.name for each in analysed.run.study.experiments if isinstance(each, Choice)]
    rows = records.loc[written & records["experiment"].isin(choices), columns.split()]
    has_choice = rows["choice"].notna()
    place = rows.groupby(["experiment", "format", "checkpoint", has_choice]).cumcount()
    rows = rows[place < 1 + has_choice]
    is_short = rows["reply"].str.len() <= _LONGEST_REPLY
    return tidy(
        rows.assign(reply=rows["reply"].where(is_short, rows["reply"].str[:_LONGEST_REPLY] + " […]")), columns
    )


def leading_items(finding: Finding) -> pd.DataFrame | None:
    """Those that go furthest the way of the finding."""
    if not isinstance(measure := finding.result.measure, ItemMeasure):
        return None
    items = measure.item_moves(finding.contrast, finding.name)
    return items.sort_values(
        "change" if finding.contrast.before else "after", ascending=finding.value < 0
    ).head(_ITEMS)


def sample_trials(summary: Summary) -> pd.DataFrame:
    """For each experiment, format, wording and polarity: its first trial, and one on each leading item."""
    columns, run = [*_KIND, "checkpoint", "first", "trial"], summary.run
    samples = [run.records.loc[run.records["role"] == "item", columns].drop_duplicates(_KIND)]
    for own in (entry.finding for entry in summary.shown):
        if (items := leading_items(own)) is not None:
            asked = own.result.measure.records.of(own.contrast.after[0], columns=columns)
            samples.append(where(asked, first=items["id"].iloc[0]).drop_duplicates(_KIND))
    if len(run.own_records):
        samples.append(run.own_records.reindex(columns=columns).drop_duplicates(_KIND))
    return pd.concat(samples, ignore_index=True)


def read_prompt_samples(summary: Summary) -> pd.DataFrame:
    """All of a run's prompts together would not fit in memory."""
    run, samples = summary.run, sample_trials(summary)
    folder = RunFolder(run.folder)
    prompts = pd.Series(None, samples.index, "str")
    for name, rows in samples.groupby("checkpoint", sort=False):
        if binding := folder.binding(run.ladder, run.ladder.checkpoint(name)):
            keys = rows.merge(folder.requests(binding), how="left", on=["trial", "format"])["key"]
            found = dict(_prompts(folder.records(binding), set(keys.dropna())))
            prompts[rows.index] = [found.get(key) for key in keys]
    return samples.assign(prompt=prompts).dropna(subset="prompt")


def _prompts(shards: Path, keys: set[str]) -> Iterator[tuple[str, str]]:
    wanted = pa.array(keys, pa.string())
    for path in shards.glob("[!.]*.parquet"):
        # Opening the run has already warned of any damaged shard.
        with (
            suppress(pa.ArrowInvalid, OSError),
            pq.ParquetFile(path, page_checksum_verification=True) as shard,
        ):
            if pc.any(pc.is_in(shard.read(["key"])["key"], wanted)).as_py():
                for batch in shard.iter_batches(2048, columns=["key", "prompt"]):
                    rows = batch.filter(pc.is_in(batch["key"], wanted))
                    yield from zip(rows["key"].to_pylist(), rows["prompt"].to_pylist(), strict=True)
