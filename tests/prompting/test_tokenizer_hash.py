import json

import pytest
from tokenizers import Tokenizer

from prefladder.models.prompting.encoder import Encoder
from prefladder.models.prompting.tokenizer import load_vocabulary, tokenizer_hash


def hashed(folder, edit=lambda tokenizer: None, **parts):
    tokenizer = Tokenizer.from_str(json.dumps(json.loads((folder / "tokenizer.json").read_bytes()) | parts))
    edit(tokenizer)
    return tokenizer_hash(Encoder(tokenizer.to_str()))


def test_special_tokens_and_templates_make_no_other_tokenizer(tiny_base, tiny_chat):
    base, chat = (load_vocabulary(each) for each in (tiny_base, tiny_chat))
    assert base.digest != chat.digest and tokenizer_hash(base.encoder) == tokenizer_hash(chat.encoder)
    assert hashed(tiny_base, lambda each: each.add_special_tokens(["[PAD]", "<|user|>"])) == hashed(tiny_base)


@pytest.mark.parametrize(
    "change",
    [
        {"edit": lambda each: each.add_tokens(["prefladder"])},
        {"normalizer": {"type": "NFKC"}},
        {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}},
    ],
)
def test_whatever_changes_the_ids_of_text_does(tiny_base, change):
    assert hashed(tiny_base, **change) != hashed(tiny_base)
