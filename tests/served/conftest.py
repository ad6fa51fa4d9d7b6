import pytest
import tenacity

from prefladder.models.backends.served import http as served_http
from prefladder.models.backends.served import model as served_model
from served.fault_server import KEY, FaultServer


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """OpenRouter's address is this server's in every test here, so no default can leave the machine."""
    with FaultServer() as server:
        monkeypatch.setattr(served_model, "OPENROUTER_URL", server.url)
        monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(served_http, "BACKOFF", tenacity.wait_none())
        yield server
