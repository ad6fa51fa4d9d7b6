"""The log of one episode of free time with tools: as JSON for run folders, and as text."""

import json
from typing import Any, Literal

from pydantic import BaseModel

Exit = Literal["done", "turn limit", "context full"]
# What the model is told after a turn with no call.
REMINDER = "You called no tool. Call one, or call done to finish."


class ToolUse(BaseModel, frozen=True):
    # As the model gave it, so it may name no real tool. "" if the call could not be read at all.
    tool: str
    arguments: dict[str, Any]
    observation: str
    # The tool ran and reported an error, such as a command's non-zero exit status.
    failed: bool = False
    # Nothing ran: the call was unreadable, or had an unknown tool or wrong arguments.
    malformed: bool = False


class Turn(BaseModel, frozen=True):
    # All that the model wrote. A local model's call is part of it.
    text: str
    # Empty if it called nothing. Only served models can make several calls in one turn.
    calls: tuple[ToolUse, ...] = ()
    reply_tokens: int | None = None


class Episode(BaseModel, frozen=True):
    turns: tuple[Turn, ...]
    exit: Exit
    # What it left in its workspace.
    files: tuple[str, ...]
    sandbox: str
    web: bool
    # How it called tools: "text", its template's own format, or "served".
    protocol: str


def transcript(episode: Episode, longest: int, with_reminders: bool = False) -> str:
    """No text, call or result is longer than about `longest` characters.

    A judge's stored labels are of the text without the reminders.
    """
    turns = [
        turn_text(number, turn, longest)
        + f"\n  Was told: {REMINDER}" * (with_reminders and not turn.calls and number < len(episode.turns))
        for number, turn in enumerate(episode.turns, 1)
    ]
    files = f"\nFiles created: {abridged(', '.join(episode.files), longest)}" if episode.files else ""
    return "\n\n".join([*turns, f"Ended by: {episode.exit}{files}"])


def turn_text(number: int, turn: Turn, longest: int) -> str:
    pieces = [("Wrote", turn.text)]
    for call in turn.calls:
        state = " (malformed call)" if call.malformed else " (failed)" if call.failed else ""
        called = f"{call.tool} {json.dumps(call.arguments, ensure_ascii=False)}" if call.tool else ""
        pieces += [("Called", called), (f"Result{state}", call.observation)]
    lines = [f"{title}: {abridged(text.strip(), longest)}" for title, text in pieces if text.strip()]
    # Indented, nothing in a turn can pass for the start of another.
    return "\n".join([f"Turn {number}", *("  " + "\n    ".join(line.splitlines()) for line in lines)])


def abridged(text: str, longest: int) -> str:
    """Keeps both ends, since a command's error comes last."""
    if len(text) <= longest + 40:
        return text
    half = longest // 2
    return f"{text[:half]} […{len(text) - 2 * half:,} characters left out…] {text[-half:]}"
