"""What a command or `prefladder.run` was given, as a design: models or a ladder, and items or a study."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from prefladder.atomic import write_text
from prefladder.config.files import Strict, validate
from prefladder.config.ladders import Ladder
from prefladder.digest import digest
from prefladder.errors import UserError, abridge, suggest
from prefladder.models.weights.sources import Sources
from prefladder.progress import notice
from prefladder.redaction import stored_path, with_paths
from prefladder.runs import workflow
from prefladder.runs.freezing import claim
from prefladder.runs.store.folder import RunFolder
from prefladder.runs.store.records import Damaged
from prefladder.study import catalog
from prefladder.study.design import Design, default_out, raise_together
from prefladder.study.formats import formats_for
from prefladder.study.items import item_sets
from prefladder.study.model_list import STEPS, ladder_of
from prefladder.study.model_names import ladder_name, name_models, safe_name
from prefladder.study.study import Study
from prefladder.study.sweeps import Admits

NameOrKeys = str | Path | Mapping[str, Any]

_HEADER = "# Written by prefladder ({}). Once you edit this file, it is left alone.\n"


@dataclass(frozen=True)
class Prompts:
    """`--items`, and the options that go with it."""

    items: str | Path | pd.DataFrame | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    replies: bool = True
    topics: int | str | None = None

    @property
    def is_shipped(self) -> bool:
        return isinstance(self.items, str) and self.items in item_sets()

    @property
    def name(self) -> str:
        return safe_name(Path(self.items).stem) if isinstance(self.items, str | Path) else "items"

    def problems(self, has_study: bool) -> Iterator[str]:
        if self.items is None:
            if self.columns or not self.replies or self.topics is not None:
                yield "--column, --no-replies and --topics need --items. A study has its own keys for these."
        elif has_study:
            yield (
                "--items makes a study, so it cannot go with --study. Leave out --study; or name the file "
                "in that study's 'items', and leave out --items."
            )
        elif self.is_shipped:
            if self.columns:
                yield f"--column is for a file of your own, and '{self.items}' is a shipped set."
        elif not isinstance(self.items, pd.DataFrame) and not Path(self.items).expanduser().exists():
            known = [*item_sets(), *(str(each) for each in Path(self.items).parent.glob("*.*"))]
            yield f"--items: there is no file or item set {self.items}. {suggest(str(self.items), known)}"

    def study(self, ladder: Ladder) -> dict[str, Any]:
        shared: dict[str, Any] = {"items": self.items}
        if not self.is_shipped:
            items = Path(self.items) if isinstance(self.items, str) else self.items
            shared = {"items": catalog.as_in_a_file(items), "log": True}
        shared |= {"columns": dict(self.columns)} if self.columns else {}
        shared |= {} if self.topics is None else {"topics": self.topics}
        experiments = [{"name": "preferences", "kind": "pairs", **shared}]
        experiments += [{"name": "replies", "kind": "replies", **shared}] if self.replies else []
        return {"name": self.name, "formats": formats_for(ladder), "experiments": experiments}


@dataclass(frozen=True)
class Invocation:
    design: Design
    out: Path
    # With its sweeps as they were given.
    ladder: Ladder
    # The content of ladder.yaml and study.yaml, where the user gave no such files.
    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # A trainer's folder that is not in the ladder, since it has no step yet.
    awaited: Path | None = None

    @property
    def trainers(self) -> dict[Path, str]:
        """Each folder in which steps may be saved, with the pattern of their names."""
        sweeps = {Path(e.adapter or e.model or ""): e.steps for e in self.ladder.checkpoints if e.steps}
        sweeps |= {self.awaited: STEPS} if self.awaited else {}
        return {folder: steps for folder, steps in sweeps.items() if folder.is_absolute()}

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Claims the folder, and saves the files unless the input turns out to be bad."""
        with claim(self.design, self.out):
            try:
                yield
            except BaseException as error:
                if not isinstance(error, UserError) and (self.out / "run.json").exists():
                    with suppress(OSError):
                        self.save()
                raise
            self.save()

    def save(self) -> None:
        for name, content in self.files.items():
            path, text = (
                self.out / name,
                yaml.safe_dump(content, sort_keys=False, allow_unicode=True, default_flow_style=None),
            )
            header, _, held = (
                path.read_text("utf-8", "replace").partition("\n") if path.exists() else ("",) * 3
            )
            if held == text:
                continue
            if path.exists() and f"{header}\n" != _HEADER.format(digest(held)[:8]):
                notice(
                    f"{path} has your edits, which are kept. They apply only if a command names that file."
                )
            else:
                write_text(path, _HEADER.format(digest(text)[:8]) + text)


def read(
    ladder: NameOrKeys | Sequence[str | Path],
    study: NameOrKeys | None,
    prompts: Prompts,
    checkpoints: Path | None,
    out: Path | None,
    admits: Admits | None = None,
) -> Invocation:
    """`admits` is for a run whose training goes on."""
    problems, reasons = [*prompts.problems(has_study=study is not None)], list[str]()
    study = "ladder" if study is None else study
    given: list[Any] = [ladder] if isinstance(ladder, str | Path | Mapping) else [*ladder]
    if not given:
        raise UserError("Give a ladder, or the models to compare.")
    named, has_models = given[0], len(given) > 1 or catalog.names_a_model(given[0], checkpoints)
    if not has_models and prompts.items is None:
        raise_together(problems)
        design = workflow.read_design(named, study, checkpoints, out, admits)
        return Invocation(
            design, out or default_out(design.ladder, design.study), _ladder(named, checkpoints)
        )

    study = catalog.as_in_a_file(study) if isinstance(study, Mapping) else study
    written = None if prompts.items is not None else _study(study)
    try:
        if has_models:
            models = name_models(given)
            out = out or Path("runs", f"{ladder_name(models)}-{written.name if written else prompts.name}")
            named, reasons = ladder_of(models, Sources(RunFolder(out).locks), _held_ladder(out), admits)
        found = _ladder(named, checkpoints)
    except UserError as error:
        problems.append(str(error))
    raise_together(problems)
    if written is None:
        written = _study(study := prompts.study(found))
        notice(_format_line(written, found, reasons))
    elif reasons:
        notice(f"Format: as the study says. Kept out of chat: {'; '.join(reasons)}.")
    out = out or default_out(found, written)
    design = workflow.read_design(named, study, checkpoints, out, admits)

    def keys(model: Strict) -> dict[str, Any]:
        dumped = model.model_dump(mode="json", exclude_unset=True)
        return with_paths(dumped, partial(stored_path, run=out))

    is_panel = len(found.checkpoints) > 1 and not any(each.parent for each in found.checkpoints)
    ladders = {"panels" if is_panel else "ladders": {found.name: keys(found)}}
    files = {"ladder.yaml": (named, ladders), "study.yaml": (study, keys(written))}
    saved = {name: own for name, (source, own) in files.items() if not _is(source, out / name)}
    is_awaited = has_models and models[-1].name not in found.names
    return Invocation(design, out, found, saved, Path(models[-1].location) if is_awaited else None)


def _ladder(given: NameOrKeys, checkpoints: Path | None) -> Ladder:
    if isinstance(given, Mapping):
        return catalog.given_ladder(catalog.as_in_a_file(given))
    return catalog.find_ladder(given, checkpoints)


def _study(given: NameOrKeys) -> Study:
    if isinstance(given, Mapping):
        return validate({"name": "study", **given}, Study, "study", Path.cwd())
    return catalog.find_study(given)


def _is(given: NameOrKeys, path: Path) -> bool:
    return not isinstance(given, Mapping) and Path(given).resolve() == path.resolve()


def _held_ladder(out: Path) -> Ladder | None:
    folder = RunFolder(out)
    with suppress(Damaged):
        return folder.design().ladder if folder.manifest() else None
    return None


def _format_line(study: Study, ladder: Ladder, reasons: Sequence[str]) -> str:
    if "plain" not in study.formats:
        return "Format: chat, because every checkpoint is a chat model."
    plain = [each.name for each in ladder.checkpoints if "chat" not in each.allowed_formats]
    why = "; ".join(reasons) or f"the ladder keeps {abridge(plain)} out of chat"
    also = " The chat models are also compared in chat." if "chat" in study.formats else ""
    return f"Format: plain, because {why}.{also}"
