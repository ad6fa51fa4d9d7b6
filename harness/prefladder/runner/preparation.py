"""What happens before any weights load: making each checkpoint's requests, and checking them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from prefladder.config.ladders import Checkpoint
from prefladder.design.design import Design
from prefladder.digest import code_digest, digest
from prefladder.errors import UserError, abridge
from prefladder.prompting.renderer import Renderer
from prefladder.runner.execution import room_needed
from prefladder.runner.requests import Request, Requests
from prefladder.weights.files import about, make_renderer, prompt_inputs
from prefladder.weights.sources import Sources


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
