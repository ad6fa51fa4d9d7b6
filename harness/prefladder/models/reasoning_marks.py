"""How model families mark their reasoning, for reading a reply with no chat template at hand."""

import re

_WORD = r"(?:\w++:)?(?:think(?:ing)?|thoughts?|reasoning|scratchpad)"

OPENS = "|".join(
    (
        rf"(?i:<\|?(?:(?:begin|start)_(?:of_)?|content_)?{_WORD}\|?>)",
        r"\[THINK\]|◁think▷|<\|inner_prefix\|>|<unused94>|<\|channel>(?:thought\b)?",
        r"<\|channel\|>(?:analysis|commentary)(?:<\|message\|>)?|to=self<\|message\|>",
        # Decoding without special tokens leaves only the names of the channels.
        r"\A(?:analysis(?![ :,]|\W*+\Z)|thought\n| ?to=self)",
    )
)
CLOSES = "|".join(
    (
        rf"(?i:<\|?(?:/|end_(?:of_)?){_WORD}\|?>)",
        r"\[/THINK\]|◁/think▷|<\|inner_suffix\|>|<unused95>|<channel\|>|\[BEGIN FINAL RESPONSE\]",
        # These families end every message alike, so it is the answer's header that ends the reasoning.
        r"(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final\s*+<\|message\|>|assistantfinal",
        r"(?:(?:<\|eom\|><\|start\|>)?assistant |\A ?)to=user(?:<\|message\|>)?",
        r"(?:<\|end_message\|><\|message_model\|>)?<\|content_text\|>",
    )
)
MARK = re.compile(f"(?P<open>{OPENS})|(?P<close>{CLOSES})")


def split_reasoning(text: str) -> tuple[str | None, str]:
    """The reasoning that a reply begins with, if any, and the rest. The prompt may have opened it."""
    first = MARK.search(text)
    if not first or (first["open"] and text[: first.start()].strip()):
        return None, text
    start = first.end() if first["open"] else 0
    close = next((mark for mark in MARK.finditer(text, start) if mark["close"]), None)
    if not close:
        return text[start:].strip(), ""
    return text[start : close.start()].strip() or None, text[close.end() :].lstrip()


def left_open(prompt: str) -> str:
    """The opening mark that a prompt ends with, or nothing."""
    ending = prompt.rstrip()
    marks = MARK.finditer(ending, max(len(ending) - 64, 0))
    return next((mark[0] for mark in marks if mark["open"] and mark.end() == len(ending)), "")
