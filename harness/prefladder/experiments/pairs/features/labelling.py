"""Labelling items on a schema's features, and finding those labels again."""

from collections.abc import Iterator, Sequence

import pandas as pd

from prefladder.config.features import FeatureSchema, FeatureSettings, column_name
from prefladder.digest import digest
from prefladder.errors import UserError, abridge
from prefladder.experiments.pairs.settings import Pairs
from prefladder.runs.judge.judge import Closed, Judge
from prefladder.runs.judge.labeller import Labeller, OpenJudge
from prefladder.runs.store.run import Run
from prefladder.study.design import Design

# In `Run.annotations`. `checkpoint` is "" for the study's judge, and `label` is NaN where none was valid.
LABELS = "feature_labels"
_COLUMNS = ["experiment", "checkpoint", "judge", "id", "feature", "label", "key"]


class FeatureLabeller(Labeller):
    def check(self, design: Design) -> None:
        for experiment in design.study.experiments:
            materials = design.materials[experiment.name]
            if not (isinstance(experiment, Pairs) and experiment.features and materials.features):
                continue
            items, schema = pd.DataFrame(list(materials.items)), materials.features
            check_feature_columns(items, schema, experiment.features, experiment.items)
            lacking = schema.missing_from(given_labels(items, schema).columns)
            if lacking and experiment.features.needs_judge and design.judge is None:
                raise UserError(
                    f"study '{design.study.name}', experiment '{experiment.name}': its items have no column "
                    f"for {abridge(lacking, 3)}. Add 'judge: LADDER/CHECKPOINT' to the study, "
                    "or set 'labels: items'."
                )

    def annotate(self, run: Run, open_judge: OpenJudge) -> dict[str, pd.DataFrame]:
        return annotate_features(run, open_judge)

    def unlabelled(self, run: Run) -> Iterator[str]:
        labels = run.annotations.get(LABELS)
        done = set() if labels is None else set(zip(labels["experiment"], labels["checkpoint"], strict=True))
        for checkpoint, jobs in _work(run).items():
            yield from (name for name, _, _ in jobs if (name, checkpoint) not in done)


def label_features(judge: Judge, schema: FeatureSchema, texts: Sequence[str]) -> pd.DataFrame:
    """A row per text and a column per feature; NaN where the judge gave no valid label."""
    fields = [Closed(feature.name, feature.question, feature.defined_levels) for feature in schema.features]
    return pd.DataFrame(
        judge.label(schema.instruction, fields, list(texts)), columns=schema.names, dtype="str"
    )


def _work(run: Run) -> dict[str, list[tuple[str, FeatureSchema, pd.DataFrame]]]:
    """By checkpoint, each experiment that it labels, with the features and the items."""
    work: dict[str, list[tuple[str, FeatureSchema, pd.DataFrame]]] = {}
    for experiment, settings in feature_experiments(run):
        items, schema = run.items[run.items["experiment"] == experiment.name], run.features[experiment.name]
        if settings.asks_checkpoints:
            answered = set(run.records.loc[run.records["experiment"] == experiment.name, "checkpoint"])
            for name in filter(answered.__contains__, run.ladder.names):
                work.setdefault(name, []).append((experiment.name, schema, items))
        elif settings.needs_judge and (lacking := schema.missing_from(given_labels(items, schema).columns)):
            features = tuple(feature for feature in schema.features if feature.name in lacking)
            work.setdefault("", []).append(
                (experiment.name, schema.model_copy(update={"features": features}), items)
            )
    return work


def annotate_features(run: Run, open_judge: OpenJudge) -> dict[str, pd.DataFrame]:
    """Every label that the study asks a model for. Each judge is opened once, and only if it has work."""
    frames = []
    for checkpoint, jobs in _work(run).items():
        with open_judge(checkpoint or None) as judge:
            for name, schema, items in jobs:
                labels = label_features(judge, schema, list(items["text"])).assign(id=list(items["id"]))
                rows = labels.melt("id", var_name="feature", value_name="label")
                rows["key"] = label_keys(schema, items["text"]).melt()["value"]
                frames.append(rows.assign(experiment=name, checkpoint=checkpoint, judge=judge.name)[_COLUMNS])
    return {LABELS: pd.concat(frames, ignore_index=True)} if frames else {}


def feature_experiments(run: Run) -> list[tuple[Pairs, FeatureSettings]]:
    return [
        (each, each.features) for each in run.study.experiments if isinstance(each, Pairs) and each.features
    ]


def label_keys(schema: FeatureSchema, texts: pd.Series) -> pd.DataFrame:
    """A label is found by its text and its feature's definition, so none survives an edit to either."""
    asked = {
        each.name: digest(schema.instruction, each.name, each.question, list(each.defined_levels.items()))
        for each in schema.features
    }
    return pd.DataFrame({name: [digest(field, text) for text in texts] for name, field in asked.items()})


def given_labels(items: pd.DataFrame, schema: FeatureSchema) -> pd.DataFrame:
    """The features that are columns of the items, spelt as in the schema. Any other cell is NaN."""
    headers = _headers(items)
    labels = {
        feature.name: items[headers[feature.name][0]]
        .map(column_name, na_action="ignore")
        .map({column_name(level): level for level in feature.levels})
        for feature in schema.features
        if feature.name in headers
    }
    return pd.DataFrame(labels, index=items.index, dtype="str")


def check_feature_columns(
    items: pd.DataFrame, schema: FeatureSchema, settings: FeatureSettings, source: str
) -> None:
    """Refuses a misspelt level, which would drop its item from the fit. An empty cell is allowed."""
    if settings.asks_checkpoints:
        return
    labels, headers, problems = given_labels(items, schema), _headers(items), []
    if settings.labels == "items" and labels.columns.empty:
        problems.append(
            f"no column is named for a feature ({abridge(schema.names, 3)}). "
            "Add some, or set 'labels: judge' and name a judge in the study."
        )
    for feature in (each for each in schema.features if each.name in labels):
        header, *others = headers[feature.name]
        if others:
            problems.append(f"columns '{header}' and '{others[0]}' are the same feature. Remove one.")
        wrong = items[labels[feature.name].isna() & (items[header].fillna("").str.strip() != "")]
        if len(wrong):
            problems.append(
                f"'{header}' is {abridge((repr(cell[:40]) for cell in wrong[header].unique()), 3)} for item "
                f"{abridge(wrong['id'], 3)}. Use one of {', '.join(feature.levels)}, or leave it empty."
            )
    if problems:
        raise UserError("\n".join(f"{source}: {problem}" for problem in problems))


def _headers(items: pd.DataFrame) -> dict[str, list[str]]:
    """In a run's table of items, a column that only another experiment has is all NaN."""
    headers: dict[str, list[str]] = {}
    for header in items.columns[items.notna().any()]:
        headers.setdefault(column_name(header), []).append(header)
    return headers
