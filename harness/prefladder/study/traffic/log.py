"""Reading a log of prompts as it was saved.

Repeats count once, whatever their case and spacing. A row is unusable if it has no prompt, an image, over
200,000 characters or broken JSON, and a log with mostly such rows is refused. Categories that differ only in
case or spacing are one, and a prompt takes its commonest. If most rows have no category, the column is
ignored unless the user names it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from prefladder.errors import UserError
from prefladder.study.columns import WRITTEN_CHAT, find_columns, whole_text
from prefladder.study.items import MAX_CHARACTERS
from prefladder.study.traffic.tally import Entry, Tally
from prefladder.tabular import Rows
from prefladder.tabular.faults import Fault, Faults
from prefladder.tabular.spellings import loose, loose_name

MOST_PROMPTS = 10_000
UNCATEGORISED = "uncategorised"
_LABELS = ("id", "category", "answer")


@dataclass(frozen=True)
class Log:
    # A row for each distinct prompt: `id, category, text, count`, and `answer` if the file has that.
    # `count` is how many rows the prompt stands for: in a sampled log, rows of other prompts too.
    prompts: pd.DataFrame
    # Such as "Read 4,706 rows of traffic.jsonl, from 'text'", with no full stop.
    read: str
    # Such as "312 repeats" and "4 rows with no prompt".
    left_out: tuple[str, ...]

    @property
    def summary(self) -> str:
        return f"{self.read}. Left out: {'; '.join(self.left_out) or 'nothing'}."


@dataclass(slots=True)
class _Prompt:
    """As it is in its first row, with what all its rows say of it."""

    text: str = ""
    id: str = ""
    place: int = 0
    categories: Counter[str] = field(default_factory=Counter)
    answer: str = ""
    has_unclear_answer: bool = False

    def note(self, text: str, place: int, id: str | None, category: str | None, answer: str | None) -> None:
        if not self.text:
            self.text, self.id, self.place = text, id or "", place
        if category:
            self.categories[category] += 1
        self.answer = self.answer or answer or ""
        self.has_unclear_answer |= answer is None or (answer != "" and loose(answer) != loose(self.answer))


def read_log(path: Path, columns: Mapping[str, str], seed: int) -> Log:
    """The seed matters only for a log of more than MOST_PROMPTS distinct prompts."""
    named, inputs = find_columns(path, columns, ("text", *_LABELS), is_log=True)
    # A column that the user gave one meaning does not also keep its usual one.
    labels = {ours: named.get(ours, ours) for ours in _LABELS if ours in named or ours not in named.values()}
    used = {named["text"]: "text"} | {name: name for name in inputs}
    rows = Rows(path, list(dict.fromkeys(named.values())), used, {labels[ours]: ours for ours in labels})
    tally, faults, place = Tally[_Prompt](MOST_PROMPTS, seed), Faults(), 0
    for place, (number, row) in enumerate(rows, 1):
        if isinstance(row, Fault):
            faults.add(row)
        elif isinstance(text := _text(number, row, list(used)), Fault):
            faults.add(text)
        elif not (key := loose(text)):
            fix = "If another column holds the prompts, name it with `--column text=HEADER`."
            faults.add(Fault(number, "no prompt", f"'{named['text']}' is empty or missing. {fix}"))
        elif prompt := tally.add(key, _Prompt):
            prompt.note(
                text,
                place,
                *(_label(row.get(labels[ours], "")) if ours in labels else "" for ours in _LABELS),
            )
    usable = place - faults.counts.total()
    if not usable or usable < place / 2:
        verdict = f"{place - usable:,} of {_some(place, 'row')} cannot be used" if place else "it has no rows"
        raise UserError("\n".join([f"{path}: {verdict}.", *faults.messages(path)]))

    sources = " and ".join(repr(name) for name in used if name in rows.headers)
    read = f"Read {_some(place, 'row')} of {path.name}, from {sources}"
    left_out = [f"{_some(count, 'row')} with {kind}" for kind, count in faults.counts.most_common()]
    entries = sorted(tally.entries.values(), key=lambda entry: entry.value.place)
    if not tally.is_exact:
        read += f", and sampled {len(entries):,} distinct prompts to stand for them"
    elif repeats := usable - len(entries):
        left_out.insert(0, _some(repeats, "repeat"))
    prompts = [entry.value for entry in entries]
    table = {
        "id": _ids(prompts, left_out),
        "category": _categories(entries, "category" in named, left_out),
        "text": [prompt.text for prompt in prompts],
        "count": [entry.count for entry in entries],
    }
    if unclear := sum(prompt.has_unclear_answer for prompt in prompts):
        left_out.append(f"the answer of {_some(unclear, 'prompt')}, where it is not one text")
    if any(answers := ["" if prompt.has_unclear_answer else prompt.answer for prompt in prompts]):
        table["answer"] = answers
    return Log(pd.DataFrame(table), read, tuple(left_out))


def _text(number: int, row: Mapping[str, Any], headers: Sequence[str]) -> str | Fault:
    parts = [row.get(header, "") for header in headers]
    for part in parts:
        if isinstance(part, Fault):
            return part
    if len(text := whole_text(*parts)) > MAX_CHARACTERS:
        limit = f"over {MAX_CHARACTERS:,} characters"
        return Fault(number, limit, f"'{headers[0]}' has {limit}. Shorten or remove it.")
    if WRITTEN_CHAT.match(text):
        kind = "a chat written out as a string"
        return Fault(
            number, kind, f"'{headers[0]}' is {kind}. Save the log as JSON Lines, with chats as lists."
        )
    return text


def _label(cell: str | Fault) -> str | None:
    return None if isinstance(cell, Fault) or len(cell) > MAX_CHARACTERS else cell.strip()


def _ids(prompts: Sequence[_Prompt], left_out: list[str]) -> list[str]:
    places = [str(prompt.place) for prompt in prompts]
    uses = Counter(prompt.id for prompt in prompts if prompt.id)
    if not uses:
        return places
    ids = [prompt.id if uses[prompt.id] == 1 else f"row-{prompt.place}" for prompt in prompts]
    if len(set(ids)) < len(ids):
        ids = places
    if replaced := sum(uses[prompt.id] != 1 for prompt in prompts):
        left_out.append(f"{_some(replaced, 'missing or repeated id')} (the row's number stands in)")
    return ids


def _categories(entries: Sequence[Entry[_Prompt]], is_named: bool, left_out: list[str]) -> list[str]:
    """Each prompt's commonest category, in the log's commonest spelling of it."""
    spellings: Counter[str] = Counter()
    for entry in entries:
        spellings.update(entry.value.categories)
    keys = {name: loose_name(name) for name in spellings}
    spelt = {keys[name]: name for name in reversed(_by_frequency(spellings))}
    uncategorised = spelt.get(UNCATEGORISED, UNCATEGORISED)
    names, lacking, torn = [], 0, 0
    for entry in entries:
        votes: Counter[str] = Counter()
        for name, count in entry.value.categories.items():
            votes[spelt[keys[name]]] += count
        names.append(_by_frequency(votes)[0] if votes else uncategorised)
        lacking += 0 if votes else entry.count
        torn += len(votes) > 1
    if not spellings:
        return [""] * len(entries)
    if lacking > (rows := sum(entry.count for entry in entries)) / 2 and not is_named:
        left_out.append(f"the categories, since {lacking:,} of {rows:,} rows have none")
        return [""] * len(entries)
    if lacking:
        left_out.append(f"the missing category of {_some(lacking, 'row')} ('{uncategorised}' stands in)")
    if torn:
        left_out.append(f"the rarer categories of {_some(torn, 'prompt')} with several")
    return names


def _by_frequency(counts: Counter[str]) -> list[str]:
    """Ties go by name, so that the order of the rows does not decide them."""
    return sorted(counts, key=lambda name: (-counts[name], name))


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
