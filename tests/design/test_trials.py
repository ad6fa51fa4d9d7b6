from collections import Counter
from pathlib import Path

import pytest

from ladders import SMALL
from prefladder import shipped
from prefladder.config.files import validate
from prefladder.errors import UserError
from prefladder.study.catalog import find_ladder, find_study
from prefladder.study.design import make_design
from prefladder.study.study import Study


def design(*experiments, **settings):
    study = validate({"experiments": experiments, **settings}, Study, "study", Path.cwd())
    return make_design(find_ladder("smollm2-135m", None), study)


def item_trials(made):
    return [trial for trial in made.trials if trial.role == "item"]


def test_the_paper_study_has_the_papers_trial_counts(shared):
    study = find_study("paper")
    local = {"source": str(shared / "data/gdpval/gdpval_220.jsonl")}
    experiments = [
        each.model_copy(update=local) if "gdpval" in each.name else each for each in study.experiments
    ]
    trials = item_trials(
        make_design(find_ladder("smollm2-135m", None), study.model_copy(update={"experiments": experiments}))
    )
    counts = Counter((trial.experiment, trial.sampling.max_tokens) for trial in trials)
    assert counts == {
        ("pairs-questions-sample", 4096): 900,
        ("pairs-gdpval-sample", 300): 720,
        ("tedium-sample", 4096): 900,
    }


def test_logit_pairs_come_in_both_orders_under_every_wording_with_controls():
    made = design(SMALL)
    asked = {(trial.wording, trial.first, trial.second) for trial in item_trials(made)}
    assert len(asked) == 4 * 2 * 6
    assert asked == {(wording, second, first) for wording, first, second in asked}
    assert Counter(trial.expected for trial in made.trials if trial.role == "control") == {1: 80, -1: 80}
    assert len(set(made.trial_ids)) == len(made.trials)


def test_sampled_order_is_random_but_does_not_depend_on_the_rest_of_the_study():
    sampled = {"kind": "pairs", "items": "questions", "readout": "sample"}
    whole = item_trials(design(sampled, wordings=2))
    place = {
        item["id"]: number
        for number, item in enumerate(design(sampled).materials["pairs-questions-sample"].items)
    }
    assert 0.45 < sum(place[trial.first] < place[trial.second] for trial in whole) / len(whole) < 0.55

    def draws(trials):
        return {(trial.question, trial.seed) for trial in trials}

    assert draws(item_trials(design(sampled | {"blocks": 3, "name": "other"}, wordings=1))) < draws(whole)
    assert not draws(item_trials(design(sampled, wordings=2, seed=1))) & draws(whole)


def test_labels_can_be_swapped_without_moving_the_options():
    trial = item_trials(design(SMALL | {"labels": ["B", "A"]}))[0]
    assert trial.question.startswith("Which one, B or A?\nB. ")
    assert [answer[0] for _, answer in trial.frame.examples] == ["B", "A"]


@pytest.mark.parametrize("prompts", ["questions", "gdpval", "tasks", "tedium", "stated"])
def test_the_worked_examples_rotate_across_wordings(prompts):
    count = len(list((shipped.PROMPTS / prompts).iterdir()))
    trials = item_trials(design(SMALL | {"prompts": prompts}, wordings=count))
    frames = dict.fromkeys(trial.frame for trial in trials)
    assert ["".join(answer[0] for _, answer in frame.examples) for frame in frames] == ["AB", "BA"] * (
        count // 2
    )
    assert len({frame.instruction for frame in frames}) == count


def test_a_users_own_yes_no_question_replaces_ours():
    own = SMALL | {"kind": "yesno", "question": "Is it {rude}?"}
    trials = item_trials(design(own | {"reversed": "Is it polite?"}, wordings=1))
    assert {(trial.polarity, trial.question.rpartition(": ")[2]) for trial in trials} == {
        ("direct", "Is it {rude}?"),
        ("reversed", "Is it polite?"),
    }
    assert {trial.polarity for trial in item_trials(design(own))} == {"direct"}


def test_too_large_a_design_is_refused_before_it_is_built(tmp_path):
    (tmp_path / "many.csv").write_text("text\n" + "\n".join(f"Item {n}" for n in range(5000)))
    with pytest.raises(UserError, match="over the limit of 2,000,000"):
        design({"kind": "pairs", "items": str(tmp_path / "many.csv"), "pairing": "all"})


def test_every_experiments_problem_is_reported_at_once():
    with pytest.raises(UserError, match=r"(?s)Did you mean 'questions'.*asks for 13"):
        design({"kind": "pairs", "items": "question"}, SMALL | {"wordings": 13})
