"""Bradley-Terry on anyone's table of choices."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from prefladder.errors import UserError, abridge
from prefladder.stats.bradley_terry import components, fit
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS, Array
from prefladder.tabular.spellings import near_names, one_form

_SPACES = " \u00a0\u202f\u2009'’"

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
# Beyond this, one row outweighs the penalty by more than float64 can hold.
_LARGEST_COUNT = 1e9
_TIES = "For ties, use the columns 'first_wins' and 'second_wins' instead, with 0.5 in each"


@dataclass(frozen=True)
class FittedChoices:
    # `item, elo, wins, losses, group`: best first within each connected group.
    items: pd.DataFrame
    # Infinite if one position won every choice, and NaN if position cannot be told from the items.
    position_elo: float
    position_se: float
    warnings: tuple[str, ...]


def fit_choices(
    table: pd.DataFrame, penalty: float = 0.1, source: str = "choices", exact_names: bool = False
) -> FittedChoices:
    """Fit `first, second` and either `first_won` or `first_wins, second_wins`.

    Errors name `source`, and a row by its index.
    """
    if not 0 <= penalty < np.inf:
        raise UserError(f"the penalty must be 0 or more, not {penalty}.")
    first, second = _names(table, source, exact_names)
    wins, losses = _counts(table, source)
    seen = wins + losses > 0
    if not seen.any():
        raise UserError(f"{source}: holds no choices.")

    codes, names = pd.factorize(pd.concat([first[seen], second[seen]]))
    (i, j), wins, losses, n = codes.reshape(2, -1), wins[seen], losses[seen], len(names)
    try:
        result = fit(i, j, wins, losses, n, penalty)
    except ValueError as error:
        raise UserError(
            f"{source}: no finite answer with penalty {penalty:g}: {error}. Use a penalty such as 0.1."
        ) from error

    warnings = []
    if unseen := sorted({*first[~seen], *second[~seen]} - set(names)):
        warnings.append(f"Left out, because all their counts are 0: {abridge(unseen)}.")
    parts = components(i, j, n)
    if parts.any():
        warnings.append(
            f"The items fall into {parts.max() + 1} groups that are never compared with each other. "
            "Each is centred on 0, so Elo compares only within a group."
        )
    if np.isinf(result.position):
        warnings.append(
            f"The {'first' if result.position > 0 else 'second'} option won every choice, which says nothing "
            "about the items. List each pair in the order shown, not winner then loser."
        )
    elif np.isnan(result.position):
        warnings.append(
            "Position cannot be told apart from the items, so the scores include any position bias. "
            "Show some pairs in both orders."
        )
    items = pd.DataFrame(
        {
            "item": names,
            "elo": result.scores * ELO_PER_LOG_ODDS,
            "wins": np.bincount(codes, np.concatenate([wins, losses])),
            "losses": np.bincount(codes, np.concatenate([losses, wins])),
            "group": parts + 1,
        }
    ).sort_values(["group", "elo"], ascending=[True, False], kind="stable", ignore_index=True)
    return FittedChoices(
        items, result.position * ELO_PER_LOG_ODDS, result.position_se * ELO_PER_LOG_ODDS, tuple(warnings)
    )


def _names(table: pd.DataFrame, source: str, exact: bool) -> tuple[pd.Series, pd.Series]:
    if not {"first", "second"} <= set(table.columns):
        raise UserError(f"{source}: needs the columns 'first' and 'second'.")
    names = one_form(pd.concat([_text(table, "first"), _text(table, "second")]))
    first, second = names.iloc[: len(table)].rename("first"), names.iloc[len(table) :].rename("second")
    for column in (first, second):
        _refuse(column == "", column, source, "Name the item, or remove the row if it holds totals or a note")
    if not exact and (alike := near_names(names)):
        raise UserError(
            f"{source}: items {alike}. Spell each one way, or give --exact-names if they are different items."
        )
    _refuse(first == second, second, source, "That is also 'first'; an item cannot be compared with itself")
    return first, second


def _counts(table: pd.DataFrame, source: str) -> tuple[Array, Array]:
    has_counts = {"first_wins", "second_wins"} <= set(table.columns)
    if has_counts == ("first_won" in table):
        raise UserError(
            f"{source}: needs either the column 'first_won', or 'first_wins' and 'second_wins', not both. "
            f"Its columns are: {abridge(table.columns, 12)}."
        )
    if not has_counts:
        cells = _text(table, "first_won")
        won = pd.to_numeric(cells.str.lower().replace(_WORDS), errors="coerce").astype(float)
        fix = f"Use 1 or 0, true or false, yes or no; remove a row with no choice. {_TIES}"
        _refuse(~won.isin([0, 1]), cells, source, fix)
        return won.to_numpy(), 1 - won.to_numpy()
    columns = [_text(table, "first_wins"), _text(table, "second_wins")]
    point, comma = (
        each.to_numpy().reshape(2, -1) for each in readings(pd.concat(columns), table.attrs.get("separator"))
    )
    for cells, count, other in zip(columns, point, comma, strict=True):
        fix = f"Give a count from 0 to {_LARGEST_COUNT:,.0f}, with the same decimal mark in every row"
        _refuse(~((count >= 0) & (count <= _LARGEST_COUNT)), cells, source, fix)
        if (unsure := count != other).any():
            small, large = sorted([count[unsure][0], other[unsure][0]])
            fix = f"That could be {large:g} or {small:g}. Write {large:g}, or {small:.4f} for the fraction"
            _refuse(unsure, cells, source, fix)
    return point[0], point[1]


def readings(cells: pd.Series, separator: str | None) -> tuple[pd.Series, pd.Series]:
    """Each cell's value if the table has a decimal point, and if it has a decimal comma; NaN if none.

    Where the table shows which mark it has, the two are the same.
    """
    point, comma = _read(cells, ".", ","), _read(cells, ",", ".")
    shows_point, shows_comma = (point.notna() & comma.isna()).any(), (comma.notna() & point.isna()).any()
    if shows_point or shows_comma:
        settled = point if shows_point else comma
        return settled, settled
    # Between commas, and in JSON, Parquet or a workbook, a point is a decimal point. But no program
    # that writes the count 800 bare would pad 1.2 to 1.200.
    is_padded = cells.str.contains(r"\.\d\d0$").any() and cells.str.isdecimal().any()
    if separator in (",", None) and not is_padded and not cells.str.contains(",").any():
        return point, point
    return point, comma


def _read(cells: pd.Series, decimal: str, thousands: str) -> pd.Series:
    marks = thousands + _SPACES
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+|\d+)"
    number = re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")
    plain = str.maketrans(decimal, ".", marks)
    values = {
        cell: float(cell.translate(plain)) if number.fullmatch(cell) else np.nan for cell in cells.unique()
    }
    return cells.map(values).astype(float)


def _text(table: pd.DataFrame, column: str) -> pd.Series:
    return table[column].astype("str").fillna("").str.strip()


def _refuse(bad: pd.Series | np.ndarray, cells: pd.Series, source: str, fix: str) -> None:
    if bad.any():
        place = int(np.argmax(bad))
        more = f" (and {bad.sum() - 1} more)" if bad.sum() > 1 else ""
        raise UserError(
            f"{source}, row {cells.index[place]}{more}: '{cells.name}' is {cells.iloc[place][:40]!r}. {fix}."
        )
