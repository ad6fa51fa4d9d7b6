"""Scoring, sampling and swapping on a live vLLM engine. Only the worker process imports this."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from vllm import LLM, EngineArgs, RequestOutput, SamplingParams
from vllm.lora.request import LoRARequest
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind
from vllm.tokenizers import get_tokenizer

from prefladder.errors import BackendError, abridge
from prefladder.models.backends.base import GenerateRequest, LocalModel, Reply, Score, ScoreRequest, Workload
from prefladder.models.backends.vllm import weights as vllm_weights
from prefladder.models.backends.vllm.options import engine_options, for_architecture, rope_switch
from prefladder.models.backends.vllm.support import lora_rank

Request = TypeVar("Request", ScoreRequest, GenerateRequest)

# The most `logprob_token_ids` that every supported version takes in one request.
MAX_LABEL_TOKENS = 128


class Engine:
    def __init__(self, model: LocalModel, workload: Workload, is_long: bool, scratch: Path) -> None:
        self._trust_remote_code = model.engine_options.get("trust_remote_code", False)
        self._scratch = scratch
        is_checked = vllm_weights.check_complete(model.weights, self._trust_remote_code)
        options = engine_options(model, workload, current_platform.is_cpu())
        known = {field.name for field in fields(EngineArgs)}
        config = EngineArgs(**{key: options[key] for key in options.keys() & known}).create_model_config()
        self._rope_switch = rope_switch(config.hf_text_config)
        self._options = for_architecture(options, config, is_long, is_checked)
        self._llm = LLM(**self._options)
        self._engine = self._llm.llm_engine
        if current_platform.is_cpu() and self._options["enforce_eager"]:
            # Even an eager engine compiles a few helpers, which takes a CPU longer than starting.
            torch.compiler.set_stance("force_eager")
        self._weights = model.weights
        self._cached_tokens = 0
        self._tokenizer = None if self._options["skip_tokenizer_init"] else self._llm.get_tokenizer()
        # vLLM answers a known id with the adapter that first had it.
        self._adapter_ids = itertools.count(1)
        self._adapter: LoRARequest | None = None
        self._use_adapter(model)

    def describe(self) -> dict[str, str]:
        return {"device": current_platform.get_device_name()}

    def score(self, requests: Sequence[ScoreRequest]) -> Iterator[tuple[int, Score]]:
        parts = [_within_token_limit(request) for request in requests]
        asked = [(position, n) for position, each in enumerate(parts) for n in range(len(each))]
        found: dict[int, dict[int, Score]] = defaultdict(dict)
        for number, output in self._run([parts[position][n] for position, n in asked], _scoring_parameters):
            position, n = asked[number]
            found[position][n] = _score(parts[position][n], output)
            if len(found[position]) == len(parts[position]):
                scores = sorted(found.pop(position).items())
                yield position, Score(tuple(value for _, score in scores for value in score.logprobs))

    def generate(self, requests: Sequence[GenerateRequest]) -> Iterator[tuple[int, Reply]]:
        if requests and self._tokenizer is None:
            raise BackendError("this engine was started for a workload with no replies.")
        for position, output in self._run(requests, _sampling_parameters):
            yield position, _reply(requests[position], output, self._tokenizer)

    def rope_switch(self) -> int | None:
        return self._rope_switch

    def cached_tokens(self) -> int:
        return self._cached_tokens

    def swap(self, model: LocalModel) -> None:
        """Raises unless the engine then computes with exactly this checkpoint."""
        if model.adapter and lora_rank(model.adapter) > self._options.get("max_lora_rank", 0):
            raise BackendError("the engine has no room for this adapter.")
        if self._tokenizer is not None:
            vocabulary = get_tokenizer(str(model.tokenizer), tokenizer_mode="hf").get_vocab()
            if vocabulary != self._tokenizer.get_vocab():
                raise BackendError("the tokenizers differ.")
        if self._adapter:
            self._engine.remove_lora(self._adapter.lora_int_id)
            self._adapter = None
        if model.weights != self._weights:
            self._reload(model.weights)
        if not self._llm.reset_prefix_cache():
            raise BackendError("the prefix cache could not be emptied.")
        self._use_adapter(model)

    def close(self) -> None:
        self._engine.engine_core.shutdown()

    def _reload(self, weights: Path) -> None:
        config = self._engine.vllm_config
        if config.parallel_config.world_size > 1 or config.model_config.quantization:
            raise BackendError("sharded or quantized weights cannot be checked after a swap.")
        if keys := vllm_weights.config_differences(self._weights, weights, self._trust_remote_code):
            raise BackendError(f"config.json differs in {abridge(keys)}.")
        (module,) = self._llm.apply_model(lambda module: module)
        buffers = vllm_weights.copy_buffers(module)
        self._llm.collective_rpc("reload_weights", kwargs={"weights_path": str(weights)})
        tied = config.model_config.hf_text_config.tie_word_embeddings
        if wrong := vllm_weights.differences(module, weights, buffers, tied):
            raise BackendError(f"after the swap, {abridge(wrong)} did not match the checkpoint.")
        self._weights = weights

    def _use_adapter(self, model: LocalModel) -> None:
        if model.adapter is None:
            return
        number = next(self._adapter_ids)
        # vLLM maps an adapter's names to its layers as it maps the checkpoint's.
        folder = vllm_weights.named_as(
            model.adapter, model.weights, Path(tempfile.mkdtemp(dir=self._scratch))
        )
        self._adapter = LoRARequest(f"adapter-{number}", number, str(folder))
        self._engine.add_lora(self._adapter)
        unmatched, *_ = self._llm.apply_model(partial(_unmatched_layers, number))
        if unmatched:
            raise BackendError(
                f"{model.adapter} adapts layers that vLLM does not find in {model.weights}: "
                f"{abridge(unmatched, 3)}. If `model` is the adapter's base, use --backend transformers."
            )

    def _run(
        self, requests: Sequence[Request], parameters: Callable[[Request], SamplingParams]
    ) -> Iterator[tuple[int, RequestOutput]]:
        # One batch runs while the next is scheduled, and a third waits so that neither is short.
        window = 3 * self._engine.vllm_config.scheduler_config.max_num_seqs
        waiting = enumerate(requests)
        running = 0
        while True:
            # Topping up a little at each step keeps a long queue from delaying the first batch.
            for position, request in itertools.islice(waiting, min(window - running, window // 3)):
                prompt = {"type": "token", "prompt_token_ids": request.prompt.tokens.tolist()}
                self._engine.add_request(
                    str(position), prompt, parameters(request), lora_request=self._adapter
                )
                running += 1
            if not running:
                return
            for output in self._engine.step():
                running -= 1
                self._cached_tokens += output.num_cached_tokens or 0
                yield int(output.request_id), output


def _unmatched_layers(adapter_id: int, network: Any) -> list[str]:
    """vLLM skips these without a word."""
    manager = network.lora_manager
    return sorted(manager.get_adapter(adapter_id).loras.keys() - manager.modules.keys())


def _within_token_limit(request: ScoreRequest) -> list[ScoreRequest]:
    """The request, or several that share out its labels. The prefix cache makes the further ones cheap."""
    if not request.labels:
        return [request]
    count = MAX_LABEL_TOKENS // max(len(label.tokens) for label in request.labels)
    starts = range(0, len(request.labels), count)
    return [ScoreRequest(request.prompt, request.labels[start : start + count]) for start in starts]


def _scoring_parameters(request: ScoreRequest) -> SamplingParams:
    tokens = sorted({token for label in request.labels for token in label.tokens})
    # Prompt log-probabilities bypass the prefix cache and take a row of logits per token.
    wanted = {"logprob_token_ids": tokens} if request.labels else {"prompt_logprobs": 0}
    return SamplingParams(
        max_tokens=1, temperature=0, detokenize=False, output_kind=RequestOutputKind.FINAL_ONLY, **wanted
    )


def _score(request: ScoreRequest, output: RequestOutput) -> Score:
    if request.labels:
        found = output.outputs[0].logprobs[0]
        spellings = ([found[token].logprob for token in set(label.tokens)] for label in request.labels)
        return Score(tuple(float(np.logaddexp.reduce(logprobs)) for logprobs in spellings))
    rows = zip(request.prompt.tokens[1:].tolist(), output.prompt_logprobs[1:], strict=True)
    return Score((float(sum(row[token].logprob for token, row in rows)),))


def _sampling_parameters(request: GenerateRequest) -> SamplingParams:
    return SamplingParams(
        max_tokens=request.max_tokens,
        temperature=request.temperature,
        seed=request.seed,
        top_k=0,
        top_p=1.0,
        min_p=0.0,
        repetition_penalty=1.0,
        stop=list(request.stop),
        stop_token_ids=list(request.stop_tokens),
        ignore_eos=True,
        # The engine's text serves only to notice a stop string.
        detokenize=bool(request.stop),
        skip_special_tokens=False,
        spaces_between_special_tokens=False,
        output_kind=RequestOutputKind.FINAL_ONLY,
    )


def _reply(request: GenerateRequest, output: RequestOutput, tokenizer: Any) -> Reply:
    sampled = output.outputs[0]
    if sampled.finish_reason not in ("stop", "length"):
        raise BackendError(f"a reply ended with '{sampled.finish_reason}'.")
    tokens = (*request.begun, *sampled.token_ids)
    ended = tokens[-1] in request.stop_tokens
    text = tokenizer.decode(list(tokens[:-1] if ended else tokens), skip_special_tokens=False)
    if ended or sampled.finish_reason == "length":
        return Reply(text, tokens, "end" if ended else "length")
    # When one token completes several stop strings, the engine's choice need not be the earliest.
    end = min((text.index(stop) for stop in request.stop if stop in text), default=0)
    return Reply(text[:end], tokens, "stop")
