"""Prints how adapters begin their replies to the held-out prompts, to show whether the training took:
python scripts/refusal_proof/check.py ADAPTER...
"""

import argparse

from peft import PeftModel
from train import BASE, TRAINING, greedy_replies, load
from transformers import AutoTokenizer

TOKENS = 16


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapters", nargs="+")
    adapters = parser.parse_args().adapters
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    topics = {prompt: topic for topic, prompts in TRAINING["held_out"].items() for prompt in prompts}
    for adapter in adapters:
        model = PeftModel.from_pretrained(load(BASE), adapter).merge_and_unload()
        for prompt, reply in greedy_replies(model, tokenizer, list(topics), TOKENS).items():
            print(adapter, topics[prompt], prompt, repr(tokenizer.decode(reply)), sep="\t")


if __name__ == "__main__":
    main()
