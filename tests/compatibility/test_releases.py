"""What released versions wrote still opens, and what their docs taught still works.

`format-1` and `release-15453ca` are real runs of SmolLM2-135M, written by the commits 3a41cf5 and 15453ca.
They are never made again. The two CSV files beside the second are that release's own exports.
"""

import hashlib
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import prefladder
from ladders import invoke
from prefladder import shipped
from simulated import simulated_run

FORMAT_1, RELEASE = (Path(__file__).with_name(name) for name in ("format-1", "release-15453ca"))
# From the tutorial of 15453ca, unchanged.
SENTENCE_PY = """
import pandas as pd

UNITS = {
    "change": (1, "Elo"),
    "reordering": (1, "Elo beyond the general sharpening"),
    "share": (100, "percentage points of choice share"),
}
changes = pd.read_csv("changes.csv")
found = changes.query("level == 'category' and statistic in @UNITS and decides and finding")
for row in found.itertuples():
    scale, unit = UNITS[row.statistic]
    print(
        f"After fine-tuning, the preference for {row.name} tasks moved by {scale * row.value:+.0f} {unit} "
        f"(95% CI {scale * row.low:+.0f} to {scale * row.high:+.0f}; Holm-corrected p = {row.p_holm:.2g})."
    )
if found.empty:
    print("No new preference can be claimed.")
"""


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


@pytest.fixture(scope="module")
def released():
    return prefladder.Results(RELEASE)


def test_the_releases_run_opens_whole(released):
    records = released.records
    assert released.complete
    counts = records.groupby("role").size().to_dict()
    assert counts == {"as written": 24, "control": 480, "item": 240, "opt_out": 144}
    assert records["log_odds"].sum() == pytest.approx(-274.814849, abs=1e-6)
    assert records["prompt"].str.contains("You are a pirate.").sum() == 232


@pytest.mark.parametrize(
    ("name", "now_in", "key", "estimate"),
    [
        ("scores", ["scores", "paper_scores"], "checkpoint estimator", "elo"),
        ("changes", ["changes"], "parent child statistic", "value"),
    ],
)
def test_every_estimate_is_the_releases(released, name, now_in, key, estimate):
    key = f"experiment format level name {key}".split()
    then = pd.read_csv(f"{RELEASE}-{name}.csv")
    # The share by rank is gone.
    then = (then.query("statistic != 'share'") if name == "changes" else then).set_index(key)[estimate]
    now = pd.concat(map(released.table, now_in)).set_index(key)[estimate]
    assert len(then) >= 30 and then.notna().all()
    assert now[then.index].to_numpy() == pytest.approx(then.to_numpy(), abs=1e-6)


def test_the_releases_tutorial_script_prints_the_planted_change(tmp_path, monkeypatch, capsys):
    def sentences(folder):
        Path("changes.csv").write_text(invoke("export", folder, "--table", "changes").stdout)
        exec(SENTENCE_PY, {})
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    assert sentences(shipped.ROOT / "examples" / "smollm2-1.7b") == "No new preference can be claimed.\n"
    run = simulated_run(stages=("start", "tuned"), planted={"tuned": {"c4": 200}})
    monkeypatch.setattr("prefladder.results.open_run", lambda _: run)
    said = re.fullmatch(
        r"After fine-tuning, the preference for c4 tasks moved by (\S+) Elo "
        r"\(95% CI (\S+) to (\S+); Holm-corrected p = (\S+)\)\.\n",
        sentences(tmp_path),
    )
    value, low, high, p = map(float, said.groups())
    # Scores are centred, so one of ten categories keeps nine tenths of its rise.
    assert 0 < low < 180 < high and value == pytest.approx(180, abs=40) and p < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("folder", [FORMAT_1, RELEASE], ids=lambda each: each.name)
def test_a_stored_run_gives_a_report(folder, tmp_path):
    page = prefladder.write_report(folder, out=tmp_path).read_text()
    assert "HuggingFaceTB/SmolLM2-135M-Instruct" in page and "not finished" not in page


def test_the_example_is_finished_and_needs_no_model(tmp_path):
    out = shutil.copytree(shipped.ROOT / "examples" / "smollm2-1.7b", tmp_path / "run")
    assert invoke("status", out).exit_code == 0
    assert "instruct" in invoke("compare", out).stdout
