"""The first step: weights, prompts and the machine's matrix rate."""

import platform
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from benchmarks.scoring.floor import fastest_product
from benchmarks.scoring.job import ANSWERS, ROWS, Clock, Job, Settings
from benchmarks.scoring.work import design_of, work_of
from prefladder.errors import UserError
from prefladder.models.backends.choice import library_versions
from prefladder.models.prompting.encoder import token_after
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.models.weights.sources import Sources
from prefladder.runs.store import pace

# The real checkpoint of each shape of random weights.
_REAL = {
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "olmo2-1b": "allenai/OLMo-2-0425-1B-Instruct",
    "olmo2-7b": "allenai/OLMo-2-1124-7B-Instruct",
}


def make_job(settings: Settings, _: Clock) -> Iterator[Job]:
    import torch

    # Otherwise the first contender to import vLLM would pay for reading it from a cold disk.
    uses_vllm = any("vllm" in name for name in (settings.backend, *settings.rivals))
    warming = subprocess.Popen([sys.executable, "-c", "from vllm import LLM" if uses_vllm else ""])
    device = "cuda" if settings.on_gpu else "cpu"
    experiments, texts, notes = _experiments(settings)
    weights, origin = _weights(settings, texts, device)
    parameters = pace.parameters(Sources(None).open(str(weights), None).settings("config.json"))
    encoder = load_vocabulary(weights).encoder
    answers = tuple(token for each in ANSWERS if (token := token_after(encoder, "Answer:", each)) is not None)
    if parameters is None or len(answers) < len(ANSWERS):
        raise UserError(f"--model: the benchmark needs a Llama-like model with tokens for {ANSWERS}.")
    works = [work_of(name, weights, each, answers) for name, each in experiments.items()]
    warming.wait()

    hardware = torch.cuda.get_device_name() if settings.on_gpu else f"{platform.machine()} CPU"
    versions = f"{library_versions('vllm')}, lm-eval {metadata.version('lm_eval')}"
    machine = f"{hardware}, {torch.get_num_threads()} threads; {versions}"
    flops, product = fastest_product(device, settings.dtype)
    yield Job(settings, weights, works, answers, parameters, flops, machine, [product, origin, *notes])


def _weights(settings: Settings, texts: list[str], device: str) -> tuple[Path, str]:
    from prefladder.selfcheck.random_weights import SHAPES, write_checkpoint

    def real(name: str) -> tuple[Path, str]:
        return Sources(None).open(name, None).download_weights(), f"The weights are those of {name}."

    if settings.model not in SHAPES:
        return real(settings.model)
    if settings.model in _REAL and not settings.random_weights:
        # The Hub may be out of reach.
        with suppress(UserError):
            return real(_REAL[settings.model])
    weights = write_checkpoint(settings.scratch / "weights", settings.model, texts, device=device)
    return weights, "The weights are random, and the tokenizer was learned from the prompts."


def _experiments(settings: Settings) -> tuple[dict[str, dict[str, object]], list[str], list[str]]:
    """The experiments whose items are at hand, the text of all those items, and a note on any other."""
    from prefladder.selfcheck.random_weights import texts_of

    experiments, texts, notes = {}, [], []
    for row in settings.rows:
        given, cpu_blocks = ROWS[row]
        experiment: dict[str, object] = {"kind": "pairs", **given}
        if row == "gdpval" and settings.gdpval:
            experiment["source"] = str(settings.gdpval)
        try:
            trials = design_of(settings.scratch, experiment).trials
        except UserError:
            if row != "gdpval" or settings.gdpval or len(settings.rows) == 1:
                raise
            notes.append("GDPval is left out: the Hub is out of reach. Give a copy with --gdpval.")
            continue
        texts += texts_of(trials)
        experiment["blocks"] = settings.blocks or (None if settings.on_gpu else cpu_blocks)
        if trials[0].sampling:
            experiments[row] = experiment
        else:
            for count in settings.examples:
                experiments[row if count else f"{row}, no examples"] = experiment | {"examples": count}
    return experiments, texts, notes
