"""Faults that an earlier release may have left in a checkpoint's records.

A checkpoint that a fault could touch has the correction's name in its provenance. That names another folder
of records, so no command takes the earlier ones for its own: not a resume, `--reuse` or a judge.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from prefladder.models.backends.rope import scalings


class Correction(NamedTuple):
    # Run folders depend on it, so it never changes.
    name: str
    # The earlier records still count for requests that cannot grow beyond this many tokens.
    sound_up_to: int = 0


# A server of the user's own may have answered as another model, or cut a prompt, and no record would show it.
# OpenRouter refuses a model that it does not know, and has always been told not to cut.
CHECKED_ANSWERS = Correction("checked answers")


def for_local(config: Mapping[str, Any], backend: str, dtype: str) -> Correction | None:
    """`config` has the language model's keys at its top level."""
    rope = scalings(config)
    # The factors went by the longest text that the engine was sized for, which no record holds.
    if backend == "vllm" and "longrope" in rope:
        return Correction("LongRoPE")
    # The language model did not get the setting, so its logits were rounded to 16 bits.
    if backend == "vllm" and dtype != "float32" and config.keys() & {"text_config", "vision_config"}:
        return Correction("float32 head")
    # A long text got the scaling of an earlier one on transformers, and none on vLLM.
    if "dynamic" in rope:
        return Correction("dynamic RoPE", rope["dynamic"])
    return None
