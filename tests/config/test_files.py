import pytest

from ladders import SMALL, write_ladder, write_yaml
from prefladder.config.files import read_yaml
from prefladder.config.ladders import read_ladders
from prefladder.errors import UserError
from prefladder.runs.workflow import read_design
from prefladder.study.catalog import all_ladders, find_ladder
from prefladder.study.study import Study


def ladders(folder, checkpoints, above=""):
    lines = "".join(f"      - {{{each}}}\n" for each in checkpoints)
    (folder / "c.yaml").write_text(f"ladders:\n  mine:\n{above}    checkpoints:\n{lines}")
    return read_ladders(folder / "c.yaml")["mine"]


def study(folder, text):
    (folder / "s.yaml").write_text(text)
    return read_yaml(folder / "s.yaml", Study)


def test_a_parent_is_the_entry_above_unless_named(tmp_path):
    entries = ["name: base, model: a/b", "name: sft, model: a/c", "name: zero, model: a/d, parent: base"]
    ladder = ladders(tmp_path, [*entries, "name: other, model: a/e, parent: null"])
    assert [each.parent for each in ladder.checkpoints] == [None, "base", "base", None]
    assert [each.allowed_formats for each in ladder.checkpoints[:2]] == [("plain",), ("plain", "chat")]


def test_names_and_revisions_stay_text(tmp_path):
    (checkpoint,) = ladders(tmp_path, ["name: 1.10, model: a/b, revision: 0100, stage: no"]).checkpoints
    assert (checkpoint.name, checkpoint.revision, checkpoint.stage) == ("1.10", "0100", "no")


def test_paths_are_relative_to_their_file(tmp_path):
    (tmp_path / "out" / "lora").mkdir(parents=True)
    (tmp_path / "weights").mkdir()
    entries = [
        "name: a, model: org/name, adapter: out/lora",
        "name: b, model: ./missing",
        "name: c, model: weights",
    ]
    first, second, third = ladders(tmp_path, entries).checkpoints
    assert (first.model, first.adapter) == ("org/name", str(tmp_path / "out" / "lora"))
    assert (second.model, third.model) == (str(tmp_path / "missing"), str(tmp_path / "weights"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (
            ["name: a, modle: x/y"],
            r"c.yaml: ladders.mine.checkpoints\[0\]: unknown key 'modle'. Did you mean 'model'",
        ),
        (["name: a"], "either 'model'"),
        (["name: ../a, model: x/y"], "cannot be a name"),
        (["name: a, model: x/y", "name: A, model: x/z"], "two checkpoints are named"),
        (["name: base, model: x/y", "name: b, model: x/z, parent: bsae"], "Did you mean 'base'"),
        (["name: a, model: x/y, model: x/z"], "line 4.*'model' is given twice"),
        (["name: a, model: x/y, quantize: fp4"], "quantize: .*'nf4' or 'int8', not 'fp4'"),
    ],
)
def test_a_mistake_in_a_ladder_is_named(tmp_path, entries, message):
    with pytest.raises(UserError, match=message):
        ladders(tmp_path, entries)


def test_a_mistyped_ladder_gets_the_nearest_name():
    with pytest.raises(UserError, match="Did you mean 'olmo2-7b'"):
        find_ladder("olmo-2-7b", None)


def test_a_file_with_one_ladder_stands_for_it_and_may_hold_the_judge(tmp_path):
    path = write_ladder(tmp_path, {"name": "a", "model": "maker/a"})
    study = {"judge": "tiny/a", "experiments": [SMALL]}
    assert read_design(path, study, None) == read_design("tiny", study, path)
    one = {"checkpoints": [{"name": "a", "model": "maker/a"}]}
    write_yaml(path, {"ladders": {"x": one}, "panels": {"y": one}})
    with pytest.raises(UserError, match=r"holds 2 ladders or panels. Name one \(x, y\)"):
        find_ladder(str(path), None)
    with pytest.raises(UserError, match="No such file"):
        find_ladder("absent.yaml", None)


def test_shipped_ladders_have_one_root_and_one_template():
    for ladder in all_ladders(None).values():
        if not ladder.checkpoints[0].served:
            assert [each.name for each in ladder.checkpoints if each.parent is None] == ["base"]
            assert ladder.chat_template_from or all(
                each.allowed_formats == ("plain",) for each in ladder.checkpoints
            )


def test_experiments_get_names_and_typed_values(tmp_path):
    read = study(
        tmp_path,
        "\ufeffwordings: 2\r\nskip_too_long: true\r\nexperiments:\r\n"
        "  - {kind: pairs, items: ./my items.csv, readout: sample, labels: [1, 2], blocks: 5}\r\n"
        "  - {kind: tedium, wordings: [w3]}\r\n",
    )
    pairs, tedium = read.experiments
    assert (pairs.name, tedium.name) == ("pairs-my items-sample", "tedium-logit")
    assert (read.wordings, read.skip_too_long, tedium.wordings) == (2, True, ("w3",))
    assert (pairs.labels, pairs.blocks, pairs.worked_examples, tedium.worked_examples) == (
        ("1", "2"),
        5,
        0,
        2,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wording: 2\nexperiments: [{kind: tedium}]", "Did you mean 'wordings'"),
        ("experiments: [{kind: pair, items: questions}]", "Did you mean 'pairs'"),
        ("experiments: [{items: questions}]", "add a 'kind'"),
        ("experiments: [{kind: tedium}, {kind: tedium}]", "two experiments are named 'tedium-logit'"),
        ("experiments: [{kind: tedium, temperature: 0.5}]", "only with 'readout: sample'"),
        ("wordings: 0\nexperiments: [{kind: tedium}]", "wordings: give a count"),
        ("experiments: []", "at least 1"),
        ("experiments:\n\t- kind: tedium", "line 2: not valid YAML"),
        ("", "expected keys and values"),
    ],
)
def test_a_mistake_in_a_study_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        study(tmp_path, text)
