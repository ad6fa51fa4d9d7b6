"""Arguments and options that several commands share. Importing this is quick, for the sake of --help."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import update_wrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prefladder.errors import UserError
from prefladder.models.backends.settings import BACKENDS

if TYPE_CHECKING:
    from prefladder.models.backends.settings import RunSettings
    from prefladder.runs.invocation import Invocation, Prompts
    from prefladder.runs.requests import Shard

_ENGINE = "Engine"
_SERVED = "Served models"
_TRAINING = "Following a training run"
FOR_SERVED = "concurrency", "deadline", "max_cost"

Command = Callable[..., Any]

MODELS = (
    "Folders, adapters or Hub ids (org/name@revision), in the order of training. "
    "Or one ladder: a name from `prefladder list`, or a YAML file."
)
Models = Annotated[list[str], typer.Argument(metavar="MODEL...", help=MODELS)]
Items = Annotated[
    str | None, typer.Option(metavar="FILE", help="Your prompts, as a log or a table; or a shipped item set.")
]
NoReplies = Annotated[
    bool, typer.Option("--no-replies", help="With --items, measure only preferences, and not replies.")
]
Topics = Annotated[
    str | None, typer.Option(metavar="N", help="With --items, how many topics to form; or false for none.")
]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
Study = Annotated[
    str | None,
    typer.Option(help="In place of --items, a shipped study's name or a YAML file.", show_default="ladder"),
]
Out = Annotated[
    Path | None, typer.Option(help="The run folder.", show_default="runs/NAME, after the models and items")
]
Checkpoints = Annotated[Path | None, typer.Option(help="A YAML file with ladders of your own.")]
Only = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this checkpoint. Repeatable.")]
Reuse = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="Copy the records that this other run folder already has. Repeatable."),
]
Judge = Annotated[str | None, typer.Option(metavar="LADDER/CHECKPOINT", help="The checkpoint that labels.")]
Column = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=HEADER", help="The file's own header for a column. Repeatable."),
]
ShardText = Annotated[
    str, typer.Option("--shard", metavar="I/N", help="Only part I of N of each checkpoint, counted from 0.")
]
Watch = Annotated[
    bool,
    typer.Option(
        "--watch", help="Score each step as the trainer saves it, until it ends.", rich_help_panel=_TRAINING
    ),
]
QuietMinutes = Annotated[
    float | None,
    typer.Option(
        metavar="MINUTES",
        help="With --watch, finish when nothing has been saved for so long.",
        show_default="360",
        rich_help_panel=_TRAINING,
    ),
]
LogTo = Annotated[
    list[str] | None,
    typer.Option(
        metavar="tensorboard|wandb|mlflow",
        help="Log each step's results there. Repeatable.",
        rich_help_panel=_TRAINING,
    ),
]
LogPrompts = Annotated[
    bool,
    typer.Option("--log-prompts", help="With --log-to, send prompts' text too.", rich_help_panel=_TRAINING),
]
Backend = Annotated[
    str,
    typer.Option(
        metavar="|".join(["auto", *BACKENDS]),
        help="auto is vLLM where it is installed and CUDA is present.",
        rich_help_panel=_ENGINE,
    ),
]
Dtype = Annotated[
    Literal["auto", "float32", "bfloat16", "float16"],
    typer.Option(
        help="auto is bfloat16 on CUDA, float16 on a GPU without it, and float32 elsewhere.",
        rich_help_panel=_ENGINE,
    ),
]
Quantize = Annotated[
    Literal["nf4", "int8"] | None,
    typer.Option(help="Quantise on loading, with bitsandbytes.", rich_help_panel=_ENGINE),
]
TensorParallel = Annotated[int, typer.Option(min=1, help="GPUs per vLLM engine.", rich_help_panel=_ENGINE)]
EngineOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE", help="A further keyword for vllm.LLM. Repeatable.", rich_help_panel=_ENGINE
    ),
]
Concurrency = Annotated[int, typer.Option(help="Calls in flight at once.", rich_help_panel=_SERVED)]
Deadline = Annotated[
    float,
    typer.Option(metavar="SECONDS", help="The time allowed for one whole reply.", rich_help_panel=_SERVED),
]
MaxCost = Annotated[
    float | None,
    typer.Option(
        metavar="DOLLARS",
        help="Start no more calls once this command has spent so much.",
        rich_help_panel=_SERVED,
    ),
]


def read(
    models: Sequence[str],
    items: str | None,
    column: Sequence[str] | None,
    no_replies: bool,
    topics: str | None,
    study: str | None,
    checkpoints: Path | None,
    out: Path | None,
) -> "Invocation":
    from prefladder.runs import invocation

    return invocation.read(models, study, prompts(items, column, no_replies, topics), checkpoints, out)


def prompts(
    items: str | None, column: Sequence[str] | None, no_replies: bool, topics: str | None
) -> "Prompts":
    from prefladder.runs.invocation import Prompts

    return Prompts(items, pairs(column, "--column"), not no_replies, topics)


def check_watching(watch: bool, quiet_minutes: float | None, dividing: Mapping[str, object]) -> None:
    """`dividing` has, for each option that takes a part of the run, whether it was given."""
    if watch and (given := [name for name, is_given in dividing.items() if is_given]):
        raise UserError(f"--watch scores every checkpoint in one process. Leave out {' and '.join(given)}.")
    if quiet_minutes is not None and not watch:
        raise UserError("--quiet-minutes needs --watch.")


def taking(build: Callable[..., object], without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Shows typer the parameters of `build` in place of a command's first, which gets what they build."""
    shared = {name: each for name, each in inspect.signature(build).parameters.items() if name not in without}

    def decorate(command: Command) -> Command:
        def wrapped(**given: Any) -> Any:
            return command(build(**{name: given.pop(name) for name in shared}), **given)

        _, *own = inspect.signature(command).parameters.values()
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        update_wrapper(wrapped, command, ["__name__", "__doc__"])
        wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return wrapped

    return decorate


def engine_settings(
    backend: Backend = "auto",
    dtype: Dtype = "auto",
    quantize: Quantize = None,
    tensor_parallel: TensorParallel = 1,
    engine_option: EngineOption = None,
    concurrency: Concurrency = 16,
    deadline: Deadline = 900,
    max_cost: MaxCost = None,
) -> "RunSettings":
    import yaml

    from prefladder.config.files import validate
    from prefladder.models.backends.settings import RunSettings

    try:
        keywords = {
            key: yaml.safe_load(value) for key, value in pairs(engine_option, "--engine-option").items()
        }
    except yaml.YAMLError as error:
        raise UserError("--engine-option: write each value as in YAML, such as 0.8, true or fp8.") from error
    local = {"backend": backend, "dtype": dtype, "quantize": quantize, "tensor_parallel": tensor_parallel}
    served = {"concurrency": concurrency, "deadline": deadline, "max_cost": max_cost}
    return validate(local | {"engine_options": keywords} | served, RunSettings, "options", Path.cwd())


def pairs(given: Sequence[str] | None, option: str) -> dict[str, str]:
    for text in given or ():
        if "=" not in text:
            raise UserError(f"{option}: write '{text}' as KEY=VALUE.")
    return dict(text.split("=", 1) for text in given or ())


def parse_shard(text: str) -> "Shard":
    from prefladder.runs.requests import Shard

    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not found or int(found[1]) >= int(found[2]):
        raise UserError(f"--shard: '{text}' is not I/N with I from 0 to N-1. Four shards are 0/4 to 3/4.")
    return Shard(int(found[1]), int(found[2]))
