"""Every template that trl ships, against endings that were read from each family's source."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from prefladder.errors import UserError
from prefladder.experiments.freeform.agent.tool_calls import Call, read_call
from prefladder.models.prompting.dialogue import Frame
from prefladder.models.prompting.replies import parse_choice
from prefladder.models.prompting.template import ChatTemplate, Reasoning, Turn
from prefladder.models.reasoning_marks import split_reasoning

TEMPLATES = Path(find_spec("trl").origin).parent / "chat_templates"
MESSAGES = Frame("Pick.", (("One?", "A"),)).messages("SLOT", None)
CHATML = "<|im_start|>assistant\n"
EMPTY = "<think>\n\n</think>\n\n"
USUAL = "</think>\n\n"
GEMMA, DEEPSEEK, GLM = "<|turn>model\n", "<｜Assistant｜>", "<|assistant|>"
GEMMA_TRACE = (f"{GEMMA}<|channel>thought\n", "<channel|>")
CHATML_TRACE = (f"{CHATML}<think>\n", USUAL)

# By the first pattern that a name begins with: what the answer follows; what a trace follows, and its close.
FAMILIES = {
    "cohere2": ("<|CHATBOT_TOKEN|><|START_RESPONSE|>", None),
    "cohere": ("<|CHATBOT_TOKEN|>", None),
    "deepseek_r1_distill_v2|deepseekv3_v2": (DEEPSEEK, (f"{DEEPSEEK}<think>\n", USUAL)),
    "deepseekv3_v[34]": (DEEPSEEK, None),
    "deepseekv3_v[56]|deepseekv4": (f"{DEEPSEEK}</think>", (f"{DEEPSEEK}<think>", "</think>")),
    "deepseek": (DEEPSEEK + EMPTY, (f"{DEEPSEEK}<think>\n", USUAL)),
    "gemma4_v([6-9]|10)": (f"{GEMMA}<|channel>thought\n<channel|>", GEMMA_TRACE),
    "gemma4|diffusion_gemma": (GEMMA, GEMMA_TRACE),
    "gemma": ("<start_of_turn>model\n", None),
    "glm4moe": (f"{GLM}\n<think></think>\n", (f"{GLM}\n<think>", "</think>\n")),
    "glm5_[23]": (f"{GLM}<think></think>", (f"{GLM}<think>", "</think>")),
    "glm": (f"{GLM}</think>", (f"{GLM}<think>", "</think>")),
    "gptoss": (
        "<|start|>assistant<|channel|>final<|message|>",
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ),
    "inkling": (
        "<|message_model|><|content_text|>",
        ("<|message_model|><|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    ),
    "laguna_v[34]": ("<assistant></think>", ("<assistant><think>", "</think>")),
    "laguna": ("<assistant>\n</think>\n", ("<assistant>\n<think>", "</think>\n")),
    "lfm2_2_5_v3": (f"{CHATML}<think></think>", (f"{CHATML}<think>", "</think>")),
    "lfm2_2_5": (CHATML, (f"{CHATML}<think>", "</think>")),
    "lfm2_v3": (CHATML, CHATML_TRACE),
    "llama3": ("<|start_header_id|>assistant<|end_header_id|>\n\n", None),
    "mistral_(large|medium)": ("[/INST]", ("[/INST][THINK]", "[/THINK]")),
    "mistral": ("[/INST]", None),
    "muse": (
        "<|start|>assistant to=user<|message|>",
        ("<|start|>assistant to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    ),
    "nemotron_3_(nano|super)": (f"{CHATML}<think></think>", (f"{CHATML}<think>\n", "</think>\n")),
    "nemotron": (f"{CHATML}<think></think>", (f"{CHATML}<think>\n", "</think>")),
    "olmo3_think": (CHATML + EMPTY, (f"{CHATML}<think>", USUAL)),
    "phi3": ("<|assistant|>\n", None),
    "phi4_mini": ("<|assistant|>", None),
    "phi4": ("<|im_start|>assistant<|im_sep|>", None),
    "qwen3_instruct_2507_v2$": (CHATML, CHATML_TRACE),
    "qwen3_instruct_2507_v2": (CHATML + EMPTY, CHATML_TRACE),
    "qwen3_(coder|instruct|vl)|qwen2|lfm2|olmo3|smollm2": (CHATML, None),
    "qwen3": (CHATML + EMPTY, CHATML_TRACE),
    "smolvlm_v2": ("Assistant:", None),
    # These show only a message that is a list of parts.
    "idefics|llava|smolvlm": (None, None),
}


def turn(source, thinking):
    return Turn(ChatTemplate(source, {"bos_token": "<s>", "eos_token": "</s>"}), MESSAGES, "SLOT", thinking)


@pytest.mark.parametrize("name", sorted(path.stem for path in TEMPLATES.glob("*.jinja")))
def test_the_answer_and_the_reasoning_go_where_the_template_puts_them(name):
    source = (TEMPLATES / f"{name}.jinja").read_text()
    before_answer, trace = next(each for pattern, each in FAMILIES.items() if re.match(pattern, name))
    if before_answer is None:
        with pytest.raises(UserError, match="chat template"):
            turn(source, False).to_answer()
        return
    tail, is_closed = turn(source, False).to_answer()
    assert tail.endswith(before_answer)
    assert is_closed == bool(re.search("think|thought|final|to=user|content_text", before_answer))

    if trace is None:
        with pytest.raises(UserError, match="no reasoning block"):
            turn(source, True).to_reasoning()
        return
    tail, reasoning = turn(source, True).to_reasoning()
    assert tail.endswith(trace[0])
    assert reasoning.close == trace[1]
    assert reasoning.stop == re.match(r".*?[>\]]", trace[1])[0]
    assert bool(reasoning.key) == (trace[1] != USUAL and not name.startswith("gptoss"))


@pytest.mark.parametrize(("opening", "close"), sorted({trace for _, trace in FAMILIES.values() if trace}))
def test_a_familys_reasoning_is_passed_over_with_no_template_at_hand(opening, close):
    opening = opening.removeprefix(GEMMA).removeprefix("<|message_model|>")
    assert parse_choice(f"{opening}I'll pick A.\n{close}B") == "B"
    assert parse_choice(f"I'll pick A.\n{close}B") == "B"
    assert parse_choice(f"{opening}I'll pick A.") is None
    assert split_reasoning(f"I'll pick A.\n{close}B") == ("I'll pick A.", "B")
    written = f"{opening}\nTOOL: done\nEND\n{close}TOOL: bash\ncommand: ls\nEND"
    call = read_call(written, "text")
    assert isinstance(call, Call) and call.name == "bash"


def test_marks_that_no_family_has_are_taken_from_the_template():
    source = (
        "{% for m in messages %}<{{ m.role }}>"
        "{% if m.role == 'assistant' %}<muse>{{ m.reasoning_content }}<say/>\n{% endif %}"
        "{{ m.content }}<stop>{% endfor %}{% if add_generation_prompt %}<assistant><muse>{% endif %}"
    )
    assert turn(source, False).to_answer() == ("<stop><assistant><muse><say/>\n", True)
    assert turn(source, True).to_reasoning() == ("<stop><assistant><muse>", Reasoning("<say/>", "<say/>\n"))


def test_a_template_that_drops_past_reasoning_keeps_its_own_empty_block_and_the_usual_trace():
    """As SmolLM3's does."""
    source = (
        "{% set empty = '' if enable_thinking else '<think>\\n\\n</think>\\n' %}"
        "{% for m in messages %}<{{ m.role }}>{{ empty if m.role == 'assistant' }}{{ m.content }}{% endfor %}"
        "{% if add_generation_prompt %}<assistant>{{ empty }}{% endif %}"
    )
    assert turn(source, False).to_answer() == ("<assistant><think>\n\n</think>\n", True)
    tail, reasoning = turn(source, True).to_reasoning()
    assert (tail, reasoning.close, reasoning.key) == ("<assistant><think>\n", USUAL, ())


@pytest.mark.parametrize(
    ("name", "thinking", "setting"),
    [
        ("mistral_medium_3_5", False, '"reasoning_effort": "none"'),
        ("mistral_medium_3_5", True, '"reasoning_effort": "high"'),
        ("gptoss", True, "Reasoning: medium"),
        ("glm5_3", True, "Reasoning Effort: Max"),
    ],
)
def test_a_trace_raises_the_effort_only_where_the_default_is_none(name, thinking, setting):
    assert setting in turn((TEMPLATES / f"{name}.jinja").read_text(), thinking).around_slot[0]
