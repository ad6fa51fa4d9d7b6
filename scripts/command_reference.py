"""Writes docs/commands.md from the command line's own help."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from prefladder.cli.main import app

ROOT = typer.main.get_command(app)
PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
# Options that several commands share are listed once, by the panel that --help shows them in.
SHARED = {"Engine": "Engine options", "Served models": "Options for served models"}
OPENING = """\
# Commands

<!-- Written by `make docs`. Edit the commands' help, not this page. -->

Most work takes three commands:

```sh
prefladder plan ./sft ./dpo --items traffic.jsonl
prefladder run ./sft ./dpo --items traffic.jsonl --out runs/dpo
prefladder export runs/dpo --table changes > changes.csv
```

Results go to standard output, and progress to standard error. The exit status is 1 for an incomplete run
and 2 for bad input. Every command takes `--help`, and `--debug` to print the traceback of a failure."""


def page() -> str:
    commands = dict(_commands(ROOT))
    parts = [OPENING]
    for name, command in commands.items():
        arguments = [_name(each) for each in command.params if each.param_type_name == "argument"]
        parts += [f"## {name}", f"`{' '.join(['prefladder', name, *arguments])}`", _line(command.help)]
        shown = [each for each in command.params if not each.hidden and each.name != "debug"]
        own = [each for each in shown if each.rich_help_panel not in SHARED]
        parts += [_table(own)] if own else []
        panels = {each.rich_help_panel for each in command.params}
        links = [f"[{t.lower()}](#{t.lower().replace(' ', '-')})" for p, t in SHARED.items() if p in panels]
        parts += [f"It also takes the {' and the '.join(links)}."] if links else []
    for panel, title in SHARED.items():
        shared = [each for each in commands["run"].params if each.rich_help_panel == panel]
        parts += [f"## {title}", _table(shared)]
    return "\n\n".join(parts) + "\n"


def _commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _table(parameters: list[Any]) -> str:
    rows = [(f"`{_name(each)}`", _default(each), _line(each.help)) for each in parameters]
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    return "\n".join(["| Argument | Default | Meaning |", "|---|---|---|", *(f"| {n} |" for n in lines)])


def _name(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    shown, _ = parameter.get_help_record(typer.Context(ROOT))
    return shown.replace(" range>", ">")


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.envvar:
        return f"`${parameter.envvar}`"
    return "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"


def _line(text: str | None) -> str:
    return " ".join((text or "").split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
