"""A judge's calls, each made once and then read from the store."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

from prefladder.digest import digest
from prefladder.errors import CallsRefused
from prefladder.models.backends.base import Backend, GenerateRequest, Prompt, ScoreRequest
from prefladder.progress import notice, progress_bar
from prefladder.runs.execution import read_finite, read_reply
from prefladder.runs.local import LocalCheckpoint
from prefladder.runs.served import ServedCheckpoint
from prefladder.runs.store.records import Record, RecordWriter, read_records

Request = TypeVar("Request", ScoreRequest, GenerateRequest)

# A pass that asks one thing at a time would otherwise fill the log with finished bars.
_FEWEST_FOR_A_BAR = 8


class StoredCalls:
    def __init__(self, name: str, folder: Path, runnable: LocalCheckpoint | ServedCheckpoint) -> None:
        self._name, self._runnable = name, runnable
        stored = read_records(folder, ("logprobs", "reply", "finish"))
        self._known: dict[str, Record] = {row["key"]: row for row in stored.to_dict("records")}
        self._writer = RecordWriter(folder, on_flush=lambda: None)

    def __enter__(self) -> Self:
        self._writer.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.__exit__()

    def score(self, requests: Sequence[ScoreRequest]) -> list[Sequence[float]]:
        def call(backend: Backend, asked: list[ScoreRequest]) -> Iterator[tuple[int, Record]]:
            return ((n, {"logprobs": read_finite(score.logprobs)}) for n, score in backend.score(asked))

        keys = [digest(_identity(r.prompt), [label.tokens for label in r.labels]) for r in requests]
        return [record["logprobs"] for record in self._answer(keys, requests, call)]

    def generate(self, requests: Sequence[GenerateRequest]) -> list[str | None]:
        """None for a reply that was cut off, filtered or refused."""

        def call(backend: Backend, asked: list[GenerateRequest]) -> Iterator[tuple[int, Record]]:
            return ((n, read_reply(reply)) for n, reply in backend.generate(asked))

        keys = [
            digest(
                _identity(r.prompt), [r.max_tokens, r.temperature, r.seed, r.stop, r.stop_tokens, r.schema]
            )
            for r in requests
        ]
        records = self._answer(keys, requests, call)
        return [record["reply"] if record["finish"] in ("end", "stop") else None for record in records]

    def _answer(
        self,
        keys: Sequence[str],
        requests: Sequence[Request],
        call: Callable[[Backend, list[Request]], Iterator[tuple[int, Record]]],
    ) -> list[Record]:
        unknown = {key: each for key, each in zip(keys, requests, strict=True) if key not in self._known}
        order = sorted(unknown, key=lambda key: unknown[key].prompt.tokens.tobytes())
        asked = [unknown[key] for key in order]

        def work(backend: Backend) -> None:
            with progress_bar(self._name, len(asked), len(asked), len(asked) >= _FEWEST_FOR_A_BAR) as advance:
                for position, record in call(backend, asked):
                    self._known[order[position]] = record
                    self._writer.add(record | {"key": order[position], "prompt": asked[position].prompt.text})
                    advance(1)

        try:
            if asked:
                self._runnable.call(
                    work, max(len(r.prompt.tokens) + getattr(r, "max_tokens", 1) for r in asked)
                )
        except CallsRefused as error:
            # One text that is too long, or that moderation stops, must not hold back every other label.
            # Nothing is stored for it, so the next command asks again.
            notice(f"Warning: {self._name}: some labels are missing. {error}")
            return [self._known.get(key, {"finish": "refused"}) for key in keys]
        return [self._known[key] for key in keys]


def _identity(prompt: Prompt) -> str | bytes:
    return prompt.text if prompt.messages else prompt.tokens.tobytes()
