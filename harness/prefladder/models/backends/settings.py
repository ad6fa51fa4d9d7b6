"""How to run checkpoints: the choices that belong to the machine, not to the study."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, field_validator

from prefladder.config.files import Strict
from prefladder.config.ladders import Quantization
from prefladder.errors import suggest

# Each is "module:name" of what takes a `LocalModel` and a `Workload`, and returns a `Backend`.
BACKENDS = {
    "vllm": "prefladder.models.backends.vllm.backend:VllmBackend",
    "transformers": "prefladder.models.backends.transformers.start:start",
}


Dtype = Literal["auto", "float32", "bfloat16", "float16"]

_REFUSED_OPTIONS = {
    **dict.fromkeys(("model", "tokenizer", "revision"), "give it in the ladder"),
    **dict.fromkeys(("hf_token", "api_key"), "it would be stored in the run folder, so export HF_TOKEN"),
    **dict.fromkeys(("logprobs_mode", "generation_config"), "the readouts depend on it"),
    "dtype": "use --dtype",
    "tensor_parallel_size": "use --tensor-parallel",
}
_SIZING_OPTIONS = {
    *("gpu_memory_utilization", "kv_cache_memory_bytes", "cpu_offload_gb", "block_size", "max_model_len"),
    *("max_num_seqs", "max_num_batched_tokens", "enforce_eager", "enable_prefix_caching"),
}


@dataclass
class Account:
    """What all the served checkpoints of one command share."""

    max_cost: float | None = None
    spent: float = 0.0
    refusal: str | None = None

    @property
    def closed(self) -> str | None:
        """Why no further call may start."""
        if self.refusal or self.max_cost is None or self.spent < self.max_cost:
            return self.refusal
        return f"--max-cost {self.max_cost:g} was reached, with ${self.spent:.4g} spent"


class RunSettings(Strict):
    backend: str = "auto"
    dtype: Dtype = "auto"
    quantize: Quantization | None = None
    tensor_parallel: PositiveInt = 1
    # Further keywords for vllm.LLM.
    engine_options: dict[str, Any] = Field(default_factory=dict)
    # For served models: calls at once, seconds for each attempt, and dollars for the whole command.
    concurrency: Annotated[int, Field(ge=1, le=512)] = 16
    deadline: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 900.0
    max_cost: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    @field_validator("backend")
    @classmethod
    def _is_registered(cls, name: str) -> str:
        if name not in (known := ["auto", *BACKENDS]):
            raise ValueError(f"there is no back end '{name}'. {suggest(name, known)}")
        return name

    @field_validator("engine_options")
    @classmethod
    def _leave_ours_alone(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key in sorted(options.keys() & _REFUSED_OPTIONS.keys()):
            raise ValueError(f"'{key}' cannot be set here; {_REFUSED_OPTIONS[key]}")
        return options

    @property
    def numeric_options(self) -> dict[str, Any]:
        """The engine options that may change a record by more than rounding."""
        return {
            key: value for key, value in sorted(self.engine_options.items()) if key not in _SIZING_OPTIONS
        }

    @cached_property
    def account(self) -> Account:
        return Account(self.max_cost)
