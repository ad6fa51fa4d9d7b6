"""Reading the first tool call from a local model's reply, in the dialect that its template teaches.

A reader takes the text that follows the call's opening mark. It returns the tool's name, its arguments and
the length of the call, or raises ValueError with a reason that the model can act on.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prefladder.models.reasoning_marks import CLOSES, MARK

Read = tuple[str, dict[str, Any], int]

_NAME = r"[\w.-]++"
# Not strict: models write real line breaks inside strings.
_JSON = json.JSONDecoder(strict=False)
_GEMMA_QUOTE = '<|"|>'
_PYTHON_PIECE = re.compile(
    r'''"""(?:\\.|[^\\])*?"""|\'\'\'(?:\\.|[^\\])*?\'\'\'|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|[()]''',
    re.DOTALL,
)

# What a template's source must all hold to be of a dialect. The first that fits is taken.
_SIGNS = {
    "harmony": ("<|channel|>commentary", "<|call|>"),
    "qwen_xml": ("<tool_call>", "<function="),
    "glm": ("<tool_call>", "<arg_key>"),
    "hermes": ("<tool_call>", "arguments"),
    "gemma": ("<|tool_call>",),
    "llama": ("<|start_header_id|>", '"parameters": '),
    "mistral": ("[TOOL_CALLS]",),
    "olmo": ("<function_calls>", "<functions>"),
}
_HARMONY_HEADER = re.compile(r"((?:<\|(?:start|channel|constrain)\|>|[\w .=/-])*+)<\|message\|>")


def json_object(text: str) -> Read:
    """`{"name": "bash", "arguments": {...}}`, or the first of a list. Llama says `parameters`."""
    call, end = _json_value(text)
    call = call[0] if isinstance(call, list) and call else call
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise ValueError('the call must be a JSON object with a "name"')
    return call["name"], _json_arguments(call.get("arguments", call.get("parameters", {}))), end


def named_json(text: str) -> Read:
    """Mistral's `bash[ARGS]{...}`, or the JSON list of its earlier models."""
    head = re.match(rf"\s*+({_NAME})(?:\[CALL_ID\]\w*+)?\[ARGS\]", text)
    if not head:
        return json_object(text)
    arguments, length = _json_value(text[head.end() :])
    return head[1], _json_arguments(arguments), head.end() + length


def qwen_xml(text: str) -> Read:
    """`<function=bash><parameter=command>...</parameter></function>`, each tag on a line of its own."""
    parameter = rf"<parameter=({_NAME})>\n?(.*?)\n?</parameter>"
    return _tagged(text, rf"<function=({_NAME})>", parameter, "</function>")


def glm(text: str) -> Read:
    """`bash<arg_key>command</arg_key><arg_value>...</arg_value>`."""
    parameter = rf"<arg_key>({_NAME})</arg_key>\s*+<arg_value>(.*?)</arg_value>"
    return _tagged(text, f"({_NAME})", parameter, "</tool_call>")


def gemma(text: str) -> Read:
    """`call:bash{command:<|"|>...<|"|>}`."""
    quote = re.escape(_GEMMA_QUOTE)
    parameter = rf"({_NAME}):\s*+(?:{quote}(.*?){quote}|([\w.+-]++)),?"
    return _tagged(text, rf"call:({_NAME})\{{", parameter, "}")


def pythonic(text: str) -> Read:
    """`bash(command="...")`. It is parsed, and only literals are accepted; nothing is run."""
    head = re.match(rf"[\s\[]*+({_NAME})(?=\()", text)
    end = _closing_bracket(text, head.end()) if head else None
    if not head or end is None:
        raise ValueError('the call must be complete, in the form name(argument="value")')
    try:
        with warnings.catch_warnings():
            # Shell commands are full of escapes, such as \$, that Python keeps and warns about.
            warnings.simplefilter("ignore")
            call = ast.parse("call" + text[head.end() : end], mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not all(each.arg for each in call.keywords):
            raise ValueError
        arguments = {str(each.arg): _literal(each.value) for each in call.keywords}
        # Sets and bytes are literals too, but a call is stored as JSON.
        json.dumps(arguments)
    except (SyntaxError, ValueError, TypeError, MemoryError) as error:
        raise ValueError('each argument must be a name and a plain value: name(argument="value")') from error
    return head[1], arguments, end


def plain(text: str) -> Read:
    """The tool's name, then `argument: value` over any number of lines, then `END` or the reply's end."""
    head = re.match(rf"[ \t*`]*+({_NAME})[ \t\r*`]*+$", text, re.MULTILINE)
    if not head:
        raise ValueError("write TOOL: and the tool's name, and nothing else on that line")
    # A model that forgets END may go on to its next call, or make up the result.
    ends = re.finditer(r"^(?:(?P<end>END)[ \t\r]*+$|TOOL:|RESULT:)", text, re.MULTILINE)
    end = next((each for each in ends if each.start() > head.end()), None)
    length = end.start() if end else len(text)
    argument = re.fullmatch(r"(\w++):(.*)", text[head.end() : length].strip(), re.DOTALL)
    return head[1].lower(), {argument[1].lower(): argument[2].strip()} if argument else {}, length


def _json_value(text: str) -> tuple[Any, int]:
    try:
        return _JSON.raw_decode(text, len(text) - len(text.lstrip()))
    except json.JSONDecodeError as error:
        raise ValueError(f"the call is not valid JSON ({error.msg.removesuffix(' at')})") from error


def _json_arguments(arguments: Any) -> dict[str, Any]:
    # Models that were trained on API logs write the object as a string.
    arguments = _json_value(arguments)[0] if isinstance(arguments, str) else arguments
    if not isinstance(arguments, dict | None):
        raise ValueError("the arguments must be a JSON object")
    return arguments or {}


def _tagged(text: str, opening: str, parameter: str, closing: str) -> Read:
    """Values stay text, since every tool's arguments are text and these forms do not quote them."""
    head = re.match(rf"\s*+{opening}\s*+", text)
    if not head:
        raise ValueError("the call must begin with the tool's name, in the form that was shown")
    arguments, position = {}, head.end()
    pattern = re.compile(rf"{parameter}\s*+", re.DOTALL)
    while found := pattern.match(text, position):
        arguments[found[1]] = next(value for value in found.groups()[1:] if value is not None)
        position = found.end()
    if not text.startswith(closing, position):
        raise ValueError(f"expected a complete argument, or {closing}")
    return head[1], arguments, position + len(closing)


def _closing_bracket(text: str, start: int) -> int | None:
    depth = 0
    for piece in _PYTHON_PIECE.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(piece[0], 0)
        if depth == 0:
            return piece.end()
    return None


def _literal(node: ast.expr) -> Any:
    """Olmo's template writes values as JSON, so its models have seen `true` and `null`."""
    if isinstance(node, ast.Name) and node.id in ("true", "false", "null"):
        return json.loads(node.id)
    return ast.literal_eval(node)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict[str, Any]
    # What the model said first, without its reasoning.
    before: str


@dataclass(frozen=True)
class Malformed:
    # Written to be shown to the model.
    reason: str


# For each dialect but harmony, the pattern that opens a call and the reader of what follows.
_SYNTAX: dict[str, tuple[str, Callable[[str], Read]]] = {
    "hermes": ("<tool_call>", json_object),
    "qwen_xml": (r"<tool_call>|(?=<function=)", qwen_xml),
    "glm": ("<tool_call>", glm),
    "gemma": (r"<\|tool_call>", gemma),
    "llama": (
        r'<\|python_tag\|>|(?=\{\s*+"(?:type"\s*+:\s*+"function"|name"\s*+:))',
        json_object,
    ),
    "mistral": (r"\[TOOL_CALLS\]", named_json),
    "olmo": ("<function_calls>", pythonic),
    "text": (r"(?im:^[ \t*]*+TOOL:)", plain),
}


def dialect_of(template_source: str) -> str | None:
    """The template's own way of calling tools; None if it has none, or one that is not read here."""
    # Some templates can replay an earlier call but never show the model its tools.
    if not re.search(r"\{[{%][^}]*?\b(?:if|in) tools\b", template_source):
        return None
    fitting = (name for name, signs in _SIGNS.items() if all(sign in template_source for sign in signs))
    return next(fitting, None)


def read_call(text: str, dialect: str) -> Call | Malformed | None:
    """The first call outside the reasoning; None if the reply attempts none.

    Reasoning that the prompt opened shows only by its end. If the reply may have been cut off before that,
    put the opening mark in front of `text`.
    """
    if dialect == "harmony":
        return _read_harmony(text)
    opening, read = _SYNTAX[dialect]
    marks = re.compile(f"{MARK.pattern}|{opening}")
    said = ""
    while mark := marks.search(text):
        if mark["open"]:
            said += text[: mark.start()]
            close = re.compile(CLOSES).search(text, mark.end())
            if not close:
                return None
        elif mark["close"]:
            said, close = "", mark
        else:
            call, length = _attempt(read, text[mark.end() :], said + text[: mark.start()])
            # Marks inside the call are only text. After it, an end with no beginning makes it a thought.
            close = MARK.search(text, mark.end() + length)
            if not (close and close["close"]):
                return call
            said = ""
        text = text[close.end() :]
    return None


def text_protocol(specs: Sequence[Mapping[str, Any]]) -> str:
    """Instructions for the "text" dialect. Its example does nothing, so that it suggests no activity."""
    parts = ["You have these tools. To use one, write its lines as shown, ending with END."]
    for spec in specs:
        arguments = "".join(f"{name}: ...\n" for name in spec["parameters"]["properties"])
        parts.append(f"{spec['description']}\nTOOL: {spec['name']}\n{arguments}END")
    parts.append("Use one tool in each reply, then wait for its result. For example:")
    parts.append("TOOL: bash\ncommand: pwd\nEND")
    return "\n\n".join(parts)


def _attempt(read: Callable[[str], Read], text: str, said: str) -> tuple[Call | Malformed, int]:
    try:
        name, arguments, length = read(text)
    except RecursionError:
        return Malformed("the call is nested too deeply"), 0
    except ValueError as error:
        return Malformed(str(error)), 0
    return Call(name, arguments, said.strip()), length


def _read_harmony(text: str) -> Call | Malformed | None:
    """gpt-oss writes a series of messages. A call is one whose header names a recipient."""
    said: list[str] = []
    position = 0
    while position < len(text):
        header = _HARMONY_HEADER.match(text, position)
        if header and (recipient := re.search(r"\bto=(?:functions\.)?([\w.-]+)", header[1])):
            body = f"{recipient[1]}[ARGS]{text[header.end() :]}"
            return _attempt(named_json, body, "\n".join(said))[0]
        content = text[position:].partition("<|end|>")[0]
        if header and "analysis" not in header[1]:
            said.append(content[len(header[0]) :])
        position += len(content) + len("<|end|>")
    return None
