"""What happens before any weights load: fitting a design to its tokenizers, and checking its requests."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from prefladder.config.ladders import Checkpoint
from prefladder.digest import code_digest, digest
from prefladder.errors import UserError, abridge
from prefladder.models.prompting.renderer import Renderer
from prefladder.models.prompting.tokenizer import files_digest, load_vocabulary
from prefladder.models.weights.files import about, locate, make_renderer, prompt_inputs
from prefladder.models.weights.sources import Sources
from prefladder.runs.execution import room_needed
from prefladder.runs.requests import Requests
from prefladder.study.design import Design, raise_together
from prefladder.study.experiment import Experiment
from prefladder.study.trial import Request

# Counts tokens for a panel that has no local checkpoint.
_FALLBACK_TOKENIZER = "openai-community/gpt2"


def rendering_code() -> str:
    """An upgrade may correct a prompt. Everything is then rendered once more, and only new keys are run."""
    return code_digest("config", "analysis", "report", "cli")


@dataclass(frozen=True)
class Preparation:
    design: Design
    sources: Sources
    # Each weight file's state when this command first used it. An engine may hold it from then on.
    stamps: dict[Path, tuple[int, ...]] = field(default_factory=dict)
    _renderers: dict[str, Renderer] = field(default_factory=dict)

    @cached_property
    def _requests(self) -> Requests:
        return Requests(self.design)

    def renderer(self, checkpoint: Checkpoint) -> Renderer:
        if checkpoint.name not in self._renderers:
            chats = self.design.chats(checkpoint)
            self._renderers[checkpoint.name] = make_renderer(
                self.design.ladder, checkpoint, self.sources, chats
            )
        return self._renderers[checkpoint.name]

    def requests(self, checkpoint: Checkpoint) -> list[Request]:
        with about(checkpoint):
            return self._requests.of(checkpoint, self.renderer(checkpoint))

    def files(self, checkpoint: Checkpoint) -> str:
        return prompt_inputs(self.design.ladder, checkpoint, self.sources, self.design.chats(checkpoint))

    def inputs(self, checkpoint: Checkpoint) -> str:
        """A digest of all that a checkpoint's requests are made from."""
        return digest(self.design.content, checkpoint.name, self.files(checkpoint), rendering_code())

    def too_long(self, checkpoint: Checkpoint) -> list[Request]:
        context = self.renderer(checkpoint).context
        return [each for each in self.requests(checkpoint) if context and room_needed(each) > context]

    def check(self, checkpoint: Checkpoint) -> None:
        if too_long := self.too_long(checkpoint):
            names = [item for items in culprits(self.design, too_long).values() for item in items]
            fix = f"Shorten or remove {abridge(names)}, or set 'skip_too_long: true' in the study."
            raise UserError(
                f"checkpoint '{checkpoint.name}': {len(too_long):,} prompts are too long for its context of "
                f"{self.renderer(checkpoint).context:,} tokens; the longest needs "
                f"{max(map(room_needed, too_long)):,}. {fix if names else 'Shorten the wording.'}"
            )


def for_each(checkpoints: Iterable[Checkpoint], check: Callable[[Checkpoint], object]) -> list[str]:
    """Every checkpoint's problem, where raising the first would hide the rest."""
    problems = []
    for checkpoint in checkpoints:
        try:
            with about(checkpoint):
                check(checkpoint)
        except UserError as error:
            problems.append(str(error))
    return problems


def culprits(design: Design, too_long: Sequence[Request]) -> dict[str, tuple[str, ...]]:
    """The items whose removal clears every such prompt: the longer of each pair, longest first."""
    length = {(name, i["id"]): len(i["text"]) for name, each in design.materials.items() for i in each.items}
    members = {
        tuple(
            filter(
                length.__contains__,
                ((trial.experiment, each) for each in (trial.first, trial.second) if each),
            )
        )
        for trial in (request.trial for request in too_long)
        if trial.role != "control"
    } - {()}
    longer = {max(pair, key=lambda item: (length[item], item)) for pair in members}
    found = defaultdict(list)
    for experiment, item in sorted(longer, key=lambda item: (-length[item], item)):
        found[experiment].append(item)
    return {experiment: tuple(items) for experiment, items in found.items()}


def fit_to_ladder(design: Design, sources: Sources, deleted: Collection[str] = ()) -> Design:
    present = [each for each in design.ladder.checkpoints if each.name not in deleted]
    materials = dict(design.materials)
    for experiment, folder in _counting_tokenizers(design, sources, deleted):
        encode, own = load_vocabulary(folder).encoder.encode, materials[experiment.name]
        items = tuple(
            item | {f"{column}_tokens": len(encode(item[column])) for column in experiment.counted_columns}
            for item in own.items
        )
        materials[experiment.name] = own.model_copy(update={"items": items})
    design = design.changed(materials=materials)
    if not design.study.skip_too_long:
        return design

    preparation = Preparation(design, sources)
    too_long: dict[int, Request] = {}

    def collect(checkpoint: Checkpoint) -> None:
        too_long.update({request.trial_id: request for request in preparation.too_long(checkpoint)})

    raise_together(for_each(present, collect))
    return design.changed(skipped=culprits(design, list(too_long.values())))


def unfitted(design: Design) -> Design:
    """A fitted design as the user's files gave it."""
    materials = dict(design.materials)
    for experiment in design.study.experiments:
        added, own = {f"{column}_tokens" for column in experiment.counted_columns}, materials[experiment.name]
        items = tuple({k: v for k, v in item.items() if k not in added} for item in own.items)
        materials[experiment.name] = own.model_copy(update={"items": items})
    return design.changed(materials=materials, skipped={})


def fitting_inputs(design: Design, sources: Sources) -> str | None:
    """A digest of what `fit_to_ladder` reads beside the design, or None if some of it is not at hand."""
    limiting = design.ladder.checkpoints if design.study.skip_too_long else ()
    try:
        counting = [files_digest(folder) for _, folder in _counting_tokenizers(design, sources)]
        return digest(rendering_code(), counting, [*map(Preparation(design, sources).files, limiting)])
    except UserError:
        return None


def _counting_tokenizers(
    design: Design, sources: Sources, deleted: Collection[str] = ()
) -> Iterator[tuple[Experiment, Path]]:
    local = [checkpoint for checkpoint in design.ladder.checkpoints if not checkpoint.served]
    local.sort(key=lambda checkpoint: checkpoint.name in deleted)
    for each in (each for each in design.study.experiments if each.counted_columns):
        if each.counting_tokenizer or not local:
            yield each, sources.open(each.counting_tokenizer or _FALLBACK_TOKENIZER, None).folder
        else:
            yield each, locate(local[0], sources).tokenizer.folder
