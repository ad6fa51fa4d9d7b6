"""Running the engines. What could not be read is kept with its cause, and the other readings go on."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prefladder.models.backends import choice, slot
from prefladder.models.backends.base import GenerateRequest, Label, LocalModel, Prompt, ScoreRequest, Workload
from prefladder.models.backends.vllm.backend import obstacles
from prefladder.progress import notice
from prefladder.selfcheck.subjects import Subjects

SAMPLES = 1000


@dataclass(frozen=True)
class Missing:
    cause: str
    # False where this machine or checkpoint cannot be expected to give the reading.
    is_fault: bool


# By back end and name.
Readings = dict[tuple[str, str], NDArray[Any] | Missing]
Reader = Callable[[Any, Subjects], NDArray[Any] | Missing]


def take_readings(subjects: Subjects) -> Readings:
    readings: Readings = {}
    quantised = replace(subjects.first, quantize="nf4")
    first = {"first": _log_odds, "samples": _samples}
    # vLLM goes first: it wants nearly all of the GPU, and torch never gives all of it back.
    sessions: list[tuple[str, LocalModel, dict[str, Reader]]] = [
        ("vllm", subjects.first, first | {"swapped": _swapped, "swapped back": _swapped_back}),
        ("vllm", subjects.second, {"second": _log_odds}),
        ("vllm", subjects.adapted, {"adapted": _log_odds}),
        ("vllm", quantised, {"nf4": _log_odds}),
        ("transformers", subjects.first, first | {"distribution": _distribution, "alone": _one_by_one}),
        ("transformers", subjects.second, {"second": _log_odds}),
        ("transformers", subjects.adapted, {"adapted": _log_odds}),
        ("transformers", quantised, {"nf4": _log_odds, "nf4 distribution": _distribution}),
    ]
    for backend, model, readers in sessions:
        found = _session(backend, model, subjects, readers)
        readings |= {(backend, name): reading for name, reading in found.items()}
    return readings


def _session(
    backend: str, model: LocalModel, subjects: Subjects, readers: dict[str, Reader]
) -> dict[str, Any]:
    """One engine's readings. Those after a missing one are missing for the same cause."""
    found: dict[str, Any] = {}
    missing = _obstacle(backend, model)
    if missing is None:
        notice(f"{backend}: {', '.join(readers)}")
        longest = max(len(request.prompt.tokens) for request in subjects.requests) + 1
        try:
            with closing(slot.start(backend, model, Workload(longest, 0, SAMPLES))) as engine:
                for name, read in readers.items():
                    found[name] = read(engine, subjects)
                    if isinstance(found[name], Missing):
                        missing = found[name]
                        break
        except Exception as error:  # Whatever goes wrong is what the user came to learn.
            missing = Missing(f"{backend}: {error}", is_fault=True)
    return dict.fromkeys(readers, missing) | found


def _obstacle(backend: str, model: LocalModel) -> Missing | None:
    if backend == "vllm" and not find_spec("vllm"):
        cause = "vLLM is not installed. Install the 'vllm' extra."
    elif backend == "vllm" and model.quantize and not choice.has_cuda():
        cause = "vLLM quantises only on a GPU."
    elif backend == "vllm":
        cause = " ".join(obstacles(model))
    elif model.quantize and not find_spec("bitsandbytes"):
        cause = "bitsandbytes is not installed. Install the 'bitsandbytes' extra."
    else:
        cause = ""
    return Missing(cause, is_fault=False) if cause else None


def _in_order(results: Any) -> list[Any]:
    return [result for _, result in sorted(results, key=lambda each: each[0])]


def _log_odds(engine: Any, subjects: Subjects) -> NDArray[Any]:
    return np.array(
        [each.logprobs[0] - each.logprobs[1] for each in _in_order(engine.score(subjects.requests))]
    )


def _one_by_one(engine: Any, subjects: Subjects) -> NDArray[Any]:
    return np.concatenate(
        [_log_odds(engine, replace(subjects, requests=[each])) for each in subjects.requests]
    )


def _swapped(engine: Any, subjects: Subjects) -> NDArray[Any] | Missing:
    if engine.swap(subjects.second):
        return _log_odds(engine, subjects)
    cause = f"The swap was declined, so a run restarts the engine, which is slower. {engine.swap_refusal}"
    return Missing(cause, is_fault=False)


def _swapped_back(engine: Any, subjects: Subjects) -> NDArray[Any] | Missing:
    return _swapped(engine, replace(subjects, second=subjects.first))


def _samples(engine: Any, subjects: Subjects) -> NDArray[Any]:
    prompt = Prompt("", np.array(subjects.opening, np.int32))
    replies = engine.generate([GenerateRequest(prompt, 1, 1.0, seed) for seed in range(SAMPLES)])
    return np.array([reply.tokens[0] for reply in _in_order(replies)])


def _distribution(engine: Any, subjects: Subjects) -> NDArray[Any]:
    """The log-probability of every token after the opening."""
    from transformers import AutoConfig

    size = AutoConfig.from_pretrained(subjects.first.weights).get_text_config().vocab_size
    prompt = Prompt("", np.array(subjects.opening, np.int32))
    (score,) = _in_order(engine.score([ScoreRequest(prompt, tuple(Label((), (n,)) for n in range(size)))]))
    return np.array(score.logprobs)
