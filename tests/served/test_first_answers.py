"""The warning that a wording gets no label for an answer, from served and local checkpoints."""

import math
import shutil

import pytest

import prefladder
from ladders import SMALL
from prefladder import shipped
from prefladder.analysis.verdicts import LEAST_READABLE
from prefladder.runs import first_answers
from prefladder.runs.store.records import RecordWriter
from served.fault_server import answer, completion

ITEMS = SMALL | {"blocks": 6}
# Its prompts sort after those of any shipped wording.
MINE = 'instruction: zzz\nlayout: "{a}. {first} {b}. {second}"'
OWN = ITEMS | {"name": "own", "prompts": "mine.yaml", "examples": 0}
SERVED = {"name": "m", "openrouter": "maker/m", "reasoning": {"effort": "none"}}


@pytest.fixture
def events(monkeypatch, tmp_path):
    """Each warning, with None for each record before it."""
    seen, add = [], RecordWriter.add
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(MINE)
    monkeypatch.setattr(first_answers, "notice", seen.append)
    monkeypatch.setattr(RecordWriter, "add", lambda *given: (seen.append(None), add(*given)))
    return seen


def run(checkpoint, *experiments, **options):
    study = {"formats": ["chat"], "wordings": 1, "experiments": list(experiments)}
    assert prefladder.run({"checkpoints": [checkpoint]}, study, "run", **options).complete


def rambles(request):
    top = {"The": math.log(0.9), "A": math.log(0.01), "B": math.log(0.01)}
    return completion("The sky is blue.", top=top if request.get("logprobs") else None)


def test_it_warns_where_the_analysis_will_refuse():
    assert first_answers.LEAST_MASS == LEAST_READABLE


def test_a_served_run_blames_only_the_wording_that_gets_no_label(server, events, tmp_path):
    server.respond = lambda request: (
        rambles(request) if "zzz" in str(request) else completion(top={"A": -0.1, "B": -3})
    )
    run(SERVED, ITEMS, OWN)
    (warning,) = filter(None, events)
    # Of its 36 prompts, all but the first few were still to come.
    assert len(events[events.index(warning) :]) > 36 - first_answers.ANSWERS
    for part in ("2% of their probability on A or B", str(tmp_path / "mine.yaml"), "'layout'", "examples: 2"):
        assert part in warning


@pytest.mark.parametrize(("respond", "count"), [(rambles, 1), (answer, 0)])
def test_sampled_replies_are_judged_by_whether_they_choose(server, events, respond, count):
    server.respond = respond
    run(SERVED, OWN | {"readout": "sample"})
    assert sum("only 0 of its first 10 replies" in each for each in filter(None, events)) == count


def test_a_local_model_is_asked_the_users_wording_first_in_any_kind(events, tiny_chat, tmp_path):
    shutil.copytree(shipped.PROMPTS / "yesno", tmp_path / "folder")
    own = ITEMS | {"kind": "yesno", "prompts": "./folder"}
    run({"name": "m", "model": tiny_chat}, ITEMS, own, backend="transformers")
    of_the_user, of_the_shipped = filter(None, events)
    assert events.index(of_the_user) == first_answers.ANSWERS
    assert "Yes or No" in of_the_user
    assert str(tmp_path / "folder" / "w1.yaml") in of_the_user
    assert "your wording" not in of_the_shipped
