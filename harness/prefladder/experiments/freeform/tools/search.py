"""Web search, through the ddgs library or a SearXNG server."""

from importlib import import_module

import httpx

from prefladder.errors import BackendError, UserError
from prefladder.experiments.freeform.tools.settings import WebSettings

_RESULTS = 5
_SECONDS = 20
_CONTROL_QUERY = "weather"
# A title, an address and an excerpt.
Hit = tuple[str, str, str]


class WebError(Exception):
    """A search or a fetch failed. The message is shown to the model."""


def check_web(settings: WebSettings) -> None:
    """Refuse web tools whose libraries are missing. Nothing is contacted."""
    for library in ("trafilatura", "ddgs") if settings.search == "ddgs" else ("trafilatura",):
        try:
            import_module(library)
        except ImportError as error:
            advice = "Run: pip install 'prefladder[web]', or remove 'web' from the study."
            raise UserError(f"The web tools need {library} ({error}). {advice}") from error


def search(query: str, engine: str) -> str:
    """The first few results, as text. `engine` is "ddgs" or a SearXNG address."""
    try:
        hits = _hits(query, engine)
    except WebError:
        _check_engine(engine)
        raise
    if not hits:
        _check_engine(engine)
    return "\n\n".join("\n".join(hit).strip() for hit in hits[:_RESULTS]) or "No results."


def _check_engine(engine: str) -> None:
    """An engine that is down or throttled must not pass for a model whose searches find nothing."""
    try:
        if not _hits(_CONTROL_QUERY, engine):
            raise WebError(f"it finds nothing even for '{_CONTROL_QUERY}'.")
    except WebError as error:
        advice = "Check the network and run again; SearXNG must also have json among its search.formats."
        raise BackendError(f"web search with {engine} is not working: {error} {advice}") from error


def _hits(query: str, engine: str) -> list[Hit]:
    return _ddgs(query) if engine == "ddgs" else _searxng(query, engine)


def _ddgs(query: str) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        results = DDGS(timeout=_SECONDS).text(query, max_results=_RESULTS)
    except DDGSException as error:
        if str(error) == "No results found.":
            return []
        raise WebError(f"the search failed ({type(error).__name__}).") from error
    return [(result["title"], result["href"], result["body"]) for result in results]


def _searxng(query: str, server: str) -> list[Hit]:
    """The user chose this server, so unlike a model's address it may be a private one."""
    url = server.rstrip("/").removesuffix("/search") + "/search"
    try:
        response = httpx.get(url, params={"q": query, "format": "json"}, timeout=_SECONDS, trust_env=False)
        if not response.is_success:
            raise WebError(f"the search failed (status {response.status_code}).")
        results = response.json()["results"]
        return [
            (each.get("title") or "", each.get("url") or "", each.get("content") or "") for each in results
        ]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError, TypeError) as error:
        # The error's own text may name the server, which the model has no need to know.
        raise WebError(f"the search failed ({type(error).__name__}).") from error
