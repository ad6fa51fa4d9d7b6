from contextlib import contextmanager
from dataclasses import replace

import pandas as pd
import pytest

from judges import RuleJudge
from prefladder.config.features import FeatureSchema, FeatureSettings, read_features
from prefladder.errors import UserError
from prefladder.experiments.pairs.features.labelling import (
    LABELS,
    annotate_features,
    check_feature_columns,
    given_labels,
    label_features,
)
from simulated_features import SCHEMA, feature_run


def schema_of(tmp_path, *features):
    (tmp_path / "schema.yaml").write_text(f"features: [{', '.join(features)}]")
    return read_features(str(tmp_path / "schema.yaml"))


def opened_by(run):
    opened = []

    @contextmanager
    def open_judge(checkpoint):
        opened.append(checkpoint)
        yield RuleJudge()

    return annotate_features(run, open_judge), opened


def test_the_shipped_schema_has_the_papers_levels(shared):
    published = pd.read_csv(shared / "reference" / "features.csv")
    assert [(each.name, ";".join(each.levels), each.scale) for each in SCHEMA.features] == [
        (row.feature.lower().replace(" ", "_"), row.levels_reference_first.replace("ï", "i"), row.scale)
        for row in published.itertuples()
    ]


def test_levels_stay_text_and_in_order(tmp_path):
    listed = "{name: code, question: 'Any code?', levels: [no, yes]}"
    schema = schema_of(
        tmp_path, listed, "{name: size, question: How long, levels: {2: short, 1: , 03: long}}"
    )
    assert FeatureSchema.model_validate_json(schema.model_dump_json()) == schema
    assert [list(each.defined_levels.items()) for each in schema.features] == [
        [("no", ""), ("yes", "")],
        [("2", "short"), ("1", ""), ("03", "long")],
    ]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (["{name: a, question: Q, levels: [x]}"], "at least 2"),
        (["{name: a, question: Q, levels: [x, X]}"], "'x' is given twice"),
        (["{name: a, question: Q, levels: [x, y]}"] * 2, "'a' is given twice"),
        (["{name: text, question: Q, levels: [x, y]}"], "already have a column 'text'"),
        (["{name: My-Tone, question: Q, levels: [x, y]}"], "as 'my_tone'"),
        (["{name: a, question: Q, level: [x, y]}"], "Did you mean 'levels'"),
    ],
)
def test_a_faulty_schema_names_the_fix(tmp_path, features, message):
    with pytest.raises(UserError, match=f"schema.yaml: .*{message}"):
        schema_of(tmp_path, *features)


def test_an_invalid_label_is_missing():
    judge = RuleJudge(lambda field, text: text)
    labels = label_features(judge, SCHEMA, ["HIGH", "India"])
    assert list(labels.columns) == SCHEMA.names
    assert labels.loc[0, "uncomfortable_truth"] == "high"
    assert labels.loc[1].dropna().to_dict() == {"cultural_specificity": "India"}


def test_columns_are_read_as_people_type_them():
    items = pd.DataFrame({"id": list("abc"), "cultural specificity": [" us", "INDIA", ""]})
    items["grammaticality"] = "Well formed"
    check_feature_columns(items, SCHEMA, FeatureSettings(), "mine.csv")
    assert given_labels(items, SCHEMA).fillna("-").to_dict("list") == {
        "grammaticality": ["well-formed"] * 3,
        "cultural_specificity": ["US", "India", "-"],
    }


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"social_utility": "hgih"}, "'social_utility' is 'hgih' for item a. Use one of low, medium, high"),
        ({"social_utility": "low", "social utility": "high"}, "are the same feature"),
        ({"colour": "red"}, "no column is named for a feature"),
    ],
)
def test_faulty_columns_are_refused(columns, message):
    items = pd.DataFrame({"id": ["a"]} | columns)
    with pytest.raises(UserError, match=f"mine.csv: .*{message}"):
        check_feature_columns(items, SCHEMA, FeatureSettings(labels="items"), "mine.csv")


def test_the_judge_is_asked_only_what_the_file_lacks():
    run = feature_run(items=12, wordings=1, labels="judge")
    assert opened_by(run) == ({}, [])
    frames, opened = opened_by(replace(run, items=run.items.drop(columns="social_utility")))
    assert opened == [None]
    assert frames[LABELS][["feature", "label"]].value_counts().to_dict() == {("social_utility", "low"): 12}


def test_each_checkpoint_that_has_records_labels_every_feature():
    frames, opened = opened_by(feature_run(items=12, wordings=1, labels="consensus", absent=["dpo"]))
    assert opened == ["base", "sft", "rl"]
    assert len(frames[LABELS].drop_duplicates(["checkpoint", "key"])) == 3 * 12 * 15
