"""Loaded as a worker's `sitecustomize`, this replaces vLLM, torch and the check of the weights."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace as Namespace

CRASH, RAISE, HANG = 901, 902, 903
TOKENIZER = Namespace(get_vocab=dict, decode=lambda tokens, **_: "x" * len(tokens))


def record(name, **details):
    with Path(os.environ["STAND_IN_RECORD"]).open("a") as file:
        print(json.dumps({"name": name, **details}), file=file)


def logprobs(tokens):
    return {token: Namespace(logprob=-token) for token in tokens}


@dataclass
class EngineArgs:
    def create_model_config(self):
        plain = Namespace()
        return Namespace(hf_config=plain, hf_text_config=plain, is_hybrid=False, is_attention_free=False)


class LLM:
    def __init__(self, model, **options):
        print("vLLM logs to standard output", flush=True)
        rank = subprocess.Popen(["sleep", "60"])
        record("start", processes=[os.getpid(), rank.pid], triton_cache=os.environ["TRITON_CACHE_DIR"])
        if options.get("kv_cache_memory_bytes") == 0:
            raise ValueError("No available memory for the cache blocks.")
        self.weights = model
        self.queue = []
        self.llm_engine = self
        self.engine_core = Namespace(shutdown=lambda: record("shutdown"))
        self.vllm_config = Namespace(
            scheduler_config=Namespace(max_num_seqs=2),
            parallel_config=Namespace(world_size=1),
            model_config=Namespace(quantization=None, hf_text_config=Namespace(tie_word_embeddings=False)),
        )

    def get_tokenizer(self):
        return TOKENIZER

    def apply_model(self, function):
        return [function(None)]

    def collective_rpc(self, method, kwargs):
        record(method, **kwargs)
        self.weights = kwargs["weights_path"]

    def reset_prefix_cache(self):
        record("reset_prefix_cache")
        return not self.weights.endswith("stuck-cache")

    def add_request(self, request_id, prompt, parameters, lora_request):
        record("request", **parameters)
        self.queue.append((request_id, prompt["prompt_token_ids"], parameters))

    def step(self):
        request_id, tokens, parameters = self.queue.pop(0)
        if tokens[0] == CRASH:
            time.sleep(0.3)
            print("stale file handle", flush=True)
            os._exit(7)
        if tokens[0] == RAISE:
            raise RuntimeError("the step failed") from MemoryError("CUDA out of memory")
        if tokens[0] == HANG:
            time.sleep(60)
        wanted = logprobs(parameters.get("logprob_token_ids", []))
        outputs = [Namespace(logprobs=[wanted], token_ids=[8], finish_reason="length")]
        rows = [logprobs([token]) for token in tokens]
        return [Namespace(request_id=request_id, outputs=outputs, prompt_logprobs=rows, num_cached_tokens=0)]


def differences(model, folder, buffers, tied):
    record("check")
    return ["lm_head.weight"] if folder.name == "stale-head" else []


platform = Namespace(is_cpu=lambda: False, get_device_name=lambda: "stand-in")
weights = Namespace(
    check_complete=lambda *_: True,
    config_differences=lambda _, folder, trust: ["rope_theta"] if folder.name == "other-config" else [],
    copy_buffers=lambda model: {},
    differences=differences,
)
sys.modules.update(
    {
        "torch": Namespace(),
        "vllm": Namespace(LLM=LLM, EngineArgs=EngineArgs, RequestOutput=object, SamplingParams=dict),
        "vllm.lora.request": Namespace(LoRARequest=object),
        "vllm.platforms": Namespace(current_platform=platform),
        "vllm.sampling_params": Namespace(RequestOutputKind=Namespace(FINAL_ONLY="final")),
        "vllm.tokenizers": Namespace(get_tokenizer=lambda *_, **__: TOKENIZER),
        "prefladder.models.backends.vllm.weights": weights,
    }
)
