import pandas as pd
import pytest

from prefladder.analysis.measure import ELO, Unit
from prefladder.report.cells import for_reading, shown_columns
from prefladder.report.parts import Table
from prefladder.report.terms import Terms


def shown(column):
    return shown_columns(column.to_frame())[0]


def read(frame, **terms):
    columns, caption = for_reading(Table("", "Scores.", pd.DataFrame(frame)), Terms(**terms))
    return {each.heading: each for each in columns}, caption


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ([22.9, 1.6, 0.07, -276.4], ["23", "2", "0", "−276"]),
        ([480, 3], ["480", "3"]),
        ([1.0, 0.955, float("nan")], ["1.00", "0.95", ""]),
    ],
)
def test_a_column_has_one_precision(values, cells):
    assert shown(pd.Series(values, name="value")) == cells


@pytest.mark.parametrize("name", ["p", "p_holm", "pearson_p", "spearman_p", "pearson_p_holm"])
def test_every_p_value_has_three_places(name):
    assert shown(pd.Series([0.0004, 0.046, 0.8], name=name)) == ["<0.001", "0.046", "0.800"]


def test_what_every_row_shares_is_said_in_the_caption():
    rest, caption = read({"experiment": "tone", "format": "chat", "elo": [1, 2]})
    assert list(rest) == ["Elo"] and caption == "Scores. All are from “tone”, in chat format."


def test_a_result_is_named_and_sized_as_in_its_sentence():
    levels = {"category": ELO, "refusal": Unit("points", factor=100), "length": Unit("", 2, is_ratio=True)}
    frame = {
        "experiment": "pairs-x-logit",
        "level": list(levels),
        "parent": "sft",
        "child": "dpo",
        "name": "c",
    }
    frame |= {"value": [120.4, 0.25, 0.6931], "low": [70, 0.1, 0], "high": [float("inf"), 0.4, 1.0986]}
    columns, _ = read(
        frame,
        questions={("pairs-x-logit", level): level.upper() for level in levels},
        units={("pairs-x-logit", level, "c"): unit for level, unit in levels.items()},
        category="topic",
        categories=["c"],
    )
    assert list(columns) == ["topic", "experiment", "comparison", "value"]
    assert columns["experiment"].texts == ["CATEGORY", "REFUSAL", "LENGTH"]
    assert columns["comparison"].texts[0] == "sft → dpo"
    assert columns["value"].texts == ["+120 Elo", "+25 points", "×2.00"]
    assert columns["value"].limits == ["+70 or more", "+10 to +40", "1.00 to 3.00"]


def test_a_slope_has_three_significant_figures():
    slopes = pd.Series([0.0017, -25.34, 0, float("nan")], name="slope")
    assert shown(slopes) == ["0.00170", "−25.3", "0", ""]


def test_a_limit_near_zero_keeps_its_side():
    assert shown(pd.Series([-0.0004, 0.62], name="low")) == ["−0.00", "0.62"]


def test_an_estimate_and_its_limits_share_the_precision_that_a_share_among_elo_needs():
    rows = pd.DataFrame(
        {"statistic": ["change", "change"], "value": [15.2, 3.0], "low": [9.41, -2], "high": [20.3, 8]}
    )
    assert shown_columns(rows)[1:] == [["15", "3"], ["9", "−2"], ["20", "8"]]
    rows.loc[1] = "share", 0.07, 0.02, 0.12
    assert shown_columns(rows)[1:] == [["15.20", "0.07"], ["9.41", "0.02"], ["20.30", "0.12"]]


def test_a_small_factor_of_sharpening_is_not_rounded_away_beside_a_large_one():
    rows = pd.DataFrame({"statistic": "sharpening", "value": [57.0, 0.4], "trials": 1008})
    assert shown_columns(rows)[1:] == [["57.00", "0.40"], ["1008", "1008"]]


def test_only_checkpoints_get_labels():
    frame = pd.DataFrame([["x"] * 5], columns=["checkpoint", "name", "against", "model", "x (chat)"])
    columns, _ = read(frame, labels={"x": "Mine"})
    assert {name: own.texts[0] for name, own in columns.items() if own.texts != ["x"]} == {
        "checkpoint": "Mine"
    }
    assert list(columns)[-1] == "Mine (chat)"


def test_a_change_and_its_two_ends_have_one_precision():
    rows = pd.DataFrame({"change": [1079.4], "before": [10.23], "after": [1089.63]})
    assert shown_columns(rows) == [["1079"], ["10"], ["1090"]]
