"""Writes docs/commands.md from the command line's own help."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from prefladder.cli.main import app

ROOT = typer.main.get_command(app)
PAGE = Path(__file__).parents[1] / "docs" / "commands.md"
# A command that has all the options of one of these panels of --help is said to take the panel.
PANELS = {"Engine": "engine options", "Served models": "options for served models"}
OPENING = """\
# Commands

<!-- Written by `make docs`. Edit the commands' help, not this page. -->

Results go to standard output, and progress to standard error. The exit status is 1 for an incomplete run
and 2 for bad input. Every command takes `--help`, and `--debug` to print the traceback of a failure.
The arguments that several commands take are [explained once](#shared-arguments), at the end."""


def page() -> str:
    commands = dict(_commands(ROOT))
    shown = {
        name: [each for each in command.params if not each.hidden and each.name != "debug"]
        for name, command in commands.items()
    }
    uses = Counter(_entry(each) for parameters in shown.values() for each in parameters)
    shared = {_entry(e): e for parameters in shown.values() for e in parameters if uses[_entry(e)] > 1}
    panels = {
        title: [entry for entry, each in shared.items() if each.rich_help_panel == panel]
        for panel, title in PANELS.items()
    }
    parts = [OPENING]
    for name, command in commands.items():
        arguments = [_name(each) for each in shown[name] if each.param_type_name == "argument"]
        entries = {_entry(each): each for each in shown[name]}
        whole = [title for title, panel in panels.items() if set(panel) <= entries.keys()]
        options = [
            f"`{each.opts[0]}`"
            for entry, each in entries.items()
            if entry in shared and each.param_type_name == "option"
            if PANELS.get(each.rich_help_panel) not in whole
        ]
        taken = ", ".join([*options, *(f"the {title}" for title in whole)])
        summary = _line(command.help.partition("\n\n")[0])
        parts += [f"## {' '.join([name, *arguments])}", summary + f" It takes {taken}." * bool(taken)]
        parts += ["\n".join(entry for entry in entries if entry not in shared)]
    others = [entry for entry, each in shared.items() if each.rich_help_panel not in PANELS]
    parts += ["## Shared arguments", "\n".join(others)]
    for title, panel in panels.items():
        parts += [f"### {title.capitalize()}", "\n".join(panel)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _entry(parameter: Any) -> str:
    default = _default(parameter)
    return f"- `{_name(parameter)}`: {_line(parameter.help)}" + f" Default: {default}." * bool(default)


def _name(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    shown, _ = parameter.get_help_record(typer.Context(ROOT))
    return shown.replace(" range>", ">")


def _default(parameter: Any) -> str:
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.envvar:
        return f"`${parameter.envvar}`"
    return "" if parameter.default is None or parameter.default is False else f"`{parameter.default}`"


def _line(text: str | None) -> str:
    return " ".join((text or "").split())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
