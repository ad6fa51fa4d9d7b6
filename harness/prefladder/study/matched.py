"""Matched items: the user's table says which belong together."""

import numpy as np
import pandas as pd

from prefladder.errors import UserError, abridge
from prefladder.study.items import select
from prefladder.tabular.spellings import composed, loose, near_names, one_form

# The user's name for a set of matched items. `block` is our number for the unit of the interval.
MATCH = "source_block"
# The columns that can give it, and their headers in the user's table.
MATCH_COLUMNS = {MATCH: "block", "pair": "pair"}


def match_items(
    items: pd.DataFrame, source: str, categories: int | tuple[str, ...] | None, blocks: int | None
) -> pd.DataFrame:
    """As `select`, for items that are indexed by their row. A set's items come in the categories' order."""
    column = next((name for name in MATCH_COLUMNS if name in items), None)
    if column is None:
        raise UserError(
            f"{source}: 'pairing: matched' needs a column 'block' that says which items belong together. "
            "For another header, give 'columns: {block: HEADER}'."
        )
    names, header = one_form(items[column].str.strip()), MATCH_COLUMNS[column]
    if (names == "").any():
        rows = abridge(names.index[names == ""])
        raise UserError(f"{source}: '{header}' is empty in row {rows}. Give every item one, or remove it.")
    if alike := near_names(names):
        raise UserError(f"{source}: values of '{header}' {alike}. Spell each one way.")

    items = select(items.assign(**{MATCH: names}), categories, None)
    match, category = (pd.factorize(items[name])[0] for name in (MATCH, "category"))
    order = np.lexsort((category, match))
    items = items.iloc[order[match[order] < (blocks or len(items))]]
    _refuse_repeats(items, source)
    return items.assign(block=_independent_blocks(items)).reset_index(drop=True)


def _refuse_repeats(items: pd.DataFrame, source: str) -> None:
    texts: dict[str, list[str]] = {}
    for name, text in zip(items[MATCH], items["text"], strict=True):
        texts.setdefault(name, []).append(composed(text))
    sets = pd.Series({name: frozenset(own) for name, own in texts.items()})
    faults = {
        "a text is matched with itself": [name for name, own in texts.items() if len(set(own)) < len(own)],
        "the same texts are matched more than once": sets.index[sets.duplicated(keep=False)],
    }
    for fault, names in faults.items():
        if len(names):
            rows = abridge(sorted(items.index[items[MATCH].isin(names)].unique()))
            raise UserError(f"{source}: {fault}, in row {rows}. Remove the repeat.")


def _independent_blocks(items: pd.DataFrame) -> np.ndarray:
    """Sets that share a text are not separate evidence, so they are deleted together."""
    # Here, since commands that only read items need not load scipy.
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    match, text = pd.factorize(items[MATCH])[0], pd.factorize(items["text"].map(loose))[0] + len(items)
    links = coo_array((np.ones(len(items)), (match, text)), shape=(2 * len(items),) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][match])[0]
