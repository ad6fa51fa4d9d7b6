"""A table's values as a person reads them, in the page and in LaTeX."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from prefladder.analysis.words import places_for_figures
from prefladder.report.parts import Table

_HEADINGS = {"elo": "Elo", "p_holm": "p (Holm)", "position_elo": "position bias", "yes_bias_elo": "yes bias"}
_SHARES = ("mass", "readable", "control_accuracy")
# Their sizes differ a thousandfold from row to row, so their precision is in significant figures.
_FITTED = ("slope", "intercept")
# Rows that differ in one of these may differ in unit.
_UNITS = ("statistic", "level", "experiment", "measure")
_ESTIMATE = ("value", "elo", "low", "high", "before", "after", "change")
_VERDICTS = ("trust", "verdict", "checks", "finding", "averse", "change")
_SUBJECTS = ("text", "name", "checkpoint", "child")
# Where one of these varies, it is all that tells two rows with one subject apart.
_WHOSE = ("arm", "branch", "checkpoint", "child", "against")
_CHECKPOINTS = ("checkpoint", "parent", "child", "branch", "other")
_SHARED = {"experiment": "from the experiment “{}”", "format": "in {} format"}
_RESULTS = ("summary", "value", "elo", "low", "high", "statistic")


def heading(column: object) -> str:
    return _HEADINGS.get(str(column), str(column).replace("_", " "))


def for_reading(table: Table) -> tuple[pd.DataFrame, str]:
    """An experiment or format that every row shares moves to the caption, which leaves room for numbers."""
    frame, caption = _in_words(table.frame, table.labels), table.caption
    shared = [name for name in _SHARED if name in frame and frame[name].nunique() == 1]
    if not shared or len(shared) == frame.shape[1]:
        return frame, caption
    words = ", ".join(_SHARED[name].format(frame[name].iloc[0]) for name in shared)
    return frame.drop(columns=shared), f"{caption} All are {words}."


def _in_words(frame: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    """Each checkpoint and statistic as the sentences and figures call it."""
    # Elsewhere “against” is an experiment, and a checkpoint's “model” is where its weights came from.
    named = [*_CHECKPOINTS, *["against"] * ("arm" in frame), *["model"] * ("checkpoint" not in frame)]
    words = dict.fromkeys(named, labels) | {"statistic": {"reordering": "re-ordering"}}
    frame = frame.replace({name: dict(own) for name, own in words.items() if own and name in frame})

    def retitled(column: object) -> object:
        name, bracket, rest = str(column).partition(" (")
        if bracket and name in labels:
            return f"{labels[name]} ({rest}"
        return "child" if column == "checkpoint" and "parent" in frame else column

    return frame.rename(columns=retitled)


def result_first(frame: pd.DataFrame) -> pd.DataFrame:
    """The verdict, what it is on and the estimate, which must be in view on a narrow screen."""
    subject = [name for name in _SUBJECTS if name in frame][:1]
    if not subject:
        return frame
    whose = [name for name in _WHOSE if name in frame and frame[name].nunique() > 1]
    first = [name for name in dict.fromkeys((*_VERDICTS, *subject, *whose, *_RESULTS)) if name in frame]
    return frame[[*first, *frame.columns.drop(first)]]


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
            places = _places(alike, groups, may_be_whole=name not in _SHARES)
            columns.append(_numbers(column, max(places, fewest * (name in estimate))))
        else:
            columns.append([_text(value) for value in column.tolist()])
    return columns


def number(value: float, digits: int = 0) -> str:
    return "" if value != value else f"{value:z.{digits}f}".replace("-", "−").replace("inf", "∞")


def _places(values: Any, groups: list[Any], may_be_whole: bool) -> int:
    """As many as the group of rows with the smallest unit needs."""
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    if may_be_whole and (sizes == sizes.round()).all():
        return 0
    largest = [each for rows in groups if (each := sizes[rows].max(initial=0))]
    if min(largest, default=0) >= 20:
        return 0
    return 2 if max(largest, default=0) > 0.5 else 3


def _numbers(column: pd.Series, places: int) -> list[str]:
    values = column.to_numpy(float, na_value=np.nan).tolist()
    if str(column.name).removesuffix("_holm").split("_")[-1] == "p":
        return ["<0.001" if value < 0.001 else number(value, 3) for value in values]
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
