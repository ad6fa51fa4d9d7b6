import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import huggingface_hub
import pytest
from huggingface_hub import constants, errors

from prefladder.errors import UserError
from prefladder.models import hub


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (errors.GatedRepoError, "is gated.*hf auth login"),
        (errors.RepositoryNotFoundError, "neither a folder nor on the Hub"),
        (errors.RevisionNotFoundError, "has no revision 'step_1'"),
    ],
)
def test_the_hubs_refusals_say_what_to_do(monkeypatch, fault, message):
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", Mock(side_effect=fault("refused", response=Mock()))
    )
    with pytest.raises(UserError, match=message):
        hub.snapshot("org/model", "step_1", ["config.json"])


def test_offline_a_missing_model_says_to_fetch(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="prefladder fetch"):
        hub.snapshot("org/never-downloaded", None, ["config.json"])


COMMIT = "a" * 40


@pytest.fixture
def failing_hub(tmp_path, monkeypatch):
    """Points the real library at a port of our own, which refuses connections or answers with a status."""
    snapshot = tmp_path / "models--org--model" / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    (snapshot / "config.json").write_text("{}")
    (snapshot.parents[1] / "refs").mkdir()
    (snapshot.parents[1] / "refs" / "main").write_text(COMMIT)
    (tmp_path / "prefladder" / "revisions").mkdir(parents=True)
    (tmp_path / "prefladder" / "revisions" / "org--model.json").write_text('["main", "step_1"]')

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(self.server.status)

        do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    server, closed = HTTPServer(("127.0.0.1", 0), Refusing), socket.socket()
    closed.bind(("127.0.0.1", 0))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def fail(how):
        server.status = how if isinstance(how, int) else 403
        port = server.server_port if isinstance(how, int) else closed.getsockname()[1]
        url = f"{'https' if how == 'proxy' else 'http'}://127.0.0.1:{port}"
        monkeypatch.setenv("no_proxy", "none.invalid" if how == "proxy" else "127.0.0.1")
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{server.server_port}")
        settings = {"ENDPOINT": url, "HF_HUB_OFFLINE": False, "HF_HOME": tmp_path, "HF_HUB_CACHE": tmp_path}
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", url)
        monkeypatch.setattr("time.sleep", lambda _: None)
        huggingface_hub.close_session()

    yield fail
    huggingface_hub.close_session()
    server.shutdown()
    server.server_close()
    closed.close()


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("no network", "out of reach.*prefladder fetch"),
        ("proxy", "out of reach.*prefladder fetch"),
        (429, r"limiting this machine's requests \(status 429\)\. Try again"),
        (503, r"status 503\. Try again"),
    ],
)
def test_a_failing_hub_stops_only_what_is_not_cached_and_says_why(failing_hub, how, message):
    failing_hub(how)
    for revision in (None, COMMIT):
        assert hub.snapshot("org/model", revision, ["config.json"]).name == COMMIT
    assert hub.revisions("org/model") == ["main", "step_1"]
    for ask in (
        lambda: hub.file_sizes("org/model", COMMIT),
        lambda: hub.revisions("org/other"),
        lambda: hub.snapshot("org/other", None, ["config.json"]),
    ):
        with pytest.raises(UserError, match=message):
            ask()
