"""A judge that follows a rule, for planting labels without a model."""

from dataclasses import dataclass, field

from prefladder.runs.judge.judge import Closed


def first_level(asked, text):
    return next(iter(asked.levels)) if isinstance(asked, Closed) else "something"


@dataclass
class RuleJudge:
    """`rule(field, text)` and `writer(prompt)` answer in words. An invalid answer is missing."""

    rule: object = first_level
    writer: object = lambda prompt: "What is it like to wait?"
    name: str = "planted/judge"
    asked: list = field(default_factory=list)

    def label(self, instruction, fields, texts):
        self.asked += texts
        return [{each.name: each.read(self.rule(each, text) or "") for each in fields} for text in texts]

    def write(self, prompts, max_tokens, *, temperature=1.0, seed=0, accept=bool):
        self.asked += prompts
        lines = [(self.writer(prompt) or "").strip() for prompt in prompts]
        return [line if line and accept(line) else None for line in lines]
