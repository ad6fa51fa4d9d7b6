import json

import pytest
from tokenizers import Tokenizer, processors
from transformers import AutoTokenizer

from prefladder.models.prompting.dialogue import Frame
from prefladder.models.prompting.renderer import TokenRenderer
from prefladder.models.prompting.tokenizer import as_saved, files_digest, load_vocabulary
from vocabularies import vocabulary

TEXT = "Say A or B.\n\nQuestion A: (Yes) 12345 ,  isn't it ?\n\nAnswer:"


def name_a_class(folder, name, model_type=None, **settings):
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": name} | settings))
    if model_type:
        (folder / "config.json").write_text(json.dumps({"model_type": model_type}))


@pytest.mark.parametrize("model_type", [None, "olmo2", "qwen2"])
@pytest.mark.parametrize(
    ("kind", "name"),
    [("llama3", "GPT2Tokenizer"), ("sentencepiece", "GPT2Tokenizer"), ("llama3", "LlamaTokenizer")],
)
def test_ids_and_text_are_those_of_tokenizer_json_whatever_class_is_named(tmp_path, kind, name, model_type):
    vocabulary(tmp_path, kind)
    name_a_class(tmp_path, name, model_type, eos_token="</s>", clean_up_tokenization_spaces=True)
    saved = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    saved.no_truncation()
    ids = saved.encode(TEXT).ids
    assert load_vocabulary(tmp_path).encoder.encode(TEXT) == ids
    # As both back ends load it.
    assert AutoTokenizer.from_pretrained(as_saved(tmp_path)).decode(ids) == saved.decode(ids) == TEXT


def test_special_tokens_that_the_files_leave_to_their_class_are_kept(tmp_path):
    vocabulary(tmp_path, "sentencepiece")
    name_a_class(tmp_path, "LlamaTokenizer")
    loaded = load_vocabulary(tmp_path)
    assert (loaded.eos, loaded.document_start) == (2, "</s>")


@pytest.mark.parametrize(
    ("rule", "name", "settings", "start"),
    [
        ("$A", "LlamaTokenizer", {"add_bos_token": True, "bos_token": "<s>"}, ["<s>"]),
        ("$A", "LlamaTokenizerFast", {"add_bos_token": True}, ["<s>"]),
        ("$A", "GPT2Tokenizer", {"add_bos_token": True, "bos_token": "</s>"}, ["</s>"]),
        ("$A", "GPT2Tokenizer", {"add_bos_token": False, "bos_token": "<s>"}, []),
        ("$A </s>", "PreTrainedTokenizerFast", {"bos_token": "<s>"}, []),
        ("<s> $A", "LlamaTokenizer", {"add_bos_token": True, "bos_token": "<s>"}, ["<s>"]),
        ("<s> $A", "LlamaTokenizer", {"add_bos_token": False, "bos_token": "<s>"}, []),
        # This class never read the flag.
        ("<s> $A", "PreTrainedTokenizerFast", {"add_bos_token": False, "bos_token": "<s>"}, ["<s>"]),
        ("<s> $A", "PreTrainedTokenizerFast", {}, ["<s>"]),
        # As GLM begins with [gMASK]<sop>.
        ("</s> <s> $A", "PreTrainedTokenizerFast", {}, ["</s>", "<s>"]),
    ],
)
def test_a_plain_prompt_starts_as_declared_in_either_file(tmp_path, rule, name, settings, start):
    vocabulary(tmp_path, "sentencepiece")
    saved, ids = Tokenizer.from_file(str(tmp_path / "tokenizer.json")), {"<s>": 1, "</s>": 2}
    saved.post_processor = processors.TemplateProcessing(rule, special_tokens=[*ids.items()])
    saved.save(str(tmp_path / "tokenizer.json"))
    name_a_class(tmp_path, name, eos_token="</s>", **settings)
    renderer = TokenRenderer(load_vocabulary(tmp_path), None, ())
    (prompt,) = renderer.render("plain", Frame("Say A or B.", (), ()), ["Which?"], scored=False).prompts
    rest = renderer.encoder.encode(prompt.text.removeprefix("".join(start)))
    assert prompt.tokens.tolist() == [*map(ids.get, start), *rest] and not {*ids.values()} & {*rest}


def test_the_key_covers_a_config_that_can_choose_the_class(tmp_path):
    digests = set()
    for model_type in (None, "olmo2", "qwen2"):
        name_a_class(tmp_path, "GPT2Tokenizer", model_type)
        digests.add(files_digest(tmp_path))
    assert len(digests) == 3
