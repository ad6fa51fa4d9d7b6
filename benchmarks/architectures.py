"""Speed on transformers against one prompt at a time: python benchmarks/architectures.py [NAME...]

The weights are random, in a published model's shape but with few layers and a vocabulary cut in the same
proportion, so that the head keeps its share. Times are CPU seconds, so run it with OMP_NUM_THREADS=1.
"""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast, logging

from prefladder.models.backends.base import GenerateRequest, Label, LocalModel, Prompt, ScoreRequest, Workload
from prefladder.models.backends.transformers.backend import TransformersBackend


def shape(
    width: int, inner: int, heads: tuple[int, int, int], layers: int, vocabulary: int
) -> dict[str, Any]:
    sizes = {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers}
    attention = zip(("num_attention_heads", "num_key_value_heads", "head_dim"), heads, strict=True)
    return sizes | dict(attention) | {"vocab_size": vocabulary, "tie_word_embeddings": True}


GEMMA = shape(640, 2048, (4, 1, 256), 6, 262_144 * 6 // 18) | {"sliding_window": 512}
NO_VISION = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
SHAPES = {
    # Qwen3.5 0.8B, with 4 of 24 layers: three recurrent, and one with attention.
    "qwen3_5_text": shape(1024, 3584, (8, 2, 256), 4, 248_320 * 4 // 24) | {"linear_num_value_heads": 16},
    # Gemma 3 270M, with 6 of 18 layers, in the class that the larger sizes have.
    "gemma3": {"text_config": GEMMA, "vision_config": NO_VISION},
    # Granite 3.1 1B-A400M, with 2 of 24 layers.
    "granitemoe": shape(1024, 512, (16, 8, 64), 2, 49_152 * 2 // 24)
    | {"num_local_experts": 32, "num_experts_per_tok": 8},
}
# One wording: its prefix, then first items that four prompts share, and what each prompt adds.
PREFIX, FIRST_ITEMS, ITEM, ADDED = 150, 40, (10, 31), (15, 36)
# The plain passes are timed on every so many prompts, and extrapolated by tokens.
SPREAD = 8
REPLIES, REPLY_TOKENS = 8, 32


def prompts() -> list[Prompt]:
    random = np.random.default_rng(0)
    prefix = random.integers(10, 4000, PREFIX)
    items = [random.integers(10, 4000, random.integers(*ITEM)) for _ in range(FIRST_ITEMS)]
    parts = ([prefix, item, random.integers(10, 4000, random.integers(*ADDED))] for item in items * 4)
    return sorted((Prompt("", np.concatenate(each)) for each in parts), key=lambda each: each.token_bytes)


def timed(results: Iterable[Any]) -> tuple[float, list[Any]]:
    started, found = time.process_time(), list(results)
    return time.process_time() - started, found


def measure(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(name, **SHAPES[name])).save_pretrained(folder)
    PreTrainedTokenizerFast(tokenizer_object=Tokenizer(models.BPE())).save_pretrained(folder)
    backend = TransformersBackend(LocalModel(folder, folder, "float32"), Workload(4096, 0, 0))
    plain, every = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), prompts()

    @torch.inference_mode()
    def alone(prompt: Prompt) -> float:
        logits = plain(torch.tensor(prompt.tokens[None]).long(), use_cache=False, logits_to_keep=1).logits
        return float(logits[0, -1].log_softmax(-1)[49])

    alone(every[0])
    ours, scores = timed(backend.score([ScoreRequest(each, (Label((), (49,)),)) for each in every]))
    theirs, truth = timed(map(alone, every[::SPREAD]))
    theirs *= sum(each.length for each in every) / sum(each.length for each in every[::SPREAD])
    gap = max(abs(dict(scores)[n * SPREAD].logprobs[0] - each) for n, each in enumerate(truth))
    if gap > 1e-3:
        sys.exit(f"{name}: scores differ from a plain pass's by up to {gap:.2g}.")
    print(f"{name}, scoring: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}×; within {gap:.0e}")

    requests = [GenerateRequest(each, REPLY_TOKENS, 1.0, seed) for seed, each in enumerate(every[:REPLIES])]
    ours, replies = timed(backend.generate(requests))
    theirs, single = timed(reply for each in requests for _, reply in backend.generate([each]))
    same = sum(reply == single[number] for number, reply in replies)
    print(
        f"{name}, sampling: {ours:.1f} s against {theirs:.1f} s, {theirs / ours:.1f}×; {same} equal replies"
    )


def main() -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    if unknown := set(sys.argv[1:]) - SHAPES.keys():
        sys.exit(f"There is no shape for {', '.join(unknown)}. Choose from {', '.join(SHAPES)}.")
    for name in sys.argv[1:] or SHAPES:
        with TemporaryDirectory() as folder:
            measure(name, Path(folder))


if __name__ == "__main__":
    main()
