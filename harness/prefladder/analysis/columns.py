"""Tables: the columns of those that all measures share, and building and selecting rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from prefladder.stats.jackknife import Interval

Row = dict[str, Any]
# Each column's type, or None for one that keeps the type that it was stored with.
Columns = Mapping[str, str | None]


def column_kinds(text: str, numbers: str = "", flags: str = "") -> dict[str, str | None]:
    kinds = {"str": text, "float": numbers, "bool": flags}
    return {name: kind for kind, names in kinds.items() for name in names.split()}


# Counts are floats, because a count that does not apply is NaN.
COLUMNS = {
    "scores": column_kinds(
        "checkpoint format experiment estimator level name", "elo low high win_probability p_holm", "finding"
    ),
    "changes": column_kinds(
        "parent child format experiment level name statistic",
        "value low high p_holm trials",
        "finding decides",
    )
    | column_kinds("", "before after"),
    "curve": column_kinds("sweep checkpoint")
    | {"step": "Int64"}
    | column_kinds("format experiment level name statistic", "value low high")
    | column_kinds("start"),
    "arms": column_kinds(
        "arm against format experiment level name statistic", "value low high seeds p_holm", "finding"
    ),
    "contrasts": column_kinds(
        "checkpoint format experiment contrast against level name statistic",
        "value low high trials p_holm",
        "finding decides",
    ),
    "appearances": column_kinds(
        "format experiment branch level name summary checkpoint statistic", "value low high largest_allowed"
    ),
    "checks": column_kinds(
        "parent checkpoint format experiment contrast against level name statistic signs doubts",
        "value wordings wordings_agreeing paraphrases paraphrases_agreeing seeds seeds_agreeing other_format "
        "format_effect length_fixed length_familiarity_fixed without_sharpening with_examples no_examples "
        "examples_trials by_logit by_text text_trials this_system other_system",
    )
    | column_kinds("weakest_under"),
    "warnings": column_kinds("kind parent checkpoint format experiment message", flags="serious"),
}
# Every table of estimates is a selection of these rows. A score has a `child` and no `parent`.
RESULT_COLUMNS = column_kinds(
    "experiment format level contrast parent child against name statistic role",
    "value low high p_holm before after trials seeds",
    "finding decides",
)


def table(kinds: Columns, parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Join the parts. A column that a part lacks is NaN there, or False if it is a flag."""
    rows = joined(parts).reindex(columns=list(kinds))
    wrong = {column: kind for column, kind in kinds.items() if kind and rows[column].dtype != kind}
    flags = {column: rows[column].eq(True) for column, kind in wrong.items() if kind == "bool"}
    # The frame's own `astype` would take apart every column.
    return rows.assign(**{column: flags.get(column, rows[column]).astype(wrong[column]) for column in wrong})


def joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    filled = [part for part in parts if len(part)] or parts[:1]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def frames(parts: Iterable[Row] | Iterable[pd.DataFrame]) -> list[pd.DataFrame]:
    """Frames as they are, and single rows gathered into one."""
    given: list[Any] = list(parts)
    return [pd.DataFrame(given)] if given and isinstance(given[0], dict) else given


def where(frame: pd.DataFrame, /, **wanted: object) -> pd.DataFrame:
    matches = [(frame[column] == value).to_numpy(bool, na_value=False) for column, value in wanted.items()]
    return frame[np.all(matches, axis=0)] if matches else frame


def limits(estimate: Interval, value: str = "value") -> Row:
    return {value: estimate.value, "low": estimate.low, "high": estimate.high}
