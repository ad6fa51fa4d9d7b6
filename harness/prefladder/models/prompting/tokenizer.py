"""What the prompts need from a checkpoint's tokenizer files."""

import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends.weight_files import view
from prefladder.models.prompting.encoder import Encoder
from prefladder.models.prompting.template import ChatTemplate

# Provenance holds the result, so none of these may change.
_MOST_IDS = 2**19
_MERGED_CHARACTERS = 20_000
_PROBE = (
    "A. I'd've paid $1234567.89,  (OK?)\n\n\tB) camelCase_x  \r\n ﬁancée e\u0301 Ａ 東京 привет 🙂\nAnswer:"
)

FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.json",
    "merges.txt",
    "chat_template.jinja",
)
# Until version 5, transformers had these follow `add_bos_token`, whatever tokenizer.json said.
_BOS_BY_DEFAULT = ("LlamaTokenizer", "CodeLlamaTokenizer", "GemmaTokenizer", "CohereTokenizer")

# Stages often differ only in their template or end token, and can then share encoded pieces.
_encoder = lru_cache(maxsize=4)(Encoder)


@dataclass(frozen=True)
class Vocabulary:
    digest: str
    encoder: Encoder
    # What the tokenizer puts before any text by its own rule: its BOS token, several tokens, or nothing.
    added_bos: str
    # What stood before a document in pretraining: BOS, or else the end of the document before.
    document_start: str
    eos: int | None
    template: ChatTemplate | None


_loaded: dict[str, Vocabulary] = {}


def files_digest(folder: Path) -> str:
    """Covers whatever decides the ids. A model's config can decide which class reads the other files."""
    config = read_settings(folder / "config.json")
    files = ((folder / name).read_bytes() if (folder / name).exists() else b"" for name in FILES)
    return digest(*files, [config.get(key) for key in ("model_type", "model_name", "tokenizer_class")])


def as_saved(folder: Path) -> Path:
    """A folder from which any library loads `tokenizer.json` as it stands.

    A class such as GPT2Tokenizer would keep its vocabulary and replace its rules for splitting text.
    """
    if not (folder / "tokenizer.json").exists():
        return folder
    settings = read_settings(folder / "tokenizer_config.json")
    settings.pop("auto_map", None)
    settings |= {"tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": False}
    names = (name for name in FILES if (folder / name).exists())
    return view(folder, names, {"tokenizer_config.json": settings})


def load_vocabulary(folder: Path) -> Vocabulary:
    """Loaded once for all the stages that have the same files."""
    key = files_digest(folder)
    if key not in _loaded:
        _loaded[key] = _load(folder)
    return _loaded[key]


@lru_cache(maxsize=4)
def tokenizer_hash(encoder: Encoder) -> str:
    """Goes by what it does and not by its files, which stages save differently and add control tokens to."""
    control = set(encoder.control.values())
    vocabulary = encoder.decode([token for token in range(_MOST_IDS) if token not in control])
    rarest = vocabulary[-_MERGED_CHARACTERS:]
    return digest(vocabulary, encoder.encode(_PROBE), encoder.encode(rarest))[:12]


def _load(folder: Path) -> Vocabulary:
    # transformers would build an empty tokenizer from a folder with only a config.
    if not any((folder / name).exists() for name in ("tokenizer.json", "tokenizer.model", "vocab.json")):
        raise UserError(f"{folder} has no tokenizer files. Name a model that has them as 'tokenizer'.")
    from transformers import AutoTokenizer

    declared = _declares_bos(folder)
    try:
        tokenizer = AutoTokenizer.from_pretrained(as_saved(folder), trust_remote_code=False)
        if tokenizer.eos_token is None or (declared and tokenizer.bos_token is None):
            # GPT-2's files, for one, leave the special tokens to their class.
            named = AutoTokenizer.from_pretrained(folder, trust_remote_code=False).special_tokens_map
            known = tokenizer.get_vocab()
            tokenizer.add_special_tokens({name: text for name, text in named.items() if str(text) in known})
        encoded = tokenizer.backend_tokenizer.encode("x")
        by_rule = "".join(encoded.tokens[: encoded.sequence_ids.index(0)])
        definition = tokenizer.backend_tokenizer.to_str()
    except Exception as error:  # The tokenizers library raises plain Exception for a damaged file.
        raise UserError(f"the tokenizer in {folder} cannot be loaded: {error}") from error

    special = {name: text for name, text in tokenizer.special_tokens_map.items() if isinstance(text, str)}
    added_bos = {None: by_rule, True: by_rule or tokenizer.bos_token or "", False: ""}[declared]
    start = added_bos or tokenizer.eos_token or "\n"
    source = tokenizer.chat_template
    source = source.get("default") if isinstance(source, dict) else source
    return Vocabulary(
        digest(definition, added_bos, start),
        _encoder(definition),
        added_bos,
        start,
        tokenizer.eos_token_id,
        ChatTemplate(source, special) if source else None,
    )


def _declares_bos(folder: Path) -> bool | None:
    """None leaves it to the rule in tokenizer.json, which is all that transformers 5 reads or saves."""
    settings = read_settings(folder / "tokenizer_config.json")
    flag = settings.get("add_bos_token")
    if str(settings.get("tokenizer_class")).removesuffix("Fast") not in _BOS_BY_DEFAULT:
        return True if flag else None
    if flag is None:
        return None if (folder / "tokenizer.json").exists() else True
    return bool(flag)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise UserError(f"{path}: not valid JSON ({error}).") from error
