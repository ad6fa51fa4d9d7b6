"""Keeping one text's length from changing another's position encoding."""

import math
from typing import Any

import torch

from prefladder.models.backends.rope import scalings


def longest_in_company(config: Any) -> float:
    """A pass takes its encoding from its longest text, so a text that is longer than this runs alone."""
    return min(scalings(vars(config.get_text_config())).values(), default=math.inf)


@torch.inference_mode()
def forget_lengths(network: Any) -> None:
    """Dynamic RoPE keeps the scaling of the longest text so far, until it is given a short one."""
    if "dynamic" in scalings(vars(network.config.get_text_config())):
        network(input_ids=torch.zeros(1, 1, dtype=torch.long, device=network.device), use_cache=False)
