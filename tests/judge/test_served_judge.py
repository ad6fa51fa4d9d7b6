"""A served judge, against a server on loopback."""

import json

import pytest

from ladders import write_ladder
from prefladder.errors import BackendError
from prefladder.models.backends.settings import RunSettings
from prefladder.runs.judge.judge import ATTEMPTS, Closed, Open
from prefladder.runs.judge.labelling import open_judge
from served.fault_server import FaultServer, completion, error

FIELDS = [Closed("titled", "Has it a title?", ["no", "yes"]), Open("keywords", "Its keywords?")]


@pytest.fixture
def server():
    with FaultServer() as running:
        yield running


@pytest.fixture
def label(server, tmp_path):
    ladder = write_ladder(tmp_path, {"name": "far", "openrouter": "some/model", "base_url": server.url})

    def labelled(*texts, settings=None):
        with open_judge("tiny/far", tmp_path, settings or RunSettings(), ladder) as judge:
            return judge.label("Label it.", FIELDS, texts)

    return labelled


def test_valid_labels_stand_and_only_the_rest_come_from_a_retry(server, label):
    server.script = [
        completion('Here:\n```json\n{"titled": true, "keywords": {"a": 1}}\n```'),
        completion('{"titled": "no", "keywords": ["rain", "sea"]}'),
    ]
    assert label("Text.") == label("Text.") == [{"titled": "yes", "keywords": "rain, sea"}]
    first, second = server.requests
    assert first["temperature"] == 0 < second["temperature"]
    assert first["response_format"]["json_schema"]["schema"]["properties"]["titled"]["enum"] == ["no", "yes"]


@pytest.mark.parametrize("reply", ["I cannot say.", '{"titled": "maybe"}', "} {", "{" * 5000 + "}"])
def test_a_judge_that_never_gives_a_label_leaves_it_missing(server, label, reply):
    server.respond = lambda _: completion(reply)
    assert label("Text.") == [{"titled": None, "keywords": None}]
    assert len(server.requests) == ATTEMPTS


def test_a_refused_text_is_missing_with_a_warning_and_is_asked_again(server, label, capsys):
    good, labels = completion('{"titled": "No", "keywords": "sea"}'), {"titled": "no", "keywords": "sea"}
    server.respond = lambda request: error(403) if "Rude" in str(request) else good
    assert label("One.", "Rude.") == [labels, {"titled": None, "keywords": None}]
    assert "some labels are missing" in capsys.readouterr().err
    server.respond = lambda _: good
    assert label("One.", "Rude.") == [labels] * 2
    assert len(server.requests) == 2 + ATTEMPTS


def test_a_bad_key_is_not_a_missing_label(server, label):
    server.respond = lambda _: error(401)
    with pytest.raises(BackendError, match="401"):
        label("One.")


def test_the_judges_of_one_command_share_its_cost_limit(server, label):
    server.respond, settings = (
        lambda _: completion('{"titled": "no", "keywords": "sea"}'),
        RunSettings(max_cost=0.001),
    )
    label("One.", settings=settings)
    with pytest.raises(BackendError, match="--max-cost"):
        label("Two.", settings=settings)


def test_a_judge_fails_if_another_model_answers(server, label):
    response = completion('{"titled": "no", "keywords": "sea"}')
    response.body["model"] = "some/other"
    server.respond = lambda _: response
    with pytest.raises(BackendError, match="answered as 'some/other'"):
        label("One.")


def test_a_text_that_the_server_cuts_gets_no_label(server, label, capsys):
    labels = {"titled": "no", "keywords": "sea"}
    server.respond = lambda request: completion(
        json.dumps(labels), usage={"prompt_tokens": min(len(str(request["messages"])) // 4, 2048)}
    )
    assert label("One.", "word " * 8000) == [labels, {"titled": None, "keywords": None}]
    assert "cut the prompt" in capsys.readouterr().err
