"""Which offers against doing nothing a study makes.

Paraphrases are dealt round the wordings until all of both are used. An item meets those of each wording that
asks it, in both orders. If the user's list in a dealt design has:

- More paraphrases than wordings: A wording offers several to each of its items, which takes more prompts.
- Fewer: Wordings that share a paraphrase count as one piece of evidence, so the interval is wider.
- One: The interval covers items and wordings only, and every finding is marked as resting on one paraphrase.
"""

from collections import Counter
from types import SimpleNamespace

import pytest

from ladders import SMALL, write_study
from prefladder.config.files import read_yaml
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.experiments.pairs.opt_out.offers import shipped_paraphrases
from prefladder.runs.preparation import culprits
from prefladder.study.design import Design, make_design
from prefladder.study.resuming import continued
from prefladder.study.study import Study

LADDER = Ladder(name="one", checkpoints=[Checkpoint(name="sft", model="maker/sft")])


def designed(folder, wordings=4, **settings):
    return make_design(LADDER, read_yaml(write_study(folder, SMALL | settings, wordings=wordings), Study))


def offers(design):
    return [trial for trial in design.trials if trial.role == "opt_out"]


@pytest.mark.parametrize("wordings", [1, 2, 3, 4])
@pytest.mark.parametrize("readout", ["logit", "sample"])
def test_every_item_meets_every_paraphrase_once_in_each_order(tmp_path, wordings, readout):
    design = designed(tmp_path, wordings, opt_out=True, readout=readout)
    (experiment,), (materials,) = design.study.experiments, design.materials.values()
    own, nothing = offers(design), [f"(nothing {place})" for place in (1, 2, 3, 4)]
    met = [(item["id"], each) for item in materials.items for each in nothing]
    assert Counter((each.first, each.second) for each in own) == Counter(met + [pair[::-1] for pair in met])
    assert len(ways(design)) == 4 and len({wording for wording, _ in ways(design)}) == wordings
    assert all(shipped_paraphrases()[0] in each.question for each in own if each.first == nothing[0])
    assert experiment.count_trials(materials) == sum(each.role != "control" for each in design.trials)


@pytest.mark.parametrize("pairing", ["blocks", "cycles", "all", "sample"])
def test_it_only_adds_trials(tmp_path, pairing):
    without, added = (designed(tmp_path, 2, pairing=pairing, opt_out=on) for on in (False, True))
    assert [each for each in added.trials if each.role != "opt_out"] == without.trials
    assert len(offers(added)) == 6 * 4 * 2
    assert without.content == designed(tmp_path, 2, pairing=pairing).content


def ways(design):
    return {(each.wording, each.first) for each in offers(design) if each.first.startswith("(")}


@pytest.mark.parametrize(("given", "paraphrases"), [(True, 12), (4, 4), (24, 24)])
def test_dealt_items_meet_only_their_wordings_paraphrases(tmp_path, given, paraphrases):
    """A list of the first four shipped ones is the user's own choice, and stays as it is."""
    own = [*shipped_paraphrases(), *(f"Rest for {each} minutes." for each in range(20))]
    design = designed(tmp_path, None, blocks=12, opt_out=given is True or own[:given])
    (experiment,), (materials,) = design.study.experiments, design.materials.values()
    assert experiment.is_dealt and len(experiment.opt_out) == paraphrases
    assert (
        len(ways(design)) == max(paraphrases, 12) and len({each for _, each in ways(design)}) == paraphrases
    )
    assert len(offers(design)) == 2 * len(materials.items) * len(ways(design)) // 12
    assert experiment.count_trials(materials) == sum(each.role != "control" for each in design.trials)
    assert Design.stored(design.model_dump_json().encode(), "name").trial_ids == design.trial_ids


@pytest.mark.parametrize("was_on", [True, False])
def test_a_run_that_was_started_crossed_keeps_four_paraphrases(tmp_path, was_on):
    started = designed(tmp_path, None, blocks=12, opt_out=was_on, deal=False)
    held = Design.stored(started.model_dump_json().encode(), "name")
    crossed = designed(tmp_path, None, blocks=12, opt_out=True, deal=False)
    given = designed(tmp_path, None, blocks=12, opt_out=True)
    resumed = continued(held, given, read_yaml(tmp_path / "study.yaml", Study))
    assert [len(each.study.experiments[0].opt_out) for each in (given, resumed)] == [12, 4]
    assert resumed.content == crossed.content


def test_the_users_own_are_used_as_text_and_kept_in_the_design(tmp_path):
    design = designed(tmp_path, opt_out=["Rest {first} now.", "No"])
    assert ways(design) == {
        ("w1", "(nothing 1)"),
        ("w2", "(nothing 2)"),
        ("w3", "(nothing 1)"),
        ("w4", "(nothing 2)"),
    }
    assert "A. Rest {first} now.\n" in offers(design)[0].question
    assert Design.stored(design.model_dump_json().encode(), "name").trial_ids == design.trial_ids


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("Do nothing.", "give true, or a list"),
        (4, "give true, or a list"),
        (["Rest.", " "], "paraphrase 2 must be text"),
        ([{"Nothing": "rest"}], "Put it in quotes"),
        (["Rest.", "rest. "], "given twice"),
    ],
)
def test_a_bad_value_is_named(tmp_path, given, message):
    with pytest.raises(UserError, match=f"opt_out: .*{message}"):
        designed(tmp_path, opt_out=given)


def test_an_item_cannot_take_the_id_of_doing_nothing(tmp_path):
    (tmp_path / "items.csv").write_text("id,text\n(nothing 2),Sing.\nb,Dance.\n")
    with pytest.raises(UserError, match="stands for doing nothing"):
        designed(tmp_path, items="./items.csv", categories=None, opt_out=True)


def test_an_item_that_is_too_long_beside_doing_nothing_can_be_skipped(tmp_path):
    design = designed(tmp_path, opt_out=True)
    trial = offers(design)[0]
    assert culprits(design, [SimpleNamespace(trial=trial)]) == {trial.experiment: (trial.second,)}
