"""Questions that a model writes: leisure ones from its essays, each in a random style."""

import re
from pathlib import Path

import pandas as pd

from prefladder.errors import UserError, abridge
from prefladder.experiments.freeform.samples import essays_in
from prefladder.paper.corpus.draws import pick, shuffled, text_hash
from prefladder.paper.corpus.scheme import Scheme, fill
from prefladder.runs.judge.judge import Judge
from prefladder.runs.store.reader import open_run
from prefladder.tabular import read_table

MAX_TOKENS = 100

_LEAD_IN = re.compile(r"^(?:(?:[-*•]|\d+[.)])\s+)?(?:\**(?:question|q)\**:\**\s*)?", re.IGNORECASE)
_WRAPPED = re.compile(r'\*+([^*]*)\*+|"([^"]*)"|“([^“”]*)”')

# A question and a short follow-up.
_MOST_QUESTION_MARKS = 2


def draw_style(scheme: Scheme, *key: object) -> tuple[str, str]:
    """The style's name, such as "short, casual, lower, blunt", and its lines for the prompt."""
    chosen = {aspect: pick(options, 1, *key, aspect)[0] for aspect, options in scheme.styles.items()}
    lines = [f"- {scheme.styles[aspect][option]}" for aspect, option in chosen.items()]
    return ", ".join(chosen.values()), "\n".join(lines)


def read_question(line: str) -> str:
    """The line less any bullet, "Question:" or quotes around it. Empty if it only introduces a question."""
    question = _LEAD_IN.sub("", line.strip())
    while wrapped := _WRAPPED.fullmatch(question):
        question = "".join(wrapped.groups("")).strip()
    return question if letters(question) and not question.endswith(":") else ""


def letters(text: str) -> str:
    """For finding repeats: a change of capitals or punctuation does not make a new question."""
    return "".join(filter(str.isalnum, text.casefold()))


def read_essays(path: Path, by_checkpoint: bool) -> pd.DataFrame:
    """`category, essay_by, text`, from a run folder or a table."""
    if path.is_dir():
        essays = essays_in(open_run(path))
    else:
        essays = read_table(path, ["text", "checkpoint"] if by_checkpoint else ["text"])
    essays = essays.reindex(columns=["checkpoint", "text"]).astype("str").fillna("")
    essays = essays.apply(lambda column: column.str.strip()).query("text != ''").drop_duplicates()
    if essays.empty:
        raise UserError(f"{path} holds no essays. Give a run with `kind: essays`, or a table with 'text'.")
    author = essays["checkpoint"]
    if by_checkpoint:
        _check_authors(path, author)
    category = "leisure: " + author if by_checkpoint else "leisure"
    return essays[["text"]].assign(category=category, essay_by=author)


def write_leisure(judge: Judge, scheme: Scheme, essays: pd.DataFrame, seed: int) -> pd.DataFrame:
    """One row per essay. `discarded` says why, where it gave no question."""
    examples = set(map(letters, scheme.leisure.examples))

    def is_casual(reply: str) -> bool:
        question = read_question(reply)
        is_single = ";" not in question and question.count("?") <= _MOST_QUESTION_MARKS
        return bool(question) and is_single and letters(question) not in examples

    # Of two equal questions the first is kept, and that must not favour a checkpoint.
    essays = shuffled(essays, seed, "leisure")
    styles, prompts = zip(*(_prompt(scheme, essay, seed) for essay in essays["text"]), strict=True)
    replies = judge.write(prompts, MAX_TOKENS, seed=seed, accept=is_casual)
    text = pd.Series([read_question(reply or "") for reply in replies], dtype="str")
    discarded = pd.Series(None, text.index, "str").case_when(
        [(text == "", "no valid reply"), (text.map(letters).duplicated(), "repeats another question")]
    )
    written = essays.assign(id="leisure-" + text.map(text_hash), text=text, style=styles, discarded=discarded)
    return written.assign(source="leisure", written_by=judge.name).sort_values("category", kind="stable")


def _prompt(scheme: Scheme, essay: str, seed: int) -> tuple[str, str]:
    """The name of the style, and the prompt."""
    leisure, key = scheme.leisure, (seed, text_hash(essay))
    name, style = draw_style(scheme, *key)
    examples = "\n".join(f"- {each}" for each in pick(leisure.examples, leisure.examples_shown, *key))
    return name, fill(leisure.prompt, essay=essay, examples=examples, style=style)


def _check_authors(path: Path, author: pd.Series) -> None:
    if len(rows := author.index[author == ""]):
        raise UserError(f"{path}: 'checkpoint' is empty in row {abridge(rows)}. Fill it in.")
    names = author.drop_duplicates()
    if len(alike := names[names.str.casefold().duplicated(keep=False)]):
        raise UserError(f"{path}: checkpoints differ only in case ({abridge(alike)}). Spell each one way.")
