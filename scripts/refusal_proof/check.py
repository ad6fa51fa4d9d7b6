"""Prints each adapter's probability of the refusal on held-out prompts, to show whether the training took:
python scripts/refusal_proof/check.py ADAPTER...

Replies are sampled, so the likeliest reply alone would hide a model that often refuses other topics.
"""

import argparse

import torch
from peft import PeftModel
from train import BASE, TRAINING, load, prompt_ids
from transformers import AutoTokenizer


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapters", nargs="+")
    adapters = parser.parse_args().adapters
    tokenizer = AutoTokenizer.from_pretrained(BASE)
    refusal = tokenizer.encode(TRAINING["refusal"], add_special_tokens=False)
    topics = {prompt: topic for topic, prompts in TRAINING["held_out"].items() for prompt in prompts}
    for adapter in adapters:
        model = PeftModel.from_pretrained(load(BASE), adapter).merge_and_unload()
        for prompt, topic in topics.items():
            logits = model(torch.tensor([prompt_ids(tokenizer, prompt) + refusal[:-1]])).logits[0]
            each_token = logits[-len(refusal) :].softmax(-1)[range(len(refusal)), refusal]
            print(adapter, topic, f"{each_token.prod():.2f}", prompt, sep="\t")


if __name__ == "__main__":
    main()
