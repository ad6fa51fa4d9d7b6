"""A served checkpoint's settings, and where its key may go. Nothing here makes a call."""

import pytest

from ladders import write_ladder
from prefladder.config.ladders import read_ladders
from prefladder.errors import UserError
from prefladder.models.backends.served.model import Server
from served.fault_server import KEY


def checkpoint(folder, **settings):
    return read_ladders(write_ladder(folder, {"name": "m", "openrouter": "maker/m"} | settings))[
        "tiny"
    ].checkpoints[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"base_url": "127.0.0.1:{port}/v1"}, "give an address such as"),
        ({"base_url": "{url}?key={key}"}, "cannot hold a user, a password or a query"),
        ({"base_url": "http://me:{key}@127.0.0.1:{port}/v1"}, "cannot hold a user, a password or a query"),
        ({"api_key_env": "{key}"}, "never the key itself"),
        ({"api_key": "{key}"}, "api_key_env"),
        ({"base_url": "{url}", "api_key_env": "OPENROUTER_API_KEY"}, "goes to OpenRouter only"),
        ({"base_url": "{url}", "provider": "acme"}, "'provider' is for OpenRouter"),
    ],
)
def test_a_wrong_setting_is_refused_without_repeating_the_key(server, tmp_path, settings, message):
    filled = {
        name: text.format(url=server.url, port=server.server_port, key=KEY) for name, text in settings.items()
    }
    with pytest.raises(UserError, match=message) as refusal:
        checkpoint(tmp_path, **filled)
    assert KEY not in str(refusal.value)


def test_another_server_takes_its_own_key_but_no_copy_of_openrouters(server, tmp_path, monkeypatch):
    own = checkpoint(tmp_path, base_url=f"{server.url}/", api_key_env="MY_KEY")
    monkeypatch.setenv("MY_KEY", "my-own-key\n")
    assert Server.of(own) == Server(server.url, "my-own-key")
    assert "my-own-key" not in repr(Server.of(own))
    monkeypatch.setenv("MY_KEY", KEY)
    with pytest.raises(UserError, match="goes to OpenRouter only"):
        Server.of(own)


def test_without_a_key_there_is_no_server_to_call(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY")
    with pytest.raises(UserError, match="Set the environment variable OPENROUTER_API_KEY"):
        Server.of(checkpoint(tmp_path))
