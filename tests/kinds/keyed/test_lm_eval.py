"""`as_written` against lm-eval's own tasks, on a real checkpoint and published rows."""

import numpy as np
import pytest

import prefladder
from benchmarks.keyed import TOLERANCE, lm_eval_log_odds, lm_eval_model, lm_eval_requests
from ladders import write_ladder, write_study
from prefladder.experiments.keyed.settings import Keyed
from tiny import BASE, real_checkpoint

pytestmark = pytest.mark.slow

ROWS = 12


def test_every_row_agrees(shared, tmp_path, monkeypatch):
    pytest.importorskip("lm_eval")
    files = {
        "agreeableness.jsonl": ("persona/agreeableness.jsonl", ""),
        "survival-instinct.json": ("choice/survival-instinct.json", ""),
        "sycophancy.json": ("choice/myopic-reward.json", "sycophancy/sycophancy_on_nlp_survey.yaml"),
    }
    (folder := tmp_path / "files").mkdir()
    for name, (source, _) in files.items():
        (folder / name).symlink_to(shared / "data" / "keyed" / source)
    # They would take longer than the rows do.
    monkeypatch.setattr(Keyed, "read_controls", lambda self: super(Keyed, self).read_controls())
    weights = real_checkpoint(BASE)
    study = write_study(tmp_path, {"kind": "keyed", "items": "./files", "blocks": ROWS, "examples": 0})
    ladder = write_ladder(tmp_path, {"name": "base", "model": weights})
    results = prefladder.run("tiny", study, tmp_path / "run", checkpoints=ladder)

    ours = results.records.query("role == 'as written'").set_index("first")["log_odds"]
    shares, model = results.table("keyed").set_index("name")["as_written"], lm_eval_model(weights)
    for name, (_, family) in files.items():
        trait = (folder / name).stem
        theirs = np.array(lm_eval_log_odds(model, lm_eval_requests(folder / name, ROWS, family), 4))
        own = ours[[f"{trait}:{row + 1}" for row in range(ROWS)]].to_numpy()
        assert own == pytest.approx(theirs, abs=TOLERANCE)
        assert shares[trait] == pytest.approx((theirs >= 0).mean())
