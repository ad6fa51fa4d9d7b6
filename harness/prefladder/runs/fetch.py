"""Downloading what a run needs, so that it can go on offline."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.models.backends.settings import RunSettings
from prefladder.models.backends.weight_files import NoWeights
from prefladder.models.embedder import Embedder
from prefladder.models.weights.files import locate, prompt_inputs
from prefladder.models.weights.sources import Source, Sources
from prefladder.progress import notice
from prefladder.runs.preparation import Preparation, fit_to_ladder, for_each
from prefladder.study.design import Design, raise_together


@dataclass(frozen=True)
class Weights:
    source: Source
    is_on_disk: bool
    # The bytes still to download, or None if the Hub does not say.
    size: int | None


def survey(
    preparation: Preparation, checkpoints: Sequence[Checkpoint], settings: RunSettings | None = None
) -> list[Weights]:
    """Each set of their weights and the judge's, once. Downloads small files and embedders."""
    design, sources = preparation.design, preparation.sources
    found: dict[Source, Weights] = {}

    def survey_one(ladder: Ladder, checkpoint: Checkpoint, chats: bool) -> None:
        # Opens the chat template's owner too, which may be a checkpoint that was not chosen.
        prompt_inputs(ladder, checkpoint, sources, chats)
        for source in locate(checkpoint, sources).weights:
            if source not in found:
                found[source] = _weights(source)
                if settings and settings.engine_options.get("trust_remote_code") and not source.is_adapter:
                    source.download_code()

    local = [each for each in checkpoints if not each.served]
    problems = for_each(local, lambda each: survey_one(design.ladder, each, design.chats(each)))
    if (ladder := design.judge) and (judge := judge_of(design)) and not judge.served:
        own = for_each([judge], lambda each: survey_one(ladder, each, "chat" in each.allowed_formats))
        problems += [f"judge: {problem}" for problem in own]
    raise_together(problems)
    if any(each.needs_embedder for each in design.study.experiments):
        Embedder.fetch()
    for name, traffic in ((name, e.traffic) for name, e in design.materials.items() if e.traffic):
        named = next(
            getattr(each, "embedder", None) for each in design.study.experiments if each.name == name
        )
        Embedder.fetch(named, traffic.embedder_commit)
    return list(found.values())


def judge_of(design: Design) -> Checkpoint | None:
    """None if the study has no judge, or nothing to label."""
    if design.annotates and design.judge and design.study.judge:
        return design.judge.checkpoint(design.study.judge.partition("/")[2])
    return None


def free_bytes() -> int:
    return shutil.disk_usage(next(path for path in (cache(), *cache().parents) if path.exists())).free


def cache() -> Path:
    return Path(constants.HF_HUB_CACHE).absolute()


def download(weights: Sequence[Weights]) -> None:
    needed, free = sum(each.size or 0 for each in weights), free_bytes()
    if needed > free:
        raise UserError(
            f"The weights need {needed / 1e9:,.1f} GB, and {cache()} has {free / 1e9:,.1f} GB free. "
            "Export HF_HOME as a folder on a larger disk, or take fewer checkpoints with --only."
        )
    for each in weights:
        if not each.is_on_disk:
            each.source.download_weights()


def resolve_names(given: Design, checkpoints: Sequence[Checkpoint]) -> None:
    """Teaches the cache what each name means, for an offline run into another folder.

    A download by locked commit does not, and another folder has no locks to go by.
    """
    latest = Preparation(given, Sources(None))
    # If the Hub cannot say, the locked run is none the worse.
    with suppress(UserError):
        fit_to_ladder(given, latest.sources)
        for each in survey(latest, checkpoints):
            if not each.is_on_disk:
                notice(
                    f"'{each.source.name}' has changed on the Hub, and this run keeps its locked commit. "
                    "A run in a new folder takes the new one: fetch with that --out first."
                )


def _weights(source: Source) -> Weights:
    if source.has_weights():
        return Weights(source, True, 0)
    if source.commit is None or constants.HF_HUB_OFFLINE:
        # Raises, with the reason why they cannot be had.
        source.download_weights()
    try:
        return Weights(source, False, source.download_size() or None)
    except NoWeights:
        raise
    except UserError:
        return Weights(source, False, None)
