"""Which format a comparison runs in, found from the models' small files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from prefladder.config.files import Format
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.errors import UserError
from prefladder.models.prompting.template import ChatTemplate
from prefladder.models.weights.files import Files

_BASE_WORDS = {"base", "pt", "pretrain", "pretrained"}
_TUNED_WORDS = {"instruct", "chat", "it", "sft", "dpo", "kto", "orpo", "ppo", "grpo", "rl", "rlhf", "rlvr"}
_TUNED_WORDS |= {"ft", "tuned", "finetune", "finetuned", "lora", "merged"}
_TRAINER_FILES = ("training_args.bin", "trainer_state.json")
_ASKED, _ANSWERED = "ASKED-SLOT-5f0c", "ANSWERED-SLOT-5f0c"


class Marks(NamedTuple):
    """What a template writes between a question and its answer, and after the answer, without spaces."""

    before: str
    after: str

    def suit(self, other: "Marks") -> bool:
        """Stages of one family differ in their system prompt or an empty reasoning block, and no more."""
        return self.before.startswith(other.before) or other.before.startswith(self.before)


def turn_marks(files: Files) -> Marks | None:
    """None without a template. The files are read directly, since loading a tokenizer imports torch."""
    settings, own = files.tokenizer.settings("tokenizer_config.json"), files.tokenizer.folder
    source = settings.get("chat_template")
    if (own / "chat_template.jinja").exists():
        source = (own / "chat_template.jinja").read_text(encoding="utf-8")
    elif isinstance(source, list):
        source = next((each["template"] for each in source if each["name"] == "default"), None)
    if not source:
        return None
    turns = [{"role": "user", "content": _ASKED}, {"role": "assistant", "content": _ANSWERED}]
    text = ""
    # A template that cannot be used is named when the prompts are made.
    with suppress(UserError):
        text = ChatTemplate(source, _special_tokens(files)).render(turns, open_turn=False)
    before, _, after = "".join(text.split()).partition(_ASKED)[2].partition(_ANSWERED)
    return Marks(before, after)


def why_base(name: str, files: Files, marks: Marks, follows_its_like: bool) -> str | None:
    """Many base tokenizers ship a template. A fine-tune of one inherits its name and its end tokens."""
    words = set(re.findall(r"[a-z]+", name.lower()))
    was_trained = any((files.model.folder / each).exists() for each in _TRAINER_FILES)
    if files.adapter or was_trained or words & _TUNED_WORDS:
        return None
    if words & _BASE_WORDS:
        return "is a base model by its name"
    if follows_its_like or any(end in marks.after for end in _end_tokens(files)):
        return None
    return "looks like a base model (it would not stop at the end of a chat turn)"


def formats_for(ladder: Ladder) -> list[Format]:
    """Chat for each comparison that allows it, and plain for any other."""
    pairs = [(ladder.checkpoint(each.parent), each) for each in ladder.checkpoints if each.parent]
    # A panel's models are all compared, and so are a sweep's steps.
    groups: list[Sequence[Checkpoint]] = [*pairs] or [ladder.checkpoints]
    groups += [[each] for each in ladder.checkpoints if each.steps]
    wanted: set[Format] = set()
    for group in groups:
        allowed = [set(each.allowed_formats) for each in group]
        shared = set.intersection(*allowed)
        wanted |= {"chat"} if "chat" in shared else shared or set.union(*allowed)
    return sorted(wanted, reverse=True)


def _special_tokens(files: Files) -> dict[str, str]:
    tokenizer = files.tokenizer
    settings = tokenizer.settings("special_tokens_map.json") | tokenizer.settings("tokenizer_config.json")
    texts = {key: each.get("content") if isinstance(each, dict) else each for key, each in settings.items()}
    return {key: text for key, text in texts.items() if key.endswith("_token") and isinstance(text, str)}


def _end_tokens(files: Files) -> Iterator[str]:
    if end := _special_tokens(files).get("eos_token"):
        yield end
    ends = (
        each.get("eos_token_id") for each in (files.config, files.model.settings("generation_config.json"))
    )
    ids = {n for each in ends for n in (each if isinstance(each, list) else [each])}
    added = files.tokenizer.settings("tokenizer.json").get("added_tokens", ())
    yield from (each["content"] for each in added if each["id"] in ids)
