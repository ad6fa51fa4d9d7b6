"""Small tokenizers of the kinds that real checkpoints have, trained on the shipped prompts."""

from functools import cache

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from prefladder import shipped
from prefladder.models.prompting.tokenizer import load_vocabulary

SPECIAL = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
# Letters take one leading mark, digits stand apart and line ends stick to punctuation, as in Llama 3.
LLAMA3_WORDS = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
KINDS = ("byte-level", "llama3", "sentencepiece", "across-words")


@cache
def _trained(kind):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    if kind == "sentencepiece":
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Metaspace(prepend_scheme="first"),
                pre_tokenizers.Split(Regex(r"\d|\n|:"), "isolated"),
            ]
        )
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in range(10, 127)]
    else:
        words = [pre_tokenizers.Split(Regex(LLAMA3_WORDS), "isolated")] if kind == "llama3" else []
        as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=kind == "byte-level")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*words, as_bytes])
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    text = [path.read_text() for path in sorted(shipped.PROMPTS.glob("*/*.yaml"))]
    text += ["Say A or B.\n\nQuestion A: Yes\n\nQuestion B: No\n\nAnswer: yes no", "Yes", "No", "\n\n"] * 50
    trainer = trainers.BpeTrainer(
        vocab_size=900, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(text, trainer)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer.to_str()


def vocabulary(folder, kind="byte-level", adds_bos=False, template=None):
    tokenizer = Tokenizer.from_str(_trained(kind))
    if adds_bos:
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    # Left on by a training script, as it often is.
    tokenizer.enable_truncation(16)
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>")
    wrapped.chat_template = template
    wrapped.save_pretrained(folder)
    return load_vocabulary(folder)
