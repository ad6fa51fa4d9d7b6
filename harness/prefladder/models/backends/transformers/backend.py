"""The transformers back end: CUDA, Apple or CPU."""

import gc
import inspect
import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from transformers import AutoTokenizer

from prefladder.errors import BackendError
from prefladder.models.backends.base import (
    GenerateRequest,
    LocalModel,
    Reply,
    Score,
    ScoreRequest,
    Tokens,
    Workload,
    unembedded,
)
from prefladder.models.backends.prefix_tree import Walk
from prefladder.models.backends.transformers.adapters import is_removable, remove_adapter, with_adapter
from prefladder.models.backends.transformers.cpu import fuse_lora, prepack_layers, reuse_memory
from prefladder.models.backends.transformers.isolation import isolated
from prefladder.models.backends.transformers.loading import load_model
from prefladder.models.backends.transformers.packed import (
    PACKABLE,
    PASS_TOKENS,
    forget_lengths,
    logits_at_ends,
    longest_packable,
)
from prefladder.models.backends.transformers.sampling import sample_replies


class TransformersBackend:
    @isolated()
    def __init__(self, model: LocalModel, workload: Workload) -> None:
        self._model = model
        self._network = load_model(model)
        self._has_its_base = is_removable(self._network, model.adapter)
        self._device = self._network.device
        self._accepts = inspect.signature(self._network.forward).parameters
        # Other models may read a layer's weight themselves.
        is_known = self._network.config.model_type in PACKABLE and not model.quantize
        # So may an adapter of another sort, unless it was merged.
        is_read = not self._has_its_base and any(hasattr(m, "base_layer") for m in self._network.modules())
        is_tuned = is_known and not is_read and self._device.type == "cpu"
        self._fuses_lora = is_tuned and model.dtype == "float32"
        if is_tuned:
            reuse_memory(self._network)
            prepack_layers(self._network, getattr(torch, model.dtype), PASS_TOKENS["cpu"])
        if self._fuses_lora:
            fuse_lora(self._network)

    @isolated()
    def swap(self, model: LocalModel) -> bool:
        """Puts another adapter, or none, on the same base. After False, close this and start another."""
        is_same_base = model == replace(self._model, adapter=model.adapter, tokenizer=model.tokenizer)
        if not (is_same_base and self._has_its_base):
            return False
        try:
            if not is_removable(self._network, model.adapter):
                return False
            remove_adapter(self._network)
            if model.adapter:
                with_adapter(self._network, model).eval()
            if self._fuses_lora:
                fuse_lora(self._network)
        except Exception:  # If the adapter is at fault, a fresh engine says so.
            return False
        self._model = model
        vars(self).pop("_tokenizer", None)
        return True

    def describe(self) -> dict[str, str]:
        if self._device.type == "cuda":
            return {"device": torch.cuda.get_device_name(self._device)}
        return {"device": f"{self._device.type} ({platform.machine()})"}

    def score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        with isolated():
            yield from self._score(requests)

    def _score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        self._check_tokens(requests)
        limit = longest_packable(self._network.config)
        packed = []
        for number, request in enumerate(requests):
            if not request.labels:
                yield number, self._likelihood(request.prompt.tokens)
            elif request.prompt.length > limit:
                yield number, _read_labels(self._logprobs(request.prompt.tokens, keep=1)[-1], request)
            else:
                packed.append(number)
        # Prompts that were lengthened after they were sorted may no longer be in order.
        packed.sort(key=lambda number: requests[number].prompt.token_bytes)
        walk = Walk([requests[number].prompt.tokens for number in packed], PASS_TOKENS[self._device.type])
        for positions, logits in logits_at_ends(self._network, walk):
            for position, logprobs in zip(positions, logits.log_softmax(-1).cpu().numpy(), strict=True):
                yield packed[position], _read_labels(logprobs, requests[packed[position]])

    def generate(self, requests: Sequence[GenerateRequest]) -> Iterator[tuple[int, Reply]]:
        self._check_tokens(requests)
        with isolated():
            yield from sample_replies(self._network, self._tokenizer, requests)

    def close(self) -> None:
        self._network = None
        gc.collect()
        if self._device.type != "cpu":
            getattr(torch, self._device.type).empty_cache()

    @cached_property
    def _tokenizer(self) -> Any:
        return AutoTokenizer.from_pretrained(self._model.tokenizer, trust_remote_code=False).backend_tokenizer

    def _check_tokens(self, requests: Sequence[ScoreRequest | GenerateRequest]) -> None:
        size = self._network.config.get_text_config().vocab_size
        if (token := max((each.prompt.tokens.max() for each in requests), default=0)) >= size:
            raise BackendError(unembedded(int(token), size))

    @torch.inference_mode()
    def _logprobs(self, tokens: Tokens, keep: int) -> Any:
        forget_lengths(self._network)
        head = {"logits_to_keep": keep} if "logits_to_keep" in self._accepts else {}
        logits = self._network(input_ids=self._tensor(tokens)[None], use_cache=False, **head).logits
        return logits[0, -keep:].float().log_softmax(-1).cpu().numpy()

    def _likelihood(self, tokens: Tokens) -> Score:
        logprobs = self._logprobs(tokens, keep=len(tokens))
        return Score((float(logprobs[np.arange(len(tokens) - 1), tokens[1:]].sum(dtype=float)),))

    def _tensor(self, numbers: Any) -> Any:
        return torch.tensor(numbers, dtype=torch.long, device=self._device)


def _read_labels(logprobs: Any, request: ScoreRequest) -> Score:
    spelled = (logprobs[list(label.tokens)].astype(float) for label in request.labels)
    # Logits that are not numbers get a message of their own.
    with np.errstate(invalid="ignore"):
        return Score(tuple(float(np.logaddexp.reduce(each)) for each in spelled))
