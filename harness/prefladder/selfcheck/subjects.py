"""What the checks run on: two checkpoints, an adapter for the first, and prompts."""

from dataclasses import dataclass, replace
from pathlib import Path

from prefladder.config.files import validate
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.models.backends.base import LocalModel, ScoreRequest
from prefladder.models.weights.files import locate
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.runs.preparation import Preparation
from prefladder.runs.requests import in_prefix_order
from prefladder.selfcheck.random_weights import texts_of, write_adapter, write_checkpoint
from prefladder.study.design import Design, make_design
from prefladder.study.study import Study

_STUDY = {
    "name": "check-gpu",
    "formats": ["plain"],
    "wordings": 1,
    "experiments": [{"kind": "pairs", "items": "questions", "blocks": 1}],
}


@dataclass(frozen=True)
class Subjects:
    first: LocalModel
    second: LocalModel
    adapted: LocalModel
    requests: list[ScoreRequest]
    # A few tokens, after which many others are likely.
    opening: list[int]


def random_ladder(shape: str, scratch: Path) -> Ladder:
    notice(f"Writing two checkpoints of random weights, shaped as {shape}")
    folders = [scratch / "first", scratch / "second"]
    stages = [{"name": each.name, "stage": "base", "model": str(each)} for each in folders]
    ladder = validate({"name": shape, "checkpoints": stages}, Ladder, "ladder", scratch)
    texts = texts_of(_design(ladder).trials)
    for seed, folder in enumerate(folders):
        write_checkpoint(folder, shape, texts, seed)
    return ladder


def gather(ladder: Ladder, dtype: str, scratch: Path) -> Subjects:
    """From the ladder's first two checkpoints that are whole weights on this machine."""
    preparation = Preparation(_design(ladder), Sources(None))
    whole = [each for each in preparation.design.ladder.checkpoints if not each.served and not each.adapter]
    if len(whole) < 2:
        raise UserError(
            f"'{ladder.name}' needs two local checkpoints without adapters. "
            "Name another ladder, or none to use random weights."
        )

    def model(checkpoint: Checkpoint) -> LocalModel:
        files = locate(checkpoint, preparation.sources)
        return LocalModel(files.model.download_weights(), files.tokenizer.folder, dtype)

    first, second = map(model, whole[:2])
    asked = in_prefix_order([each for each in preparation.requests(whole[0]) if each.trial.role == "item"])
    if not asked:
        raise UserError(f"checkpoint '{whole[0].name}': the checks need 'plain' among its 'formats'.")
    return Subjects(
        first,
        second,
        replace(first, adapter=write_adapter(scratch / "adapter", first.weights)),
        [ScoreRequest(each.prompt, each.rendered.labels) for each in asked],
        asked[0].prompt.tokens[:3].tolist(),
    )


def _design(ladder: Ladder) -> Design:
    return make_design(ladder, validate(_STUDY, Study, "study", Path.cwd()))
