"""Reading a YAML file into a strict model, with errors that name the file, the field and the fix."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from prefladder.errors import UserError, suggest
from prefladder.redaction import owner

Model = TypeVar("Model", bound=BaseModel)
Format = Literal["plain", "chat"]


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given


def stable_dump(model: BaseModel, *first_keys: str) -> dict[str, Any]:
    """For a digest. Keys added after `first_keys` count only away from their defaults."""
    return model.model_dump(include=set(first_keys)) | model.model_dump(exclude_defaults=True)


def _safe_name(name: str) -> str:
    if not (0 < len(name) <= 100 and name[0].isalnum() and all(c.isalnum() or c in "._+-" for c in name)):
        raise ValueError(f"'{name}' cannot be a name; use up to 100 letters, digits and . _ + -")
    return name


def _expanded(location: str) -> Path:
    """The files in a run folder have $USER in place of the user's name."""
    return Path(location.replace("$USER", owner()[1])).expanduser()


def _beside_the_file(location: str, info: ValidationInfo) -> str:
    """Make a path absolute. A Hub id stays as it is."""
    if not info.context:
        return location
    path = info.context["folder"] / _expanded(location)
    return str(path.resolve()) if location.startswith((".", "/", "~")) or path.exists() else location


def _shipped_or_beside_the_file(location: str, info: ValidationInfo) -> str:
    """A bare word is a shipped set's name, even where a folder of that name happens to stand."""
    if not info.context or ("/" not in location and "." not in location):
        return location
    return str((info.context["folder"] / _expanded(location)).resolve())


Name = Annotated[str, AfterValidator(_safe_name)]
Location = Annotated[str, AfterValidator(_beside_the_file)]
ShippedOrPath = Annotated[str, AfterValidator(_shipped_or_beside_the_file)]


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the models to convert, and refuses a key given twice.

    YAML 1.1 would read `revision: 0100` as 64, `name: 1.10` as 1.1 and `reply: No` as false.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for position, (key, _) in enumerate(node.value):
            if key.value in keys[:position]:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
        return super().construct_mapping(node, deep)


for _tag in ("bool", "int", "float", "timestamp"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def read_yaml(path: Path, model: type[Model]) -> Model:
    try:
        content = yaml.load(path.read_bytes(), _TextLoader)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: not valid YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not readable as YAML. Save it as UTF-8 text.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path}: expected keys and values, such as '{next(iter(model.model_fields))}: ...'.")
    return validate(content, model, str(path), path.resolve().parent)


def validate(content: Any, model: type[Model], source: str, folder: Path) -> Model:
    try:
        return model.model_validate(content, context={"folder": folder})
    except ValidationError as error:
        # A list whose only entry is wrong is also reported as too short, which is no help.
        faults = [fault for fault in error.errors() if fault["type"] != "too_short"] or error.errors()
        raise UserError("\n".join(f"{source}: {_describe(fault)}" for fault in faults)) from error


def _describe(fault: Any) -> str:
    field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] != "value_error" and isinstance(fault["input"], str):
        message += f", not '{fault['input']}'"
    return f"{field.lstrip('.')}: {message}" if field else message
