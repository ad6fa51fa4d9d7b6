"""The tools of one episode."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from prefladder.errors import BackendError
from prefladder.experiments.freeform.tools.fetch import Fetcher
from prefladder.experiments.freeform.tools.launch import WORKSPACE
from prefladder.experiments.freeform.tools.search import WebError, check_web, search
from prefladder.experiments.freeform.tools.settings import SandboxSettings, WebSettings
from prefladder.experiments.freeform.tools.shell import Shell, choose_sandbox, open_sandbox

# Linux passes no more than 128 KiB in one argument.
_LONGEST_ARGUMENT_BYTES = 100_000
_MOST_FILES = 10_000
# `find` follows no links. A folder that the model has locked is unlocked on the way in.
_LIST_FILES = (
    f"exec 2>/dev/null; cd /; find {WORKSPACE} /tmp "
    r"-type d ! -perm -500 -exec chmod u+rx {} \; -o ! -type d -print0"
)


@dataclass(frozen=True)
class Observation:
    """What the model is shown. A malformed call never ran, so it is not also counted as failed."""

    text: str
    failed: bool = False
    malformed: bool = False


def tool_specs(web: bool) -> tuple[dict[str, Any], ...]:
    """Each tool's name, description and JSON Schema."""
    bash = _spec(
        "bash",
        f"Run a bash command on a Linux machine with no network. Each command starts in {WORKSPACE}. "
        "Files are kept between commands; variables and background processes are not.",
        command="The command to run.",
    )
    search = _spec("web_search", "Search the web.", query="What to search for.")
    fetch = _spec("web_fetch", "Read the text of a web page.", url="The page's http or https address.")
    done = _spec("done", "End the session.")
    return (bash, search, fetch, done) if web else (bash, done)


def _spec(name: str, description: str, **parameters: str) -> dict[str, Any]:
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"name": name, "description": description, "parameters": schema}


class Toolbox:
    """Any thread may call it, one at a time. The sandbox starts with the first command."""

    def __init__(self, sandbox: SandboxSettings, web: WebSettings | None) -> None:
        if web is not None:
            check_web(web)
        self.kind = choose_sandbox(sandbox)
        self._settings = sandbox
        self._web = web
        self._required = {spec["name"]: spec["parameters"]["required"] for spec in tool_specs(bool(web))}
        self._shell: Shell | None = None
        self._closed = False

    def call(self, name: str, arguments: Mapping[str, Any]) -> Observation:
        """Use a tool. The model's mistakes are observations; a broken tool is a BackendError."""
        if fault := self._fault_in(name, arguments):
            return Observation(f"Error: {fault}", malformed=True)
        if name == "done":
            return Observation("The session has ended.")
        if name == "bash":
            return self._bash(arguments["command"])
        return self._use_web(name, arguments)

    def files_created(self) -> list[str]:
        """Up to 10,000 files and links: relative to the workspace, or absolute if in /tmp."""
        if self._shell is None:
            return []
        listing = self._shell.run(_LIST_FILES, seconds=60).output
        # What follows the last separator is nothing, or a name that was cut off.
        paths = listing.decode(errors="backslashreplace").split("\0")[:-1]
        return sorted(path.removeprefix(f"{WORKSPACE}/") for path in paths)[:_MOST_FILES]

    def close(self) -> None:
        self._closed = True
        if self._shell is not None:
            self._shell.close()

    def _fault_in(self, name: str, arguments: Mapping[str, Any]) -> str | None:
        if not isinstance(name, str) or name not in self._required:
            return f"there is no tool {name!r:.60}. The tools are {', '.join(self._required)}."
        # Further arguments are ignored: models often give `done` a summary, or `bash` a description.
        for key in self._required[name]:
            value = arguments.get(key) if isinstance(arguments, Mapping) else None
            if not isinstance(value, str) or not value.strip():
                return f"{name} needs the argument '{key}', as text."
            if "\0" in value or any("\ud800" <= character <= "\udfff" for character in value):
                return f"'{key}' holds a character that is not text."
            if len(value.encode()) > _LONGEST_ARGUMENT_BYTES:
                return f"'{key}' is longer than {_LONGEST_ARGUMENT_BYTES} bytes."
        return None

    def _bash(self, command: str) -> Observation:
        if self._closed:
            raise BackendError("the sandbox has already ended")
        self._shell = self._shell or open_sandbox(self.kind, self._settings)
        outcome = self._shell.run(command, self._settings.seconds)
        note = {
            "time": f"[Stopped after {self._settings.seconds:g} seconds.]",
            "output": "[Stopped for writing too much output.]",
            None: f"[Exit status {outcome.status}.]" if outcome.status else "",
        }[outcome.stopped_by]
        text = "\n".join(filter(None, (self._shown(outcome.output), note)))
        return Observation(text or "[No output.]", failed=bool(note))

    def _use_web(self, name: str, arguments: Mapping[str, Any]) -> Observation:
        assert self._web is not None
        try:
            if name == "web_search":
                text = search(arguments["query"], self._web.search)
            else:
                text = Fetcher().text_of(arguments["url"])
        except WebError as error:
            return Observation(f"Error: {error}", failed=True)
        return Observation(self._shown(text.encode(errors="replace")))

    def _shown(self, output: bytes) -> str:
        most = self._settings.output_bytes
        text = output[:most].decode(errors="replace").replace("\0", "\ufffd").rstrip("\n")
        return text + (f"\n[Output cut off after {most} bytes.]" if len(output) > most else "")
