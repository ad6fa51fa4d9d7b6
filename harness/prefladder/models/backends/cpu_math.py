"""Keeps torch's cos, exp, sqrt and the like accurate on an Intel processor."""

import torch


def settle_cpu_math() -> None:
    """Call this in each process before it builds a model.

    oneMKL 2024.2, which torch bundles, picks its kernels during the first such call. A second thread
    that arrives just then gets a kernel with errors of 1e-4. A model's first call is for its rotary
    table, so scores would be off by about 1e-3, on vLLM for as long as the engine runs. One element
    takes one thread. See https://github.com/pytorch/pytorch/issues/188792.
    """
    torch.ones(1, dtype=torch.float32, device="cpu").cos()
