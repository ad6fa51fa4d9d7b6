"""A checkpoint whose weights are on this machine."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self, get_args

from prefladder.config.ladders import Checkpoint, Quantization
from prefladder.errors import BackendError, UserError
from prefladder.models.backends import choice
from prefladder.models.backends.base import Backend, Label, LocalModel, NotFinite, ScoreRequest, Workload
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.slot import EngineSlot
from prefladder.models.backends.vllm.backend import obstacles
from prefladder.models.backends.weight_files import listing
from prefladder.models.prompting.renderer import Renderer
from prefladder.models.prompting.tokenizer import as_saved
from prefladder.models.weights.files import locate
from prefladder.models.weights.loadable import check_loadable
from prefladder.models.weights.sources import Sources, matching
from prefladder.progress import notice, progress_bar
from prefladder.runs import corrections
from prefladder.runs.execution import added_tokens, costs, execute, read_finite, workload
from prefladder.runs.store import pace
from prefladder.runs.store.records import Keep
from prefladder.runs.store.run import Provenance
from prefladder.study.trial import Request

# A later stage's chat prompts are a little longer than plain ones.
_LATER_STAGE_ROOM = 512
_SHORTEST_ENGINE = 2048
# An engine holds the tokens of all that it is given. Each further group computes one prefix again.
_REQUESTS_AT_ONCE = 50_000


class LocalCheckpoint:
    def __init__(
        self,
        checkpoint: Checkpoint,
        sources: Sources,
        settings: RunSettings,
        earlier: Provenance | None = None,
        slot: EngineSlot | None = None,
    ) -> None:
        """On any machine, "auto" keeps to what made the `earlier` records."""
        self.name, self.sources, self.settings = checkpoint.name, sources, settings
        self.files, self.slot = locate(checkpoint, sources), slot or EngineSlot()
        self.context = checkpoint.context or self.files.context
        self.quantize = checkpoint.quantize or settings.quantize
        backend, dtype = choice.default_backend(self.quantize), choice.default_dtype()
        if earlier and earlier.quantize == self.quantize:
            backend, dtype = earlier.backend, earlier.dtype or dtype
        self.backend = backend if settings.backend == "auto" else settings.backend
        self.dtype = dtype if settings.dtype == "auto" else settings.dtype
        self._engine: Backend | None = None

    @property
    def model(self) -> LocalModel:
        files, options = self.files, (self.settings.tensor_parallel, self.settings.engine_options)
        adapter = files.adapter.folder if files.adapter else None
        tokenizer = as_saved(files.tokenizer.folder)
        return LocalModel(files.model.loadable(), tokenizer, self.dtype, adapter, self.quantize, *options)

    def check(self) -> None:
        choice.check_usable(self.backend, self.quantize, self.settings.tensor_parallel)
        check_loadable(self.files, self.backend, self.settings.engine_options)
        if self.quantize not in (None, self.quantization):
            raise UserError(
                f"'{self.files.model.name}' is stored as {self.quantization}, and cannot be quantised "
                f"again to {self.quantize}. Leave out 'quantize', or name the unquantised model."
            )

    @property
    def quantization(self) -> str | None:
        return self.files.stored_quantization or self.quantize

    def check_quantised_like(self, parent: "LocalCheckpoint") -> None:
        if self.quantization == parent.quantization:
            return
        quantised, other = (self, parent) if self.quantization else (parent, self)
        if other.quantization is None and quantised.quantization in get_args(Quantization):
            fix = f"Give {other.name} 'quantize: {quantised.quantization}'"
        elif self.files.adapter and self.files.model != parent.files.model and not parent.files.adapter:
            fix = f"Give {parent.name} 'model: {self.files.model.name}'"
        else:
            fix = "Name weights that were quantised in the same way for both, or unquantised weights"
        raise UserError(
            f"its quantisation is {self.quantization or 'none'}, and that of its parent, {parent.name}, is "
            f"{parent.quantization or 'none'}. That alone moves scores. {fix}. If that difference is "
            f"what you want to measure, give {self.name} 'differs_in: quantisation'."
        )

    @property
    def correction(self) -> corrections.Correction | None:
        overrides = self.settings.engine_options.get("hf_overrides", {}) if self.backend == "vllm" else {}
        return corrections.for_local(self.files.config | overrides, self.backend, self.dtype)

    def provenance(self) -> Provenance:
        model, adapter = self.files.model, self.files.adapter
        return Provenance(
            model=model.name,
            weights=self.sources.identity(model),
            adapter=adapter.name if adapter else None,
            adapter_weights=self.sources.identity(adapter) if adapter else None,
            backend=self.backend,
            dtype=self.dtype,
            quantize=self.quantize,
            stored_quantization=self.files.stored_quantization,
            engine_options=self.settings.numeric_options if self.backend == "vllm" else {},
            correction=correction.name if (correction := self.correction) else None,
        )

    def record(
        self, missing: Sequence[Request], renderer: Renderer, keep: Keep, later: Sequence[Self]
    ) -> None:
        """Hands each record to `keep` as it finishes. The engine is sized for the `later` stages too."""
        made, added = self.provenance(), added_tokens(missing)
        cost = costs(missing, self.context, added)
        # With the versions, so that the report warns when two stages differ in them.
        options = "".join(f", {key}={value}" for key, value in made.engine_options.items())

        def work(backend: Backend) -> None:
            if later and later[0].files.model != self.files.model:
                # Its faults are reported when its turn comes.
                with suppress(UserError, OSError):
                    self.slot.prefetch(later[0].model)
            where = backend.describe() | {"versions": choice.library_versions(self.backend) + options}
            started = time.monotonic()
            with progress_bar(self.name, len(missing), sum(cost)) as advance:
                if self.backend == "vllm":
                    _check_logits(backend, missing[0])
                for position, record in execute(backend, renderer, missing, _REQUESTS_AT_ONCE):
                    keep(record | where)
                    advance(cost[position])
            pace.remember(made, where["device"], self.files.config, sum(cost), time.monotonic() - started)

        own, stages = workload(missing, self.context, added), 1 + len(later)
        longest = own.longest + (_LATER_STAGE_ROOM if later else 0)
        tokens = own.prompt_tokens * stages, own.reply_tokens * stages
        self.call(work, own.longest, Workload(longest, *tokens, self._adapters_among(later)))

    def call(self, work: Callable[[Backend], None], longest: int, expected: Workload | None = None) -> None:
        """Does the work on an engine that holds `longest` tokens, and what is `expected` or room to grow."""
        sized = expected or Workload(max(4 * longest, _SHORTEST_ENGINE), longest, longest)
        sized = replace(sized, longest=min(sized.longest, self.context or sized.longest))
        if self._engine is None or not self.slot.suits(sized, longest):
            self.fetch()
            self._announce()
            self._engine = self.slot.load(self.backend, self.model, sized, longest)
        try:
            work(self._engine)
        except NotFinite as error:
            from prefladder.models.backends.weight_faults import why_not_finite

            files = [each.folder / name for each in self.files.weights for name in each.weights_on_disk()]
            raise BackendError(f"{error} {why_not_finite(files, self.dtype)}") from error

    def _adapters_among(self, later: Sequence[Self]) -> tuple[Path, ...]:
        """Those that vLLM could put on this engine, if it is started with room for them."""
        found = []
        for each in later if self.backend == "vllm" else ():
            is_alike = all(
                getattr(each, key) == getattr(self, key) for key in ("backend", "dtype", "quantize")
            )
            if is_alike and each.files.adapter and each.files.model == self.files.model:
                with suppress(Exception):  # A damaged adapter must fail only its own checkpoint.
                    found += [] if obstacles(each.model) else [each.files.adapter.folder]
        return tuple(found)

    def fetch(self) -> None:
        self.check()
        self._check_gpu()
        for source in self.files.weights:
            source.download_weights()
        if self.backend == "vllm" and self.settings.engine_options.get("trust_remote_code"):
            self.files.model.download_code()

    def stamps(self) -> dict[Path, tuple[int, ...]]:
        """Each changes when its file is written. The Hub's files never are, and a deleted one is harmless."""
        stamps: dict[Path, tuple[int, ...]] = {}
        for source in (each for each in self.files.weights if not each.commit):
            patterns = "*.safetensors", "*model*.bin", "*.index.json", "config.json", "adapter_config.json"
            for name in matching(listing(source.folder), patterns):
                # Opened, because NFS may answer a plain stat from a cache.
                with suppress(FileNotFoundError), (source.folder / name).open("rb") as file:
                    state = os.fstat(file.fileno())
                    stamps[source.folder / name] = state.st_size, state.st_mtime_ns, state.st_ctime_ns
        return stamps

    def _announce(self) -> None:
        names = " + ".join(each.name for each in self.files.weights)
        notice(f"{self.name}: loading {names} on {self.backend}")
        if self.settings.engine_options and self.backend != "vllm":
            notice("Warning: --engine-option is for vLLM, and does nothing here.")
        if self.files.model.ignores_adapter and not self.files.adapter:
            notice(
                f"Warning: '{self.files.model.name}' also holds an adapter's files. They are not applied, "
                "since its weights are taken to be merged. If they are not, give it as 'adapter' too."
            )

    def _check_gpu(self) -> None:
        """Its back end would too, but only after the download."""
        if self.backend == "vllm" and (problems := choice.vllm_precision_refusals(self.model)):
            raise BackendError(" ".join(problems))
        if self.backend == "transformers":
            from prefladder.models.backends.transformers.start import check_that_torch_reaches_the_gpu

            check_that_torch_reaches_the_gpu()


def _check_logits(backend: Backend, request: Request) -> None:
    """vLLM would sample replies from logits that are not numbers, without a word."""
    any_label = Label((), (int(request.prompt.tokens[-1]),))
    for _, score in backend.score([ScoreRequest(request.prompt, (any_label,))]):
        read_finite(score.logprobs)
