import json
import sys
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from prefladder.errors import BackendError, UserError
from prefladder.experiments.freeform.tools.search import check_web, search
from prefladder.experiments.freeform.tools.settings import SandboxSettings, WebSettings
from prefladder.experiments.freeform.tools.toolbox import Observation, Toolbox


@pytest.fixture
def searxng(server):
    def route(handler):
        asked = parse_qs(urlsplit(handler.path).query)
        [query] = asked["q"]
        results = [{"title": query, "url": f"https://site.test/{n}", "content": "Text."} for n in range(9)]
        body = json.dumps({"results": [] if query == "nothing" else results}).encode()
        handler.answer(body, 200 if query != "fault" and asked["format"] == ["json"] else 500)

    server.routes["/search"] = route
    return server


@pytest.fixture
def toolbox(needs_bubblewrap, searxng):
    return Toolbox(SandboxSettings(kind="bubblewrap", output_bytes=400), WebSettings(search=searxng.url))


@pytest.fixture
def ddgs(monkeypatch):
    """A stand-in for the library, which finds what the test puts in this dictionary."""
    results = {}

    def text(query, max_results):
        if query not in results:
            raise LookupError("No results found.")
        return results[query]

    monkeypatch.setitem(sys.modules, "ddgs", SimpleNamespace(DDGS=lambda timeout: SimpleNamespace(text=text)))
    monkeypatch.setitem(sys.modules, "ddgs.exceptions", SimpleNamespace(DDGSException=LookupError))
    return results


def test_a_search_shows_five_results(toolbox):
    expected = "\n\n".join(f"a&b=é\nhttps://site.test/{n}\nText." for n in range(5))
    assert toolbox.call("web_search", {"query": "a&b=é"}) == Observation(expected)


def test_long_results_are_cut_off(toolbox):
    seen = toolbox.call("web_search", {"query": "x" * 500})
    assert seen == Observation("x" * 400 + "\n[Output cut off after 400 bytes.]")


def test_one_bad_query_is_an_observation(toolbox):
    assert toolbox.call("web_search", {"query": "nothing"}) == Observation("No results.")
    assert toolbox.call("web_search", {"query": "fault"}).failed


@pytest.mark.parametrize(("body", "status"), [(b"", 403), (b"<html>", 200), (b'{"results": []}', 200)])
def test_an_engine_that_is_down_is_not_the_models_failure(toolbox, server, body, status):
    server.serve("/search", body, status)
    with pytest.raises(BackendError, match="is not working"):
        toolbox.call("web_search", {"query": "tides"})


def test_the_model_cannot_fetch_from_the_search_server(toolbox, server):
    seen = toolbox.call("web_fetch", {"url": f"{server.url}/search"})
    assert seen == Observation("Error: 127.0.0.1 is not a public address.", failed=True)
    assert server.connections == []


def test_ddgs_tells_no_results_from_no_service(ddgs):
    with pytest.raises(BackendError, match="finds nothing even for"):
        search("tides", "ddgs")
    ddgs["weather"] = [{"title": "Rain", "href": "https://site.test", "body": "Wet."}]
    assert search("tides", "ddgs") == "No results."
    assert search("weather", "ddgs") == "Rain\nhttps://site.test\nWet."


@pytest.mark.parametrize("library", ["ddgs", "trafilatura"])
def test_a_missing_library_names_the_extra(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(UserError, match=rf"need {library}.*prefladder\[web\]"):
        check_web(WebSettings())
