"""How fast a run went and, from the rate that this machine last reached, how long one will take."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import pandas as pd

from prefladder.atomic import write_text
from prefladder.models import hub
from prefladder.runs.store.records import FLUSH_SECONDS, OPENING, read_parquet, unless_damaged
from prefladder.runs.store.run import Provenance

# Shorter work, or a smaller model, measures overhead and not the hardware.
_MIN_SECONDS = 10
_MIN_PARAMETERS = 50_000_000

# After a longer silence the run had been stopped, and was not merely slow.
_LONGEST_GAP = 6 * FLUSH_SECONDS
# Shards that are closer than this were copied, or are all that a short run wrote.
_LEAST_TIMED = FLUSH_SECONDS / 2
_TOKENS = ["prompt_tokens", "reply_tokens"]


def parameters(config: Mapping[str, Any]) -> int | None:
    """Those outside the embeddings and head, for a dense decoder with a gated feed-forward layer."""
    try:
        width, heads = config["hidden_size"], config["num_attention_heads"]
        head = config.get("head_dim") or width // heads
        attention = 2 * width * head * (heads + (config.get("num_key_value_heads") or heads))
        return config["num_hidden_layers"] * (attention + 3 * width * config["intermediate_size"])
    except (KeyError, TypeError):
        return None


def remember(made: Provenance, device: str, config: Mapping[str, Any], tokens: int, seconds: float) -> None:
    size = parameters(config)
    if size and size >= _MIN_PARAMETERS and seconds >= _MIN_SECONDS and not made.quantize:
        measured = {"on": f"{device}, {made.backend}, {made.dtype}", "flops": 2 * size * tokens / seconds}
        # A shared cache may be read-only, and an estimate is not worth failing a run for.
        with suppress(OSError):
            write_text(_path(), json.dumps(measured))


def last_rate() -> tuple[str, float] | None:
    """Where it was measured, and the useful floating-point operations per second."""
    if not _path().exists():
        return None
    measured = json.loads(_path().read_text())
    return measured["on"], measured["flops"]


def _path() -> Path:
    return hub.cache_folder() / "rate.json"


def tokens(records: pd.DataFrame) -> "pd.Series[float]":
    """The measure of each record's work."""
    return records[_TOKENS].sum(axis=1)


def has_writing(records: pd.DataFrame) -> bool:
    return bool((records["reply_tokens"] > 1).any())


def seconds_per_token(records: Path, writing: bool) -> float | None:
    """From one checkpoint's shards with or without `writing`, which is many times slower than scoring.

    Each command's first is left out, since its time includes loading.
    """
    shards = [(int(path.name.split("-")[0]) / 1e9, path) for path in sorted(records.glob("[0-9]*-*.parquet"))]
    seconds = work = 0.0
    for (earlier, _), (later, path) in pairwise(shards):
        is_work = later - earlier <= _LONGEST_GAP and not path.stem.endswith(OPENING)
        if is_work and (shard := unless_damaged(path, read_parquet)) is not None:
            counts = shard.select(_TOKENS).to_pandas()
            if has_writing(counts) == writing:
                seconds += later - earlier
                work += tokens(counts).sum()
    return seconds / work if work and seconds >= _LEAST_TIMED else None
