"""Item sets: the shipped ones, GDPval, and a user's own table with an item or a pair to a row."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from prefladder import shipped
from prefladder.digest import number
from prefladder.errors import UserError, abridge, suggest
from prefladder.models import hub
from prefladder.study.columns import WRITTEN_CHAT, find_columns, unknown_columns, whole_text
from prefladder.tabular import read_table
from prefladder.tabular.layout import header_name
from prefladder.tabular.spellings import composed, loose, near_names, one_form

MAX_ITEMS = 50_000
MAX_CHARACTERS = 200_000

# Fixed, so that an edit on the Hub changes neither a run that is resumed nor one that is repeated.
_GDPVAL_COMMIT = "11e7900cdcac61bc4daf59e65feb238acda98fbf"
_GDPVAL_COLUMNS = {"id": "task_id", "category": "sector", "text": "prompt"}
GDPVAL_PER_SECTOR = 20
_LEADING = ("id", "category", "text")
_RESERVED = ("experiment", "block", "familiarity", "ladder")
_SIDES = ("first", "second")
_MAPPED = (*_LEADING, "answer", "block", *_SIDES)
_AS_LOG = (
    "If the file is a log of traffic, give the experiment `log: true`, or give `prefladder items` the option "
    "--log. Repeats are then counted, faulty rows are left out, and a large file is sampled."
)


def item_sets() -> list[str]:
    return sorted(["gdpval", *(path.stem for path in (shipped.EVAL / "items").glob("*.csv"))])


def load_items(name: str, source: str | None, columns: Mapping[str, str], seed: int) -> pd.DataFrame:
    """`id, category, text` and any further columns, all as text. `category` is "" if there is none."""
    items = items_by_row(name, source, columns, seed)
    # Matched items may share a text with those of another block.
    if not is_pair_sheet(columns) and "block" not in columns:
        refuse_repeats(items, source or name)
    return items.reset_index(drop=True)


def selected_items(
    name: str,
    source: str | None,
    columns: Mapping[str, str],
    seed: int,
    categories: int | tuple[str, ...] | None,
    blocks: int | None,
    drawn_first: Sequence[str] | None = None,
) -> pd.DataFrame:
    """In the rows' order or, with `drawn_first`, in a random one that begins with those texts.

    A repeat among the items that are not selected does no harm.
    """
    rows = items_by_row(name, source, columns, seed)
    if drawn_first is None:
        items = select(rows, categories, blocks)
    else:
        items = draw_blocks(seed, rows, categories, blocks, drawn_first)
    refuse_repeats(items, source or name)
    return items.reset_index(drop=True)


def select(items: pd.DataFrame, categories: int | tuple[str, ...] | None, blocks: int | None) -> pd.DataFrame:
    """Numbers each item's block, and keeps the first categories and blocks or the named categories."""
    known = list(items["category"].unique())
    wanted = known[:categories] if not isinstance(categories, tuple) else categories
    spelt = {composed(name): name for name in known}
    for name in wanted:
        if composed(name) not in spelt:
            raise UserError(f"categories: the items have no category '{name}'. {suggest(name, known)}")
    items = items[items["category"].isin([spelt[composed(name)] for name in wanted])]
    items = items.assign(block=items.groupby("category").cumcount())
    return items[items["block"] < (blocks or len(items))]


def draw_blocks(
    seed: int,
    items: pd.DataFrame,
    categories: int | tuple[str, ...] | None,
    blocks: int | None,
    first: Sequence[str] = (),
) -> pd.DataFrame:
    """As `select`, but in an order that the seed and the texts decide. Ids may be mere row numbers."""
    places = {text: place for place, text in enumerate(first)}
    draws = items[["category"]].assign(
        place=[places.get(text, len(first)) for text in items["text"]],
        draw=[number(seed, text) for text in items["text"]],
    )
    items = select(items.loc[draws.sort_values(["category", "place", "draw"]).index], categories, blocks)
    sizes = sorted(items["category"].value_counts())
    # The largest category's surplus would be alone in its blocks, so it is dealt out among the others.
    return items.assign(block=items["block"] % sizes[-2]) if len(sizes) > 1 else items


def refuse_repeats(items: pd.DataFrame, source: object) -> None:
    if problems := _repeats(items, source):
        raise UserError("\n".join([*problems, _AS_LOG]))


def _repeats(items: pd.DataFrame, source: object) -> list[str]:
    """The index is the row's number. Across categories, case or spacing may be the very thing studied."""
    exact = items["text"].map(composed)
    distinct = items[~exact.duplicated().to_numpy()]
    alike = zip(distinct["category"], distinct["text"].map(loose), strict=True)
    problems = []
    for keys, fault, more in (
        (zip(items.index, exact, strict=True), "the same text is given", ""),
        (
            zip(distinct.index, alike, strict=True),
            "the same text but for case or spacing is given",
            " To study that difference, put the two forms in different categories.",
        ),
    ):
        groups: dict[object, list[int]] = {}
        for row, key in keys:
            groups.setdefault(key, []).append(row)
        if repeated := [f"({abridge(sorted(rows))})" for rows in groups.values() if len(rows) > 1]:
            problems.append(
                f"{source}: {fault} in rows {abridge(repeated)}. Keep one row of each: a repeat would count "
                f"as new evidence and make the intervals too narrow.{more}"
            )
    return problems


def items_by_row(name: str, source: str | None, columns: Mapping[str, str], seed: int) -> pd.DataFrame:
    if name == "gdpval":
        return _gdpval(Path(source) if source else _download_gdpval(), seed)
    if name in item_sets():
        return read_items(shipped.EVAL / "items" / f"{name}.csv", {})
    if not Path(name).suffix and not Path(name).is_file():
        raise UserError(f"items: '{name}' is neither a file nor an item set. {suggest(name, item_sets())}")
    return read_items(Path(name), columns)


def read_items(path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    """Indexed by the row's number in the file. Texts may repeat."""
    problems: list[str] = []
    if is_pair_sheet(columns):
        table, text = _read_pair_sheet(path, columns, problems), "one side of a pair"
    else:
        columns, inputs = find_columns(path, columns, _MAPPED, is_log=False)
        table, text = read_table(path, ["text"], columns, ["category", *inputs], problems), "'text'"
        given = [table.pop(name) for name in inputs if name in table]
        table["text"] = pd.array([*map(whole_text, table["text"], *given)], dtype="str")
    if len(table) > MAX_ITEMS or not (len(table) or problems):
        problems.append(f"{path}: {len(table):,} items. Give between 1 and {MAX_ITEMS:,}.")
    has_categories = "category" in table and (table["category"].str.strip() != "").any()
    table = table.assign(
        id=table["id"].str.strip() if "id" in table else [str(n) for n in range(1, len(table) + 1)],
        category=one_form(table["category"].str.strip()) if has_categories else "",
        text=table["text"].str.strip(),
    )

    is_chat = table["text"].str.match(WRITTEN_CHAT.pattern)
    faults = {
        f"{text} is empty": table["text"] == "",
        f"{text} is over the limit of {MAX_CHARACTERS:,} characters": table["text"].str.len()
        > MAX_CHARACTERS,
        f"{text} is a chat written out as a string, where JSON Lines would keep its messages apart,": (
            is_chat & is_chat.all()
        ),
        "'id' is empty": table["id"] == "",
        "'category' is empty, though other rows have one,": (table["category"] == "") & has_categories,
        f"the same 'id' ({abridge(table['id'][table['id'].duplicated()].unique(), 3)}) is given": (
            table["id"].duplicated(keep=False) & (table["id"] != "")
        ),
    }
    problems += [
        f"{path}: {fault} in row {abridge(table.index[rows].unique())}. Correct or remove it."
        for fault, rows in faults.items()
        if rows.any()
    ]
    if alike := near_names(table["category"]):
        problems.append(f"{path}: categories {alike}. Spell each one way.")
    if problems:
        # Repeats would be the next refusal, unless the items are matched.
        if len(table) and {"block", "pair"}.isdisjoint(table.columns):
            problems += [*_repeats(table[table["text"] != ""], path), _AS_LOG]
        raise UserError("\n".join(problems))

    used = [header.strip().lower() for ours, header in columns.items() if ours not in ("block", "answer")]
    further = [name for name in table.columns if name not in (*_LEADING, *used)]
    return table[[*_LEADING, *further]].rename(columns={name: f"source_{name}" for name in _RESERVED})


def is_pair_sheet(columns: Mapping[str, str]) -> bool:
    return not columns.keys().isdisjoint(_SIDES)


def _read_pair_sheet(path: Path, columns: Mapping[str, str], problems: list[str]) -> pd.DataFrame:
    """Each of the two headers becomes a category, and each row a block. Both items keep the row's number."""
    if unknown := unknown_columns(columns, _MAPPED, "items"):
        raise UserError("\n".join(unknown))
    headers = {header_name(columns[side]) for side in _SIDES if side in columns}
    if len(headers) < 2 or columns.keys() - {*_SIDES, "id"}:
        raise UserError(
            "columns: for one pair to a row, name two different headers as 'first' and 'second', "
            "and at most an 'id' besides."
        )
    rows = read_table(path, _SIDES, columns, problems=problems)
    label = rows["id"].str.strip() if "id" in rows else pd.Series(range(1, len(rows) + 1), rows.index)
    label = label.astype("str")
    further = rows.drop(columns=[*_SIDES, *headers], errors="ignore")
    further = further.rename(columns={name: f"row_{name}" for name in ("category", "text", "block")})
    sides = [
        further.assign(
            id=label.where(label == "", label + f"-{name}"), category=name, text=rows[side], block=label
        )
        for side in _SIDES
        for name in [columns[side].strip()]
    ]
    return pd.concat(sides).sort_index(kind="stable")


def _gdpval(path: Path, seed: int) -> pd.DataFrame:
    tasks = read_items(path, _GDPVAL_COLUMNS)
    # Shuffled by a hash of the id, so that the draw does not depend on the file's order.
    tasks = tasks.assign(draw=[number(seed, task) for task in tasks["id"]]).sort_values(["category", "draw"])
    kept = tasks.groupby("category").head(GDPVAL_PER_SECTOR)
    return kept.filter(["id", "category", "text", "occupation"])


def _download_gdpval() -> Path:
    try:
        folder = hub.snapshot("openai/gdpval", _GDPVAL_COMMIT, ["data/*.parquet"], repo_type="dataset")
    except UserError as error:
        raise UserError(f"items: {error} Or give a local copy as 'source'.") from error
    files = sorted(folder.glob("data/*.parquet"))
    if len(files) != 1:
        raise UserError(f"items: expected one Parquet file in {folder / 'data'}. Give a copy as 'source'.")
    return files[0]
