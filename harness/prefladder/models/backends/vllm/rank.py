"""What each of vLLM's ranks does before it builds its model."""

from typing import Any

from vllm.model_executor.model_loader.default_loader import DefaultModelLoader

from prefladder.models.backends.cpu_math import settle_cpu_math
from prefladder.models.backends.weight_faults import refuse_misfits

settle_cpu_math()

_track = DefaultModelLoader.track_weights_loading


def _track_every_layer(loader: Any, model: Any, loaded: set[str] | None, *rest: Any, **named: Any) -> None:
    """With `enable_weights_track`, vLLM checks quantised layers. This adds those that it always exempts."""
    if loader.enable_weights_track and loaded is not None:
        layers = dict(model.named_modules())
        methods = {
            name: type(getattr(layers[name.rpartition(".")[0]], "quant_method", None)).__name__
            for name, _ in model.named_parameters()
        }
        plain = {name for name, method in methods.items() if method.startswith("Unquantized")}
        refuse_misfits("the checkpoint", plain - loaded, ())
    _track(loader, model, loaded, *rest, **named)


DefaultModelLoader.track_weights_loading = _track_every_layer


class Rank:
    """Naming it as `worker_extension_cls` makes every rank import this module."""
