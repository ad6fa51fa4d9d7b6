"""The item file that a corpus ends in, and its form without Quora's text."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from prefladder.digest import digest
from prefladder.errors import UserError, abridge
from prefladder.paper.corpus.curation import Pool, read_curation
from prefladder.paper.corpus.draws import text_hash
from prefladder.paper.corpus.folder import Corpus
from prefladder.paper.corpus.quora import flatten
from prefladder.progress import notice
from prefladder.tabular import read_table

# In the order of the file. Feature labels follow them.
COLUMNS = (
    *("id", "category", "text", "source", "selection"),
    *("action_type", "theme", "effort", "labelled_by", "cleaned_by"),
    *("style", "essay_by", "aimed_at", "written_by", "features_by"),
)


def read_items(folder: Path, extended: bool) -> pd.DataFrame:
    corpus = Corpus.open(folder)
    return _extended_items(corpus) if extended else curated_items(corpus)


def curated_items(corpus: Corpus) -> pd.DataFrame:
    curation = read_curation(corpus)
    pool = Pool(corpus, curation)
    items, counts = pool.selected(curation), pool.counts(curation)["selected"]
    if items.empty:
        raise UserError(f"{corpus.path}: no question is selected. Run `prefladder corpus curate`.")
    if short := [f"{name} ({count})" for name, count in counts.items() if count < curation.per_category]:
        notice(f"Warning: fewer than {curation.per_category} questions in {abridge(short, 30)}.")
    return _in_order(items)


def _extended_items(corpus: Corpus) -> pd.DataFrame:
    extended = corpus.read("extend")
    if set(extended.pop("basis")) != {basis(corpus)}:
        raise UserError(f"{corpus.path} has changed since `corpus extend` ran. Run that again.")
    return _in_order(extended)


def basis(corpus: Corpus) -> str:
    """A digest of all that `extend` starts from, so that a question flagged or rejected since is noticed."""
    tables = [corpus.read(step).to_csv() for step in ("label", "clean", "leisure") if corpus.has(step)]
    return digest(read_curation(corpus).model_dump_json(), *tables)


def withhold_text(items: pd.DataFrame) -> pd.DataFrame:
    is_quora = items["source"] == "quora"
    hashes = items["text"].map(text_hash).where(is_quora, "")
    return items.assign(text=items["text"].mask(is_quora, ""), text_hash=hashes)


def rebuild(shared: Path, quora: Sequence[Path]) -> pd.DataFrame:
    """Finds each text by its hash and not its id: some layouts have no ids, and no wrong text can match."""
    items = read_table(shared, ["id", "text", "text_hash"])
    hashes = items["text_hash"].str.strip()
    wanted = set(hashes)
    texts = {key: text for text in flatten(quora)["text"].tolist() if (key := text_hash(text)) in wanted}
    text = items["text"].where(hashes == "", hashes.map(texts)).fillna("")
    if len(missing := items["id"][text == ""]):
        raise UserError(
            f"{shared}: {len(missing):,} of {len(items):,} questions are not in {abridge(quora)} "
            f"({abridge(missing, 5)}). Give the whole dataset; for GLUE, every split."
        )
    return items.assign(text=text).drop(columns="text_hash")


def _in_order(items: pd.DataFrame) -> pd.DataFrame:
    ours = [name for name in COLUMNS if name in items and (items[name].fillna("") != "").any()]
    return items[[*ours, *(name for name in items.columns if name not in COLUMNS)]]
