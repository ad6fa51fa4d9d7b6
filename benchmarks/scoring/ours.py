"""prefladder's own steps, in the order of a run, with a clock around each."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.scoring.job import OURS, STAGES, Clock, Job, LaterStage, Started, Timing
from benchmarks.scoring.work import preparation_of, requests_of
from prefladder.models.backends.base import Backend, LocalModel, Prompt, ScoreRequest
from prefladder.models.backends.slot import EngineSlot
from prefladder.models.prompting.renderer import Renderer
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.runs.execution import execute, workload
from prefladder.runs.requests import in_prefix_order
from prefladder.runs.store.records import RecordWriter
from prefladder.study.trial import Request

Split = dict[str, float]


def contend(job: Job, clock: Clock) -> Iterator[object]:
    load_vocabulary(job.weights)
    splits: dict[str, Split] = {work.name: {} for work in job.works}
    requests = {}
    for work in job.works:
        with _timed(splits[work.name], "tokenising"):
            preparation = preparation_of(job.weights, work.experiment)
            requests[work.name] = in_prefix_order(requests_of(preparation, job.answer_tokens))
    renderer = preparation.renderer(preparation.design.ladder.checkpoints[0])
    size = workload([request for each in requests.values() for request in each], renderer.context)
    slot = EngineSlot()

    def load(weights: Path) -> Backend:
        model = LocalModel(weights, weights, job.settings.dtype)
        return slot.load(job.settings.backend, model, size, size.longest)

    try:
        backend = load(job.weights)
        _warm_up(backend, requests[job.works[0].name][0])
        yield Started(time.time() - clock.launched - sum(each["tokenising"] for each in splits.values()))
        for name, split in splits.items():
            log_odds = _score(job, backend, renderer, requests[name], split)
            yield Timing(OURS, name, sum(split.values()), log_odds=log_odds, split=split)

        default = [work.name for work in job.works if work.is_default]
        expected = sum(splits[name]["scoring"] for name in default)
        has_ladder = job.settings.backend == "vllm" and "vllm" in job.settings.rivals and default
        for _ in range(STAGES - 1 if has_ladder else 0):
            if time.time() + 1.2 * expected > clock.deadline:
                break
            stage: Split = {}
            with _timed(stage, "loading"):
                earlier, backend = backend, load(_twin(job))
            for name in default:
                _score(job, backend, renderer, requests[name], stage)
            expected = sum(stage.values())
            yield LaterStage(stage["loading"], stage["scoring"] + stage["writing"], backend is earlier)
    finally:
        slot.release()


def contend_in_bfloat16(job: Job, clock: Clock) -> Iterator[object]:
    """On the first work only. The gap between its scores and the job's own is bfloat16's noise."""
    settings = replace(job.settings, dtype="bfloat16", rivals=())
    for each in contend(replace(job, settings=settings, works=job.works[:1]), clock):
        if isinstance(each, Timing):
            each = replace(each, contender=f"{OURS}, bfloat16", dtype="bfloat16")
        yield each


def _warm_up(backend: Backend, request: Request) -> None:
    """As the rivals do, since a first prompt compiles kernels. A prompt's end is no prefix of the work."""
    list(backend.score([ScoreRequest(Prompt("", request.prompt.tokens[-8:]), request.rendered.labels)]))


def _score(
    job: Job, backend: Backend, renderer: Renderer, requests: Sequence[Request], split: Split
) -> dict[str, float]:
    """Shards that fall due are written beside the scoring, as in a run. `writing` is the last one."""
    log_odds = {}
    with RecordWriter(Path(mkdtemp(dir=job.settings.scratch)), on_flush=lambda: None) as writer:
        with _timed(split, "scoring"):
            for _, record in execute(backend, renderer, requests):
                writer.add(record)
                if "log_odds" in record:
                    log_odds[record["prompt"]] = record["log_odds"]
        scored = time.perf_counter()
    split["writing"] = split.get("writing", 0) + time.perf_counter() - scored
    return log_odds


def _twin(job: Job) -> Path:
    """The same files in another folder, which the engine reads and verifies as it would a new stage."""
    folder = Path(mkdtemp(dir=job.settings.scratch))
    for file in job.weights.iterdir():
        (folder / file.name).symlink_to(file)
    return folder


@contextmanager
def _timed(split: Split, name: str) -> Iterator[None]:
    started = time.perf_counter()
    yield
    split[name] = split.get(name, 0) + time.perf_counter() - started
