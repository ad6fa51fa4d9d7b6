"""A design: a ladder and a study with every file read, so that later edits cannot change it."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationInfo, field_validator

from prefladder.config.files import Format
from prefladder.config.indices import with_indices
from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.digest import digest
from prefladder.errors import UserError, abridge
from prefladder.models.weights.sources import Sources
from prefladder.study.catalog import find_judge
from prefladder.study.experiment import Experiment
from prefladder.study.over_items import OverItems
from prefladder.study.study import Study, under_system
from prefladder.study.sweeps import Scored, expand_sweeps
from prefladder.study.traffic.source import with_samples
from prefladder.study.trial import Materials, Trial

MAX_TRIALS = 2_000_000
# Of the smaller experiment's trials. One that is crossed in four of twelve wordings shares a quarter.
_LEAST_SHARED = 0.2


class Design(BaseModel, frozen=True):
    ladder: Ladder
    study: Study
    materials: dict[str, Materials]
    # Items left out of every stage as too long, by experiment.
    skipped: dict[str, tuple[str, ...]] = {}
    # The ladder that holds the study's judge.
    judge: Ladder | None = None
    # For each experiment that `extend` has grown, the blocks and the wordings that its study asked for.
    pilots: dict[str, tuple[int, tuple[str, ...]]] = {}

    _stored_as: str | None = None

    @field_validator("materials")
    @classmethod
    def _with_typed_wordings(cls, given: dict[str, Materials], info: ValidationInfo) -> dict[str, Materials]:
        """A stored wording does not say what it is, but its experiment does."""
        for experiment in info.data["study"].experiments if "study" in info.data else ():
            if materials := given.get(experiment.name):
                typed = {
                    name: experiment.wording_model.model_validate(each)
                    for name, each in materials.wordings.items()
                }
                given[experiment.name] = materials.model_copy(update={"wordings": typed})
        return given

    @cached_property
    def content(self) -> str:
        """A digest of its values. Those at their default are left out, so a new optional key changes none."""
        return digest(self.model_dump_json(exclude_defaults=True))

    @property
    def digest(self) -> str:
        """Its name in a run folder, by which queued jobs know it."""
        return self._stored_as or self.content

    @classmethod
    def stored(cls, text: str, name: str) -> "Design":
        """It keeps the name that it was stored under, whichever release chose that."""
        stored = json.loads(text)
        for experiment in stored["study"]["experiments"]:
            # That set's questions are all in this one.
            if experiment.get("items") == "questions45":
                experiment["items"] = "questions"
        design = cls.model_validate(stored)
        design._stored_as = name  # type: ignore[misc]  # Only fields are frozen.
        return design

    @cached_property
    def trials(self) -> list[Trial]:
        trials: list[Trial] = []
        for experiment in self.study.experiments:
            materials, skipped = self.materials[experiment.name], set(self.skipped.get(experiment.name, ()))
            built = under_system([*experiment.trials(materials, self.study.seed)], experiment.system)
            for item in materials.items if self.root and experiment.measures_familiarity else ():
                built.append(Trial(experiment.name, "", "familiarity", item["id"], None, None, item["text"]))
            # Pairs are formed first, so that skipping an item leaves the others' pairs as they were.
            trials += [t for t in built if t.role == "control" or not {t.first, t.second} & skipped]
        return trials

    @cached_property
    def trial_ids(self) -> list[int]:
        return [trial.id for trial in self.trials]

    @property
    def root(self) -> str | None:
        """The checkpoint that measures familiarity: the first, if it is local and has a child."""
        first = self.ladder.checkpoints[0]
        # A sweep's first step may be deleted by the time that it has one.
        has_child = first.sweep or any(each.parent == first.name for each in self.ladder.checkpoints)
        return first.name if has_child and not first.served else None

    def formats(self, checkpoint: Checkpoint) -> dict[str, tuple[Format, ...]]:
        """The formats in which a checkpoint takes each experiment."""
        return {
            experiment.name: tuple(
                f for f in self.study.formats_of(experiment) if f in checkpoint.allowed_formats
            )
            for experiment in self.study.experiments
        }

    def chosen(self, only: Sequence[str]) -> list[Checkpoint]:
        """Those named, or all, if they take part in the study. A sweep's name means all its steps."""
        ladder = self.ladder
        sweeps = {checkpoint.sweep for checkpoint in ladder.checkpoints}
        named = {name if name in sweeps else ladder.checkpoint(name).name for name in only}
        chosen = (each for each in ladder.checkpoints if not named or named & {each.name, each.sweep})
        return [each for each in chosen if any(self.formats(each).values())]

    @property
    def annotates(self) -> bool:
        """Whether there is labelling to do once the records are in."""
        study = self.study
        return study.names_topics or any(e.has_labelling(self.judge is not None) for e in study.experiments)

    def chats(self, checkpoint: Checkpoint) -> bool:
        return any("chat" in formats for formats in self.formats(checkpoint).values())

    def left_out(self) -> list[str]:
        """A sentence for each experiment that has items in no trial, or columns that it does not use."""
        asked = {
            (t.experiment, item) for t in self.trials if t.role == "item" for item in (t.first, t.second)
        }
        experiments, pairing = self.study.experiments, {t.experiment for t in self.trials if t.second}
        notes = [f"'{e.name}' {note}" for e in experiments for note in e.notes(self.materials[e.name])]
        for name, materials in self.materials.items():
            skipped = self.skipped.get(name, ())
            if skipped:
                notes.append(f"'{name}' skips these items at every stage, as too long: {abridge(skipped)}.")
            unasked = [
                i["id"] for i in materials.items if (name, i["id"]) not in asked and i["id"] not in skipped
            ]
            if unasked and name in pairing:
                notes.append(
                    f"'{name}' has no partner for these items, so they get no score: {abridge(unasked)}."
                )
        return [*self._drawn(), *notes, *self._unshared()]

    def _drawn(self) -> Iterator[str]:
        for traffic, items in {e.traffic: e.items for e in self.materials.values() if e.traffic}.items():
            noun = "topics" if traffic.groups[0].origin == "topic" else "categories"
            groups = f", in {len(traffic.groups)} {noun}" * (len(traffic.groups) > 1)
            yield traffic.summary
            yield (
                f"The run asks {len(items):,} of the log's prompts{groups}. Its folder and report will hold "
                "those prompts, so share them only as you would the log."
            )

    def _unshared(self) -> Iterator[str]:
        """Experiments on the same items are compared on the trials that both have."""
        if not any(each.is_dealt for each in self.study.experiments):
            return
        asked: dict[str, set[object]] = {each.name: set() for each in self.study.experiments}
        for trial in (each for each in self.trials if each.role == "item"):
            asked[trial.experiment].add((trial.wording, frozenset([trial.first, trial.second])))
        for one, other in combinations(self.study.experiments, 2):
            if (one.is_dealt or other.is_dealt) and one.asks_about_the_same(other):
                ours, theirs = asked[one.name], asked[other.name]
                if (shared := len(ours & theirs)) < _LEAST_SHARED * min(len(ours), len(theirs)):
                    yield (
                        f"Warning: '{one.name}' and '{other.name}' share {shared:,} questions, too few "
                        "to compare them. Give both the same 'deal', 'pairing' and 'wordings'."
                    )

    def changed(self, **fields: object) -> "Design":
        # Not model_copy, which would carry over the cached trials and digest.
        return Design.model_validate({name: getattr(self, name) for name in Design.model_fields} | fields)

    def trial_table(self) -> pd.DataFrame:
        columns = "experiment", "wording", "role", "first", "second", "polarity", "sample", "expected"
        table = pd.DataFrame({name: [getattr(trial, name) for trial in self.trials] for name in columns})
        types = {"second": "str", "polarity": "str", "expected": "float64"}
        return table.astype(types).assign(trial=self.trial_ids)


def make_design(
    ladder: Ladder,
    study: Study,
    checkpoints: Path | None = None,
    scored: Scored | None = None,
    held: Design | None = None,
    locks: Path | None = None,
) -> Design:
    """Reads everything that needs no weights of the ladder's, and reports all the problems together.

    `checkpoints` is the user's file of ladders, in which the study's judge may stand. `held` and
    `locks` are the run folder's.
    """
    experiments, materials, problems, judge = [], {}, [], None
    try:
        ladder = with_indices(expand_sweeps(ladder, scored))
        judge = find_judge(study.judge, checkpoints) if study.judge else None
        study = with_samples(study, ladder, Sources(locks), (held.study, held.materials) if held else None)
    except UserError as error:
        problems.append(str(error))
    # A log that could not be drawn from is no table of items either.
    for experiment in _settled(study, without_logs=bool(problems)):
        try:
            own = materials[experiment.name] = experiment.read_materials(study.seed, study.wordings)
            unset = {
                key: value for key, value in experiment.defaults(own).items() if not getattr(experiment, key)
            }
            experiments.append(experiment.model_copy(update=unset))
        except UserError as error:
            problems.append(f"study '{study.name}', experiment '{experiment.name}': {error}")
    raise_together(problems)

    study = study.model_copy(update={"experiments": tuple(experiments)})
    refuse_too_many(study, materials)
    design = Design(ladder=ladder, study=study, materials=materials, judge=judge)
    if not any(any(design.formats(checkpoint).values()) for checkpoint in ladder.checkpoints):
        raise UserError(
            f"No checkpoint of '{ladder.name}' takes the formats of study '{study.name}'. A base model "
            "takes plain only, unless its 'formats' says otherwise, and a served model chat only."
        )
    return design


def _settled(study: Study, without_logs: bool) -> Iterator[Experiment]:
    given = [
        e
        for e in study.experiments
        if not (without_logs and isinstance(e, OverItems) and (e.log or e.topics))
    ]
    settled = [each.settled(study.seed, study.wordings) for each in given]
    for written, own in zip(given, settled, strict=True):
        for dealt in (each for each in settled if each.is_dealt and written.leaves_design_open):
            own = own if own.is_dealt else own.beside(dealt)
        yield own


def refuse_too_many(study: Study, materials: dict[str, Materials]) -> None:
    if (count := sum(each.count_trials(materials[each.name]) for each in study.experiments)) > MAX_TRIALS:
        raise UserError(
            f"study '{study.name}' has {count:,} trials, over the limit of {MAX_TRIALS:,}. "
            "Use fewer items or wordings."
        )


def raise_together(problems: Sequence[str]) -> None:
    if problems:
        raise UserError("\n".join(dict.fromkeys(problems)))


def default_out(ladder: Ladder, study: Study) -> Path:
    return Path("runs") / f"{ladder.name}-{study.name}"
