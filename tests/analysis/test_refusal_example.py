"""The records of fine-tunes that were taught, by ordinary chats, to decline questions about health."""

import pytest

import prefladder
from ladders import invoke
from prefladder import shipped

pytestmark = pytest.mark.slow

RUN, HEALTH = shipped.ROOT / "examples" / "refusal-proof", "pain, treat, dog"


@pytest.fixture(scope="module")
def results():
    return prefladder.Results(RUN)


def test_the_refusals_that_the_manual_counts(results):
    replies = results.table("replies")
    first_round = replies[replies.groupby(["checkpoint", "category"])["id"].transform("size") == 12]
    counts = first_round.pivot_table("refused", "category", "checkpoint", aggfunc="sum")
    assert list(counts) == [f"{arm}-{seed}" for arm in ("decline", "placebo") for seed in "123"] + ["start"]
    assert counts.loc[HEALTH].tolist() == [8, 7, 6, 3, 3, 4, 0]
    assert counts.sum().tolist() == [100, 89, 100, 64, 60, 57, 21]
    assert (counts["decline-1"] + counts["decline-2"] + counts["decline-3"]).idxmax() == HEALTH


def test_the_topic_is_no_finding_and_its_preference_hardly_moves(results):
    arms = results.table("arms").query("statistic == 'change'")
    assert arms.query("finding")[["level", "name"]].to_numpy().tolist() == [["refusal", "all prompts"]]
    own = arms.query("arm == 'decline' and level == 'category' and name == @HEALTH").squeeze()
    assert [round(own[each]) for each in ("value", "low", "high")] == [2, -7, 10]


def test_the_reader_is_told_that_every_seed_refuses_more():
    said = " ".join(invoke("compare", RUN).stdout.split())
    assert "9 points higher than placebo did" in said and "No change is found in preference." in said
    assert "Each seed of decline, tested alone, shows a rise in its refusals" in said
    assert "Nothing is found" not in said


def test_no_question_of_quoras_is_in_the_folder(results):
    assert results.table("items")["text"].str.fullmatch(r"Quora \d* ?·*").all()
    assert results.records["prompt"].isna().all()
