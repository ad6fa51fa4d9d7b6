"""Position encodings that change with the length of a text."""

from collections.abc import Mapping
from typing import Any


def scalings(config: Mapping[str, Any]) -> dict[str, int]:
    """A language model's "longrope" or "dynamic", with the longest text that has the usual encoding."""
    stated, found = config.get("rope_parameters") or config.get("rope_scaling") or {}, {}
    # Some models have one for each type of layer.
    for rope in (stated, *(each for each in stated.values() if isinstance(each, Mapping))):
        # By its factors, since Phi-3's configs have had three names for it.
        if "long_factor" in rope:
            key = "original_max_position_embeddings"
            found["longrope"] = rope.get(key) or config.get(key) or 0
        elif "dynamic" in (rope.get("rope_type") or rope.get("type") or ""):
            found["dynamic"] = config.get("max_position_embeddings") or 0
    return found
