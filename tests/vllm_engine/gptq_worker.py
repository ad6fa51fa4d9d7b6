"""The CPU build has its GPTQ kernel only with AVX-512. This worker does the same product in plain torch."""

import torch
from vllm.model_executor.kernels.linear.mixed_precision.cpu import CPUWNA16LinearKernel
from vllm.v1.worker.cpu_worker import CPUWorker


def _multiply(kernel, layer, rows, bias=None):
    levels = (layer.qweight[:, None] >> 4 * torch.arange(8)[:, None] & 15).flatten(0, 1) - 8
    return rows @ (levels * layer.scales.repeat_interleave(kernel.config.group_size, 0)).to(rows.dtype)


class GptqWorker(CPUWorker):
    def load_model(self, *arguments, **keywords):
        CPUWNA16LinearKernel.process_weights_after_loading = lambda *_: None
        CPUWNA16LinearKernel.apply_weights = _multiply
        super().load_model(*arguments, **keywords)
