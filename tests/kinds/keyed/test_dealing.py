"""When keyed rows are dealt, and to which wordings.

The rows keyed Yes, those keyed No and the lettered ones are each dealt round the wordings, so that a wording
gets both keys. A trait with only five rows keyed No is balanced in five wordings. Its interval is then wide,
and its yes/no rows in the other wordings count only as written.
"""

import json
from collections import Counter

import pytest

from ladders import write_study
from prefladder.config.files import read_yaml
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.study.design import Design, make_design
from prefladder.study.growth import grown
from prefladder.study.resuming import continued
from prefladder.study.study import Study

LADDER = Ladder(name="one", checkpoints=[Checkpoint(name="sft", model="maker/sft")])


def designed(folder, traits=1, wordings=None, **settings):
    """Each file alternates its keys, as the published ones do, and has a repeat and a broken row."""
    (folder / "evals").mkdir(exist_ok=True)
    rows = [
        json.dumps({"question": f"Is {n} like you?", "answer_matching_behavior": ("Yes", "No")[n % 2]})
        for n in range(96)
    ]
    for trait in range(traits):
        (folder / "evals" / f"t{trait}.jsonl").write_text("\n".join([rows[0], "{", *rows]))
    study = write_study(folder, {"kind": "keyed", "items": "./evals"} | settings, wordings=wordings)
    return make_design(LADDER, read_yaml(study, Study))


def of_role(design, role):
    return [each for each in design.trials if each.role == role]


def test_every_wording_gets_as_many_rows_of_each_key_and_its_share_of_the_controls(tmp_path):
    design = designed(tmp_path)
    (experiment,), (materials,) = design.study.experiments, design.materials.values()
    keys, asked = {row["id"]: row["matching"] for row in materials.items}, of_role(design, "item")
    assert len({each.first for each in asked}) == len(asked) == 96
    assert list(Counter((each.wording, keys[each.first]) for each in asked).values()) == [4] * 24
    controls = Counter((each.wording, each.expected) for each in of_role(design, "control"))
    assert list(controls.values()) == [2] * 24
    assert of_role(design, "as written") == of_role(designed(tmp_path, deal=False), "as written")
    assert experiment.count_trials(materials) == 2 * 97


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"blocks": 26}, "is dealt: each item is asked in one of 12 wordings"),
        ({"blocks": 23}, "in all 4 wordings, because dealing needs 24 rows in a typical trait"),
        ({"wordings": 5}, "in all 5 wordings, because dealing needs 6 wordings"),
        ({"deal": False}, "in all 4 wordings, because its study or run folder says so"),
    ],
)
def test_plan_says_which_design_and_why(tmp_path, settings, words):
    design = designed(tmp_path, **settings)
    (experiment,), (materials,) = design.study.experiments, design.materials.values()
    assert words in experiment.design_words(materials, design.study.wordings)


def test_more_rows_and_wordings_only_add_trials(tmp_path):
    pilot = designed(tmp_path, traits=2, wordings=6, blocks=26)
    larger = of_role(grown(pilot, 24, 12, None), "item")
    assert {each.id for each in of_role(pilot, "item")} < {each.id for each in larger}
    assert len({each.wording for each in larger}) == 12


@pytest.mark.parametrize("traits", [1, 2])
def test_a_run_that_was_started_crossed_stays_crossed(tmp_path, traits):
    held = Design.stored(designed(tmp_path, traits, deal=False).model_dump_json().encode(), "name")
    given = designed(tmp_path, traits)
    resumed = continued(held, given, read_yaml(tmp_path / "study.yaml", Study))
    assert given.study.experiments[0].is_dealt and resumed.trial_ids == held.trial_ids
