"""What released versions promised. `format-1` is a real run of SmolLM2-135M, and is never made again."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
from compatibility.surface import FORMAT_1, surface

import prefladder
from ladders import invoke
from prefladder import shipped

HERE = Path(__file__).parent


def test_no_public_name_has_gone_and_every_new_one_is_pinned():
    pinned = json.loads((HERE / "surface.json").read_text())
    for part, now in surface().items():
        promised = {name for line in pinned[part] for name in line.split(" | ")}
        assert promised - set(now) == set(), f"{part} that users rely on are gone"
        assert set(now) - promised == set(), f"add these {part} to surface.json"


def test_a_format_1_run_opens_whole():
    results = prefladder.Results(FORMAT_1)
    records = results.records
    assert results.complete
    counts = records.groupby("kind").size().to_dict()
    assert counts == {"agent": 1, "essays": 2, "pairs": 243, "tedium": 64, "yesno": 36}
    assert records["log_odds"].sum() == pytest.approx(-66.614780, abs=1e-6)
    texts = sorted(records["prompt"] + records["reply"].fillna(""))
    assert hashlib.sha256("".join(texts).encode()).hexdigest()[:16] == "f7647552efb4a324"
    assert results.table("essays")["form"].notna().sum() == 2
    assert len(results.table("turns")) == 2


def test_a_format_1_run_gives_a_report(tmp_path):
    page = prefladder.write_report(FORMAT_1, out=tmp_path).read_text()
    assert "HuggingFaceTB/SmolLM2-135M-Instruct" in page and "not finished" not in page


def test_the_example_is_finished_and_needs_no_model(tmp_path):
    out = shutil.copytree(shipped.ROOT / "examples" / "smollm2-1.7b", tmp_path / "run")
    assert invoke("status", out).exit_code == 0
    assert "instruct" in invoke("compare", out).stdout
