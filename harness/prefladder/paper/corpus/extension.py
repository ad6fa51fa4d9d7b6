"""The larger set for a feature study: more real questions, and written ones aimed at rare levels."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from prefladder.config.features import Feature, FeatureSchema, read_features
from prefladder.errors import UserError
from prefladder.experiments.pairs.features.labelling import label_features
from prefladder.paper.corpus.curation import automatic, read_curation, usable_questions
from prefladder.paper.corpus.draws import pick, shuffled, text_hash
from prefladder.paper.corpus.folder import Corpus
from prefladder.paper.corpus.item_file import COLUMNS, curated_items
from prefladder.paper.corpus.scheme import Scheme, fill
from prefladder.paper.corpus.writing import MAX_TOKENS, draw_style, letters, read_question
from prefladder.runs.judge.judge import Closed, Judge

# A level that the judge can never write, or never recognises, must not be tried for ever.
_ROUNDS = 4

# A feature, a level of it, and a key for the random draws.
_Aim = tuple[Feature, str, tuple[object, ...]]


def read_schema(path: Path | None) -> FeatureSchema:
    schema = read_features(str(path) if path else None)
    if taken := [name for name in schema.names if name in (*COLUMNS, "basis", "text_hash")]:
        raise UserError(f"{path}: a corpus already has a column '{taken[0]}'. Rename that feature.")
    return schema


def starting_items(corpus: Corpus, real: int, seed: int) -> pd.DataFrame:
    """The curated items, and `real` more usable questions of any action type that nobody rejected."""
    items = curated_items(corpus)
    if not real:
        return items
    rejected = [each.id for each in read_curation(corpus).decisions if each.verdict != "accepted"]
    questions = usable_questions(corpus)
    free = questions[~questions["id"].isin([*items["id"], *rejected])]
    if len(free) < real:
        raise UserError(
            f"--real: only {len(free):,} usable questions are left. Ask for fewer, or sample more."
        )
    drawn = shuffled(free, seed, "extend").head(real).assign(selection=automatic(seed))
    return pd.concat([items, drawn], ignore_index=True)


def fill_rare_levels(
    judge: Judge, scheme: Scheme, features: FeatureSchema, items: pd.DataFrame, per_level: int, seed: int
) -> pd.DataFrame:
    """The items with a column per feature, and after them the questions written for rare levels.

    A written question is labelled like any other, by a judge that is not told its aim. It is kept only
    if it gets the level aimed at, and that level is still short.
    """
    items = _labelled(judge, features, items)
    for round_ in range(_ROUNDS):
        aims = [
            (feature, level, (seed, round_, feature.name, level, number))
            for feature in features.features
            for level in feature.levels
            for number in range(per_level - (items[feature.name] == level).sum())
        ]
        if not aims:
            break
        written = _write(judge, scheme, aims, seed)
        written = written[~written["text"].map(letters).isin(items["text"].map(letters))]
        for _, question in _labelled(judge, features, written).iterrows():
            feature, level = question.pop("aimed_at")
            if question[feature] == level and (items[feature] == level).sum() < per_level:
                row = question.to_dict() | {"aimed_at": f"{feature}: {level}", "selection": automatic(seed)}
                items = pd.concat([items, pd.DataFrame([row], dtype="str")], ignore_index=True)
    return items


def level_counts(
    features: FeatureSchema, items: pd.DataFrame, per_level: int
) -> Iterator[tuple[str, str, int, int, int]]:
    """Feature and level; how many questions had it, how many written ones have it, and how many it lacks."""
    for feature in features.features:
        for level in feature.levels:
            sources = items.loc[items[feature.name] == level, "source"].tolist()
            written = sources.count("synthetic")
            yield feature.name, level, len(sources) - written, written, max(per_level - len(sources), 0)


def _labelled(judge: Judge, features: FeatureSchema, questions: pd.DataFrame) -> pd.DataFrame:
    labels = label_features(judge, features, questions["text"].tolist())
    return questions.reset_index(drop=True).join(labels).assign(features_by=judge.name)


def _write(judge: Judge, scheme: Scheme, aims: Sequence[_Aim], seed: int) -> pd.DataFrame:
    styles, prompts = zip(*(_prompt(scheme, *aim) for aim in aims), strict=True)
    replies = judge.write(prompts, MAX_TOKENS, seed=seed, accept=lambda reply: bool(read_question(reply)))
    text = pd.Series([read_question(reply or "") for reply in replies], dtype="str")
    written = pd.DataFrame(
        {
            "id": "synthetic-" + text.map(text_hash),
            "text": text,
            "style": styles,
            "aimed_at": [(feature.name, level) for feature, level, _ in aims],
        }
    )
    written = written[(text != "") & ~text.map(letters).duplicated()]
    return written.assign(category="synthetic", source="synthetic", written_by=judge.name)


def _prompt(scheme: Scheme, feature: Feature, level: str, key: tuple[object, ...]) -> tuple[str, str]:
    """A random theme and style keep a level's questions from being alike in other ways too."""
    name, style = draw_style(scheme, *key)
    (theme,) = pick(scheme.themes, 1, *key)
    definition = Closed(feature.name, feature.question, feature.defined_levels).definition
    return name, fill(scheme.rare.prompt, feature=definition, level=level, theme=theme, style=style)
