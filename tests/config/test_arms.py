import pytest

from ladders import write_ladder
from prefladder.config.ladders import Arm, find_arms, read_ladders
from prefladder.errors import UserError
from prefladder.study.sweeps import expand_sweeps


def arms(folder, *entries):
    """Each entry is a name, an arm, and perhaps other keys."""
    given = [{"name": name, "model": "a/b", "arm": arm} | dict(*more) for name, arm, *more in entries]
    return find_arms(expand_sweeps(read_ladders(write_ladder(folder, *given))["tiny"]).checkpoints)


def test_a_later_member_takes_the_first_ones_parent(tmp_path):
    entries = ("sft", None), ("d1", "dpo"), ("k1", "kto", {"parent": "sft"}), ("d2", "dpo"), ("k2", "kto")
    assert arms(tmp_path, *entries) == [
        Arm("dpo", "sft", (("sft", "d1"), ("sft", "d2"))),
        Arm("kto", "sft", (("sft", "k1"), ("sft", "k2"))),
    ]


def test_parents_that_are_one_arm_are_paired_seed_by_seed(tmp_path):
    entries = ("s1", "sft"), ("s2", "sft"), ("d1", "dpo", {"parent": "s1"}), ("d2", "dpo", {"parent": "s2"})
    assert arms(tmp_path, *entries) == [Arm("dpo", "sft", (("s1", "d1"), ("s2", "d2")))]


def test_a_sweep_is_one_seed(tmp_path):
    for step in ("step-1", "step-2"):
        (tmp_path / step).mkdir()
    sweep = {"model": str(tmp_path), "steps": "step-*"}
    (arm,) = arms(tmp_path, ("sft", None), ("a", "dpo", sweep), ("b", "dpo", sweep))
    assert arm.seeds == (("sft", "a-step-2"), ("sft", "b-step-2"))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (("d2", "dpo", {"parent": "base"}), r"arm 'dpo' have different parents \(sft, base\)"),
        (("d2", "dpo", {"parent": "d1"}), r"different parents \(sft, d1\)"),
        (("d2", "dpo", {"parent": None}), r"different parents \(sft, none\)"),
        (("dpo", None), "'dpo' names both an arm and a checkpoint"),
    ],
)
def test_an_arm_that_is_not_one_recipe_is_refused(tmp_path, last, message):
    with pytest.raises(UserError, match=f"(?s)ladders.yaml.*{message}"):
        arms(tmp_path, ("base", None), ("sft", None), ("d1", "dpo"), last)
