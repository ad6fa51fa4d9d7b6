"""The vLLM back end. The engine lives in a worker process, so this one never imports vLLM or torch.

A ladder shares one engine. The next checkpoint is read while this one scores, and is swapped in. Each swap is
checked against the checkpoint's tensors, and the engine restarts if that fails, as it does for tied
embeddings on the CPU build. It also restarts for each set of weights of a model with vision, for the first
adapter after a bare base, and to pass between LongRoPE's short and long texts.
"""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from prefladder.errors import BackendError
from prefladder.models.backends.base import (
    GenerateRequest,
    LocalModel,
    Prompt,
    Reply,
    Score,
    ScoreRequest,
    Workload,
)
from prefladder.models.backends.choice import vllm_precision_refusals
from prefladder.models.backends.vllm.files import weight_files
from prefladder.models.backends.vllm.process import Worker
from prefladder.models.backends.vllm.support import refusals

log = logging.getLogger(__name__)

Request = TypeVar("Request", ScoreRequest, GenerateRequest)


class VllmBackend:
    def __init__(self, model: LocalModel, workload: Workload) -> None:
        if problems := obstacles(model):
            raise BackendError(" ".join(problems))
        self._model, self._workload = model, workload
        # Why the last swap was declined.
        self.swap_refusal = ""
        self._start(is_long=False)
        self._switch: int | None = self._worker.call("rope_switch")

    def describe(self) -> dict[str, str]:
        return dict(self._description)

    def score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        for is_long in (self._is_long, not self._is_long):
            alike = {n: each for n, each in enumerate(requests) if self._needs_long(each) == is_long}
            yield from self._ask("score", alike, is_long)

    def generate(self, requests: Sequence[GenerateRequest]) -> Iterator[tuple[int, Reply]]:
        """A reply that outgrows the usual position encoding goes on in the other, as on transformers."""
        long, short = {}, {}
        for number, each in enumerate(requests):
            if self._needs_long(each):
                long[number] = each
            else:
                room = self._switch + 1 - each.prompt.length if self._switch else each.max_tokens
                short[number] = replace(each, max_tokens=min(each.max_tokens, room))
        for number, reply in self._ask("generate", short, is_long=False):
            request = requests[number]
            if reply.finish == "length" and (left := request.max_tokens - len(reply.tokens)):
                prompt = Prompt("", np.concatenate([request.prompt.tokens, reply.tokens]))
                # With the same seed, it would draw the same random numbers again.
                seed = int(np.random.default_rng(request.seed).integers(2**31))
                long[number] = replace(request, prompt=prompt, begun=reply.tokens, max_tokens=left, seed=seed)
            else:
                yield number, reply
        yield from self._ask("generate", long, is_long=True)

    def cached_tokens(self) -> int:
        """How many prompt tokens the prefix cache has supplied since the engine started."""
        return self._worker.call("cached_tokens")

    def swap(self, model: LocalModel) -> bool:
        """Put another checkpoint into the running engine. After False, close this and start another."""
        if obstacles(model) or _settings(model) != _settings(self._model):
            self.swap_refusal = "the checkpoint needs an engine with other settings."
            return False
        try:
            self._worker.call("swap", model)
        except BackendError as error:
            # The worker is gone, so half-swapped weights cannot answer a request.
            log.info("Restarting vLLM for %s. %s", model.weights, error)
            self.swap_refusal = str(error)
            return False
        self._model = model
        return True

    def prefetch(self, model: LocalModel) -> None:
        """Read a checkpoint into the page cache, in the background."""
        threading.Thread(target=_read_through, args=(model,), daemon=True).start()

    def close(self) -> None:
        self._worker.close()

    def _start(self, is_long: bool) -> None:
        self._worker, self._is_long = Worker(), is_long
        self._description: dict[str, str] = self._worker.call("start", self._model, self._workload, is_long)

    def _needs_long(self, request: Request) -> bool:
        return self._switch is not None and request.prompt.length > self._switch

    def _ask(self, command: str, requests: dict[int, Request], is_long: bool) -> Iterator[tuple[int, Any]]:
        """Under LongRoPE, long texts have another position encoding, and an engine holds only one."""
        if not requests:
            return
        if is_long != self._is_long:
            self._worker.close()
            self._start(is_long)
        numbers = list(requests)
        for position, answer in self._worker.stream(command, _tokens_only(requests.values())):
            yield numbers[position], answer


def obstacles(model: LocalModel) -> list[str]:
    """Every reason why vLLM cannot run this checkpoint on this machine."""
    return refusals(model) + vllm_precision_refusals(model)


def _settings(model: LocalModel) -> tuple[object, ...]:
    return model.dtype, model.quantize, model.tensor_parallel, model.engine_options


def _tokens_only(requests: Iterable[Request]) -> list[Request]:
    """The text and messages would triple what is copied to the worker."""
    return [replace(request, prompt=Prompt("", request.prompt.tokens)) for request in requests]


def _read_through(model: LocalModel) -> None:
    buffer = bytearray(16 << 20)
    # A broken checkpoint is reported when its turn comes.
    with suppress(OSError, ValueError):
        for path in weight_files(model.weights):
            with path.open("rb", buffering=0) as file:
                while file.readinto(buffer):
                    pass
