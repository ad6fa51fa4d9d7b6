"""What the models saw and wrote, exactly."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from prefladder.analysis.columns import where
from prefladder.config.ladders import Ladder
from prefladder.report.parts import Part, Section, Table, Verbatim, shortened
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed, tidy
from prefladder.runs.store.folder import RunFolder
from prefladder.study.experiment import Choice

_LONGEST_REPLY = 1500
# The most wordings under which a category's prompts are shown.
_WORDINGS = 4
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
        "Exactly what the models saw",
        [introduction if folds else "", *folds, Section("Sample replies", [replies], folded=True)],
        folded=True,
    )


def prompts_of(analysed: Analysed, category: str) -> list[Part]:
    own = where(analysed.prompts, category=category).groupby(["experiment", "format"], sort=False)
    return [
        Section(analysed.headings[key], verbatim_prompts(rows, analysed.run.ladder))
        for key, rows in own
        if key in analysed.headings
    ]


def verbatim_prompts(prompts: pd.DataFrame, ladder: Ladder) -> list[Verbatim]:
    """The first under each wording."""
    rows, shown = prompts.drop_duplicates(["wording", "polarity"]).sort_values("wording", kind="stable"), []
    for row in rows.itertuples():
        wording = row.wording if pd.isna(row.polarity) else f"{row.wording}, {row.polarity}"
        shown.append(Verbatim(f"Wording {wording}, as {ladder.label(row.checkpoint)} saw it", row.prompt))
        if pd.notna(row.reply):
            shown.append(Verbatim("Its reply", shortened(row.reply, _LONGEST_REPLY)))
    return shown


def _sample_replies(analysed: Analysed) -> pd.DataFrame:
    columns = "experiment format checkpoint reply choice finish first second"
    records = analysed.run.records
    inner = analysed.inner
    written = records["reply"].notna() & (records["role"] == "item") & ~records["checkpoint"].isin(inner)
    choices = [each.name for each in analysed.run.study.experiments if isinstance(each, Choice)]
    rows = records.loc[written & records["experiment"].isin(choices), columns.split()]
    has_choice = rows["choice"].notna()
    place = rows.groupby(["experiment", "format", "checkpoint", has_choice]).cumcount()
    rows = rows[place < 1 + has_choice]
    return tidy(rows.assign(reply=rows["reply"].map(lambda each: shortened(each, _LONGEST_REPLY))), columns)


def sample_trials(summary: Summary) -> pd.DataFrame:
    """The first trial under each wording, and a few for each category, at the last of the fullest stages."""
    columns, run = [*_KIND, "checkpoint", "first", "trial", "reply"], summary.run
    rows = run.records.loc[run.records["role"] == "item", columns]
    counts = rows.groupby(["experiment", "format", "checkpoint"], sort=False).size()
    fullest = counts.sort_values(kind="stable").groupby(["experiment", "format"]).tail(1)
    rows = rows.merge(fullest.index.to_frame(index=False))
    categories = run.items[["experiment", "id", "category"]].rename(columns={"id": "first"})
    rows = rows.merge(categories.astype("str"), "left").drop_duplicates([*_KIND, "category"])
    is_early = (
        rows.groupby(["experiment", "format", "polarity", "category"], dropna=False).cumcount() < _WORDINGS
    )
    samples = [rows[is_early | ~rows.duplicated(_KIND)]]
    if len(run.own_records):
        # Their replies are essays and episodes, which have a section of their own.
        samples.append(run.own_records.reindex(columns=columns[:-1]).drop_duplicates(_KIND))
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
