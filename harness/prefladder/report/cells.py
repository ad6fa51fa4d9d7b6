"""A table's values as a person reads them, in the page and in LaTeX."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis.words import places_for_figures
from prefladder.report.parts import Table
from prefladder.report.sentences import limit_words, sized
from prefladder.report.terms import ROLE_WORDS, Terms

_HEADINGS = {
    "elo": "Elo",
    "p_holm": "p (Holm)",
    "position_elo": "position bias",
    "yes_bias_elo": "yes bias",
    "mass": "probability on the labels",
    "control_accuracy": "controls right",
    "win_probability": "picked",
    "child": "checkpoint",
    "role": "kind",
}
_VALUES = {"statistic": {"reordering": "re-ordering"}, "role": ROLE_WORDS}
_SHARES = {"mass", "readable", "control_accuracy", "win_probability", "declined", "refused", "cut_off"}
_SHARES |= {"correct", "share", "no_choice", "cut_off_before_choice", "cut_off_before", "cut_off_after"}
# Their sizes differ a thousandfold from row to row, so their precision is in significant figures.
_FITTED = ("slope", "intercept")
# Rows that differ in one of these may differ in unit.
_UNITS = ("statistic", "level", "experiment", "measure")
_ESTIMATE = ("value", "elo", "low", "high", "before", "after", "change")
_SUBJECTS = ("sentence", "text", "name", "outcome", "paraphrase", "comparison", "checkpoint", "model")
_CHECKPOINTS = ("checkpoint", "parent", "child", "branch", "other")
# Where every row has one value, the caption says it, or nothing does.
_SHARED = {"experiment": "from “{}”", "format": "in {} format", "level": "", "statistic": "", "contrast": ""}


@dataclass(frozen=True)
class Column:
    heading: str
    texts: list[str]
    # For a column of numbers, their exact values.
    values: list[float] | None = None
    # For an estimate, its intervals.
    limits: list[str] | None = None
    # Whether it tells rows apart, or is the table's result. The others may be left out for want of room.
    is_needed: bool = False


def for_reading(table: Table, terms: Terms) -> tuple[list[Column], str]:
    """The columns, with the rows' subject first and each estimate beside its interval; and the caption."""
    frame = table.frame.reset_index(drop=True)
    worded = _in_words(frame, terms)
    if table.shown:
        worded = worded[[name for name in table.shown.split() if name in worded]]
    shared = [name for name in _SHARED if name in worded and worded[name].nunique(dropna=False) == 1]
    shared = shared if len(shared) < worded.shape[1] else []
    scope = ", ".join(filter(None, (_SHARED[name].format(worded[name].iloc[0]) for name in shared)))
    columns = list(_columns(worded.drop(columns=shared), frame, terms))
    return columns, terms.plain(table.caption) + f" All are {scope}." * bool(scope and not terms.is_single)


def _in_words(frame: pd.DataFrame, terms: Terms) -> pd.DataFrame:
    """Each checkpoint and experiment as the sentences and figures call it."""
    # Elsewhere “against” is an experiment, and a checkpoint's “model” is where its weights came from.
    named = [*_CHECKPOINTS, *["against"] * ("arm" in frame), *["model"] * ("checkpoint" not in frame)]
    experiments = {name: terms.questions[name, ""] for name in terms.unnamed}
    words = dict.fromkeys(["experiment", "against", "logit_experiment", "weakest_under"], experiments)
    words |= {name: dict(terms.labels) for name in named} | _VALUES
    shown = frame.replace({name: own for name, own in words.items() if own and name in frame})
    if {"experiment", "level"} <= set(frame):
        questions = list(map(terms.questions.get, zip(frame["experiment"], frame["level"], strict=True)))
        if all(questions):
            shown = shown.assign(experiment=questions).drop(columns="level")
    if "parent" in shown and (end := next((e for e in ("child", "checkpoint") if e in shown), None)):
        shown[end] = (shown["parent"].astype("str") + " → ").fillna("") + shown[end]
        shown = shown.drop(columns="parent").rename(columns={end: "comparison"})
    return shown


def _columns(shown: pd.DataFrame, frame: pd.DataFrame, terms: Terms) -> Iterator[Column]:
    texts, names = dict(zip(shown, shown_columns(shown), strict=True)), list(shown)
    keys = list(takewhile(lambda name: not is_numeric(shown[name]), names))
    estimate = names[names.index("low") - 1] if "low" in names and "high" in names else None
    subject = [name for name in _SUBJECTS if name in names][:1]
    needed = {*subject, *keys, estimate or next(iter(names[len(keys) :]), None)}
    for name in dict.fromkeys([*subject, *names]):
        if estimate and name in ("low", "high"):
            continue
        values = shown[name].to_numpy(float, na_value=np.nan).tolist() if is_numeric(shown[name]) else None
        own = Column(_heading(str(name), shown[name], terms), texts[name], values, None, name in needed)
        yield _with_limits(own, frame, texts, terms) if name == estimate else own


def _with_limits(own: Column, frame: pd.DataFrame, texts: dict[str, list[str]], terms: Terms) -> Column:
    """A result is given in its measure's unit, as its sentence gives it."""
    values = list(own.texts)
    limits = [low and f"{low} to {high}" for low, high in zip(texts["low"], texts["high"], strict=True)]
    rows = frame.reindex(columns=["experiment", "level", "name", "statistic", "value", "low", "high"])
    for place, (*key, statistic, value, low, high) in enumerate(rows.itertuples(index=False, name=None)):
        if (unit := terms.units.get(tuple(key))) and statistic != "sharpening" and not np.isnan(value):
            values[place], limits[place] = sized(value, unit, "+"), limit_words(low, high, unit)
    return replace(own, texts=values, limits=limits)


def _heading(name: str, column: pd.Series, terms: Terms) -> str:
    if name == "category" or (name == "name" and column.isin(terms.categories).all()):
        return terms.category
    checkpoint, bracket, rest = name.partition(" (")
    if bracket:
        return f"{terms.labels.get(checkpoint, checkpoint)} ({rest}"
    return _HEADINGS.get(name, name.replace("_", " "))


def is_numeric(column: pd.Series) -> bool:
    return bool(pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column))


def shown_columns(frame: pd.DataFrame) -> list[list[str]]:
    """Each column has one precision, and an estimate shares its own with its limits."""
    units = [name for name in _UNITS if name in frame]
    groups = list(frame.groupby(units, dropna=False).indices.values()) if units else [np.arange(len(frame))]
    estimate = [name for name in _ESTIMATE if name in frame and is_numeric(frame[name])]
    # A factor of 0.4 must not read as 0 because another is 57.
    fewest = 2 * ("statistic" in frame and (frame["statistic"] == "sharpening").any())
    columns = []
    for name, column in frame.items():
        if is_numeric(column):
            alike = (frame[estimate] if name in estimate else column).to_numpy(float, na_value=np.nan)
            places = _places(alike, groups)
            columns.append(_numbers(column, max(places, fewest * (name in estimate))))
        else:
            columns.append([_text(value) for value in column.tolist()])
    return columns


def number(value: float, digits: int = 0) -> str:
    return "" if value != value else f"{value:z.{digits}f}".replace("-", "−").replace("inf", "∞")


def _places(values: Any, groups: list[Any]) -> int:
    """As many as the group of rows with the smallest unit needs."""
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    if (sizes == sizes.round()).all():
        return 0
    largest = [each for rows in groups if (each := sizes[rows].max(initial=0))]
    if min(largest, default=0) >= 20:
        return 0
    return 2 if max(largest, default=0) > 0.5 else 3


def _numbers(column: pd.Series, places: int) -> list[str]:
    values = column.to_numpy(float, na_value=np.nan).tolist()
    if str(column.name).removesuffix("_holm").split("_")[-1] == "p":
        return ["<0.001" if value < 0.001 else number(value, 3) for value in values]
    if column.name in _SHARES:
        return [number(100 * value, int(0 < value < 0.01)) + "%" * (value == value) for value in values]
    if column.name in _FITTED:
        return [number(value, places_for_figures(round(value, 12), 3)) for value in values]
    texts = [number(value, places) for value in values]
    if column.name in ("low", "high"):
        # A limit that rounds to zero keeps its side of it.
        zero = number(0, places)
        return [
            "−" + text if text == zero and value < -1e-9 else text
            for text, value in zip(texts, values, strict=True)
        ]
    return texts


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if pd.isna(value) else str(value)
