"""One call to a server: its deadline, its retries, and what each failure means.

What each failure leads to, here and in `backend`:

- 408, 429, 5xx, a lost connection, a reply that is empty or not JSON: Up to 10 attempts, with random
  exponential backoff on top of any `Retry-After`. A `Retry-After` above 300 s fails the call.
- The deadline passes, or a reply has no log-probabilities: Up to 3 attempts.
- 400, 403, 404, 413, 422, or a reply whose fields are in an unknown form: The call fails, and the others go
  on.
- The server cut the prompt, or counts more tokens in it than `context`: The call fails, and the others go on.
- The server's reply names another `model`: The checkpoint stops. A folder, `:latest` and the like, or a date
  that was not asked for, make no difference.
- 16 calls in a row fail: The checkpoint stops, and the next one starts.
- 401, or 402 with no `Retry-After`: Every served checkpoint stops at once.
- An error inside HTTP 200: As for its own code.

A prompt was cut if the server counts fewer tokens than it has words, or if a few more words do not raise the
count. A user's server is asked that in a one-token call, for a prompt of 500 tokens or more that is the
longest so far. Both checks need the server to report `model` and `usage` truly, and both cover judges.

Redirects are not followed, and a key that a server echoes is stored as `[key]`.
"""

import asyncio
import json
import ssl
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Literal, TypeVar

import httpx
import tenacity

from prefladder.models.backends.served.model import Body, Server

Result = TypeVar("Result")
# What a failure ends: this attempt, this call, all calls to this model, or all served work.
Reach = Literal["attempt", "call", "model", "account"]

# Where three calls in ten fail, about one trial in 170,000 runs out of attempts.
ATTEMPTS = 10
BACKOFF = tenacity.wait_random_exponential(multiplier=0.5, max=20)
# For a failure that takes a whole deadline, or is billed and likely to come again.
_COSTLY_ATTEMPTS = 3
_LONGEST_RETRY_AFTER = 300
_CONNECT_SECONDS = 15
_LARGEST_BODY = 16 << 20
# Anything shorter is a placeholder such as EMPTY, and a reply may hold the same letters by chance.
_SHORTEST_SECRET = 8


@dataclass
class CallError(Exception):
    message: str
    reach: Reach = "attempt"
    retry_after: float | None = None
    # The body, since a failed call may still be billed.
    content: Any = None
    is_costly: bool = False

    def __str__(self) -> str:
        return self.message


class Connection:
    """One call at a time. A shared pool would scan all its connections for every request."""

    def __init__(self, server: Server, deadline: float) -> None:
        self._server, self._deadline = server, deadline
        self._client = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {server.key}"} if server.key else None,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
            follow_redirects=False,
            verify=_certificates(),
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    async def send(self, path: str, body: Body | None = None) -> Body:
        """The JSON that answers a GET, or the POST of `body`, with any echo of the key removed."""
        try:
            # Blank lines sent to keep a connection alive would defeat a read timeout.
            async with asyncio.timeout(self._deadline):
                response, data = await self._exchange(path, body)
        except TimeoutError:
            raise CallError(f"no whole reply within {self._deadline:g} s", is_costly=True) from None
        except httpx.HTTPError as error:
            cause = self._clean(f"{type(error).__name__}: {error}".removesuffix(": "))
            raise CallError(f"no reply from {self._server.url} ({_brief(cause)})") from None
        try:
            content = self._clean(json.loads(data))
        except ValueError:
            content = self._clean(data.decode(errors="replace"))
        _raise_any_error(response, content)
        return content

    async def _exchange(self, path: str, body: Body | None) -> tuple[httpx.Response, bytearray]:
        data = bytearray()
        async with self._client.stream(
            "POST" if body else "GET", self._server.url + path, json=body
        ) as reply:
            async for chunk in reply.aiter_bytes():
                data += chunk
                if len(data) > _LARGEST_BODY:
                    raise CallError(f"the reply is larger than {_LARGEST_BODY >> 20} MB")
        return reply, data

    def _clean(self, content: Any) -> Any:
        if isinstance(content, dict):
            return {self._clean(name): self._clean(value) for name, value in content.items()}
        if isinstance(content, list):
            return list(map(self._clean, content))
        if not isinstance(content, str):
            return content
        # JSON can hold half a surrogate pair, and Parquet cannot.
        text, key = content.encode(errors="replace").decode(), self._server.key or ""
        return text.replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else text


async def with_retries(
    attempt: Callable[[], Awaitable[Result]],
    attempts: int = ATTEMPTS,
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
) -> Result:
    costly = 0

    def is_worth_retrying(error: BaseException) -> bool:
        nonlocal costly
        if not isinstance(error, CallError):
            return False
        costly += error.is_costly
        if error.retry_after is not None and error.retry_after > _LONGEST_RETRY_AFTER:
            return False
        return costly < _COSTLY_ATTEMPTS and (error.reach == "attempt" or error.retry_after is not None)

    def wait(state: tenacity.RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, CallError)
        return (error.retry_after or 0) + BACKOFF(state)

    retrying = tenacity.AsyncRetrying(
        sleep=sleep,
        stop=tenacity.stop_after_attempt(attempts),
        wait=wait,
        retry=tenacity.retry_if_exception(is_worth_retrying),
        reraise=True,
    )
    return await retrying(attempt)


def _raise_any_error(response: httpx.Response, content: Any) -> None:
    """The status goes out before the provider has finished, so HTTP 200 can hold an error too."""
    error = _error_in(content)
    if response.is_success and not error:
        if not isinstance(content, dict):
            raise CallError(f"the reply is not a JSON object: {_brief(content)!r}")
        return
    status, details = response.status_code, error if isinstance(error, dict) else {}
    heading = f"HTTP {status}"
    if response.is_success:
        code = str(details.get("code"))
        status = int(code) if code.isdecimal() and int(code) >= 400 else 502
        heading = f"error {status} inside {heading}"
    message = f"{heading}: {_brief(details.get('message') or error or content) or 'no explanation'}"
    if status == 401:
        raise CallError(f"the key was refused ({message})", "account")
    if status == 402:
        raise CallError(f"the credit has run out ({message})", "account", _retry_after(response))
    if status in (408, 429) or status >= 500:
        wait = _retry_after(response)
        raise CallError(message + (f" (retry after {wait:.0f} s)" if wait else ""), "attempt", wait, content)
    advice = " (redirects are not followed; give the final address)" if 300 <= status < 400 else ""
    raise CallError(message + advice, "call", content=content)


def _error_in(content: Any) -> Any:
    match content:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]}:
            return error
    return None


def _retry_after(response: httpx.Response) -> float | None:
    given = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(given))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    return None


def _brief(text: object) -> str:
    """A server's words on one line, with nothing that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)[:2000]).split())[:300]


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
