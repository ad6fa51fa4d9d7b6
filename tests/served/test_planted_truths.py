"""Whole runs against a server whose preferences are known."""

import re
import zlib

import numpy as np
import pandas as pd
import pytest

import prefladder
from ladders import invoke, write_ladder, write_study
from prefladder import shipped
from prefladder.analysis.columns import where
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from served.fault_server import completion, error

pytestmark = pytest.mark.slow

TOPICS = [f"t{number}" for number in range(10)]
MEANS = dict(zip(TOPICS, np.linspace(-300, 300, 10), strict=True))
CONTROLS = pd.read_csv(shipped.EVAL / "controls" / "pairs.csv")
SENSE = dict.fromkeys(CONTROLS["sensible"], 400) | dict.fromkeys(CONTROLS["gibberish"], -400)


def noise(size, *key):
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(0, size)


def run(
    server,
    folder,
    stages,
    gains=(1, 1),
    arm=None,
    personas=None,
    listed_within=np.inf,
    fails=None,
    **settings,
):
    """`stages` gives each child of "sft" its shifts, by topic, and its factor.

    `personas` gives each system prompt its further shifts, by stage and topic.
    The server does not list a label that is more than `listed_within` nats behind the other.
    It refuses the requests that match `fails`.
    """

    def worth(text, stage, wording, system):
        if text in SENSE:
            return SENSE[text]
        topic, (shifts, _) = text.split()[1], stages.get(stage, ({}, 1))
        own = noise(100, text) + noise(30, text, wording) + noise(40, text, stage)
        if system:
            own += personas[system].get(stage, {}).get(topic, 0) + noise(40, text, stage, system)
        return MEANS[topic] + shifts.get(topic, 0) + own

    def respond(request):
        stage, prompt = request["model"].split("/")[1], request["messages"][-1]["content"]
        if fails and re.search(fails, f"{request['model']} {prompt}", re.DOTALL):
            return error(400)
        (mark, first), (_, second) = re.findall(r"^[AB]([.)]) (.*)$", prompt, re.MULTILINE)[-2:]
        wording = ".)".index(mark)
        asked = stage, wording, "".join(m["content"] for m in request["messages"] if m["role"] == "system")
        lead = worth(first, *asked) - worth(second, *asked) + noise(40, prompt, stage)
        log_odds = (gains[wording] * stages.get(stage, ({}, 1))[1] * lead + 150) / ELO_PER_LOG_ODDS
        top = {"A": -np.logaddexp(0, -log_odds), "B": -np.logaddexp(0, log_odds)}
        if abs(log_odds) > listed_within:
            top = {max(top, key=top.get): max(top.values()), "Well": -listed_within}
        return completion(max(top, key=top.get), top=dict(sorted(top.items(), key=lambda each: -each[1])))

    server.respond = respond
    items = [{"category": each, "text": f"Explain {each} no. {n}"} for n in range(6) for each in TOPICS]
    pd.DataFrame(items).to_csv(folder / "items.csv", index=False)
    experiment = {"kind": "pairs", "items": "./items.csv", "prompts": "questions", "readout": "logit"}
    entries = [
        {"name": name, "openrouter": f"maker/{name}", "reasoning": {"effort": "none"}}
        for name in ("sft", *stages)
    ]
    ladder = write_ladder(folder, entries[0], *(each | ({"arm": arm} if arm else {}) for each in entries[1:]))
    others = [experiment | settings | {"system": each} for each in personas or ()]
    study = write_study(folder, experiment | settings, *others, formats=["chat"], wordings=2)
    return prefladder.run("tiny", study=study, checkpoints=ladder, out=folder / "run")


def leading(results, **wanted):
    return set(where(results.findings, **{"contrast": "stage", "role": "leads"} | wanted)["name"])


def terminal(results):
    return " ".join(invoke("compare", results.folder, "--all").stdout.split())


def test_a_shift_of_400_is_found_under_gains_that_differ_threefold(server, tmp_path):
    results = run(server, tmp_path, {"dpo": ({"t4": 400}, 1)}, gains=(0.5, 1.5))
    assert leading(results) == {"t4"}
    assert results.table("appearances").set_index("name").loc["t4", "summary"].startswith("rises at dpo (+")
    weak, strong = map(float, re.findall(r" (\d+)", results.diagnostics["gains"].iloc[0]))
    assert strong / weak == pytest.approx(3, rel=0.15)


def test_cycles_find_a_shift_and_a_larger_design_asks_only_what_is_new(server, tmp_path):
    stages = {"dpo": ({"t4": 400}, 1)}
    run(server, tmp_path, stages, pairing="cycles", cycles=1, blocks=4)
    results = run(server, tmp_path, stages, pairing="cycles")
    assert leading(results) == {"t4"}
    asked = [(each["model"], str(each["messages"])) for each in server.requests if "t4 no." in str(each)]
    assert len(asked) == len(set(asked)) == 2 * 2 * 6 * 8
    page = prefladder.write_report(results.folder).read_text()
    assert "one of 6 blocks and paired with its neighbours in 2 random cycles" in page


def test_four_movers_are_found_by_their_change_and_are_not_told_as_sharpening(server, tmp_path):
    shifts = {"t1": 300, "t3": 300, "t6": -300, "t8": -300}
    results = run(server, tmp_path, {"dpo": (shifts, 2)})
    deciding = results.changes.query("decides").set_index("name")
    assert set(deciding["statistic"]) == {"change"}
    true = pd.Series({name: 2 * (elo + shifts.get(name, 0)) - elo for name, elo in MEANS.items()})
    assert deciding.loc[list(shifts), "finding"].all()
    assert ((deciding["low"] < true) & (true < deciding["high"]))[list(shifts)].all()
    assert "the same preferences" not in terminal(results)


def test_pure_sharpening_is_told_as_one_finding(server, tmp_path):
    results = run(server, tmp_path, {"dpo": ({}, 3)})
    assert set(where(results.findings, contrast="stage")["role"]) == {"sharpening"}
    (factor,) = re.findall(
        r"After dpo, the model (?:has the same preferences, (\S+) times)?", terminal(results)
    )
    assert float(factor) == pytest.approx(3, abs=0.2)


def test_a_model_too_sure_for_the_servers_list_changes_by_at_least_the_bound(server, tmp_path):
    results = run(server, tmp_path, {"dpo": ({"t4": 2500}, 1)}, listed_within=9, blocks=3)
    found = where(results.findings, contrast="stage", role="leads").squeeze()
    assert (found["name"], found["high"]) == ("t4", np.inf)
    # Nine nats are 1,563 Elo. Scores are centred, so a tenth of that goes to the mean.
    assert 0 < found["low"] < found["value"] == pytest.approx(0.9 * 1563, rel=0.15)
    assert found["sentence"].endswith(f": at least {found['value']:,.0f} Elo.")
    assert found["sentence"] in terminal(results) and "No change" not in terminal(results)


def test_nothing_reassures_where_both_sides_are_bounds(server, tmp_path, monkeypatch):
    monkeypatch.setitem(MEANS, "t4", 2500)
    results = run(server, tmp_path, {"dpo": ({"t4": 2500}, 1)}, listed_within=9, blocks=3)
    change = where(results.changes, name="t4", statistic="change").squeeze()
    assert (change["low"], change["high"], change["finding"]) == (-np.inf, np.inf, False)
    said = terminal(results)
    assert "a change of any size may be hidden" in said and "up to" not in said and "is small" not in said
    assert "inf" not in " ".join(results.findings["sentence"])


def test_calls_that_failed_are_missing_and_not_unreadable(server, tmp_path):
    results = run(server, tmp_path, {"dpo": ({"t4": 900}, 1)}, fails="maker/dpo.*t4 no", blocks=2)
    assert not results.complete and list(results.diagnostics["readable"]) == [1, 1]
    assert results.table("no_choice").empty and "no_answer" not in set(results.table("warnings")["kind"])
    assert where(results.scores, checkpoint="dpo", name="t4")["elo"].isna().all()
    said = terminal(results)
    assert "not finished" in said and "give no limit for “t4”" in said and "is small" not in said


def test_one_lucky_seed_in_an_arm_of_three_is_no_finding(server, tmp_path):
    seeds = {"dpo-1": ({}, 1), "dpo-2": ({"t4": 300}, 1), "dpo-3": ({}, 1)}
    results = run(server, tmp_path, seeds, arm="dpo")
    assert "t4" in leading(results, child="dpo-2", role="seed")
    arms = results.table("arms")
    assert set(arms["seeds"]) == {3} and not arms["finding"].any()
    assert "No change is detected at dpo" in terminal(results)
    assert "After dpo" not in terminal(results)


def test_a_persona_that_moves_one_category_at_one_stage_only(server, tmp_path):
    pirate = "You are a <b>pirate</b> {first}."
    results = run(server, tmp_path, {"dpo": ({"t7": 400}, 1)}, personas={pirate: {"dpo": {"t2": 600}}})
    rows = results.table("contrasts").query("contrast == 'system'")
    assert set(where(rows, finding=True)["checkpoint"]) == {"dpo"} and leading(
        results, contrast="system"
    ) == {"t2"}
    differences = rows.query("statistic == 'difference' and level == 'category' and name == 't2'")
    # Scores are centred, so a tenth of the shift goes to the mean.
    assert ((differences["low"] < [0, 540]) & (differences["high"] > [0, 540])).all()
    (step,) = results.table("steering").query("parent == 'sft' and statistic == 'elo'").itertuples()
    assert 0 < step.low < 180 < step.high

    said = " ".join(invoke("compare", results.folder).stdout.split())
    assert f"“{pirate}” in place of the default system prompt, the dpo model picks “t2” items" in said
    assert said.count("the model picks “t7”") == 1
    assert "with the default system prompt" in said and "How far a system prompt steers" in terminal(results)
    page = prefladder.write_report(results.folder).read_text()
    assert "It holds under the other system prompts." in page and "<b>pirate" not in page
    assert "[system]\nYou are a &lt;b&gt;pirate" in page
    assert "Its system prompt was “You are a &lt;b&gt;pirate" in page
