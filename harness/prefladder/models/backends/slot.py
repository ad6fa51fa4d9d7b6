"""The one live engine of a process."""

from pkgutil import resolve_name

from prefladder.models.backends.base import Backend, LocalModel, Workload
from prefladder.models.backends.settings import BACKENDS
from prefladder.models.backends.vllm.backend import VllmBackend


def start(backend: str, model: LocalModel, workload: Workload) -> Backend:
    return resolve_name(BACKENDS[backend])(model, workload)


class EngineSlot:
    """Releases one engine before it starts the next, unless that can take the new checkpoint in place."""

    def __init__(self) -> None:
        self._engine: Backend | None = None
        self._backend, self._sized_for = "", Workload(0, 0, 0)

    def load(self, backend: str, model: LocalModel, workload: Workload, longest: int) -> Backend:
        """`workload` sizes a new engine, with room to spare. `longest` is what this model really needs."""
        may_swap = backend == self._backend and self.suits(workload, longest)
        if may_swap and self._engine and hasattr(self._engine, "swap") and self._engine.swap(model):
            return self._engine
        self.release()
        self._engine, self._sized_for = start(backend, model, workload), workload
        self._backend = backend
        return self._engine

    def prefetch(self, model: LocalModel) -> None:
        if isinstance(self._engine, VllmBackend):
            self._engine.prefetch(model)

    def release(self) -> None:
        engine, self._engine = self._engine, None
        if engine is not None:
            engine.close()

    def suits(self, workload: Workload, longest: int) -> bool:
        if self._backend == "transformers":
            # It takes memory as it goes.
            return True
        # An engine that was started only to score has no tokenizer, so it cannot write replies.
        can_reply = self._sized_for.reply_tokens > 0 or workload.reply_tokens == 0
        return can_reply and longest <= self._sized_for.longest
