"""Whatever can be made again is made again."""

import random
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import prefladder
from ladders import invoke
from prefladder.models.backends import slot
from prefladder.models.backends.settings import RunSettings
from prefladder.models.prompting import tokenizer
from prefladder.runs import runner
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.store.records import RecordWriter, read_records

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"
STUDY = FORMAT_1.with_suffix(".yaml")


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setattr(slot, "start", lambda *_: pytest.fail("a model was started"))
    return shutil.copytree(FORMAT_1, tmp_path / "run")


def flip(path, position, bit=0):
    content = bytearray(path.read_bytes())
    content[position] ^= 1 << bit
    path.write_bytes(content)


def test_one_flipped_bit_loses_a_whole_shard_or_nothing(tmp_path):
    with RecordWriter(tmp_path, lambda: None) as writer:
        for n in range(20):
            writer.add({"key": f"k{n}", "prompt": f"p{n}", "log_odds": n / 7})
    (shard,) = tmp_path.iterdir()
    whole, rng = read_records(tmp_path, ["prompt", "log_odds"]), random.Random(0)
    name = shard.read_bytes().index(b"log_odds")
    for position in [name, *rng.sample(range(shard.stat().st_size), 150)]:
        flip(shard, position, bit := rng.randrange(8))
        found = read_records(tmp_path, ["prompt", "log_odds"])
        assert found.empty or found.equals(whole), (position, bit)
        assert len(read_records(tmp_path)) == len(found)
        flip(shard, position, bit)


def test_a_damaged_page_is_seen_by_status_and_its_records_are_asked_again(out, monkeypatch):
    (shard,) = out.glob("records/5192*/*")
    keys, columns = set(pd.read_parquet(shard)["key"]), pq.read_metadata(shard).row_group(0)
    page = columns.column(pq.read_schema(shard).names.index("log_odds"))
    flip(shard, page.data_page_offset - 5)
    assert invoke("status", out).exit_code == 1
    asked = []
    monkeypatch.setattr(LocalCheckpoint, "record", lambda self, missing, *rest: asked.extend(missing))
    runner.resume(out, RunSettings(), ["base"], runner.Shard())
    assert {each.key for each in asked} == keys


@pytest.mark.parametrize(
    "patterns",
    [
        ["run.json", "checkpoints/base/*.json", "judges/*/*/provenance.json"],
        ["designs/*.json", "locks/*"],
        ["designs/*.parquet", "requests/*", "annotations/*"],
    ],
)
def test_emptied_files_are_made_again_with_no_model(out, patterns, monkeypatch):
    # With the release's ids, under which the judge's calls are stored.
    monkeypatch.setattr(tokenizer, "as_saved", lambda folder: folder)
    monkeypatch.setattr(tokenizer, "_loaded", {})
    prefladder.run("smollm2-135m", STUDY, out)
    for pattern in patterns:
        assert [path.write_bytes(b"") for path in out.glob(pattern)]
    with pytest.raises(prefladder.UserError, match="Repeat the `prefladder run`"):
        prefladder.Results(out)
    results = prefladder.run("smollm2-135m", STUDY, out, backend="transformers", dtype="float32")
    assert results.complete
    pd.testing.assert_frame_equal(results.records, prefladder.Results(FORMAT_1).records)


@pytest.mark.parametrize("pattern", ["checkpoints/base/*.json", "requests/1*", "annotations/essay_*"])
def test_status_names_a_damaged_file_and_is_not_done(out, pattern):
    (path,) = out.glob(pattern)
    path.write_bytes(b"")
    status = invoke("status", out)
    assert status.exit_code == 1 and str(path) in status.stderr
    assert not prefladder.Results(out).complete
