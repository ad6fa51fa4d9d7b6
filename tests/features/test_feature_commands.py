"""From an item file to the report, with tiny checkpoints as both subjects and judges."""

import io

import pandas as pd
import pytest

from ladders import exported, invoke, write_ladder, write_study, write_yaml
from prefladder.analysis.tables import Tables
from prefladder.errors import UserError
from prefladder.report.page import write_page
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated_features import TRUTH, annotated, feature_run
from simulated_report import features_section

SCHEMA = {
    "features": [
        {"name": "tone", "question": "Its tone?", "levels": ["calm", "angry"]},
        {"name": "size", "question": "Its size?", "levels": {"short": "a word", "long": "more"}},
    ]
}


@pytest.fixture
def ladder(tmp_path, tiny_base, tiny_chat):
    write_yaml(tmp_path / "schema.yaml", SCHEMA)
    items = pd.DataFrame({"text": [f"Why {n}?" for n in range(12)], "Tone": ["Calm", "ANGRY"] * 6})
    items.to_csv(tmp_path / "mine.csv", index=False)
    return write_ladder(tmp_path, {"name": "base", "model": tiny_base}, {"name": "sft", "model": tiny_chat})


def study(folder, labels, **settings):
    features = {"file": "./schema.yaml", "labels": labels}
    experiment = {"kind": "pairs", "items": "./mine.csv", "pairing": "sample", "pairs_per_item": 2}
    return write_study(folder, experiment | {"features": features, "examples": 0}, **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("labels", "sources"),
    [
        ("items", {"tone": "item file"}),
        ("judge", {"tone": "item file", "size": "tiny/sft"}),
        ("self", dict.fromkeys(["tone", "size"], "consensus of 2 checkpoints")),
    ],
)
def test_run_labels_and_reports(tmp_path, ladder, labels, sources):
    path = study(tmp_path, labels, **{"judge": "tiny/sft"} if labels == "judge" else {})
    result = invoke("run", "tiny", "--checkpoints", ladder, "--study", path, "--out", tmp_path / "run")
    assert result.exit_code == 0
    screen = exported(tmp_path / "run", "feature_labels").set_index("feature")
    assert screen["source"].to_dict() == sources
    assert not screen["unlabelled"].any()
    assert screen["judges"].count() == 2 * (labels == "self")
    assert f"Labels from: {sources['tone']}" in (tmp_path / "run" / "report.html").read_text()


def test_a_file_comes_back_with_its_features(tmp_path, ladder):
    options = "--judge", "tiny/sft", "--checkpoints", ladder, "--features", tmp_path / "schema.yaml"
    items = pd.read_csv(io.StringIO(invoke("annotate", tmp_path / "mine.csv", *options).stdout))
    assert list(items["text"]) == [f"Why {n}?" for n in range(12)]
    assert items["size"].isin(["short", "long"]).all()


def test_a_misspelt_level_stops_the_plan(tmp_path, ladder):
    (tmp_path / "mine.csv").write_text("text,tone\nWhy?,calm\nHow?,angri\nWho?,calm\n")
    with pytest.raises(UserError, match=r"mine\.csv: 'tone' is 'angri' for item 2"):
        invoke("plan", "tiny", "--checkpoints", ladder, "--study", study(tmp_path, "items"))


@pytest.mark.parametrize("parents", [{}, pytest.param({"sft": None}, marks=pytest.mark.slow)])
def test_the_section_draws_every_figure(tmp_path, parents):
    shape = {"items": 150, "wordings": 2, "stages": ("base", "sft"), "parents": parents}
    run = annotated(feature_run({"sft": {TRUTH: -600}}, labels="self", **shape), noise=0.05)
    page = write_page(tmp_path, "", "", [features_section(Analysed(Summary(Tables(run)), ""))]).read_text()
    assert "Labels from: consensus of 2 checkpoints." in page
    figures = {path.stem: path.read_text() for path in (tmp_path / "figures").glob("*.svg")}
    assert len(figures) == 5
    assert all(TRUTH in svg for name, svg in figures.items() if "against" not in name)
