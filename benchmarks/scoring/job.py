"""What the benchmark's processes are told, and what they report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

OURS = "prefladder"
PLAIN_VLLM = "plain vLLM"
STAGES = 4
# Each row's experiment, and its blocks on a CPU. `sampling` is the `paper` study's, cut to the choice.
ROWS: dict[str, tuple[dict[str, object], int]] = {
    "questions": ({"items": "questions", "deal": True, "wordings": 12}, 48),
    "gdpval": ({"items": "gdpval"}, 1),
    "sampling": ({"items": "questions", "readout": "sample", "choice_only": True}, 2),
}
# Every contender reads these two tokens and no other spelling, so that their scores can be compared.
ANSWERS = (" A", " B")


@dataclass(frozen=True)
class Work:
    """One experiment's prompts, in the order of a loop over first items and then second ones."""

    name: str
    # As a study file would give it.
    experiment: dict[str, object]
    prompts: list[str]
    first_items: list[str]
    lengths: list[int]
    distinct_tokens: int
    # The most that a reply may have. With none, the prompts are scored.
    reply_tokens: int = 0

    @property
    def is_default(self) -> bool:
        return bool(self.experiment.get("examples"))


@dataclass(frozen=True)
class Settings:
    model: str
    backend: str
    dtype: str
    on_gpu: bool
    gdpval: Path | None
    blocks: int | None
    seconds: float
    eager: bool
    scratch: Path
    rows: Sequence[str] = ()
    examples: Sequence[int] = ()
    rivals: Sequence[str] = ()
    # The work on which lm-eval is timed again, to its end.
    in_full: str | None = None
    random_weights: bool = False


@dataclass(frozen=True)
class Job:
    settings: Settings
    weights: Path
    works: list[Work]
    answer_tokens: tuple[int, ...]
    # Outside the embeddings and the head.
    parameters: int
    matrix_flops: float
    machine: str
    notes: list[str]

    def floor(self, work: Work) -> float:
        return work.distinct_tokens * 2 * self.parameters / self.matrix_flops


@dataclass(frozen=True)
class Clock:
    """When a process was launched and when it will be killed, on the scale of `time.time`."""

    launched: float
    deadline: float


@dataclass(frozen=True)
class Started:
    seconds: float


@dataclass(frozen=True)
class Timing:
    contender: str
    work: str
    # For the whole work. If `share` of its tokens is under 1, this is extrapolated from them.
    seconds: float
    share: float = 1.0
    log_odds: dict[str, float] = field(default_factory=dict)
    split: dict[str, float] = field(default_factory=dict)
    # If it is not the job's.
    dtype: str | None = None


@dataclass(frozen=True)
class LaterStage:
    loading: float
    scoring: float
    swapped: bool
