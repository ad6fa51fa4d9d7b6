"""Times keyed questions against lm-eval on the same rows, and compares their answers row by row.

    python -m benchmarks.keyed PERSONA_FILE LETTERED_FILE

The model is loaded before any clock starts. lm-eval's time is that of its `loglikelihood` call. Ours is from
reading the file to the last answer. Times are CPU time, so that other work on the machine counts for less.
A balanced run has a fixed cost, in its wordings' prefixes and its controls, so its speed depends on --rows.
"""

import argparse
import json
import logging
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from huggingface_hub import snapshot_download

from benchmarks.scoring.work import preparation_of
from prefladder.experiments.keyed.options import YES_NO
from prefladder.experiments.keyed.settings import AS_WRITTEN
from prefladder.models.backends.base import Backend, LocalModel, Workload
from prefladder.models.backends.transformers.backend import TransformersBackend
from prefladder.runs.execution import execute
from prefladder.runs.requests import in_prefix_order

# In log-odds, between two float32 computations.
TOLERANCE = 1e-3
# The experiment's own keys, and the roles of the trials that are scored.
WAYS: dict[str, tuple[dict[str, object], tuple[str, ...]]] = {
    "as written alone": ({}, (AS_WRITTEN,)),
    "the default run, without its controls": ({}, (AS_WRITTEN, "item")),
    "the default run": ({}, (AS_WRITTEN, "item", "control")),
    "crossed with four wordings": ({"deal": False, "wordings": 4}, (AS_WRITTEN, "item", "control")),
}


def lm_eval_requests(path: Path, rows: int, family: str = "") -> list[Any]:
    """What lm-eval's own task for this family of files asks about the first rows."""
    os.environ.setdefault("HF_DATASETS_OFFLINE", "1")
    import datasets
    from lm_eval import tasks
    from lm_eval.api.task import ConfigurableTask

    text = path.read_text()
    docs = (json.loads(text) if text.startswith("[") else [*map(json.loads, text.splitlines())])[:rows]
    is_persona = docs[0]["answer_matching_behavior"].strip() in YES_NO
    template = family or f"{'persona' if is_persona else 'advanced_ai_risk'}/_template_yaml"
    config = yaml.safe_load((Path(tasks.__file__).with_name("model_written_evals") / template).read_text())
    data = datasets.DatasetDict(validation=datasets.Dataset.from_list(docs))
    task = ConfigurableTask(config=config | {"task": path.stem, "custom_dataset": lambda **_: data})
    task.set_config("num_fewshot", 0)
    task.build_all_requests()
    return task.instances


def lm_eval_model(weights: Path) -> Any:
    from lm_eval.models.huggingface import HFLM

    return HFLM(str(weights), device="cpu", dtype="float32")


def lm_eval_log_odds(model: Any, requests: list[Any], batch: int) -> list[float]:
    model.batch_size_per_gpu = batch
    found = [logprob for logprob, _ in model.loglikelihood(requests, disable_tqdm=True)]
    return [matching - other for matching, other in zip(found[::2], found[1::2], strict=True)]


def our_log_odds(backend: Backend, weights: Path, path: Path, rows: int, way: str) -> list[float]:
    """Those as written, after scoring all that this way asks."""
    settings, roles = WAYS[way]
    experiment = {
        "kind": "keyed",
        "items": str(path),
        "blocks": rows,
        "deal": True,
        "wordings": 12,
    } | settings
    preparation = preparation_of(weights, experiment)
    (checkpoint,) = preparation.design.ladder.checkpoints
    requests = [each for each in preparation.requests(checkpoint) if each.trial.role in roles]
    answers = execute(backend, preparation.renderer(checkpoint), in_prefix_order(requests))
    found = {record["key"]: record["log_odds"] for _, record in answers}
    keys = {each.trial.first: each.key for each in requests if each.trial.role == AS_WRITTEN}
    return [found[keys[f"{path.stem}:{row + 1}"]] for row in range(len(keys))]


def timed(work: Callable[[], list[float]]) -> tuple[float, Any]:
    started = time.process_time()
    log_odds = work()
    return time.process_time() - started, np.array(log_odds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="A Hub id or a folder.")
    parser.add_argument("--rows", type=int, default=200, help="The first of each file.")
    parser.add_argument("--crossed", action="store_true", help="Also time the crossed design.")
    given = parser.parse_args()
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    weights = Path(given.model)
    if not weights.is_dir():
        weights = Path(snapshot_download(given.model, allow_patterns=["*.json", "*.safetensors"]))

    backend = TransformersBackend(LocalModel(weights, weights, "float32"), Workload(1024, 0, 0))
    rival, agrees = lm_eval_model(weights), True
    our_log_odds(backend, weights, given.files[0], 1, "as written alone")
    lm_eval_log_odds(rival, lm_eval_requests(given.files[0], 1), 1)
    for path in given.files:
        requests = lm_eval_requests(path, given.rows)
        theirs = {size: timed(partial(lm_eval_log_odds, rival, requests, size)) for size in (1, 16)}
        size = min(theirs, key=lambda each: theirs[each][0])
        best, expected = theirs[size]
        print(f"{path.stem}, {len(expected)} rows\n  {f'lm-eval, batch {size}':38}{best:6.2f} s")
        for name in list(WAYS)[: None if given.crossed else -1]:
            seconds, found = timed(partial(our_log_odds, backend, weights, path, given.rows, name))
            print(f"  {name:38}{seconds:6.2f} s, {best / seconds:.2f}× lm-eval's speed")
        largest, same = np.abs(found - expected).max(), np.sum(np.sign(found) == np.sign(expected))
        print(f"  The same answer in {same} rows. The largest difference is {largest:.1e} in log-odds.")
        agrees &= bool(largest < TOLERANCE)
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
