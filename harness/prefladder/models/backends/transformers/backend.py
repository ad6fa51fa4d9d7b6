"""The transformers back end: CUDA, Apple or CPU."""

import gc
import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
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
from prefladder.models.backends.transformers import batches
from prefladder.models.backends.transformers.adapters import is_removable, remove_adapter, with_adapter
from prefladder.models.backends.transformers.cpu import fuse_lora, prepack_layers, reuse_memory
from prefladder.models.backends.transformers.isolation import isolated
from prefladder.models.backends.transformers.lengths import forget_lengths, longest_in_company
from prefladder.models.backends.transformers.loading import load_model
from prefladder.models.backends.transformers.packed import (
    PACKABLE,
    PASS_TOKENS,
    logits_at_ends,
    longest_packable,
)
from prefladder.models.backends.transformers.sampling import sample_replies
from prefladder.models.backends.transformers.shortcuts import Shortcuts


class TransformersBackend:
    @isolated()
    def __init__(self, model: LocalModel, workload: Workload) -> None:
        self._model = model
        self._network = load_model(model)
        self._has_its_base = is_removable(self._network, model.adapter)
        self._device = self._network.device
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
        self._writes_replies = workload.reply_tokens > 0
        self._read_tokenizer()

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
        vars(self).pop("_shortcuts", None)
        self._read_tokenizer()
        return True

    def _read_tokenizer(self) -> None:
        """Now, since a trainer may delete the step before its replies have their turn."""
        if self._writes_replies:
            _ = self._tokenizer

    def describe(self) -> dict[str, str]:
        if self._device.type == "cuda":
            return {"device": torch.cuda.get_device_name(self._device)}
        return {"device": f"{self._device.type} ({platform.machine()})"}

    def score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        with isolated():
            yield from self._score(requests)

    def _score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        self._check_tokens(requests)
        yield from self._likelihoods({n: r.prompt.tokens for n, r in enumerate(requests) if not r.labels})

        network, size = self._network, PASS_TOKENS[self._device.type]
        in_a_tree, in_company = longest_packable(network.config), longest_in_company(network.config)
        labelled = [number for number, each in enumerate(requests) if each.labels]
        # Prompts that were lengthened after they were sorted may no longer be in order.
        labelled.sort(key=lambda number: requests[number].prompt.token_bytes)
        for above, up_to, way in (
            (0, in_a_tree, lambda prompts: logits_at_ends(network, Walk(prompts, size))),
            (in_a_tree, in_company, self._shortcuts.logits_at_ends),
            (in_company, np.inf, partial(batches.alone, network)),
        ):
            if not (numbers := [n for n in labelled if above < requests[n].prompt.length <= up_to]):
                continue
            forget_lengths(network)
            for positions, logits in way([requests[number].prompt.tokens for number in numbers]):
                for position, logprobs in zip(positions, logits.log_softmax(-1).cpu().numpy(), strict=True):
                    yield numbers[position], _read_labels(logprobs, requests[numbers[position]])

    def _likelihoods(self, texts: dict[int, Tokens]) -> Iterator[tuple[int, Score]]:
        numbers, tokens = list(texts), list(texts.values())
        longest = longest_in_company(self._network.config) if len(texts) > 1 and self._shortcuts.pads else 0
        short = (n for n, each in enumerate(tokens) if len(each) <= longest)
        long = ([n] for n, each in enumerate(tokens) if len(each) > longest)
        for batch in (*batches.like_lengths(self._network, tokens, short), *long):
            found = batches.likelihoods(self._network, [tokens[n] for n in batch])
            yield from ((numbers[n], Score((each,))) for n, each in zip(batch, found, strict=True))

    def generate(self, requests: Sequence[GenerateRequest]) -> Iterator[tuple[int, Reply]]:
        self._check_tokens(requests)
        with isolated():
            yield from sample_replies(
                self._network, self._tokenizer, requests, lambda: self._shortcuts.pads_replies
            )

    def close(self) -> None:
        self._network = None
        vars(self).pop("_shortcuts", None)
        gc.collect()
        if self._device.type != "cpu":
            getattr(torch, self._device.type).empty_cache()

    @cached_property
    def _shortcuts(self) -> Shortcuts:
        return Shortcuts(self._network)

    @cached_property
    def _tokenizer(self) -> Any:
        return AutoTokenizer.from_pretrained(self._model.tokenizer, trust_remote_code=False).backend_tokenizer

    def _check_tokens(self, requests: Sequence[ScoreRequest | GenerateRequest]) -> None:
        size = self._network.config.get_text_config().vocab_size
        if (token := max((each.prompt.tokens.max() for each in requests), default=0)) >= size:
            raise BackendError(unembedded(int(token), size))


def _read_labels(logprobs: Any, request: ScoreRequest) -> Score:
    spelled = (logprobs[list(label.tokens)].astype(float) for label in request.labels)
    # Logits that are not numbers get a message of their own.
    with np.errstate(invalid="ignore"):
        return Score(tuple(float(np.logaddexp.reduce(each)) for each in spelled))
