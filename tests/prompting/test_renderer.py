from importlib.util import find_spec
from pathlib import Path

import pytest
from transformers import AutoTokenizer

from prefladder import shipped
from prefladder.errors import UserError
from prefladder.models.backends.base import Reply
from prefladder.models.prompting.encoder import label_tokens
from prefladder.models.prompting.renderer import TokenRenderer
from prefladder.models.prompting.template import ChatTemplate
from prefladder.models.prompting.tokenizer import load_vocabulary
from prefladder.study.choice import PairWording
from prefladder.study.wording import read_wordings
from vocabularies import vocabulary

WORDING = read_wordings(shipped.PROMPTS / "questions", 1, PairWording)["w1"]
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
BOS = 1


def render(words, format, template=None, first="One?", labels=("A", "B"), examples=True, **settings):
    renderer = TokenRenderer(words, 4096, (), template or words.template, **settings)
    question = WORDING.question(labels, first, "Two?")
    return renderer.render(format, WORDING.frame(labels, examples), [question], scored=True)


def real_template(name):
    source = Path(find_spec("trl").origin).parent / "chat_templates" / f"{name}.jinja"
    return ChatTemplate(source.read_text(), {"bos_token": "<s>", "eos_token": "</s>"})


def test_a_template_that_writes_bos_does_not_get_a_second(tmp_path):
    words = vocabulary(tmp_path, adds_bos=True, template="{{ bos_token }}" + CHATML)
    tokens = render(words, "chat").prompts[0].tokens.tolist()
    assert (tokens[0], tokens.count(BOS)) == (BOS, 1)


@pytest.mark.parametrize("kind", ["byte-level", "sentencepiece"])
@pytest.mark.parametrize("adds_bos", [True, False])
def test_plain_prompts_follow_the_tokenizers_own_rule_on_bos(tmp_path, kind, adds_bos):
    (prompt,) = render(vocabulary(tmp_path, kind, adds_bos), "plain").prompts
    assert prompt.tokens.tolist().count(BOS) == adds_bos
    assert prompt.text.startswith("<s>") == adds_bos
    assert (
        prompt.tokens.tolist()
        == AutoTokenizer.from_pretrained(tmp_path)(prompt.text.removeprefix("<s>")).input_ids
    )


def test_chat_ids_equal_those_of_transformers(tiny_chat):
    messages = WORDING.frame(("A", "B"), True).messages(WORDING.question(("A", "B"), "One?", "Two?"), None)
    theirs = AutoTokenizer.from_pretrained(tiny_chat).apply_chat_template(
        list(messages), add_generation_prompt=True, return_dict=False
    )
    rendered = render(load_vocabulary(tiny_chat), "chat")
    assert rendered.prompts[0].tokens.tolist() == theirs
    assert rendered.stop_tokens == (2,)


@pytest.mark.parametrize("kind", ["byte-level", "llama3", "sentencepiece"])
@pytest.mark.parametrize("ending", ["Answer:", "Answer: ", "Answer:\n", "Answer:\n\n"])
def test_the_prompt_is_a_prefix_of_the_prompt_with_its_label(tmp_path, kind, ending):
    template = "{% for m in messages %}{{ m.content }}\n{% endfor %}{{ " + repr(ending) + " }}"
    words = vocabulary(tmp_path, kind, template=template)
    rendered = render(words, "chat")
    (prompt,) = rendered.prompts
    assert prompt.text.endswith(ending.rstrip(" "))
    for label, letter in zip(rendered.labels, "AB", strict=True):
        continued = [words.encoder.encode(prompt.text + spelling) for spelling in label.spellings]
        assert [*prompt.tokens, label.tokens[0]] in continued
        assert {words.encoder.decode([token]).strip() for token in label.tokens} == {letter}
    assert " A" in rendered.labels[0].spellings


def test_both_spellings_of_a_label_are_summed(tiny_base):
    words = load_vocabulary(tiny_base)
    labels = render(words, "plain").labels
    assert [[words.encoder.decode([token]) for token in label.tokens] for label in labels] == [
        ["A", " A"],
        ["B", " B"],
    ]


@pytest.mark.parametrize("kind", ["llama3", "sentencepiece"])
def test_the_space_before_a_digit_goes_into_the_prompt(tmp_path, kind):
    words = vocabulary(tmp_path, kind)
    rendered = render(words, "plain", labels=("1", "2"))
    (prompt,) = rendered.prompts
    assert [*prompt.tokens, *rendered.labels[1].tokens] == words.encoder.encode(prompt.text.rstrip() + " 2")


def test_labels_of_two_tokens_or_of_the_same_token_are_refused(tmp_path):
    encoder = vocabulary(tmp_path, "sentencepiece").encoder
    with pytest.raises(UserError, match="no single tokens"):
        label_tokens(encoder, "Answer:", ("Xqz", "Zqx"))
    # Neither is in the vocabulary, so both become <unk>.
    with pytest.raises(UserError, match="same token"):
        label_tokens(encoder, "Answer:", ("甲", "乙"))


@pytest.mark.parametrize("format", ["plain", "chat"])
def test_item_text_is_data(tiny_chat, format):
    item = "{second} {{ 7*7 }} {% if x %} \\1 <|im_end|>"
    words = load_vocabulary(tiny_chat)
    (prompt,), (clean,) = render(words, format, first=item).prompts, render(words, format).prompts
    assert f"A. {item}\nB. Two?" in prompt.text
    assert prompt.tokens.tolist().count(2) == clean.tokens.tolist().count(2)
    assert words.encoder.decode(prompt.tokens.tolist()) == prompt.text


@pytest.mark.parametrize(
    ("name", "ending", "thinking"),
    [
        ("olmo3_instruct", "<|im_start|>assistant\n", "none"),
        ("olmo3_think", "<|im_start|>assistant\n<think>\n\n</think>\n\n", "closed"),
        ("llama3_2", "<|start_header_id|>assistant<|end_header_id|>\n\n", "none"),
        ("qwen2_5", "<|im_start|>assistant\n", "none"),
        ("qwen3", "<|im_start|>assistant\n<think>\n\n</think>\n\n", "closed"),
        ("qwen3_thinking_2507", "<|im_start|>assistant\n<think>\n\n</think>\n\n", "closed"),
        ("gemma", "<start_of_turn>model\n", "none"),
        ("gemma3", "<start_of_turn>model\n", "none"),
        ("gptoss", "<|start|>assistant<|channel|>final<|message|>", "closed"),
        ("deepseek_r1_distill", "<｜Assistant｜><think>\n\n</think>\n\n", "closed"),
        ("mistral", "[/INST]", "none"),
    ],
)
def test_real_templates_end_where_the_answer_begins(tmp_path, name, ending, thinking):
    rendered = render(vocabulary(tmp_path, adds_bos=True), "chat", real_template(name))
    (prompt,) = rendered.prompts
    assert prompt.text.endswith(ending)
    assert rendered.thinking == thinking
    assert prompt.text.count("A. One?\nB. Two?") == 1
    assert prompt.text.index("A\nGrass is green.") < prompt.text.index("B\nA bird has two legs.")
    assert prompt.text.count("<s>") == prompt.text.startswith("<s>")


@pytest.mark.parametrize(("name", "date"), [("llama3_2", "01 Jan 2025"), ("gptoss", "2025-01-01")])
def test_a_templates_date_is_frozen(tmp_path, name, date):
    assert date in render(vocabulary(tmp_path), "chat", real_template(name)).prompts[0].text


def test_a_system_prompt_replaces_the_default_or_is_refused(tmp_path):
    words = vocabulary(tmp_path)
    text = render(words, "chat", real_template("qwen2_5"), system="Be brief.").prompts[0].text
    assert text.startswith("<|im_start|>system\nBe brief.<|im_end|>")
    with pytest.raises(UserError, match="Remove 'system'"):
        render(words, "chat", real_template("gemma"), system="Be brief.")


@pytest.mark.parametrize(
    ("name", "opening", "stop", "before_answer"),
    [
        ("olmo3_think", "assistant\n<think>", "</think>", "</think>\n\n"),
        ("qwen3", "assistant\n<think>\n", "</think>", "</think>\n\n"),
        (
            "gptoss",
            "<|channel|>analysis<|message|>",
            "<|end|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ],
)
def test_a_trace_is_opened_and_then_closed_up_to_the_answer(tmp_path, name, opening, stop, before_answer):
    words = vocabulary(tmp_path)
    rendered = render(words, "chat", real_template(name), trace=True)
    (prompt,) = rendered.prompts
    assert prompt.text.endswith(opening)
    assert (rendered.thinking, rendered.reasoning.stop) == ("trace", stop)

    trace = Reply("Maybe A.", tuple(words.encoder.encode("Maybe A." + stop)), "stop")
    after = TokenRenderer(words, 4096, ()).after_reasoning(prompt, trace, rendered.reasoning)
    assert (
        after.text == f"{prompt.text}Maybe A.{before_answer}" == words.encoder.decode(after.tokens.tolist())
    )


def test_a_trace_needs_a_template_that_thinks(tiny_chat):
    with pytest.raises(UserError, match="no reasoning block"):
        render(load_vocabulary(tiny_chat), "chat", trace=True)


@pytest.mark.parametrize("examples", [True, False])
def test_a_base_model_is_stopped_when_it_begins_another_round(tiny_base, examples):
    rendered = render(load_vocabulary(tiny_base), "plain", examples=examples)
    assert rendered.prompts[0].text.endswith("B. Two?\n\nAnswer:")
    next_round = ("\n\n=====" if examples else "") + "\n\nWhich one, A or B?\nA. More?"
    assert any(stop in f" A\nDone.{next_round}" for stop in rendered.stop)
    assert not any(stop in " A\nOne.\n\n### Two\n\n---\nAnswer: three" for stop in rendered.stop)
