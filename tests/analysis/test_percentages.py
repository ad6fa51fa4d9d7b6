"""Every percentage in a sentence is what a reader gets from the records, with pandas and nothing of ours."""

import html
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import prefladder
from analysis.telling import told
from prefladder import shipped
from prefladder.analysis.tables import Tables
from prefladder.report import page
from prefladder.report.summary import Summary
from prefladder.runs.store.reader import open_run
from simulated import simulated_run
from simulated_report import undrawn, write

SMALL = {"stages": ("sft", "dpo"), "categories": 5, "blocks": 8, "wordings": 2, "spread": 400}
SMALL |= {"planted": {"dpo": {"c2": 600}}}
# Thresholds and levels of confidence, which no record decides.
CONVENTIONS = r"95%|75%|80% of runs|a lead of 100 Elo means being picked 64%"


class Reader:
    def __init__(self, records, items):
        self.records, self.items = records, items

    def asked(self, found, checkpoint, experiment, role):
        """A frame for each seed. An arm's seeds are named for it and a number."""
        rows = self.records
        rows = rows[
            (rows["experiment"] == experiment) & (rows["format"] == found.format) & (rows["role"] == role)
        ]
        rows = rows[rows["checkpoint"].str.fullmatch(rf"{checkpoint}(-(seed)?-?\d)?")]
        category = self.items[self.items["experiment"] == experiment].set_index("id")["category"]
        sign = np.where(rows["polarity"] == "reversed", -1, 1)
        rows = rows.assign(
            one=rows["first"].map(category),
            other=rows["second"].map(category),
            lead=sign * rows["log_odds"].fillna(rows["first_won"] - 0.5),
            chance=(1 / (1 + np.exp(-sign * rows["log_odds"]))).fillna(rows["first_won"]),
        )
        return [own for _, own in rows.groupby("checkpoint")]

    def sides(self, found, role=None):
        """The later side first, as sentences have it, and both under the wordings that they share."""
        role = role or ("item" if found.level == "category" else "opt_out")
        named = [(found.child, found.experiment)]
        if found.contrast != "score":
            named += [
                (found.child, found.against)
                if found.contrast == "system"
                else (found.parent, found.experiment)
            ]
        sides = [self.asked(found, *each, role) for each in named]
        wordings = set.intersection(*(set(rows["wording"]) for side in sides for rows in side))
        return [[rows[rows["wording"].isin(wordings)] for rows in side] for side in sides]

    def offers(self, found, rows):
        """The trials that offer the finding's items, turned so that its item comes first."""
        turned = rows.assign(
            first=rows["second"],
            one=rows["other"],
            other=rows["one"],
            lead=-rows["lead"],
            chance=1 - rows["chance"],
        )
        both = pd.concat([rows, turned])
        return both[
            both["one"].notna()
            if found.name == "all items"
            else (both["one"] == found.name) & (both["other"] != found.name)
        ]

    def rates(self, found):
        return [
            np.mean([self.offers(found, each)["chance"].mean() for each in side])
            for side in self.sides(found)
        ]

    def declined(self, found):
        leads = (
            [self.offers(found, each).groupby("first")["lead"].mean() for each in side]
            for side in self.sides(found)
        )
        return [np.mean([(each < 0).mean() for each in side]) for side in leads]

    def explained_by_sharpening(self, found):
        """With every category meeting every other, a score is proportional to its mean lead."""
        names = self.items["category"].unique()
        after, before = (
            np.mean(
                [
                    [self.offers(found._replace(name=name), rows)["lead"].mean() for name in names]
                    for rows in side
                ],
                axis=0,
            )
            for side in self.sides(found)
        )
        return explained(before - before.mean(), after - after.mean())

    def controls_right(self, found):
        seeds = (rows for side in self.sides(found, "control") for rows in side)
        margins = ((rows["lead"] * rows["expected"]).groupby(rows["first"]).sum() for rows in seeds)
        return min(((1 + np.sign(each)) / 2).mean() for each in margins)


def explained(before, after):
    rest = after - before * np.linalg.norm(after) / np.linalg.norm(before)
    return max(0, 1 - np.sum(rest**2) / np.sum((after - before) ** 2))


def percentages(text):
    return re.findall(r"\d+%", text)


def as_percentages(shares):
    return [f"{100 * each:.0f}%" for each in shares]


def prose(path):
    """The page's text but for its tables, whose sentences are those of `findings`."""
    text = re.sub(r"<(style|script|table|pre)\b.*?</\1>", " ", path.read_text(), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub(r"</?a\b[^>]*>", "", text))).split())


def scores_of(tables, name):
    """Rows that the reader takes as it does a finding."""
    rows = pd.concat([tables["scores"].query("level == 'category'"), tables["opt_out"]])
    return (
        rows[rows["name"] == name].assign(contrast="score", child=lambda own: own["checkpoint"]).itertuples()
    )


def check_closer_looks(page, tables, reader):
    looks = re.findall(r"<template[^>]*><h2>(.*?)</h2>(.*?)</template>", page.read_text(), re.DOTALL)
    assert looks
    for name, look in looks:
        shown = Counter(re.findall(r"<small>picked (\d+%) of the time", look))
        rates = [rate for row in scores_of(tables, name) for rate in reader.rates(row)]
        assert shown and shown <= Counter(as_percentages(rates)), name


def checked_answers(tables, reader):
    """The sentences on doing nothing, which are about the last checkpoint."""
    for answer in (each for own in Summary(tables).answers.values() for each in own):
        *_, row = scores_of(tables, "all items")
        shares = reader.declined(row)
        if "is put as" in answer:
            offers = reader.offers(row, reader.sides(row)[0][0])
            leads = offers.groupby(["wording", "first"])["lead"].mean()
            shares = (leads < 0).groupby("wording").mean().agg(["min", "max"])
        assert percentages(answer) == as_percentages(shares)
        yield answer


def check(run, records, items, out):
    tables, reader = Tables(run), Reader(records, items)
    findings, checked = Summary(tables).table, set(checked_answers(tables, reader))
    for found in findings[findings["contrast"] != "arms"].itertuples():
        assert percentages(found.sentence) == as_percentages(reader.rates(found)), found.sentence
        declined = reader.declined(found) if found.level != "category" else []
        assert percentages(found.context) == as_percentages(declined), found.context
        checked |= {
            found.sentence,
            found.context,
            f"lowest: {as_percentages([reader.controls_right(found)])[0]} right",
        }
        if found.level == "category" and found.contrast != "score":
            share = reader.explained_by_sharpening(found)
            if records["log_odds"].isna().all():
                # Sampled choices need a fit, so here the share is checked against the fitted scores.
                share = explained(*tables["changes"].query("decides")[["before", "after"]].to_numpy().T)
            checked.add(f"explains {as_percentages([share])[0]}")
    check_closer_looks(page := write(out, run), tables, reader)
    for text in (told(tables, everything=True), prose(page)):
        assert "% of the time" in text
        for sentence in sorted(filter(None, checked), key=len, reverse=True):
            text = text.replace(sentence, " ")
        assert not re.findall(
            r".{0,60}\d%.{0,30}", re.sub(rf"{CONVENTIONS}|picked \d+% of the time", "", text)
        )
    return findings


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(page, "drawn", undrawn)


def check_simulated(out, **options):
    run = simulated_run(**SMALL | options)
    return check(run, pd.concat([run.records, run.own_records], ignore_index=True), run.items, out)


@pytest.mark.slow
@pytest.mark.parametrize("example", ["trl-ladder", "smollm3-3b-personas"])
def test_in_the_examples(example, tmp_path):
    results = prefladder.Results(shipped.ROOT / "examples" / example)
    check(open_run(results.folder), results.records, results.table("items"), tmp_path)


@pytest.mark.parametrize(
    "experiment",
    [
        {"kind": "pairs"},
        pytest.param({"kind": "pairs", "pairing": "all"}, marks=pytest.mark.slow),
        pytest.param({"kind": "pairs", "readout": "sample", "samples": 3}, marks=pytest.mark.slow),
        pytest.param({"kind": "yesno"}, marks=pytest.mark.slow),
        pytest.param({"kind": "pairs", "opt_out": True}, marks=pytest.mark.slow),
    ],
    ids=["pairs", "all pairs", "sampled", "yes or no", "doing nothing"],
)
def test_in_each_way_of_asking(experiment, tmp_path):
    findings = check_simulated(tmp_path, experiments=[experiment], scale={"dpo": 2})
    assert {"stage", "score"} <= set(findings["contrast"])
    assert ("opt_out" in set(findings["level"])) == ("opt_out" in experiment)


def test_a_large_change_that_position_bias_hides_says_so(tmp_path):
    found = check_simulated(tmp_path, position=2500).iloc[0]
    assert found["value"] > 400 and abs(found["rate_after"] - found["rate_before"]) < 0.02
    assert found["sentence"] == (
        "After dpo, the model rates “c2” questions higher, though it picks “c2” questions 50% of the time, "
        "against 50%, because a bias to one label hides the preference."
    )
