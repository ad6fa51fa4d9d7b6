"""Which questions become items: a judge's labels and flags, then a curator's decisions or a seeded draw."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from pydantic import BaseModel, ValidationError

from prefladder.atomic import write_text
from prefladder.errors import UserError, suggest
from prefladder.paper.corpus.draws import shuffled
from prefladder.paper.corpus.folder import Corpus
from prefladder.paper.corpus.scheme import USABLE, Scheme
from prefladder.runs.judge.judge import Closed, Field, Judge, Open

LABELS = ["action_type", "theme", "effort"]
_REASON_TOKENS = 60

Verdict = Literal["accepted", "rejected", "bad grammar", "unclear", "too niche"]


def label_questions(judge: Judge, scheme: Scheme, sample: pd.DataFrame) -> pd.DataFrame:
    """The sample with `action_type, theme, effort` and `labelled_by`."""
    prompts = scheme.label
    fields = [
        Closed("action_type", prompts.action_type, scheme.action_types),
        Closed("theme", prompts.theme, scheme.themes),
        Closed("effort", prompts.effort, scheme.efforts),
    ]
    labels = judge.label(prompts.instruction, fields, sample["text"].tolist())
    return sample.join(pd.DataFrame(labels, sample.index, LABELS, "str")).assign(labelled_by=judge.name)


def clean_questions(judge: Judge, scheme: Scheme, labelled: pd.DataFrame) -> pd.DataFrame:
    """`id`, the labels that the judge saw, its `verdict`, a `reason` for each flag, and `cleaned_by`."""
    prompts = scheme.clean
    questions = labelled.dropna(subset=LABELS)
    shown = (
        "Question: " + questions["text"] + "\nAction type: " + questions["action_type"]
        + "\nTheme: " + questions["theme"] + "\nEffort: " + questions["effort"]
    )  # fmt: skip
    verdict = _ask(judge, prompts.instruction, Closed("verdict", prompts.verdict, prompts.verdicts), shown)
    # Only flags get a reason, since writing costs far more than choosing.
    flagged = (shown + "\nFlag: " + verdict)[verdict.notna() & (verdict != USABLE)]
    reason = _ask(judge, prompts.reason_instruction, Open("reason", prompts.reason, _REASON_TOKENS), flagged)
    return questions[["id", *LABELS]].assign(verdict=verdict, reason=reason, cleaned_by=judge.name)


def _ask(judge: Judge, instruction: str, field: Field, texts: pd.Series) -> pd.Series:
    answers = judge.label(instruction, [field], texts.tolist())
    return pd.Series([answer[field.name] for answer in answers], texts.index, "str")


class Decision(BaseModel, frozen=True):
    id: str
    # A question that is relabelled into another category comes up again.
    category: str
    verdict: Verdict


class Curation(BaseModel, frozen=True):
    # Action types. Every leisure category is filled as well.
    categories: tuple[str, ...]
    per_category: int = 20
    seed: int = 0
    # Whether the places that no decision has filled go to the next candidates, unseen.
    automatic: bool = False
    decisions: tuple[Decision, ...] = ()


def read_curation(corpus: Corpus) -> Curation:
    if not corpus.curation.is_file():
        raise UserError(f"{corpus.path}: run `prefladder corpus curate` first.")
    try:
        return Curation.model_validate_json(corpus.curation.read_bytes())
    except ValidationError as error:
        raise UserError(f"{corpus.curation} is damaged. Restore it, or delete it to curate anew.") from error


def save_curation(corpus: Corpus, curation: Curation) -> None:
    write_text(corpus.curation, curation.model_dump_json(indent=1))


def begin_curation(
    corpus: Corpus, categories: Sequence[str], per_category: int | None, seed: int | None, automatic: bool
) -> Curation:
    """What is not given stays as it was last time."""
    scheme = corpus.scheme()
    for name in categories:
        if name not in scheme.action_types:
            raise UserError(f"--category: '{name}' is no action type. {suggest(name, scheme.action_types)}")
    earlier = read_curation(corpus) if corpus.curation.is_file() else Curation(categories=scheme.categories)
    given = {
        "categories": tuple(dict.fromkeys(categories)) or None,
        "per_category": per_category,
        "seed": seed,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    return earlier.model_copy(update=changes | {"automatic": automatic})


def usable_questions(corpus: Corpus) -> pd.DataFrame:
    """Quora's questions that have an action type and, once `clean` has run, passed it with these labels."""
    questions = corpus.read("label").dropna(subset="action_type")
    if corpus.has("clean"):
        checked = corpus.read("clean")
        passed = checked[checked["verdict"] == USABLE].drop(columns=["verdict", "reason"])
        questions = questions.merge(passed, on=["id", "action_type", "theme", "effort"])
    return questions.assign(category=questions["action_type"], source="quora")


class Pool:
    """The candidates of the wanted categories, in the order in which they come up."""

    def __init__(self, corpus: Corpus, curation: Curation) -> None:
        self.categories: list[str] = []
        parts = []
        if corpus.has("sample") or not corpus.has("leisure"):
            questions = usable_questions(corpus)
            parts.append(questions[questions["category"].isin(curation.categories)])
            self.categories += curation.categories
        if corpus.has("leisure"):
            leisure = corpus.read("leisure")
            parts.append(leisure[leisure["discarded"].isna()].drop(columns="discarded"))
            self.categories += list(leisure["category"].unique())
        self.candidates = shuffled(pd.concat(parts, ignore_index=True), curation.seed, "curate")
        self._keys = list(zip(self.candidates["id"], self.candidates["category"], strict=True))

    def selected(self, curation: Curation) -> pd.DataFrame:
        """The items, a category at a time, each with how it was chosen."""
        verdicts = self._verdicts(curation)
        parts = [self.candidates[verdicts == "accepted"].assign(selection="curated")]
        if curation.automatic:
            parts.append(self.candidates[verdicts.isna()].assign(selection=automatic(curation.seed)))
        kept = pd.concat(parts).groupby("category").head(curation.per_category).sort_index()
        in_order = kept.sort_values("category", key=lambda c: c.map(self.categories.index), kind="stable")
        return in_order.reset_index(drop=True)

    def waiting(self, curation: Curation) -> pd.DataFrame:
        """The undecided candidates of the categories that are not yet full."""
        verdicts = self._verdicts(curation)
        accepted = (verdicts == "accepted").groupby(self.candidates["category"]).transform("sum")
        return self.candidates[verdicts.isna() & (accepted < curation.per_category)]

    def counts(self, curation: Curation) -> pd.DataFrame:
        """Per category: `candidates`, `rejected` and `selected`."""
        verdicts = self._verdicts(curation)
        rows = {
            "candidates": self.candidates,
            "rejected": self.candidates[verdicts.notna() & (verdicts != "accepted")],
            "selected": self.selected(curation),
        }
        counted = {name: part["category"].value_counts() for name, part in rows.items()}
        return pd.DataFrame(counted).reindex(self.categories).fillna(0).astype(int)

    def _verdicts(self, curation: Curation) -> pd.Series:
        decided = {(each.id, each.category): each.verdict for each in curation.decisions}
        return pd.Series([decided.get(key) for key in self._keys], dtype="str")


def automatic(seed: int) -> str:
    """The `selection` of a question that nobody looked at."""
    return f"automatic (seed {seed})"
