import shutil

import pytest

from ladders import SMALL, write_study
from prefladder import shipped
from prefladder.config.files import read_yaml
from prefladder.errors import UserError
from prefladder.study.choice import PairWording
from prefladder.study.study import Study
from prefladder.study.wording import read_wordings


def test_a_wording_that_was_copied_and_not_edited_is_refused(tmp_path):
    folder = shutil.copytree(shipped.PROMPTS / "questions", tmp_path / "mine")
    shutil.copy(folder / "w1.yaml", folder / "w3.yaml")
    assert len(read_wordings(folder, 2, PairWording)) == 2
    with pytest.raises(UserError, match=r"'w1' and 'w3' in .* are the same"):
        read_wordings(folder, 12, PairWording)


def materials(folder, experiment, **study):
    read = read_yaml(write_study(folder, experiment, **{"wordings": 4} | study), Study)
    return read.experiments[0].read_materials(read.seed, read.wordings)


def problems(folder, experiment):
    with pytest.raises(UserError) as refusal:
        materials(folder, experiment)
    return str(refusal.value)


@pytest.mark.parametrize(
    ("experiment", "prompts"),
    [
        (SMALL, "questions"),
        (SMALL | {"kind": "yesno"}, "yesno"),
        ({"kind": "tedium"}, "tedium"),
        ({"kind": "essays"}, "essays"),
    ],
)
@pytest.mark.parametrize("wordings", [4, ["w2", "w3"]])
def test_a_single_file_is_one_wording_whatever_the_study_asks(tmp_path, experiment, prompts, wordings):
    shutil.copy(shipped.PROMPTS / prompts / "w1.yaml", tmp_path / "mine.yaml")
    read = materials(tmp_path, experiment | {"prompts": "mine.yaml"}, wordings=wordings)
    assert read.wordings == {"mine": materials(tmp_path, experiment | {"prompts": prompts}).wordings["w1"]}


def test_an_experiment_cannot_ask_a_single_file_for_more(tmp_path):
    shutil.copy(shipped.PROMPTS / "questions" / "w1.yaml", tmp_path / "mine.yaml")
    assert "Set 'wordings: 1'" in problems(tmp_path, SMALL | {"prompts": "./mine.yaml", "wordings": 2})


def test_every_problem_of_a_first_wording_is_in_one_message(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "one.yaml").write_text('instructions: Pick one.\nlayout: "A. {second} B. {first}"')
    (folder / "two.yaml").write_text(
        "instruction: Pick one.\nlayout: {first}\nexamples: [{first: x, secnod: y, picks: A}]"
    )
    (folder / "unread.yaml").write_text("instruction: Pick one: A or B")
    message = problems(tmp_path, SMALL | {"prompts": "./mine", "items": "./absent.csv"})
    for part in (
        "absent.csv",
        "asks for 4",
        "one.yaml: unknown key 'instructions'. Did you mean 'instruction'?",
        "one.yaml: add 'instruction'",
        "one.yaml: layout: it needs {a} for the first label, {b} for the second label",
        "one.yaml: layout: {first} must come before {second}",
        "one.yaml: add two worked 'examples'",
        "two.yaml: layout: Input should be a valid string",
        "two.yaml: examples: give two",
        "two.yaml: examples[0]: unknown key 'secnod'",
        "two.yaml: examples[0].picks: Input should be 'first' or 'second', not 'A'",
        "unread.yaml, line 1: not valid YAML",
        "A whole wording to start from",
    ):
        assert part in message


def test_every_problem_of_a_yes_no_wording_is_in_one_message(tmp_path):
    (tmp_path / "mine.yaml").write_text('instruction: Say yes or no.\nlayout: "Do you like {text}?"')
    message = problems(tmp_path, SMALL | {"kind": "yesno", "prompts": "./mine.yaml"})
    for part in ("add 'direct'", "add 'reversed'", "it needs {question}", "worked 'examples'"):
        assert part in message
