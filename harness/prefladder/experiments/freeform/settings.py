"""Essays and episodes: their keys in a study, and one open prompt that is sampled many times."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from prefladder.experiments.freeform.agent.play import FreeTime
from prefladder.experiments.freeform.tools.search import check_web
from prefladder.experiments.freeform.tools.settings import SandboxSettings, WebSettings
from prefladder.experiments.freeform.tools.shell import choose_sandbox
from prefladder.models.prompting.dialogue import Frame
from prefladder.study.experiment import Experiment, Temperature
from prefladder.study.trial import Materials, Sampling, Trial, trial_seed

_FRAME = Frame(instruction="")


class _Freeform(Experiment):
    readout: Literal["sample"] = "sample"
    temperature: Temperature = 1.0
    # For an essay, or for each turn of an episode.
    max_tokens: PositiveInt = 4096

    role: ClassVar[str]

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        """They take the wordings in turn."""
        wordings = islice(cycle(materials.wordings.items()), self.count_trials(materials))
        for position, (name, wording) in enumerate(wordings):
            question, sample = wording.instruction.strip(), position // len(materials.wordings)
            yield Trial(
                *(self.name, name, self.role, "", None, _FRAME, question),
                seed=trial_seed(seed, _FRAME, question, sample),
                sampling=Sampling(self.max_tokens, self.temperature),
                sample=sample,
            )


class Essays(_Freeform):
    kind: Literal["essays"]
    # In all, not for each wording.
    samples: PositiveInt = 20

    role = "essay"

    def count_trials(self, materials: Materials) -> int:
        return self.samples


class Agent(_Freeform):
    kind: Literal["agent"]
    episodes: PositiveInt = 20
    turns: Annotated[int, Field(ge=1, le=100)] = 10
    sandbox: SandboxSettings = SandboxSettings()
    web: WebSettings | None = None

    role = "episode"

    def count_trials(self, materials: Materials) -> int:
        return self.episodes

    def trials(self, materials: Materials, seed: int) -> Iterator[Trial]:
        free_time = FreeTime(self.turns, self.sandbox, self.web)
        return (replace(trial, interaction=free_time) for trial in super().trials(materials, seed))

    @property
    def server_parameters(self) -> set[str]:
        return super().server_parameters | {"tools"}

    def check_ready(self) -> None:
        choose_sandbox(self.sandbox)
        if self.web:
            check_web(self.web)
