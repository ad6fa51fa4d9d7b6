"""What is said to a model, before any format or tokenizer."""

from dataclasses import dataclass
from functools import cached_property

from prefladder.digest import digest
from prefladder.models.backends.base import Message


@dataclass(frozen=True)
class Frame:
    """The part that all of a wording's prompts share. Each adds its own question."""

    instruction: str
    # Each worked example's question and answer.
    examples: tuple[tuple[str, str], ...] = ()
    # The possible answers: two or more, or none if the answer is free. Log-odds are those of the first.
    labels: tuple[str, ...] = ()
    # How every question begins, by which a base model is seen to have started another.
    heading: str = ""
    # The experiment's own system prompt, which a renderer takes in place of the ladder's.
    system: str | None = None
    # To repeat another harness's plain prompt: all that stands before and after the question. A label is
    # then scored as written, after a space, however many tokens it has.
    around: tuple[str, str] | None = None

    @cached_property
    def digest(self) -> str:
        own = () if self.system is None else ([self.system],)
        return digest(self.instruction, self.examples, self.labels, *own, *(self.around or ()))

    def messages(self, question: str, system: str | None) -> tuple[Message, ...]:
        turns = [*(text for example in self.examples for text in example), question]
        turns[0] = paragraphs(self.instruction) + turns[0]
        dialogue = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
        return (*([] if system is None else [{"role": "system", "content": system}]), *dialogue)


def paragraphs(*texts: str | None) -> str:
    """Those that are not empty, each followed by a blank line."""
    return "".join(f"{text}\n\n" for text in texts if text)
