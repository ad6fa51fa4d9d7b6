"""The back end for served models: OpenRouter, or any server with OpenAI's chat completions."""

import asyncio
import math
import random
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from queue import SimpleQueue
from typing import TypeVar

from prefladder.errors import BackendError, CallsRefused
from prefladder.models.backends.base import GenerateRequest, Prompt, Reply, Score, ScoreRequest
from prefladder.models.backends.served.http import CallError, Connection, Result, with_retries
from prefladder.models.backends.served.model import Body, ServedModel, Server, likely_length
from prefladder.models.backends.served.replies import cost_of, prompt_tokens, read_reply, read_score
from prefladder.models.backends.settings import Account

Request = TypeVar("Request", ScoreRequest, GenerateRequest)

# After a stop, how long the calls in flight have to finish.
GRACE_SECONDS = 30.0
GIVE_UP_AFTER = 16
_POLL_SECONDS = 0.05
# No context is shorter. A lower count of prompt tokens may only leave out those that were cached.
_SHORTEST_CONTEXT = 500
_PADDING = " and so on" * 4


class _NotSent(Exception):
    """The work stopped before this call's next attempt."""


class ServedBackend:
    """Yields every call that succeeds, and only then raises BackendError for those that did not."""

    def __init__(
        self, server: Server, model: ServedModel, account: Account, concurrency: int, deadline: float
    ) -> None:
        self._server, self._model, self._account = server, model, account
        self._concurrency, self._deadline = concurrency, deadline
        self._stopped: str | None = None
        self._abandon_at = math.inf
        self._failures: list[CallError] = []
        # The most characters and tokens that the server has read whole, and the counts at which it cuts.
        self._whole_characters = self._whole_tokens = 0
        self._cuts: set[int] = set()

    def describe(self) -> dict[str, str]:
        return {"device": self._server.url}

    def score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        def read(request: ScoreRequest, content: Body) -> Score:
            return read_score(content, request.labels, self._model)

        return self._results(requests, self._model.score_body, read)

    def generate(self, requests: Sequence[GenerateRequest]) -> Iterator[tuple[int, Reply]]:
        def read(request: GenerateRequest, content: Body) -> Reply:
            return read_reply(content, self._model.budget(request.prompt, request.max_tokens), self._model)

        return self._results(requests, self._model.generate_body, read)

    def stop(self, reason: str) -> None:
        """Starts no more calls. Those in flight are paid for, so they get a while to finish."""
        self._stopped = self._stopped or reason
        self._abandon_at = min(self._abandon_at, time.monotonic() + GRACE_SECONDS)

    def close(self) -> None:
        self._stopped, self._abandon_at = self._stopped or "the back end is closed", 0

    @property
    def _halted(self) -> str | None:
        return self._stopped or self._account.closed

    def _results(
        self,
        requests: Sequence[Request],
        write: Callable[[Request], Body],
        read: Callable[[Request, Body], Result],
    ) -> Iterator[tuple[int, Result]]:
        finished: SimpleQueue[tuple[int, Result] | None] = SimpleQueue()
        # Shuffled, or a resumed run would begin with all the trials that always fail, and give up.
        turns = enumerate(random.sample(range(len(requests)), len(requests)))
        failed_turns: set[int] = set()

        async def work() -> None:
            async with aclosing(Connection(self._server, self._deadline)) as connection:
                for turn, position in turns:
                    try:
                        finished.put(
                            (position, await self._call(connection, requests[position], write, read))
                        )
                    except CallError as error:
                        failed_turns.add(turn)
                        self._note_failure(error, _streak(failed_turns, turn))
                    except _NotSent:
                        return

        answered = 0
        # A thread of its own, since a notebook's thread already has a running event loop.
        with ThreadPoolExecutor(1) as thread:
            calls = thread.submit(asyncio.run, self._supervise(work, min(self._concurrency, len(requests))))
            calls.add_done_callback(lambda _: finished.put(None))
            try:
                while result := finished.get():
                    answered += 1
                    yield result
            except BaseException:
                self.close()
                raise
        calls.result()
        if answered < len(requests):
            refused = not self._halted and all(error.reach == "call" for error in self._failures)
            raise (CallsRefused if refused else BackendError)(self._shortfall())

    async def _supervise(self, work: Callable[[], Coroutine[None, None, None]], workers: int) -> None:
        async with asyncio.TaskGroup() as group:
            running = {group.create_task(work()) for _ in range(workers)}
            while running and time.monotonic() < self._abandon_at:
                _, running = await asyncio.wait(running, timeout=_POLL_SECONDS)
            for task in running:
                task.cancel()

    async def _call(
        self,
        connection: Connection,
        request: Request,
        write: Callable[[Request], Body],
        read: Callable[[Request, Body], Result],
    ) -> Result:
        async def attempt() -> Result:
            if self._halted:
                raise _NotSent
            self._check_fits(likely_length(request.prompt))
            content = await self._send(connection, body := write(request))
            result, tokens = read(request, content), prompt_tokens(content)
            self._check_fits(tokens)
            if tokens >= _SHORTEST_CONTEXT and await self._was_cut(connection, request.prompt, body, tokens):
                raise CallError(
                    f"the server cut the prompt to {tokens:,} tokens. Give the server a longer context, or "
                    "give its length as 'context' and set 'skip_too_long: true' in the study",
                    "call",
                )
            has_cost = self._model.price or cost_of(content, self._model) is not None
            if not has_cost and self._account.max_cost is not None:
                self._stopped = "its server reports no cost, so --max-cost needs it to have a 'price'"
            return result

        return await with_retries(attempt, sleep=self._sleep)

    async def _send(self, connection: Connection, body: Body) -> Body:
        try:
            content = await connection.send("/chat/completions", body)
        except CallError as error:
            self._account.spent += cost_of(error.content, self._model) or 0
            raise
        self._account.spent += cost_of(content, self._model) or 0
        return content

    def _check_fits(self, tokens: int) -> None:
        if (context := self._model.checkpoint.context) and tokens >= context:
            raise CallError(
                f"the prompt is too long for its 'context' of {context:,} tokens. "
                "Shorten the longest items, or raise 'context'",
                "call",
            )

    async def _was_cut(self, connection: Connection, prompt: Prompt, body: Body, tokens: int) -> bool:
        """A word is at least one token. A smaller cut shows when a few more words do not raise the count."""
        if tokens < len(prompt.text.split()):
            return True
        # OpenRouter is told not to cut, and charges for each call.
        if self._model.checkpoint.on_openrouter or (
            len(prompt.text) <= self._whole_characters and tokens <= self._whole_tokens
        ):
            return False
        if tokens not in self._cuts:
            *earlier, last = prompt.messages
            longer = {
                "messages": [*earlier, {**last, "content": last["content"] + _PADDING}],
                "max_tokens": 1,
            }
            try:
                counted = prompt_tokens(await self._send(connection, body | longer))
            except CallError as error:
                if error.reach != "call":
                    raise
                # A server that refuses what is too long does not cut it.
                counted = 0
            # Some cut to make room for the reply, and then the count leaps.
            if not counted or 0 < counted - tokens <= 2 * len(_PADDING):
                self._whole_characters = max(self._whole_characters, len(prompt.text))
                self._whole_tokens = max(self._whole_tokens, tokens)
                return False
            self._cuts.add(tokens)
        return True

    async def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while not self._halted and (left := until - time.monotonic()) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))

    def _note_failure(self, error: CallError, streak: int) -> None:
        if error.reach == "account":
            self._account.refusal = f"at {self._server.url}, {error}"
            self.stop(self._account.refusal)
        elif error.reach == "model":
            self.stop(str(error))
        else:
            self._failures.append(error)
            if streak >= GIVE_UP_AFTER:
                self.stop(f"gave up after {GIVE_UP_AFTER} failed calls in a row")

    def _shortfall(self) -> str:
        sentences = [self._halted] if self._halted else []
        if self._failures:
            cause, _ = Counter(map(str, self._failures)).most_common(1)[0]
            sentences.append(f"{len(self._failures):,} of its calls failed, most often with: {cause}")
        return f"{'; '.join(sentences).rstrip('.')}. Finished records are kept; run again for the rest."


def _streak(failed_turns: set[int], turn: int) -> int:
    """In the order of sending. In that of arrival, quick refusals would outrun slow answers."""
    first = last = turn
    while first - 1 in failed_turns:
        first -= 1
    while last + 1 in failed_turns:
        last += 1
    return last - first + 1
