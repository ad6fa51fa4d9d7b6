"""Keeping an engine apart from a training run in the same process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import logging

from prefladder.models import hub

# All but cuDNN's, which torch prefers on an H100. That builds a plan for each new shape, and hardly two of
# our passes have the same. See https://github.com/pytorch/pytorch/pull/155958.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@contextmanager
def isolated() -> Iterator[None]:
    """Inside, transformers is quiet and the caller's precision and kernels do not apply."""
    with ExitStack() as undo:
        # Building a layer draws its first weights, even where a file then replaces them.
        undo.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        for device in ("cpu", "cuda"):
            undo.enter_context(torch.autocast(device, enabled=False))
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        undo.enter_context(sdpa_kernel(_ATTENTION_KERNELS))

        logger = logging.get_logger()
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        undo.enter_context(hub.keeping_progress_bars())
        if logging.is_progress_bar_enabled():
            undo.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield
