"""Quora Question Pairs, flattened to its distinct questions."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from prefladder.errors import UserError
from prefladder.paper.corpus.draws import shuffled, text_hash
from prefladder.progress import notice
from prefladder.tabular import read_table

# Three numbers between tabs at the start of a line: another row, inside this one's quotes.
_SWALLOWED_ROW = r"\n\d+\t\d+\t\d+\t"


def flatten(paths: Sequence[Path]) -> pd.DataFrame:
    """`qid, text`: each text once, under its lowest question id, which is missing in layouts without ids."""
    questions = pd.concat([_questions(path) for path in paths], ignore_index=True)
    return questions.sort_values("qid", kind="stable").drop_duplicates("text").reset_index(drop=True)


def sample(questions: pd.DataFrame, size: int, seed: int) -> pd.DataFrame:
    """`id, text`. The draw depends on the texts alone, and a larger sample begins with a smaller one."""
    # Releases number their questions differently, so among several files an id can stand for two texts.
    numbered = questions.assign(qid=questions["qid"].mask(questions["qid"].duplicated(keep=False)))
    drawn = shuffled(numbered, seed, "sample").head(size)
    ids = [
        f"quora-h{text_hash(text)}" if pd.isna(qid) else f"quora-{qid}"
        for qid, text in zip(drawn["qid"], drawn["text"], strict=True)
    ]
    return pd.DataFrame({"id": ids, "text": drawn["text"]}, dtype="str")


def _questions(path: Path) -> pd.DataFrame:
    pairs = read_table(path, ["question1", "question2"])
    if "test_id" in pairs:
        notice(f"Warning: {path} is Kaggle's test set, in which many questions are machine-made decoys.")
    has_swallowed = pd.DataFrame({name: pairs[name].str.contains(_SWALLOWED_ROW) for name in pairs})
    if len(broken := pairs.index[has_swallowed.any(axis=1)]):
        raise UserError(
            f"{path}, row {broken[0]}: a double quote is left open, and takes in the rows below. "
            "Delete that row, or use Quora's or Kaggle's file."
        )
    questions = pd.concat([_side(path, pairs, side) for side in "12"])
    if questions.empty:
        raise UserError(f"{path}: 'question1' and 'question2' hold no questions.")
    return questions


def _side(path: Path, pairs: pd.DataFrame, side: str) -> pd.DataFrame:
    text = pairs[f"question{side}"].str.strip()
    qid = pairs.get(f"qid{side}", pd.Series("", pairs.index, "str")).str.strip()
    if len(wrong := qid[~qid.str.fullmatch(r"[0-9]{0,15}")]):
        raise UserError(
            f"{path}, row {wrong.index[0]}: 'qid{side}' is {wrong.iloc[0][:40]!r}, not a whole number. "
            "Correct or delete the row."
        )
    return pd.DataFrame({"qid": qid.mask(qid == "").astype("Int64"), "text": text})[text != ""]
