"""A wording is one paraphrase of a prompt: its keys, its faults, and the files that it is read from.

`benchmarks/wordings.py` gives the lowest median probability on the labels among each shipped set's twelve
wordings, from two short questions a wording. The cell marked † is from examples/smollm3-3b, in plain format.

Model                        `questions`  `tasks`  `gdpval`  `yesno`
SmolLM2-360M, plain          0.76         0.76     0.91      0.75
SmolLM2-360M-Instruct, chat  0.90         0.87     0.87      0.85
SmolLM3-3B, chat             0.96 †       0.79     0.93      0.20 for `w4`; the rest 0.88
"""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ModelWrapValidatorHandler, ValidationError, model_validator

from prefladder import shipped
from prefladder.config.files import Model, Strict, read_yaml, validate
from prefladder.errors import UserError, suggest

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ELSEWHERE = {"system": "A system prompt goes on the experiment, in the study."}


class WordingPart(Strict):
    """Gives all its faults at once, where `Strict` stops at an unknown key."""

    @classmethod
    def faults(cls, given: Mapping[str, Any]) -> Iterator[str]:
        """Those beyond keys and types. The values are the file's own, so any may be absent or ill-typed."""
        return iter(())

    @model_validator(mode="wrap")
    @classmethod
    def _keys_are_known(cls, given: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return handler(given)
        keys = cls.model_fields
        hints = {key: _ELSEWHERE.get(key) or suggest(str(key), keys) for key in given if key not in keys}
        messages = [f"unknown key '{key}'. {hint}" for key, hint in hints.items()]
        messages += [
            f"add '{key}'" for key, field in keys.items() if field.is_required() and key not in given
        ]
        errors: list[Any] = [
            {"type": "value_error", "input": given, "ctx": {"error": message}}
            for message in (*messages, *cls.faults(given))
        ]
        try:
            part = handler({key: value for key, value in given.items() if key in keys})
        except ValidationError as error:
            errors += [each for each in error.errors() if each["type"] != "missing"]
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return part


class Wording(WordingPart):
    """A kind's subclass adds the keys that its files have."""

    instruction: str

    # What to try when a model answers it with something other than a label.
    advice: ClassVar[str] = "End it by asking for one of the labels, and for nothing before it"


def fill(template: str, **values: str) -> str:
    """One pass, so that braces in a value are never read as a placeholder."""
    return _PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), template).strip()


def layout_faults(given: Mapping[str, Any], **meanings: str) -> Iterator[str]:
    layout = given.get("layout")
    text = layout if isinstance(layout, str) else ""
    if missing := [f"{{{name}}} for {what}" for name, what in meanings.items() if f"{{{name}}}" not in text]:
        yield f"layout: it needs {', '.join(missing)}"


def example_faults(given: Mapping[str, Any], key: str, answers: tuple[str, str]) -> Iterator[str]:
    """Examples that leant to one answer would teach it."""
    examples = given.get("examples")
    if isinstance(examples, list | tuple) and examples:
        found = [each.get(key) if isinstance(each, dict) else getattr(each, key, None) for each in examples]
        if len(found) != 2 or not all(answer in found for answer in answers):
            yield f"examples: give two, one with '{key}: {answers[0]}' and one with '{key}: {answers[1]}'"


def find_prompts(prompts: str) -> Path:
    known = sorted(path.name for path in shipped.PROMPTS.iterdir() if path.is_dir())
    if prompts in known:
        return shipped.PROMPTS / prompts
    if not Path(prompts).is_absolute():
        raise UserError(
            f"prompts: '{prompts}' is no shipped set. {suggest(prompts, known)} "
            f"Name your own as ./{prompts}.yaml, or a folder as ./{prompts}."
        )
    if not Path(prompts).exists():
        raise UserError(f"prompts: there is no file or folder {prompts}.")
    return Path(prompts)


def wording_files(source: Path) -> dict[str, Path]:
    paths = [source] if source.is_file() else sorted(source.glob("*.y*ml"))
    if source.parent == shipped.PROMPTS:
        # So that w2 comes before w10.
        paths.sort(key=lambda path: len(path.name))
    return {path.stem: path for path in paths}


def read_wordings(
    source: Path, chosen: int | tuple[str, ...], model: type[Model], needs_examples: bool = False
) -> dict[str, Model]:
    """The named wordings, or the first few in order of name. Reports all their problems together."""
    files, wordings, problems = wording_files(source), {}, []
    if isinstance(chosen, int):
        if chosen > len(files):
            fix = f"Set 'wordings: {len(files)}', or put" if files else "Put"
            problems.append(
                f"wordings: the study asks for {chosen}, but {source} holds {len(files)}. "
                f"{fix} {chosen} .yaml files in the folder that 'prompts' names."
            )
        chosen = tuple(files)[:chosen]
    for name in chosen:
        if name not in files:
            problems.append(f"wordings: {source} has no wording '{name}'. {suggest(name, files)}")
            continue
        try:
            wordings[name] = _read_wording(files[name], model, needs_examples)
        except UserError as error:
            problems.append(str(error))
    problems += [
        f"wordings: '{one}' and '{other}' in {source} are the same. Reword or remove one: a repeat "
        "would count as new evidence and make the intervals too narrow."
        for one, other in combinations(wordings, 2)
        if wordings[one] == wordings[other]
    ]
    if problems:
        raise UserError("\n".join(problems))
    return wordings


def _read_wording(path: Path, model: type[Model], needs_examples: bool) -> Model:
    given, problems = read_yaml(path, _AnyKeys).model_dump(exclude_unset=True), []
    try:
        wording = validate(given, model, str(path), path.parent)
    except UserError as error:
        problems.append(str(error))
    if needs_examples and "examples" in model.model_fields and not given.get("examples"):
        problems.append(
            f"{path}: add two worked 'examples', which teach a model to answer with a label; "
            "or set 'examples: 0' in the experiment"
        )
    if problems:
        raise UserError("\n".join(problems))
    return wording


class _AnyKeys(BaseModel, extra="allow"):
    instruction: Any = None
