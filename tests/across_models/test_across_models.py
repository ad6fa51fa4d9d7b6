"""Comparing models.

The outcomes are the log10 cycle rate, strength, the tedium gap and its two halves, answer words, essay words
(if under half were cut off), tool calls, turns, topic entropy, and the Elo of the most and least preferred
category. The table whose name ends in `capability` has the fits for every category, occupation and feature
level too, with Holm's correction within each level. The p-values in figures are not corrected.

- A model with no value for an index drops out of that fit, and fewer than three models get none. Spearman's p
  is exact up to eight models.
- Answer words are the mean number of words in the sampled replies that made a choice, without reasoning.
  GDPval and `choice_only` experiments have none, and nor does a model that reached the token limit in half of
  its answers or more.
"""

from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from prefladder import shipped
from prefladder.analysis.tables import Tables
from prefladder.paper.across_models.matching import ANSWER_WORDS, CYCLES, STRENGTH
from prefladder.paper.across_models.section import across_models_section, against_index
from prefladder.paper.across_models.tables import compare_models
from prefladder.report.figures.style import STYLE
from prefladder.report.parts import Chart, Section, Table
from prefladder.report.summary import Summary
from prefladder.report.views import Analysed
from simulated import simulated_run
from simulated_freeform import freeform_run

SMALL = {"formats": ("chat",), "categories": 5, "blocks": 12, "wordings": 1}
SHARPNESS = {"a": 0.3, "b": 0.6, "c": 1.0, "d": 2.0, "broken": 1.0, "mute": 1.0}


def analysed(label, run):
    return Analysed(Summary(Tables(run)), label)


def with_checkpoints(run, changes):
    checkpoints = tuple(each.model_copy(update=changes(each.name)) for each in run.ladder.checkpoints)
    return replace(run, ladder=run.ladder.model_copy(update={"checkpoints": checkpoints}))


def flat(names, **settings):
    return simulated_run(stages=list(names), parents=dict.fromkeys(names), **SMALL | settings)


@pytest.fixture(scope="module")
def panel():
    experiments = [{"kind": kind, "readout": "sample"} for kind in ("pairs", "tedium")]
    run = flat(
        SHARPNESS,
        experiments=experiments,
        scale=SHARPNESS,
        position={"b": 330},
        failing=["broken"],
        unreadable=["mute"],
    )
    return analysed("panel", with_checkpoints(run, lambda name: {"indices": {"iq": str(SHARPNESS[name])}}))


@pytest.fixture(scope="module")
def ladder():
    check = {"name": "check", "kind": "pairs", "readout": "sample", "blocks": 3}
    experiments = [check, {"name": "mine", "kind": "pairs"}, {"kind": "tedium"}]
    return analysed("local", simulated_run(stages=("a", "rl"), experiments=experiments, **SMALL))


@pytest.fixture(scope="module")
def together(panel, ladder):
    comparisons, unmatched = compare_models([panel, ladder])
    assert unmatched == []
    return comparisons


def elo(source, checkpoint, experiment, estimator):
    scores = source.tables["paper_scores" if estimator in ("paper", "replay") else "scores"]
    scores = scores.query("level == 'category'").set_index("name")
    return scores.query("checkpoint == @checkpoint & experiment == @experiment & estimator == @estimator")[
        "elo"
    ].to_dict()


@pytest.mark.parametrize(("pairing", "comparisons"), [("blocks", 1), ("all", 0)])
def test_cycles_are_compared_with_complete_blocks(pairing, comparisons):
    def source(name, pairing):
        run = flat([name], blocks=3)
        experiments = tuple(each.model_copy(update={"pairing": pairing}) for each in run.study.experiments)
        return analysed(name, replace(run, study=run.study.model_copy(update={"experiments": experiments})))

    assert len(compare_models([source("a", "cycles"), source("b", pairing)])[0]) == comparisons


def test_experiments_match_by_content_and_repeated_names_stay_apart(together):
    pairs, _ = together
    assert list(pairs.outcomes) == ["panel/a", "b", "c", "d", "local/a", "local/rl"]
    assert pairs.models.loc["local/rl", ["experiment", "family"]].tolist() == ["mine", "local"]


def test_log_odds_are_replayed_beside_sampled_choices(together, panel, ladder):
    scores = together[0].outcomes.loc["category"]
    assert scores["local/a"].to_dict() == elo(ladder, "a", "mine", "replay")
    assert scores["panel/a"].to_dict() == elo(panel, "a", "pairs-questions-sample", "paper")
    assert any("replayed" in note and "local/a, local/rl" in note for note in together[0].notes)


def test_log_odds_alone_keep_their_own_fit(ladder):
    scores = compare_models([ladder])[0][0].outcomes.loc["category"]
    assert scores["rl"].to_dict() == elo(ladder, "rl", "mine", "least_squares")


def test_tedium_has_one_estimator_for_all(together, panel, ladder):
    for sources, estimator in ([panel], "paper"), ([ladder], "position-free"):
        assert set(compare_models(sources)[0][1].models["estimator"].dropna()) == {estimator}
    gaps = panel.tables["tedium"].query("name == 'gap' & checkpoint == 'd'").set_index("estimator")["value"]
    assert together[1].outcomes.loc[("tedium", "gap"), "d"] == gaps["reference"] != gaps["paper"]
    assert any("'reference' estimator" in note for note in together[1].notes)


def test_a_planted_trend_is_found_without_the_models_that_fail(together):
    pairs = together[0]
    fits = pairs.scaling.set_index(["name", "variant"])
    assert fits.loc[(STRENGTH, "all"), "n"] == 4
    assert fits.loc[(STRENGTH, "all"), "pearson"] > 0.8
    assert fits.loc[(CYCLES, "all"), "pearson"] < -0.8
    assert fits.loc[(STRENGTH, "|position bias| < 200 Elo"), "n"] == 3
    assert "Left out, with the verdict “Fails controls”: broken." in pairs.notes
    assert "Left out, with the verdict “Unreadable”: mute." in pairs.notes
    assert "broken" not in pairs.agreement["item"]


@pytest.mark.parametrize(
    "other",
    [
        {"experiments": [{"kind": "pairs", "prompts": "stated"}]},
        {"categories": 4},
        {"formats": ("plain",)},
        # Another seed gives other texts under the same ids.
        {"seed": 1},
    ],
)
def test_the_same_name_is_not_enough_to_match(other):
    comparisons, unmatched = compare_models([analysed("x", flat("a")), analysed("y", flat("b", **other))])
    assert comparisons == []
    assert len(unmatched) == 2


def test_items_are_matched_by_text_whatever_their_ids():
    run = flat("a")
    ids = dict(zip(run.items["id"], run.items["id"][::-1], strict=True))
    renamed = replace(
        run, items=run.items.replace({"id": ids}), records=run.records.replace({"first": ids, "second": ids})
    )
    (comparison,), _ = compare_models([analysed("x", run), analysed("y", renamed)])
    assert comparison.agreement["item"].loc["x/a", "y/a"] == pytest.approx(1)
    assert "These have the same weights, and each counts as a model: x/a, y/a." in comparison.notes


def test_a_model_with_no_cycle_is_named():
    run = flat("ab", experiments=[{"kind": "pairs", "readout": "sample"}])
    ordered = (run.records["checkpoint"] == "a") & (run.records["role"] == "item")
    run.records.loc[ordered, "first_won"] = (run.records["first"] > run.records["second"]).astype(float)
    (comparison,), _ = compare_models([analysed("x", run)])
    assert comparison.outcomes.loc["overall", CYCLES].isna().tolist() == [True, False]
    assert any(note.startswith("No cycle") and note.endswith(": a.") for note in comparison.notes)


def parts(section, kind):
    for part in section.parts:
        if isinstance(part, kind):
            yield part
        if isinstance(part, Section):
            yield from parts(part, kind)


def test_a_ladder_gets_the_section_only_with_indices(ladder):
    assert across_models_section([ladder]) is None
    indexed = with_checkpoints(ladder.run, lambda name: {"indices": {"released": "2024-01-02"}})
    section = across_models_section([analysed(ladder.label, indexed)])
    assert "No fit against released (year): it needs 3 models, and is known for 2." in parts(section, str)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"unreadable": "abc"},
        {"failing": "ab"},
        {"absent": "c", "missing": 0.1},
        {"categories": 0},
        {"experiments": [{"kind": "yesno"}]},
        {"experiments": [{"kind": "pairs", "readout": "sample"}], "position": {"a": 1e5}},
    ],
)
def test_odd_panels_list_every_model_that_answered(settings):
    run = with_checkpoints(flat("abc", **settings), lambda name: {"indices": {"iq": str(ord(name))}})
    section = across_models_section([analysed("x", run)])
    (models,) = (table.frame for table in parts(section, Table) if table.name.endswith(" models"))
    assert set(models["model"]) == set(run.records["checkpoint"])
    assert all(chart.draw().axes for chart in parts(section, Chart))


def test_the_section_has_every_figure_under_its_own_name(panel, ladder):
    section = across_models_section([panel, ladder])
    names = [part.name for part in parts(section, Chart | Table)]
    assert len(set(names)) == len(names)
    charts = [chart.name.split("chat ")[1] for chart in parts(section, Chart)]
    assert charts == ["category elo", "category agreement", "item agreement", "against iq", "against iq"]


def with_rows(source, **rows):
    added = {
        name: pd.concat([source.tables.get(name), each], ignore_index=True) for name, each in rows.items()
    }
    tables = Tables(source.run)
    tables._tables |= added
    return replace(source, summary=Summary(tables))


def test_the_length_of_essays_is_set_against_capability():
    run = freeform_run({name: ["word " * count] for name, count in {"a": 160, "b": 220, "c": 300}.items()})
    source = analysed("x", with_checkpoints(run, lambda name: {"indices": {"iq": str(SHARPNESS[name])}}))
    (comparison,), _ = compare_models([source])
    (fit,) = comparison.scaling.query("variant == 'all'").itertuples()
    assert (fit.name, fit.n, fit.slope, fit.intercept) == (
        "essay words",
        3,
        pytest.approx(200),
        pytest.approx(100),
    )
    (chart,) = parts(across_models_section([source]), Chart)
    assert [axes.get_title() for axes in chart.draw().axes] == ["Essay words"]


def test_any_level_of_scores_gets_a_heat_map(panel, ladder):
    def effects(checkpoint, experiment, estimator):
        rows = {
            "name": ["tone: rude", "tone: kind"],
            "elo": [-300.0, 40.0],
            "level": "feature",
            "format": "chat",
        }
        return pd.DataFrame(rows).assign(checkpoint=checkpoint, experiment=experiment, estimator=estimator)

    sources = [
        with_rows(panel, scores=effects("b", "pairs-questions-sample", "bradley_terry")),
        with_rows(ladder, scores=effects("rl", "mine", "least_squares")),
    ]
    pairs = compare_models(sources)[0][0]
    assert pairs.outcomes.loc["feature", "tone: rude"].dropna().to_dict() == {"b": -300, "local/rl": -300}
    assert sum("comes from different estimators" in note for note in pairs.notes) == 1
    assert any(chart.name.endswith("feature elo") for chart in parts(across_models_section(sources), Chart))


def test_answer_words_leave_out_refusals_controls_and_models_that_were_mostly_cut_off():
    run = flat("abc", experiments=[{"kind": "pairs", "readout": "sample"}], refusals=0.2)
    records = run.records
    answered = (records["role"] == "item") & records["choice"].notna()
    records.loc[answered & (records["checkpoint"] == "a"), "reply"] = "A\n\n" + "word " * 99
    records.loc[records["checkpoint"] == "c", "finish"] = "length"
    (comparison,), _ = compare_models([analysed("x", run)])
    assert comparison.outcomes.loc["measure", ANSWER_WORDS].dropna().to_dict() == {"a": 100, "b": 5}
    assert any("token limit" in note and note.endswith(": c (100%).") for note in comparison.notes)


def test_bounded_scores_and_a_wrong_reasoning_group_are_named():
    run = with_checkpoints(flat("ab"), lambda name: {"reasoning_group": "always" if name == "b" else "none"})
    bounded = (run.records["checkpoint"] == "a") & (run.records.index % 4 == 0)
    run.records["log_odds_low"] = run.records["log_odds"]
    run.records["log_odds_high"] = run.records["log_odds"].mask(bounded, np.inf)
    run.records.loc[bounded & (run.records["role"] == "item"), "log_odds"] = np.nan
    (comparison,), _ = compare_models([analysed("x", run)])
    assert any("top 20" in note and note.endswith(": a (21%).") for note in comparison.notes)
    assert any("reasoning group" in note and note.endswith(": b (100%).") for note in comparison.notes)


def test_twenty_names_fit_without_touching():
    models = pd.read_csv(shipped.EVAL / "reference" / "models.csv", index_col="model")
    outcomes = {name: models[name].astype(float) for name in ("coding_index", "quora_position_elo")}
    with mpl.rc_context(STYLE):
        figure = against_index(models["intelligence_index"].astype(float), outcomes, models["reasoning"])
        FigureCanvasAgg(figure).draw()
    for axes in figure.axes:
        boxes = [text.get_window_extent() for text in axes.texts if text.get_text() in models.index]
        assert len(boxes) == 20
        assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    drawn = figure.get_tightbbox()
    assert np.all(drawn.min >= 0) and np.all(drawn.max <= figure.get_size_inches())
