"""Starting transformers, on the GPU if there is one."""

import torch

from prefladder.errors import BackendError
from prefladder.models.backends import choice
from prefladder.models.backends.base import LocalModel, Workload
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.progress import notice


def start(model: LocalModel, workload: Workload) -> TransformersBackend:
    check_that_torch_reaches_the_gpu()
    if choice.has_gpu() and not choice.has_cuda():
        notice(f"Warning: the GPU stays idle, because torch {torch.__version__} was built without CUDA.")
    return TransformersBackend(model, workload)


def check_that_torch_reaches_the_gpu() -> None:
    """Otherwise transformers takes the CPU without a word, and a job of minutes runs for days."""
    if choice.has_cuda():
        try:
            torch.ones(1, device="cuda")
        except (RuntimeError, AssertionError) as error:
            raise BackendError(
                f"torch {torch.__version__} cannot use this machine's GPU. Install a build of torch that "
                "suits the GPU and its driver, or export CUDA_VISIBLE_DEVICES=-1 to run on the CPU. "
                f"torch says: {error}"
            ) from error
