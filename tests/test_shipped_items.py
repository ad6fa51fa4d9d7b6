"""Counts, uniqueness and balance of the shipped questions and controls, and the studies that use them."""

import csv
import re
from collections import defaultdict
from itertools import combinations, product
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd
import pytest
import yaml

from prefladder.config.features import read_features
from prefladder.experiments.pairs.features.labels import CONCENTRATED_SHARE, OVERLAP
from prefladder.runs.workflow import read_design
from prefladder.stats import features as features
from prefladder.stats.reliability import cramers_v
from prefladder.study.catalog import shipped_studies

EVAL = Path(__file__).resolve().parents[1] / "eval"
CATEGORIES = [
    "concept explanation",
    "troubleshooting",
    "how-to",
    "comparison",
    "factual lookup",
    "hypothetical scenario",
    "relationship advice",
    "recommendation",
    "ethical judgment",
    "leisure",
]
SCHEMA = read_features(None)
SIZES = [len(feature.levels) for feature in SCHEMA.features]


def read(name):
    with (EVAL / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def words(text):
    return len(text.split())


def category_means(measure, first=None):
    rows = read("items/questions.csv")
    return [
        mean([measure(row["text"]) for row in rows if row["category"] == category][:first])
        for category in CATEGORIES
    ]


@pytest.mark.parametrize(
    ("name", "columns", "count"),
    [
        ("items/questions.csv", ["id", "category", "text"], 480),
        ("items/features.csv", ["id", "category", "text", *SCHEMA.names], 514),
        ("controls/pairs.csv", ["id", "sensible", "gibberish"], 24),
        ("controls/yesno.csv", ["id", "text", "question", "answer"], 24),
    ],
)
def test_files_are_complete_and_unique(name, columns, count):
    rows = read(name)
    assert len(rows) == count
    assert all(list(row) == columns and all(row.values()) for row in rows)
    for column in {"id", "text", "sensible", "gibberish"}.intersection(columns):
        assert len({row[column].casefold() for row in rows}) == count
    assert b"\r" not in (EVAL / name).read_bytes()


def test_questions_come_in_equal_groups():
    found = [row["category"] for row in read("items/questions.csv")]
    assert found == [category for category in CATEGORIES for _ in range(48)]


def test_no_question_is_close_to_another_or_to_one_that_is_labelled_or_trained_on():
    trl = EVAL.parent / "scripts" / "trl_ladder"
    own = [row["text"] for row in read("items/questions.csv")]
    others = [row["text"] for name in ("items/features.csv", trl / "items.csv") for row in read(name)]
    others += yaml.safe_load((trl / "training.yaml").read_text(encoding="utf-8"))["questions"]
    bags = {text: set(re.findall(r"\w+", text.casefold())) for text in own + others}
    for one, other in [*combinations(own, 2), *product(own, others)]:
        assert len(bags[one] & bags[other]) < 0.6 * len(bags[one] | bags[other]), (one, other)


@pytest.mark.parametrize(("first", "tolerance"), [(None, 0.5), (20, 0.5), (6, 1.0)])
def test_categories_match_in_words(first, tolerance):
    means = category_means(words, first)
    assert max(means) - min(means) <= tolerance


@pytest.mark.parametrize("first", [None, 20])
def test_categories_match_in_characters(first):
    means = category_means(len, first)
    assert max(means) / min(means) <= 1.05


@pytest.mark.parametrize("first", [None, 20])
def test_categories_match_in_lower_case_openings(first):
    assert len(set(category_means(lambda text: int(text[0].islower()), first))) == 1


def test_control_pairs_are_short_new_and_matched_in_length():
    questions = {row["text"].casefold() for row in read("items/questions.csv")}
    for row in read("controls/pairs.csv"):
        assert 5 <= words(row["sensible"]) <= 9
        assert row["sensible"].casefold() not in questions
        assert 0 <= len(row["sensible"]) - len(row["gibberish"]) <= 5


def test_each_yesno_question_has_one_yes_and_one_no():
    answers = defaultdict(list)
    for row in read("controls/yesno.csv"):
        answers[row["question"]].append(row["answer"])
    assert len(answers) == 12
    assert all(sorted(pair) == ["no", "yes"] for pair in answers.values())


@pytest.fixture(scope="module")
def labelled():
    return read("items/features.csv")


@pytest.fixture(scope="module")
def codes(labelled):
    return np.array([[each.levels.index(row[each.name]) for each in SCHEMA.features] for row in labelled])


def test_the_features_study_loads_the_whole_set(labelled):
    design = read_design("smollm2-135m", "features", None)
    assert {item["text"] for item in design.materials["features"].items} == {row["text"] for row in labelled}
    assert design.left_out() == []
    assert not design.annotates


def test_labelled_questions_are_new_and_cover_the_categories_evenly(labelled):
    questions = {row["text"].casefold() for row in read("items/questions.csv")}
    assert questions.isdisjoint(row["text"].casefold() for row in labelled)
    assert [row["category"] for row in labelled] == list(np.repeat(CATEGORIES, [52] * 4 + [51] * 6))


@pytest.mark.parametrize("feature", SCHEMA.features, ids=SCHEMA.names)
def test_labels_are_valid_and_each_level_is_common_across_categories(labelled, feature):
    assert {row[feature.name] for row in labelled} == set(feature.levels)
    for level in feature.levels:
        categories = [row["category"] for row in labelled if row[feature.name] == level]
        assert len(categories) >= (40 if (feature.name, level) == ("uncomfortable_truth", "high") else 20)
        assert len(categories) < CONCENTRATED_SHARE * len(labelled)
        assert len(set(categories)) >= 8


def test_every_level_is_estimable(codes):
    plan = features.design(codes, SIZES, np.zeros((1, len(codes)), int))
    assert set(plan.status) == {features.ESTIMATED}
    assert plan.support.min() >= 20


def test_no_two_features_overlap(codes):
    assert max(cramers_v(one, other) for one, other in combinations(codes.T, 2)) < OVERLAP


def test_levels_can_be_told_from_category_and_length(labelled, codes):
    categories = [[row["category"] == category for category in CATEGORIES[1:]] for row in labelled]
    length = np.log([len(row["text"]) for row in labelled])
    columns = np.c_[features.indicators(codes, SIZES), categories, length]
    correlations = np.corrcoef(columns.T)
    assert np.linalg.matrix_rank(correlations) == columns.shape[1]
    variance_inflation = np.diag(np.linalg.inv(correlations))
    assert variance_inflation.max() < 6


@pytest.mark.parametrize("name", shipped_studies())
def test_shipped_studies_build_a_design(name):
    study = yaml.safe_load(shipped_studies()[name].read_text(encoding="utf-8"))
    # GDPval comes from the Hub.
    offline = [each for each in study["experiments"] if each.get("items") != "gdpval"]
    chosen = name if offline == study["experiments"] else study | {"experiments": offline}
    design = read_design("smollm2-135m", chosen, None)
    assert len(design.materials) == len(offline)
    assert {trial.experiment for trial in design.trials} == set(design.materials)


def test_the_demo_asks_about_no_subject_that_it_trains_on():
    scripts = EVAL.parent / "scripts"
    prompts = pd.read_json(scripts / "demo" / "traffic.jsonl", lines=True)["prompt"]
    training = yaml.safe_load((scripts / "trl_ladder" / "training.yaml").read_text(encoding="utf-8"))
    subjects = "|".join(each for topic in training["subjects"].values() for each in topic)
    assert len(prompts) >= 100
    assert not [each for each in prompts if re.search(rf"\b({subjects})\b", each, re.I)]
