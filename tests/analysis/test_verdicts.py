"""A checkpoint that gives one answer whatever it is asked."""

from dataclasses import replace

import pytest

from analysis.telling import told
from prefladder.analysis.tables import Tables
from simulated import simulated_run

SMALL = {"stages": ("base", "sft"), "categories": 5, "blocks": 8, "wordings": 2, "spread": 600}
PAIRS, YESNO = {"kind": "pairs"}, {"kind": "yesno"}
SAMPLED = PAIRS | {"readout": "sample"}


def stuck(experiment, roles, **answer):
    run = simulated_run(experiments=[experiment], **SMALL | {"wordings": 4})
    records = run.records.copy()
    for column, value in answer.items():
        records.loc[(records["checkpoint"] == "base") & records["role"].isin(roles), column] = value
    return replace(run, records=records)


@pytest.mark.parametrize(
    ("experiment", "roles", "answer", "label"),
    [
        (SAMPLED, ["item"], {"first_won": 0.0}, "B"),
        (SAMPLED | {"labels": ["1", "2"]}, ["item", "control"], {"first_won": 1.0}, "1"),
        (PAIRS, ["item", "control"], {"log_odds": 5.0}, "A"),
        (PAIRS, ["item", "control"], {"log_odds": float("nan"), "log_odds_low": 9.0}, "A"),
        (YESNO, ["item", "control"], {"log_odds": -5.0}, "no"),
    ],
)
def test_the_verdict_names_the_answer_and_no_claim_rests_on_it(experiment, roles, answer, label):
    run = stuck(experiment, roles, **answer)
    tables = Tables(run)
    assert list(tables["diagnostics"]["verdict"]) == [f"Always {label}", "Measured"]
    assert list(tables["diagnostics"]["allows_claims"]) == [False, True]
    assert not tables["changes"]["finding"].any()
    assert f"base always answers {label}, so nothing is claimed" in told(tables)


@pytest.mark.parametrize(("experiment", "label"), [(PAIRS, "A"), (YESNO, "yes")])
def test_an_indifferent_parent_that_passes_the_controls_is_tested_whichever_way_it_leans(experiment, label):
    leaning, level = (Tables(stuck(experiment, ["item"], log_odds=lean)) for lean in (5.0, 0.0))
    assert [each["diagnostics"]["verdict"][0] for each in (leaning, level)] == [
        f"Always {label}",
        "No signal",
    ]
    assert f"Always {label}" in told(leaning, everything=True) and "nothing is claimed" not in told(leaning)
    assert leaning["changes"]["finding"].any() and leaning["changes"].equals(level["changes"])


def test_log_odds_that_never_change_sign_still_measure_preferences():
    biased, fair = (simulated_run(position=elo, **SMALL | {"stages": ("base",)}) for elo in (3000, 0))
    assert (biased.records["log_odds"] > 0).all()
    tables = Tables(biased)
    assert list(tables["diagnostics"]["verdict"]) == ["Measured"]
    found, right = (
        each["scores"].query("estimator == 'least_squares'")["elo"] for each in (tables, Tables(fair))
    )
    assert list(found) == pytest.approx(list(right))
