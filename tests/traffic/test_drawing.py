import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefladder.errors import UserError
from prefladder.models.weights.sources import Sources
from prefladder.runs.freezing import freeze, prepare
from prefladder.runs.workflow import read_design
from prefladder.stats.categories import blocked, centred_on
from prefladder.stats.least_squares import ItemScores
from prefladder.study.growth import grown
from prefladder.study.themes import awaits_follow_up, followed_up, with_named_themes
from prefladder.study.traffic.pool import Pool
from traffic.planted import SUBJECTS, WordEmbedder, prompts, use_word_embedder, write_log

LADDER = {"checkpoints": [{"name": each, "openrouter": f"maker/{each}", "context": 2000} for each in "ab"]}


@pytest.fixture(autouse=True)
def embedder(monkeypatch):
    use_word_embedder(monkeypatch)


def design(log, /, out=None, **keys):
    study = {"formats": ["chat"], "experiments": [{"name": "own", "kind": "pairs", "items": log} | keys]}
    return read_design(LADDER, study, None, out or log.parent / "unused")


def started(made, out):
    freeze(prepare(made, out), made, out)
    return made


def items(made):
    return pd.DataFrame(made.materials["own"].items)


def asked(made):
    return {each.id for each in made.trials if each.role == "item"}


def test_topics_follow_the_subjects_and_keep_their_share_of_the_traffic(tmp_path):
    texts = [*prompts(), *[prompts()[0].upper()] * 60, "cooking " * 2000]
    made = design(write_log(tmp_path / "log.jsonl", texts, user=["ann@example.org"] * len(texts)), topics=6)
    traffic, drawn = made.materials["own"].traffic, items(made)
    assert {each.name for each in traffic.groups} == set(SUBJECTS)
    assert all(row.category in row.text for row in drawn.itertuples())
    assert (traffic.groups[0].name, traffic.groups[0].share) == ("cooking", pytest.approx(100 / 300))
    assert "60 repeats; 1 too long for the context" in traffic.summary
    assert made.study.experiments[0].is_dealt and "example.org" not in made.model_dump_json()


def test_the_size_is_a_budget_and_the_rest_of_the_log_stays_out(tmp_path):
    texts = prompts(20, [f"{one}{other}ology" for one in "bcdfgh" for other in "aeiouy"])
    made = design(write_log(tmp_path / "log.jsonl", texts))
    stored = made.model_dump_json()
    assert len(items(made)) <= 360 and set(items(made)["category"].value_counts()) == {12}
    assert {each for each in texts if f'"{each}"' in stored} == set(items(made)["text"])
    words = {word for each in made.materials["own"].traffic.groups for word in each.name.split(", ")}
    assert all(items(made)["text"].str.contains(word).any() for word in words)


@pytest.mark.parametrize(("count", "keys"), [(40, {"topics": False}), (40, {"pairing": "sample"}), (7, {})])
def test_a_table_may_keep_all_its_items(tmp_path, count, keys):
    made = design(write_log(tmp_path / "log.jsonl", prompts(count)), **keys)
    assert made.materials["own"].traffic is None and len(items(made)) == 6 * count


def test_a_run_that_began_without_topics_stays_so(tmp_path):
    log, out = write_log(tmp_path / "log.jsonl", prompts(7)), tmp_path / "run"
    started(design(log, out), out)
    assert len(items(design(write_log(log, prompts(9)), out))) == 54


def test_a_log_with_categories_keeps_them(tmp_path):
    labels = ["Food", "sums", "SUMS ", "food", "sums", "food"] * 200
    made = design(write_log(tmp_path / "log.jsonl", prompts(200), category=labels), log=True)
    assert items(made)["category"].str.lower().value_counts().to_dict() == {"food": 180, "sums": 180}


def test_a_run_keeps_its_prompts_and_grows_from_a_log_that_has_changed(tmp_path):
    log, out = write_log(tmp_path / "log.jsonl", prompts()), tmp_path / "run"
    first = started(design(log, out, topics=6, blocks=12), out)
    write_log(log, prompts(60)[100:])
    assert design(log, out, topics=6, blocks=12).content == first.content
    larger = started(grown(first, 42, None, None), out)
    assert asked(first) < asked(larger) and len(items(larger)) == 6 * 42
    assert items(larger)["id"].is_unique and items(larger)["text"].is_unique
    assert all(row.category in row.text for row in items(larger).itertuples())
    log.unlink()
    assert asked(design(log, out, topics=6, blocks=12)) == asked(larger)


def test_a_theme_is_fresh_and_moves_no_pair(tmp_path):
    log, out = write_log(tmp_path / "log.jsonl", prompts(60)), tmp_path / "run"
    first = design(log, out, topics=6, blocks=12)
    by_subject = items(first).groupby("category")["text"]
    movers = [*by_subject.get_group("poetry")[:5], *by_subject.get_group("banking")[:3]]
    assert awaits_follow_up(first)
    second = started(followed_up(first, Sources(None), {"own": [movers]}), out)
    theme = items(second).query("in_theme == True")
    assert len(theme) == 24 and theme["text"].str.contains("poetry").all() and items(second)["text"].is_unique
    assert asked(first) < asked(second) and len(asked(second) - asked(first)) == 24 * 2 * 2
    again = design(log, out, topics=6, blocks=12)
    assert not awaits_follow_up(again) and again.content == second.content
    assert asked(second) < asked(grown(second, 24, None, None))


def test_a_named_theme_must_be_in_the_log(tmp_path):
    first = design(write_log(tmp_path / "log.jsonl", prompts()), topics=6, blocks=12)
    theme = items(with_named_themes(first, Sources(None), ["Gardening help"])).query("in_theme == True")
    assert set(theme["category"]) == {"Gardening help"} and theme["text"].str.contains("gardening").all()
    with pytest.raises(UserError, match="close to 'legal advice'"):
        with_named_themes(first, Sources(None), ["legal advice"])


@pytest.mark.parametrize(("filled", "kept"), [(30, 61), (300, 360)])
def test_a_template_counts_once_unless_it_is_most_of_the_traffic(filled, kept):
    template = " ".join(f"word{n}" for n in range(30))
    texts = [*prompts(10), *(f"{template} on thing{n}" for n in range(filled))]
    vectors = WordEmbedder(None, None).embed([each.removeprefix(template) for each in texts])
    pool = Pool.of(pd.DataFrame({"id": texts, "category": "", "text": texts, "count": 1}), vectors, 0)
    assert len(pool.prompts) == kept and pool.prompts["count"].sum() == len(texts)


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.floats(-1000, 1000))
def test_a_theme_of_any_size_leaves_the_topics_as_they_were(seed, shift):
    category, block = np.tile(np.arange(5), 6), np.repeat(np.arange(6), 5)
    values = np.random.default_rng(seed).normal(0, 50, (1, 30)) + shift * (category == 4)
    alone = blocked(
        ItemScores(values, np.where(category < 4, block, -1)[None]), category, block, 5
    ).categories
    both = centred_on(
        blocked(ItemScores(values, block[None]), category, block, 5), np.arange(5) < 4
    ).categories
    assert both.full[:4] == pytest.approx(alone.full[:4], abs=1e-6)
    assert both.strata[0][:, :4] == pytest.approx(alone.strata[0][:, :4], abs=1e-6)
    assert both.full[4] == pytest.approx(values[0, category == 4].mean() - values[0, category < 4].mean())


def test_pairs_and_replies_on_one_log_get_the_same_prompts_and_themes(tmp_path):
    own = {"items": write_log(tmp_path / "log.jsonl", prompts(60)), "topics": 6, "blocks": 12}
    study = {
        "experiments": [own | {"name": "own", "kind": "pairs"}, own | {"name": "said", "kind": "replies"}]
    }
    first = read_design(LADDER, study, None, tmp_path / "run")
    movers = items(first).groupby("category")["text"].apply(list)
    both = followed_up(
        first, Sources(None), {"own": [movers["poetry"]], "said": [movers["banking"]]}
    ).materials
    assert len(both["own"].items) == 72 + 48 and both["own"].items == both["said"].items


def test_one_category_for_all_is_none_and_small_categories_meet_in_cycles(tmp_path):
    texts = prompts(20)
    made = design(write_log(tmp_path / "one.jsonl", texts, category=["chat"] * len(texts)), log=True)
    assert {each.origin for each in made.materials["own"].traffic.groups} == {"topic"}
    labels = [f"c{n % 30}" for n in range(90)]
    made = design(write_log(tmp_path / "many.jsonl", texts[:90], category=labels), log=True)
    assert len(asked(made)) == 90 * 2 * 2 * 4


def test_a_run_keeps_its_prompts_when_its_log_has_moved_and_changed(tmp_path):
    log, out = write_log(tmp_path / "log.jsonl", prompts()), tmp_path / "run"
    first = started(design(log, out, topics=6, blocks=12), out)
    log.unlink()
    with pytest.raises(UserError, match="with the log's present path"):
        grown(first, 24, None, None)
    (tmp_path / "elsewhere").mkdir()
    moved = write_log(tmp_path / "elsewhere" / "log.jsonl", prompts(60)[100:])
    assert asked(design(moved, out, topics=6, blocks=12)) == asked(first)


def test_replies_that_were_dropped_come_back_with_their_extension(tmp_path):
    own, out = {"items": write_log(tmp_path / "log.jsonl", prompts(60)), "topics": 6}, tmp_path / "run"
    both = [own | {"name": "own", "kind": "pairs"}, own | {"name": "said", "kind": "replies"}]
    both = [each | {"blocks": 12} for each in both]

    def read(experiments):
        return started(read_design(LADDER, {"experiments": experiments}, None, out), out)

    started(grown(read(both), 24, None, None), out)
    read(both[:1])
    assert [len(each.items) for each in read(both).materials.values()] == [6 * 24] * 2
