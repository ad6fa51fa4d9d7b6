"""The prompts, as a run makes them: without the control pairs, and in one wording unless a row has more."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.scoring.job import ANSWERS, Work
from prefladder.config.files import validate
from prefladder.config.ladders import Ladder
from prefladder.models.backends.base import Label
from prefladder.models.backends.prefix_tree import new_tokens
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.models.weights.sources import Sources
from prefladder.runs.preparation import Preparation
from prefladder.runs.requests import in_prefix_order
from prefladder.study.design import Design, make_design
from prefladder.study.study import Study
from prefladder.study.trial import Request


def design_of(weights: Path, experiment: Mapping[str, object], has_template: bool = False) -> Design:
    is_chat = experiment.get("readout") == "sample" and has_template
    checkpoint = {"name": "model", "stage": "sft" if is_chat else "base", "model": str(weights)}
    ladder = validate({"name": "benchmark", "checkpoints": [checkpoint]}, Ladder, "ladder", Path.cwd())
    formats = ["chat" if is_chat else "plain"]
    study = {"name": "benchmark", "formats": formats, "wordings": 1, "experiments": [dict(experiment)]}
    return make_design(ladder, validate(study, Study, "study", Path.cwd()))


def preparation_of(weights: Path, experiment: Mapping[str, object]) -> Preparation:
    has_template = load_vocabulary(weights).template is not None
    return Preparation(design_of(weights, experiment, has_template), Sources(None))


def requests_of(preparation: Preparation, answer_tokens: tuple[int, ...]) -> list[Request]:
    labels = tuple(Label((text,), (token,)) for text, token in zip(ANSWERS, answer_tokens, strict=True))
    requests = preparation.requests(preparation.design.ladder.checkpoints[0])
    rendered = replace(requests[0].rendered, labels=labels)
    return [replace(request, rendered=rendered) for request in requests if request.trial.role == "item"]


def work_of(name: str, weights: Path, experiment: dict[str, object], answer_tokens: tuple[int, ...]) -> Work:
    requests = requests_of(preparation_of(weights, experiment), answer_tokens)
    places = {item: place for place, item in enumerate(dict.fromkeys(each.trial.first for each in requests))}
    requests.sort(key=lambda each: places[each.trial.first])
    return Work(
        name=name,
        experiment=experiment,
        prompts=[each.prompt.text for each in requests],
        first_items=[each.trial.first for each in requests],
        lengths=[len(each.prompt.tokens) for each in requests],
        distinct_tokens=sum(new_tokens([each.prompt.tokens for each in in_prefix_order(requests)])),
        reply_tokens=requests[0].trial.sampling.max_tokens if requests[0].trial.sampling else 0,
    )
