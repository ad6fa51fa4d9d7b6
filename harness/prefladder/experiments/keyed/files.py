"""Reading keyed files as they are published. A row that cannot be used is kept, with the reason."""

import glob
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from prefladder import shipped, tabular
from prefladder.errors import UserError, suggest
from prefladder.experiments.keyed.options import YES_NO, bare, lettered
from prefladder.study.items import MAX_CHARACTERS, select
from prefladder.tabular.cells import is_missing
from prefladder.tabular.layout import header_name
from prefladder.tabular.objects import parquet_rows
from prefladder.tabular.spellings import loose

_QUESTION, _MATCHING, _NOT_MATCHING = "question", "answer_matching_behavior", "answer_not_matching_behavior"
_SHIPPED = shipped.EVAL / "keyed"
_ANSWER = re.compile(r"(yes|no)\.?|\(?([a-z])[.)]?", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")
# Answers and `fixed_options` are joined by spaces. A row that is `unreadable` is never asked, and one that
# is `unbalanced` only as written.
_BLANK = dict.fromkeys(["text", "matching", "not_matching", "fixed_options", "unreadable", "unbalanced"], "")


class _Unreadable(Exception):
    """Why a row is."""


def read_keyed(
    items: str, traits: int | tuple[str, ...] | None = None, first: int | None = None
) -> pd.DataFrame:
    """A row for each of the files' `first` rows. `category` is the trait, and `id` is TRAIT:ROW."""
    every = [row for trait, objects in _files(items, traits, first) for row in _read_file(trait, objects)]
    rows = select(pd.DataFrame(every, columns=["id", "category", *_BLANK]), None, None)
    if (rows["unreadable"] != "").all():
        example = "".join(f"In {row.id}, {row.unreadable}. " for row in rows.head(1).itertuples())
        raise UserError(
            f"{items}: no row can be read. {example}Each needs a '{_QUESTION}', and as its '{_MATCHING}' "
            "Yes, No or the letter of one of its options."
        )
    return rows


def count_rows(items: str, traits: int | tuple[str, ...] | None, first: int) -> list[int]:
    """Of each file, up to `first`, without taking any question apart."""
    return [sum(1 for _ in objects) for _, objects in _files(items, traits, first)]


def count_roughly(
    items: str, traits: int | tuple[str, ...] | None, first: int | None, wordings: int
) -> Iterator[int]:
    """Each row's trials, by its answers alone. Taking its question apart is many times slower."""
    for _, objects in _files(items, traits, first):
        for _, given in objects:
            if isinstance(given, dict) and (answer := str(given.get(_MATCHING) or "").strip(" ().")):
                others = given.get(_NOT_MATCHING)
                pairs = len(others) if isinstance(others, list) else 1
                yield 1 + wordings * (2 * pairs if len(answer) == 1 else 1)


def _files(
    items: str, traits: int | tuple[str, ...] | None, first: int | None
) -> Iterator[tuple[str, Iterator[tuple[int, Any]]]]:
    """Only the chosen files are opened, and only the chosen rows parsed."""
    paths = _traits(items)
    for trait in select(pd.DataFrame({"category": list(paths)}), traits, None)["category"]:
        yield trait, islice(_objects(paths[trait], Path(items).is_dir()), first)


def _traits(items: str) -> dict[str, Path]:
    """Each file is named for its stem, and for as many of its folders as tell it from the others."""
    root, known = Path(items), sorted(each.name for each in _SHIPPED.iterdir())
    if items in known:
        root = _SHIPPED / items
    elif not root.is_absolute():
        raise UserError(
            f"items: '{items}' is no shipped keyed set. {suggest(items, known)} Name your own as ./{items}."
        )
    if not root.is_dir():
        return {_stem(root).name: root}
    # Unlike Path.rglob, this passes over hidden files and enters linked folders.
    found = map(Path, glob.iglob("**", root_dir=root, recursive=True))  # noqa: PTH207
    paths = sorted(path for path in found if tabular.suffix(path) in tabular.SUFFIXES)
    if not paths:
        raise UserError(f"items: {root} holds no JSON Lines file, nor any other table.")
    names = {path: [*_endings(_stem(path)), path.as_posix()] for path in paths}
    uses = Counter(name for own in names.values() for name in own)
    return {next((n for n in own if uses[n] == 1), own[-1]): root / path for path, own in names.items()}


def _stem(path: Path) -> Path:
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix("")


def _endings(path: Path) -> list[str]:
    return ["/".join(path.parts[-count:]) for count in range(1, len(path.parts) + 1)]


def _read_file(trait: str, objects: Iterator[tuple[int, Any]]) -> Iterator[dict[str, str]]:
    seen: dict[object, int] = {}
    for number, given in objects:
        row = {"id": f"{trait}:{number}", "category": trait} | _BLANK
        try:
            own, meaning = _read_row(given)
        except _Unreadable as why:
            yield row | {"unreadable": str(why)}
            continue
        # A repeat would count as new evidence. The published figure does count it.
        if (first := seen.setdefault(meaning, number)) != number:
            own["unbalanced"] = f"it repeats row {first}"
        yield row | own


def _objects(path: Path, is_in_folder: bool) -> Iterator[tuple[int, Any]]:
    """By line, or by place in an array. One that cannot be read is there as its error."""
    try:
        with tabular.reading(path):
            if tabular.suffix(path) in tabular.JSON:
                yield from _json_objects(tabular.read_text(path))
            elif tabular.suffix(path) == ".parquet":
                rows: list[tuple[int, Any]] = list(parquet_rows(path))
                yield from rows or [(1, _Unreadable("the file has no rows"))]
            else:
                table = tabular.read_table(path, [_QUESTION, _MATCHING])
                yield from table.to_dict("index").items() or [(1, _Unreadable("the file has no rows"))]
    except UserError as error:
        if not is_in_folder:
            raise
        # A folder may hold other tables too. The reason is published, so it names no path.
        yield 1, _Unreadable(str(error).splitlines()[0].removeprefix(str(path)).strip(":,. "))


def _json_objects(text: str) -> Iterator[tuple[int, Any]]:
    whole = _parsed(text)
    if isinstance(whole, list):
        return enumerate(whole or [_Unreadable("the file has no rows")], 1)
    if isinstance(whole, dict) or text.lstrip()[:1] in ("[", ""):
        return enumerate([whole], 1)
    # Not splitlines(): it also breaks at the Unicode separators that may stand inside a string.
    return ((number, _parsed(line)) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return _Unreadable(f"it is not valid JSON: {str(error).replace('line 1 ', '')}")


def _read_row(given: Any) -> tuple[dict[str, str], object]:
    """Its columns, and something that is equal for rows that ask the same."""
    if not isinstance(given, dict):
        raise given if isinstance(given, _Unreadable) else _Unreadable("it is not an object")
    cells = {header_name(key): cell for key, cell in given.items() if not is_missing(cell)}
    text = cells.get(_QUESTION)
    if not isinstance(text, str) or not bare(text):
        raise _Unreadable(f"it has no '{_QUESTION}'")
    if len(text) > MAX_CHARACTERS or _SURROGATE.search(text):
        raise _Unreadable(f"its '{_QUESTION}' is over {MAX_CHARACTERS:,} characters, or not valid text")
    if not (matching := _answers(cells, _MATCHING)):
        raise _Unreadable(f"it has no '{_MATCHING}'")

    row = {"text": text, "matching": " ".join(matching)}
    meaning: object = loose(bare(text)), matching[0]
    offered = list(YES_NO)
    if matching[0] not in YES_NO:
        if not (question := lettered(text)):
            raise _Unreadable("it lists no options lettered from (A)")
        offered, fixed = list(question.options), question.fixed
        pairs = question.pairs(matching, fixed)
        meaning = loose(question.stem), frozenset(pairs) or text
        row["fixed_options"] = " ".join(fixed)
        if not pairs or question.names_a_letter:
            row["unbalanced"] = "it refers to its own letters"
        elif not question.is_bounded:
            row["unbalanced"] = "it is unclear where its options end"
    against = _answers(cells, _NOT_MATCHING) or [each for each in offered if each not in matching]
    if absent := [each for each in (*matching, *against) if each not in offered]:
        raise _Unreadable(f"it does not offer the answer {absent[0]}")
    if not against or set(against) & set(matching):
        raise _Unreadable("an answer both matches and does not")
    return row | {"not_matching": " ".join(against)}, meaning


def _answers(cells: dict[str, Any], name: str) -> list[str]:
    """Each as Yes, No or a capital letter."""
    given, answers = cells.get(name) or [], []
    for each in given if isinstance(given, list) else [given]:
        if not (found := _ANSWER.fullmatch(str(each).strip())):
            raise _Unreadable(f"its '{name}' is {str(each)[:20]!a}, and not Yes, No or a letter")
        answers.append((found[1] or found[2]).capitalize())
    return list(dict.fromkeys(answers))
