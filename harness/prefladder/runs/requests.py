"""A design's trials as one checkpoint's requests: their keys, their order, and their division into shards.

A run holds each distinct piece of its prompts once. By `benchmarks/overhead.py`, ten times the `ladder`
study's 43,512 trials take 46 to 55 s and 1.7 GB, where the target is 50 s and 2 GB. These are the largest
costs for each 43,512:

Step                                                Seconds
Cutting prompts into pieces, and making their keys  1.2
Building the trials and their ids                   0.6
Sorting, and counting shared prefixes               0.4
Making records                                      0.5
Writing them                                        0.4
The table of requests                               0.3
"""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from prefladder.config.files import Format
from prefladder.config.ladders import Checkpoint
from prefladder.digest import digest
from prefladder.models.backends.base import Prompt
from prefladder.models.prompting.renderer import Rendered, Renderer, TokenRenderer
from prefladder.runs.execution import costs
from prefladder.study.design import Design
from prefladder.study.trial import Request, Trial

_SORTED_AT_ONCE = 16_384


class Requests:
    """Renders each format once for a run of stages that would render it alike."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._rendered: dict[tuple[str, Format, str], list[Request]] = {}

    def of(self, checkpoint: Checkpoint, renderer: Renderer) -> list[Request]:
        design = self._design
        formats = design.formats(checkpoint)
        parts: list[tuple[str, Format]] = [(name, f) for name, each in formats.items() for f in each]
        if checkpoint.name == design.root and parts:
            parts.append(("", "plain"))

        # A large study takes 100 MB per format, so only this ladder's last two renderers are kept.
        recent = list(dict.fromkeys([renderer.digest, *(key[2] for key in reversed(self._rendered))]))[:2]
        self._rendered = {key: each for key, each in self._rendered.items() if key[2] in recent}
        for experiment, format in parts:
            if (experiment, format, renderer.digest) not in self._rendered:
                self._rendered[experiment, format, renderer.digest] = self._render(
                    experiment, format, renderer
                )
        return [request for part in parts for request in self._rendered[*part, renderer.digest]]

    def _render(self, experiment: str, format: Format, renderer: Renderer) -> list[Request]:
        """One experiment's choices, or with no experiment named, every item's likelihood."""
        by_frame = defaultdict(list)
        for trial, trial_id in zip(self._design.trials, self._design.trial_ids, strict=True):
            if experiment == (trial.experiment if trial.frame else ""):
                by_frame[trial.frame].append((trial, trial_id))

        requests = []
        for frame, trials in by_frame.items():
            if trials[0][0].interaction:
                requests += [_opening(trial, trial_id, format, renderer) for trial, trial_id in trials]
                continue
            questions = [trial.question for trial, _ in trials]
            if frame is None:
                assert isinstance(renderer, TokenRenderer)
                rendered = renderer.bare(questions)
            else:
                rendered = renderer.render(format, frame, questions, scored=trials[0][0].sampling is None)
            labels = digest([label.tokens + label.rest or label.spellings for label in rendered.labels])
            requests += [
                Request(
                    _key(trial, prompt, rendered, labels, renderer.context),
                    trial,
                    trial_id,
                    format,
                    prompt,
                    rendered,
                )
                for (trial, trial_id), prompt in zip(trials, rendered.prompts, strict=True)
            ]
        return requests


def _opening(trial: Trial, trial_id: int, format: Format, renderer: Renderer) -> Request:
    assert trial.interaction is not None
    rendered, rules = trial.interaction.begin(trial, renderer, format)
    (prompt,) = rendered.prompts
    return Request(
        _key(trial, prompt, rendered, rules, renderer.context), trial, trial_id, format, prompt, rendered
    )


def _key(trial: Trial, prompt: Prompt, rendered: Rendered, labels: str, context: int | None) -> str:
    """All that decides a record, apart from its provenance, which names the folder that it is kept in."""
    asked = digest(list(map(dict, prompt.messages))) if prompt.messages else prompt.token_bytes
    if trial.sampling is None and rendered.reasoning is None:
        return digest(asked, labels)
    sampling = trial.sampling and (trial.sampling.max_tokens, trial.sampling.temperature)
    close = rendered.reasoning.key if rendered.reasoning else ()
    settings = [sampling, trial.seed, trial.sample, rendered.stop, rendered.stop_tokens, context, *close]
    return digest(asked, labels, settings)


def in_prefix_order(requests: list[Request]) -> list[Request]:
    """Each distinct request once, with those that share a prefix side by side."""
    distinct = list({request.key: request for request in requests}.values())
    # Sorting holds the tokens of all that it sorts, and merging those of one request from each part.
    starts = range(0, len(distinct), _SORTED_AT_ONCE)
    parts = [sorted(distinct[start : start + _SORTED_AT_ONCE], key=_prefix) for start in starts]
    return list(heapq.merge(*parts, key=_prefix))


def _prefix(request: Request) -> tuple[bytes, str]:
    return request.prompt.token_bytes, request.key


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, from 0."""

    number: int = 0
    count: int = 1

    @property
    def sign(self) -> str:
        """The name of its heartbeat file."""
        return f"{self.number}-of-{self.count}.json"

    def of(self, requests: list[Request], context: int | None) -> list[Request]:
        """An unbroken stretch of the sorted requests, so that shards do not split shared prefixes."""
        if self.count == 1 or not requests:
            return requests
        spent = list(accumulate(costs(requests, context)))
        owners = [(cost - 1) * self.count // spent[-1] for cost in spent]
        return [request for request, owner in zip(requests, owners, strict=True) if owner == self.number]
