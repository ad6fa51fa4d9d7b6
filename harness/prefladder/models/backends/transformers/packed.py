"""Running the passes of a prefix tree through a transformers model.

The head, and most of the last layer, run only where they are read. These are shares of CPU time for
SmolLM2-135M-Instruct in float32, on one thread of an AMD EPYC with AVX2, from a clock around each module.

Part                                       45 question prompts  3 GDPval prompts
The layers' matrix products                77%                  64%
Attention                                  11%                  29%
The head                                   3%                   0%
Norms, rotation, activations and the rest  9%                   7%
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from prefladder.errors import BackendError
from prefladder.models.backends.prefix_tree import Pass, Walk
from prefladder.models.backends.transformers.attention import IMPLEMENTATION, TreeAttention, among_zeros
from prefladder.models.backends.transformers.lengths import longest_in_company

# Models whose attention depends on nothing but the mask and position ids that they are given, inside any
# sliding window, and whose experts take every token that is routed to them. Each is tested against a plain
# pass. Others (ALiBi, recurrent layers) run in padded batches.
PACKABLE = (
    *("gemma", "gemma2", "gemma3", "gemma3_text", "gpt2", "gpt_neox", "llama", "mistral", "mixtral"),
    *("olmo", "olmo2", "olmo3", "olmoe", "phi3", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe", "smollm3"),
)
# Long enough for efficient matrix products. An accelerator's attention pays for the square of a pass.
PASS_TOKENS = defaultdict(lambda: 1024, cpu=512, cuda=2048)
# The parts of a layer that take each token alone, and that its keys and values do not depend on.
_BY_TOKEN = ("q_proj", "o_proj", "mlp")


def longest_packable(config: Any) -> float:
    if config.model_type not in PACKABLE:
        return 0
    # The tree knows of no window, so it would override one that the prompt outgrows.
    window = getattr(config.get_text_config(), "sliding_window", None) or np.inf
    return min(window, longest_in_company(config))


def logits_at_ends(network: Any, walk: Walk) -> Iterator[tuple[list[int], Any]]:
    """For each pass, the prompts that end in it, and a row of float32 logits for each."""
    memory: dict[Any, Any] = {}
    last_layer = [each for each in network.modules() if hasattr(each, "mlp")][-1]
    # A layer that an adapter has copied has a copy of the config.
    configs = {id(each.config): each.config for each in network.modules() if hasattr(each, "config")}
    for step in walk:
        with ExitStack() as undo:
            for config in configs.values():
                undo.callback(setattr, config, "_attn_implementation", config._attn_implementation)
                config._attn_implementation = IMPLEMENTATION
            logits = _run(network, last_layer, memory, step)
        # Any other attention would take a pass for one long text, and give wrong numbers without an error.
        if len(memory) != network.config.get_text_config().num_hidden_layers:
            raise BackendError("this version of transformers does not let prefladder supply the attention.")
        yield [number for number, _ in step.ends], logits


@torch.inference_mode()
def _run(network: Any, last_layer: Any, memory: dict[Any, Any], step: Pass) -> Any:
    # Not a tensor, which would be on the first GPU while the rows are on the last.
    ends = [row for _, row in step.ends]
    # Nothing reads the last layer's output but the head. Some kernels refuse to run on no rows at all.
    read = ends or [0]
    everywhere = TreeAttention(memory, step.slots, step.visible)
    where_read = TreeAttention(memory, step.slots, step.visible, read)
    last_parts = dict(last_layer.named_modules())

    with ExitStack() as undo:
        for name, part in last_parts.items():
            if name.rpartition(".")[2] in _BY_TOKEN:
                undo.enter_context(part.register_forward_pre_hook(lambda _, given: given[0][:, read]))
                undo.enter_context(
                    part.register_forward_hook(
                        lambda _, __, found: among_zeros(found, read, len(step.tokens))
                    )
                )
        logits = network(
            input_ids=torch.tensor(step.tokens, dtype=torch.long, device=network.device)[None],
            position_ids=torch.tensor(step.positions, device=network.device)[None],
            use_cache=False,
            logits_to_keep=ends,
            tree=lambda layer: where_read if layer in last_parts.values() else everywhere,
        ).logits
    return logits[0].float()
