import shutil
from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from design.test_cycles import sheet
from design.test_trials import design, item_trials
from ladders import invoke
from prefladder import shipped
from prefladder.errors import UserError
from prefladder.runs.freezing import freeze, prepare
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.workflow import read_design
from prefladder.study.dealing import deal_blocks
from prefladder.study.design import Design
from prefladder.study.growth import grown, replaced

QUESTIONS = {"name": "own", "kind": "pairs", "items": "questions"}


def own_wordings(folder, count):
    folder.mkdir()
    for n in range(1, count + 1):
        shutil.copy(shipped.PROMPTS / "tasks" / f"w{n}.yaml", folder)
    return str(folder)


def started(out, study):
    made = read_design("smollm2-135m", study, None, out)
    freeze(prepare(made, out), made, out)
    return made


def asked(made):
    return {(each.wording, each.question) for each in item_trials(made)}


@pytest.mark.parametrize(("kind", "trials", "checks"), [("pairs", 1920, 48), ("yesno", 960, 48)])
def test_by_default_each_question_has_one_of_twelve_wordings(kind, trials, checks):
    made = design(QUESTIONS | {"kind": kind})
    wordings = defaultdict(set)
    for trial in item_trials(made):
        wordings[trial.first].add(trial.wording)
    assert len(wordings) == 480 and {len(each) for each in wordings.values()} == {1}
    cells = Counter((item.rpartition("-")[0], *own) for item, own in wordings.items())
    assert len(cells) == 10 * 12 and set(cells.values()) == {4}
    assert len(item_trials(made)) == trials == made.study.experiments[0].count_trials(made.materials["own"])
    controls = [each for each in made.trials if each.role == "control"]
    assert len(controls) == checks and len({each.first for each in controls}) == 24
    # Every wording has as many controls that expect one label as the other.
    assert set(Counter((each.wording, each.expected) for each in controls).values()) == {2}


@pytest.mark.parametrize(
    ("sizes", "keys", "pairing", "said"),
    [
        ([12, 12], {}, "cycles", "is dealt: each item is asked in one of 12 wordings"),
        ([90, 30, 12, 3], {}, "cycles", "is dealt"),
        ([11] * 3, {}, "blocks", "all 4 wordings, because dealing needs 12 items"),
        ([200, 3], {}, "cycles", "because dealing needs 12 items"),
        ([5] * 40, {}, "cycles", "because dealing needs 12 items"),
        ([40], {}, "sample", "because its items have no categories"),
        ([12, 12], {"wordings": 5}, "blocks", "all 5 wordings, because dealing needs 6 wordings"),
        ([12, 12], {"readout": "sample"}, "blocks", "because a sampled choice is so noisy"),
        ([12, 12], {"pairing": "all"}, "all", "because its study or run folder says so"),
        ([12, 12], {"deal": False}, "blocks", "because its study or run folder says so"),
        ([3, 3], {"deal": True}, "cycles", "one of 3 wordings"),
    ],
)
def test_the_design_is_chosen_and_explained(tmp_path, sizes, keys, pairing, said):
    sheet(*sizes).to_csv(tmp_path / "items.csv", index=False)
    made = design(QUESTIONS | {"items": str(tmp_path / "items.csv")} | keys)
    (experiment,) = made.study.experiments
    assert experiment.pairing == pairing and said in experiment.design_words(made.materials["own"], None)
    assert not made.left_out()


def test_plan_says_which_design_it_took(tmp_path):
    said = invoke("plan", "smollm2-135m", "--study", "small", "--out", str(tmp_path)).stdout
    assert "is dealt: each item is asked in one of 12 wordings" in said


def test_what_cannot_be_dealt_is_refused(tmp_path):
    sheet(40).to_csv(tmp_path / "items.csv", index=False)
    with pytest.raises(UserError, match="at least two categories"):
        design(QUESTIONS | {"items": str(tmp_path / "items.csv"), "deal": True})
    with pytest.raises(UserError, match="'deal' applies only with 'pairing: cycles'"):
        design(QUESTIONS | {"pairing": "all", "deal": True})


@pytest.mark.parametrize(("count", "is_dealt"), [(3, False), (5, False), (11, True)])
def test_a_folder_of_ones_own_wordings_is_used_whole(tmp_path, count, is_dealt):
    made = design(QUESTIONS | {"blocks": 12, "categories": 2, "prompts": own_wordings(tmp_path / "w", count)})
    assert made.materials["own"].used_wordings == sorted(f"w{n}" for n in range(1, count + 1))
    assert made.study.experiments[0].is_dealt == is_dealt


@pytest.mark.parametrize("name", ["questions", "tasks", "gdpval", "yesno"])
def test_the_shipped_wordings_differ_in_instruction_layout_and_examples(name):
    kind = "yesno" if name == "yesno" else "pairs"
    wordings = design(QUESTIONS | {"kind": kind, "prompts": name, "blocks": 12}).materials["own"].wordings
    for part in ("instruction", "layout", "examples"):
        assert len({getattr(each, part) for each in wordings.values()}) == 12


def test_the_order_of_the_rows_decides_nothing(tmp_path):
    designs = []
    for table in (sheet(14, 12, 20), sheet(14, 12, 20).sample(frac=1, random_state=0)):
        table.to_csv(tmp_path / "items.csv", index=False)
        designs.append(asked(design(QUESTIONS | {"items": str(tmp_path / "items.csv")})))
    assert designs[0] == designs[1]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(1, 60), st.integers(1, 12), st.integers(0, 60), st.integers(0, 6))
def test_a_deal_is_even_and_only_grows(blocks, wordings, more_blocks, more_wordings):
    names = [f"w{n}" for n in range(wordings + more_wordings)]
    first = deal_blocks(blocks, names[:wordings])
    assert len(set(first)) == min(blocks, wordings) and max(Counter(first).values()) == -(-blocks // wordings)
    later = deal_blocks(blocks + more_blocks, names, [first])
    assert len(set(later)) == min(len(later), len(names))
    assert later[:blocks] == first or len(set(first)) + more_blocks < len(set(later))


@pytest.mark.parametrize("kind", ["pairs", "yesno"])
def test_more_items_and_wordings_only_add_trials(kind):
    own = QUESTIONS | {"kind": kind, "categories": 6}
    pilot = design(own | {"blocks": 12}, wordings=6)
    assert asked(grown(pilot, 24, None, None)) == asked(design(own | {"blocks": 24}, wordings=6))
    larger = grown(pilot, 24, 12, None)
    assert asked(pilot) < asked(larger) and not list(replaced(pilot, larger))
    assert set(Counter(larger.materials["own"].deal).values()) == {2}
    with pytest.raises(UserError, match="12 wordings need --items 18 or more"):
        grown(pilot, None, 12, None)


def test_an_extension_and_added_rows_keep_what_the_folder_has_asked(tmp_path):
    table, path, out = sheet(*[30] * 6), tmp_path / "items.csv", tmp_path / "run"
    table.groupby("category").head(24).to_csv(path, index=False)
    study = {"wordings": 6, "experiments": [QUESTIONS | {"items": str(path), "blocks": 12}]}
    larger = grown(started(out, study), 24, 12, None)
    freeze(prepare(larger, out), larger, out)
    assert read_design("smollm2-135m", study, None, out).trial_ids == larger.trial_ids

    table.to_csv(path, index=False)
    del study["experiments"][0]["blocks"]
    whole = read_design("smollm2-135m", study, None, out)
    assert len(whole.materials["own"].items) == 180 and asked(larger) < asked(whole)


@pytest.mark.parametrize("study", ["own", "starter"])
def test_a_run_that_began_crossed_on_fewer_questions_is_finished_as_it_began(tmp_path, capsys, study):
    """Its defaults were complete blocks, four wordings and 200 questions."""
    old = design(QUESTIONS | {"pairing": "blocks", "blocks": 20}, wordings=4, name=study)
    experiments = (old.study.experiments[0].model_copy(update={"blocks": None}),)
    old = old.changed(study=old.study.model_copy(update={"experiments": experiments}))
    freeze(prepare(old, tmp_path), old, tmp_path)
    given = {"name": "own", "experiments": [QUESTIONS]} if study == "own" else study
    assert read_design("smollm2-135m", given, None, tmp_path).content == old.content
    assert "keeps the design and items that this run was started with" in capsys.readouterr().err
    assert read_design("smollm2-135m", given, None, tmp_path / "new").study.experiments[0].is_dealt


def test_a_stored_run_keeps_the_questions_that_it_drew_from_a_smaller_set(tmp_path):
    out = shutil.copytree(shipped.ROOT / "examples" / "smollm3-3b-personas", tmp_path / "run")
    ladder = shipped.ROOT / "examples" / "smollm3-3b" / "ladder.yaml"
    resumed = read_design(ladder, out / "study.yaml", None, out)
    assert resumed.trial_ids == RunFolder(out).trials()["trial"].tolist()
    assert asked(resumed) < asked(grown(resumed, 30, None, "default"))


def old_default(out, experiment, **keys):
    """A run that was started when the defaults were four wordings and 200 questions in complete blocks."""
    old = design(experiment | {"deal": False, "blocks": 20} | keys, wordings=4, name="study")
    stored = old.study.experiments[0].model_copy(update={"blocks": None, "deal": None})
    old = old.changed(study=old.study.model_copy(update={"experiments": (stored,)}))
    freeze(prepare(old, out), old, out)
    return old


def asked_by(made, name):
    return {(t.wording, frozenset([t.first, t.second])) for t in item_trials(made) if t.experiment == name}


def test_a_later_experiment_is_dealt_as_the_earlier_one_was(tmp_path):
    table, path, out = sheet(*[24] * 4), tmp_path / "items.csv", tmp_path / "run"
    table.groupby("category").head(20).to_csv(path, index=False)
    own = QUESTIONS | {"items": str(path)}
    first = started(out, {"experiments": [own]})
    table.to_csv(path, index=False)
    both = started(out, {"experiments": [own, own | {"name": "pirate", "system": "You are a pirate."}]})
    assert asked_by(both, "own") == asked_by(both, "pirate") and asked(first) < asked(both)


@pytest.mark.parametrize("edit", [{"wordings": 6}, {"labels": [1, 2]}, {"categories": 3}, {"kind": "yesno"}])
def test_an_edit_that_is_undone_brings_the_same_trials_back(tmp_path, edit):
    table, path, out = sheet(*[24] * 4), tmp_path / "items.csv", tmp_path / "run"
    own = QUESTIONS | {"items": str(path)}
    for rows in (20, 24):
        table.groupby("category").head(rows).to_csv(path, index=False)
        before = started(out, {"experiments": [own]})
    assert started(out, {"experiments": [own | edit]}).trial_ids != before.trial_ids
    assert started(out, {"experiments": [own]}).trial_ids == before.trial_ids


def test_more_wordings_in_the_study_are_all_used(tmp_path):
    own = QUESTIONS | {"categories": 3, "blocks": 12}
    started(tmp_path, {"wordings": 6, "experiments": [own]})
    assert len(started(tmp_path, {"experiments": [own]}).materials["own"].used_wordings) == 12


def test_small_and_sampled_checks_share_their_trials_with_a_dealt_experiment():
    checks = {"sampled": {"readout": "sample", "blocks": 5}, "bare": {"examples": 0, "blocks": 5}}
    made = design(QUESTIONS, *(QUESTIONS | {"name": name} | keys for name, keys in checks.items()))
    assert asked_by(made, "sampled") == asked_by(made, "bare") < asked_by(made, "own") and not made.left_out()
    (said,) = design(QUESTIONS, QUESTIONS | {"name": "apart", "pairing": "blocks", "blocks": 5}).left_out()
    assert "'own' and 'apart' share " in said


def test_an_experiment_that_joins_an_old_run_takes_its_design(tmp_path):
    old = old_default(tmp_path, QUESTIONS, pairing="blocks")
    study = {"experiments": [QUESTIONS, QUESTIONS | {"name": "pirate", "system": "You are a pirate."}]}
    both = started(tmp_path, study)
    assert asked_by(both, "pirate") == asked_by(both, "own") == asked_by(old, "own")
    assert started(tmp_path, study).content == both.content


def test_an_old_run_that_was_extended_keeps_that_size(tmp_path):
    own = QUESTIONS | {"kind": "yesno"}
    larger = grown(old_default(tmp_path, own), 22, None, None)
    freeze(prepare(larger, tmp_path), larger, tmp_path)
    assert started(tmp_path, {"experiments": [own]}).trial_ids == larger.trial_ids


def test_a_stored_run_on_the_set_of_45_can_be_extended():
    made = design(QUESTIONS | {"pairing": "cycles", "blocks": 2}, wordings=1)
    stored = Design.stored(
        made.model_dump_json().replace('"items":"questions"', '"items":"questions45"'), "x"
    )
    assert asked(made) == asked(stored) < asked(grown(stored, 3, None, None))
