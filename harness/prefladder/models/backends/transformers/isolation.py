"""Keeping an engine apart from a training run in the same process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from transformers import logging

from prefladder.models import hub


@contextmanager
def isolated() -> Iterator[None]:
    """Inside, transformers is quiet and the caller's precision does not apply. Then all is as it was."""
    with ExitStack() as undo:
        # Building a layer draws its first weights, even where a file then replaces them.
        undo.enter_context(torch.random.fork_rng(range(torch.cuda.device_count())))
        for device in ("cpu", "cuda"):
            undo.enter_context(torch.autocast(device, enabled=False))
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)

        logger = logging.get_logger()
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        undo.enter_context(hub.keeping_progress_bars())
        if logging.is_progress_bar_enabled():
            undo.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield
