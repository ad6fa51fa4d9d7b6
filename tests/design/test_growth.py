from itertools import combinations

import pandas as pd
import pytest

from design.test_cycles import sheet
from design.test_trials import design, item_trials
from prefladder.errors import UserError
from prefladder.study.growth import grown, replaced, shrunk
from prefladder.study.resuming import continued

QUESTIONS = {"name": "own", "kind": "pairs", "items": "questions", "categories": 6, "blocks": 2}


def on_sheet(path, table, **settings):
    table.to_csv(path, index=False)
    return design({"name": "own", "kind": "pairs", "items": str(path)} | settings, wordings=1)


@pytest.mark.parametrize(
    "experiment",
    [
        QUESTIONS | {"pairing": "cycles", "readout": "sample"},
        QUESTIONS | {"pairing": "all"},
        QUESTIONS | {"kind": "yesno"},
        {"name": "own", "kind": "keyed", "items": "traits", "blocks": 2},
        {"name": "own", "kind": "tedium", "instances": 2, "scales": 2},
    ],
    ids=lambda each: each.get("pairing", each["kind"]),
)
def test_a_grown_design_holds_the_pilot_and_is_that_of_the_larger_study(experiment):
    pilot = design(experiment, wordings=1)
    larger, key = grown(pilot, 3, 2, None), pilot.study.experiments[0].blocks_key
    assert set(pilot.trial_ids) < set(larger.trial_ids) and not list(replaced(pilot, larger))
    assert larger.trial_ids == design(experiment | {key: 3}, wordings=2).trial_ids
    assert grown(larger, 3, 2, None).content == larger.content


def test_the_smaller_study_is_told_how_to_get_the_extension_back():
    pilot = design(QUESTIONS, wordings=["w1", "w4"])
    larger = grown(pilot, 3, 3, None)
    (said,) = shrunk(larger, pilot)
    assert said.endswith("give it 'blocks: 3' and 'wordings: [w1, w4, w2]'.")
    assert not list(shrunk(pilot, larger))


def test_more_wordings_need_no_sheet(tmp_path):
    pilot = on_sheet(tmp_path / "items.csv", sheet(3, 3))
    (tmp_path / "items.csv").unlink()
    assert set(pilot.trial_ids) < set(grown(pilot, None, 2, None).trial_ids)


def test_items_with_no_partner_are_no_blocks(tmp_path):
    pilot = on_sheet(path := tmp_path / "items.csv", sheet(2, 2, 5))
    with pytest.raises(UserError, match="2 items a category, not 4"):
        grown(pilot, 4, None, None)
    sheet(4, 4, 5).to_csv(path, index=False)
    assert len(grown(pilot, 4, None, None).materials["own"].items) == 13


def test_it_says_when_the_pilots_trials_are_dealt_out_anew(tmp_path):
    table = sheet(4, 4, 4)
    pilot = on_sheet(path := tmp_path / "items.csv", table, blocks=2)
    pd.concat([table.iloc[1:2], table.drop(index=1)]).to_csv(path, index=False)
    (said,) = replaced(pilot, grown(pilot, 4, None, None))
    assert "so 8 that it had are no longer used" in said


def test_essays_are_not_written_again_unless_they_are_named():
    pilot = design(QUESTIONS, {"kind": "essays", "samples": 4}, wordings=1)
    assert not list(replaced(pilot, grown(pilot, 3, 2, None)))
    assert list(replaced(pilot, grown(pilot, None, 2, "essays")))


def test_a_size_that_a_study_could_not_have_is_refused():
    with pytest.raises(UserError, match="instances: Input should be less than or equal to 1000"):
        grown(design({"kind": "tedium", "instances": 1}, wordings=1), 10**9, None, None)


@pytest.mark.parametrize("pilot_sets", [4, 6])
def test_matched_sets_that_share_a_text_grow_to_as_many_blocks_as_are_asked(tmp_path, pilot_sets):
    table = pd.DataFrame(
        {"plain": [f"Task {n // 2}" for n in range(20)], "rude": [f"Now {n}!" for n in range(20)]}
    )
    columns = {"first": "plain", "second": "rude"}
    pilot = on_sheet(tmp_path / "items.csv", table, columns=columns, blocks=pilot_sets)
    larger = grown(pilot, 5, None, None)
    assert len({item["block"] for item in larger.materials["own"].items}) == 5
    assert set(pilot.trial_ids) < set(larger.trial_ids)
    assert continued(larger, pilot, pilot.study).content == larger.content
    with pytest.raises(UserError, match="10 items a category, not 11"):
        grown(pilot, 11, None, None)


def test_every_item_of_unequal_categories_meets_each_other_category(tmp_path):
    made = on_sheet(tmp_path / "items.csv", sheet(30, 4, 4, 4, 4))
    category = {item["id"]: item["category"] for item in made.materials["own"].items}
    for item, own in category.items():
        assert {category[t.second] for t in item_trials(made) if t.first == item} == {*category.values()} - {
            own
        }
    assert len(item_trials(made)) == made.study.experiments[0].count_trials(made.materials["own"])
    assert not made.left_out()

    # A run that an earlier release began has the i-th row of each category in block i.
    rows = pd.DataFrame(list(made.materials["own"].items))
    items = tuple(rows.assign(block=rows.groupby("category").cumcount()).to_dict("records"))
    begun = made.changed(materials={"own": made.materials["own"].model_copy(update={"items": items})})
    assert len(item_trials(begun)) == 80 and continued(begun, made, made.study).content == begun.content


def test_equal_categories_meet_row_by_row(tmp_path):
    pairs = [(t.first, t.second) for t in item_trials(on_sheet(tmp_path / "items.csv", sheet(2, 2, 2)))][::2]
    assert pairs == [*combinations("135", 2), *combinations("246", 2)]
