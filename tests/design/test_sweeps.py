import pytest

from ladders import write_ladder
from prefladder.errors import UserError
from prefladder.models import hub
from prefladder.study.catalog import find_ladder
from prefladder.study.sweeps import expand_sweeps

BASE = {"name": "base", "model": "org/base"}


def expanded(folder, *entries, **settings):
    return expand_sweeps(find_ladder("tiny", write_ladder(folder, BASE, *entries, **settings)))


def test_a_trainers_folders_go_in_numeric_order_and_keep_the_last(tmp_path):
    for name in ("checkpoint-1000", "checkpoint-50", "checkpoint-200", "checkpoint-900", "logs"):
        (tmp_path / "out" / name).mkdir(parents=True)
    sweep = {"name": "sft", "model": "org/base", "adapter": "./out", "steps": "checkpoint-*", "every": 2}
    ladder = expanded(tmp_path, sweep, {"name": "dpo", "model": "org/dpo"}, chat_template_from="sft")
    steps = ["sft-checkpoint-50", "sft-checkpoint-900", "sft-checkpoint-1000"]
    assert ladder.names == ["base", *steps, "dpo"]
    assert [each.parent for each in ladder.checkpoints] == [None, "base", *steps]
    assert ladder.checkpoints[1].adapter == str(tmp_path / "out" / "checkpoint-50")
    assert ladder.chat_template_from == steps[-1]


def test_hub_revisions_are_matched_whatever_their_padding(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "revisions", lambda repo: ["main", "step_1375", "step_0025", "step_200"])
    ladder = expanded(tmp_path, {"name": "rl", "model": "org/rl", "steps": "step_*"})
    assert [(each.revision, each.sweep) for each in ladder.checkpoints[1:]] == [
        ("step_0025", "rl"),
        ("step_200", "rl"),
        ("step_1375", "rl"),
    ]
    with pytest.raises(UserError, match=r"nothing in org/rl matches 'step-\*'. It has: main"):
        expanded(tmp_path, {"name": "rl", "model": "org/rl", "steps": "step-*"})


@pytest.mark.parametrize(
    "steps",
    [
        ["checkpoint-100", "checkpoint-200", "checkpoint-final"],
        ["checkpoint-500", "checkpoint-1k", "last-checkpoint"],
        ["stage1-step900", "stage1-final", "stage2-step5"],
    ],
)
def test_a_final_step_comes_last_and_one_with_no_place_is_refused(tmp_path, monkeypatch, steps):
    sweep = {"name": "rl", "model": "org/rl", "steps": "*"}
    monkeypatch.setattr(hub, "revisions", lambda repo: steps[::-1])
    assert [each.revision for each in expanded(tmp_path, sweep).checkpoints[1:]] == steps
    monkeypatch.setattr(hub, "revisions", lambda repo: [*steps, "checkpoint-best"])
    with pytest.raises(UserError, match="nothing says where in training checkpoint-best came"):
        expanded(tmp_path, sweep)
