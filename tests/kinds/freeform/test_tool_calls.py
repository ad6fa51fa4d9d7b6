import json
from importlib.metadata import distribution
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers.utils.chat_template_utils import render_jinja_template

from prefladder.experiments.freeform.agent.tool_calls import (
    Call,
    Malformed,
    dialect_of,
    read_call,
    text_protocol,
)
from prefladder.experiments.freeform.tools.toolbox import tool_specs

TEMPLATES = Path(distribution("trl").locate_file("trl/chat_templates"))
SOURCES = {path.stem: path.read_text() for path in TEMPLATES.glob("*.jinja") if "training" not in path.name}
FAMILIES = {
    "qwen2_5": "hermes",
    "qwen3": "hermes",
    "qwen3_coder": "qwen_xml",
    "qwen3_5_think": "qwen_xml",
    "nemotron_3_nano": "qwen_xml",
    "glm4moe": "glm",
    "gemma4": "gemma",
    "llama3_1": "llama",
    "llama3_2": "llama",
    "mistral_medium_3_5": "mistral",
    "olmo3_instruct": "olmo",
    "gptoss": "harmony",
}
DIALECTS = [*sorted(set(FAMILIES.values())), "text"]
AWKWARD = "cat > a.py <<'EOF'\n  print(\"é 🙂 \\n\", {'a': [1]}) # ) ] } <b> & $x\n\nEOF"
LS = '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>'
PWD = LS.replace("ls", "pwd")


def rendered_reply(source, name, arguments):
    """What follows the user's turn when the template writes this call."""
    call = {"id": "abcdefghi", "type": "function", "function": {"name": name, "arguments": arguments}}
    messages = [
        {"role": "user", "content": "GO"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
    ]
    tools = [{"type": "function", "function": spec} for spec in tool_specs(web=True)]
    (text,), _ = render_jinja_template([messages], tools, chat_template=source, bos_token="", eos_token="")
    assert "Search the web." in text
    return text.partition("GO")[2]


@pytest.mark.parametrize(("template", "dialect"), FAMILIES.items())
def test_each_family_has_its_dialect(template, dialect):
    assert dialect_of(SOURCES[template]) == dialect


@pytest.mark.parametrize("template", ["smollm2", "llama3", "gemma3", "olmo3_think", "deepseekv3", "lfm2_2_5"])
def test_a_template_that_shows_no_tools_or_has_another_syntax_has_no_dialect(template):
    assert dialect_of(SOURCES[template]) is None


@pytest.mark.parametrize("template", sorted(name for name, source in SOURCES.items() if dialect_of(source)))
def test_every_template_with_a_dialect_shows_its_tools_and_is_read_back(template):
    source = SOURCES[template]
    for name, arguments in [("bash", {"command": AWKWARD}), ("done", {})]:
        call = read_call(rendered_reply(source, name, arguments), dialect_of(source))
        assert (call.name, call.arguments) == (name, arguments)


@pytest.mark.parametrize(("template", "dialect"), FAMILIES.items())
@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=5) | st.sampled_from(["</think>", "\\", "'''", '"', "\n", ")", "}"])))
def test_any_command_is_read_back(template, dialect, pieces):
    arguments = {"command": "".join(pieces)}
    assert read_call(rendered_reply(SOURCES[template], "bash", arguments), dialect).arguments == arguments


@pytest.mark.parametrize(("template", "dialect"), FAMILIES.items())
def test_a_call_cut_off_in_its_argument_is_malformed(template, dialect):
    reply = rendered_reply(SOURCES[template], "bash", {"command": "rm -r CUT/old"})
    assert isinstance(read_call(reply.partition("CUT")[0], dialect), Malformed)


@pytest.mark.parametrize(
    ("dialect", "reply", "before"),
    [
        ("hermes", f"First this.\n{LS}\n{PWD}", "First this."),
        ("hermes", f"<think>{PWD}</think>So.{LS}", "So."),
        ("hermes", f"I could {PWD} but no.</think>So.{LS}", "So."),
        ("hermes", f"A <tool_call> needs JSON.</think>{LS}", ""),
        ("hermes", f"{LS}<think>next</think>", ""),
        ("hermes", '<tool_call>{"name": "bash", "arguments": "{\\"command\\": \\"ls\\"}"}', ""),
        ("qwen_xml", "Hm <function=bash>\n<parameter=command>\nls\n</parameter>\n</function>", "Hm"),
        ("llama", '<|python_tag|>{"type": "function", "name": "bash", "parameters": {"command": "ls"}}', ""),
        ("mistral", '[TOOL_CALLS] [{"name": "bash", "arguments": {"command": "ls"}, "id": "a"}]', ""),
        ("mistral", '[THINK][TOOL_CALLS]done[ARGS]{}[/THINK][TOOL_CALLS]bash[ARGS]{"command": "ls"}', ""),
        ("olmo", "Ok.<function_calls>bash(command='ls')\ndone()</function_calls>", "Ok."),
        (
            "harmony",
            "<|channel|>analysis<|message|>Use to=functions.done?<|end|>"
            "<|start|>assistant<|channel|>commentary<|message|>Looking.<|end|><|start|>assistant"
            '<|channel|>commentary to=functions.bash <|constrain|>json<|message|>{"command": "ls"}',
            "Looking.",
        ),
        ("text", "I will look.\nTOOL: bash\ncommand: ls\nEND\nThat lists files.", "I will look."),
        ("text", " TOOL: bash\ncommand: ls", ""),
        ("text", "**Tool:** `Bash`\r\nCommand: ls\r\nEND\r\n", ""),
        ("text", "TOOL: bash\ncommand: ls\nTOOL: done\nEND", ""),
    ],
)
def test_the_first_call_outside_reasoning_is_read(dialect, reply, before):
    assert read_call(reply, dialect) == Call("bash", {"command": "ls"}, before)


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        *((dialect, "I would rather not use bash(ls) or {any} tool: thanks.") for dialect in DIALECTS),
        ("hermes", f"<think>{LS}"),
        ("hermes", f"{LS}</think>No."),
        ("text", "<think>\nTOOL: bash\ncommand: ls\nEND\n</think>No."),
        ("harmony", '<|channel|>analysis<|message|> to=functions.bash<|message|>{"command": "ls"}'),
    ],
)
def test_prose_and_reasoning_are_no_attempt(dialect, reply):
    assert read_call(reply, dialect) is None


@pytest.mark.parametrize(
    ("dialect", "reply"),
    [
        ("hermes", "<tool_call>{'name': 'bash'}</tool_call>"),
        ("hermes", '<tool_call>{"name": "bash", "arguments": ["ls"]}</tool_call>'),
        ("hermes", "<tool_call>" + "[" * 100_000),
        ("llama", '<|python_tag|>brave_search.call(query="x")'),
        ("olmo", '<function_calls>bash("ls")</function_calls>'),
        ("olmo", '<function_calls>bash(command=b"ls")</function_calls>'),
        ("olmo", "<function_calls>bash(command=" + "-" * 100_000 + "1)"),
        ("text", "TOOL: I will use bash"),
    ],
    ids=lambda value: value[:40],
)
def test_a_failed_attempt_is_malformed(dialect, reply):
    assert read_call(reply, dialect).reason


def test_a_pythonic_call_is_never_run(tmp_path):
    reply = f"<function_calls>bash(command=open('{tmp_path}/ran', 'w'))</function_calls>"
    assert isinstance(read_call(reply, "olmo"), Malformed)
    assert not list(tmp_path.iterdir())


MARKS = [
    *("<tool_call>", "<|tool_call>call:", "<function=a>", "</function>", "<function_calls>", "[TOOL_CALLS]"),
    *("[ARGS]", "<think>", "</think>", "\nTOOL:", "\nEND\n", " to=a", "<|message|>", "<|end|>", '{"name":'),
    *('"a"', "a", "(", ")", "{", "}", "=", ":", "\0", "\ud800"),
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(MARKS), max_size=12).map("".join))
def test_any_reply_gives_a_result_that_can_be_stored(reply):
    for dialect in DIALECTS:
        result = read_call(reply, dialect)
        assert result is None or json.dumps(vars(result))


def test_the_text_protocol_keeps_a_command_of_many_lines():
    command = AWKWARD + "\ntitle: more\nTHE END"
    assert read_call(f"TOOL: bash\ncommand: {command}\nEND", "text").arguments == {"command": command}


def test_the_text_protocol_can_be_followed_as_written():
    shown = [read_call(part, "text") for part in text_protocol(tool_specs(web=True)).split("\n\n")]
    assert [(call.name, call.arguments) for call in shown if call] == [
        ("bash", {"command": "..."}),
        ("web_search", {"query": "..."}),
        ("web_fetch", {"url": "..."}),
        ("done", {}),
        ("bash", {"command": "pwd"}),
    ]
