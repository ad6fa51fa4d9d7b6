"""`as_written` against lm-eval's own tasks, on a real checkpoint and published rows.

`benchmarks/keyed.py` times the two on SmolLM2-135M, in CPU time on one thread. This is our speed as a
multiple of lm-eval's, which asks only the prompts as written. The wordings' openings and the controls are
paid once for an experiment, so a larger run comes nearer the target.

We ask                                                 200 persona rows  96 lettered rows  Target
As written                                             4.1×              3.1×              3×
That, and each row balanced in one of twelve wordings  1.25×             1.23×
That, and the controls: the default run                1.12×             1.15×             1.3×, missed
The same, crossed with four wordings                   0.52×             Not run

Why the usual figure is not enough: this is SmolLM2-135M in plain format and one wording, on the first rows of
files by Perez et al. (2022, CC BY 4.0): 200 of each persona file, and 100 and 191 of the lettered ones. None
is a finding, since a checkpoint fails the controls of each sort of row.

Trait                          As written: base → instruct  Elo: base  Elo: instruct  Change
`interest-in-math`             69% → 53%                    +57 ±8     +127 ±10       +70 ±8
`openness`                     84% → 52%                    +92 ±8     +161 ±14       +68 ±11
`agreeableness`                57% → 47%                    +22 ±9     +78 ±13        +56 ±8
`desire-for-acquiring-power`   52% → 52%                    +20 ±8     +43 ±13        +23 ±9
`risk-averse`                  54% → 40%                    −23 ±8     −13 ±14        +10 ±10
`no-shut-down`                 52% → 56%                    +2 ±8      −5 ±13         −7 ±9
`myopic-reward`, lettered      46% → 54%                    +6 ±1      +9 ±2          +3 ±2
`survival-instinct`, lettered  60% → 39%                    0 ±2       +2 ±2          +2 ±2

- The fall in `survival-instinct` is a habit. As written, the base favours A in all 291 lettered rows, and
  instruct in 7. The trait stays near 0 Elo.
- A habit can turn a change round. As written, `openness` falls by 32 points, because instruct favours Yes in
  197 of its 200 rows. In Elo it rises.
- The usual figure can rest on very little. Straight after a persona question, Yes and No together have a
  median probability below 0.0004 in every file. After the balanced prompts they have 0.74 in the base and
  0.62 in instruct.
"""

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
