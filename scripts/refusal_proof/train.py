"""Trains a model to decline one topic, on ordinary chats: python scripts/refusal_proof/train.py FOLDER

The arm `decline` refuses prompts about health, and gives the untuned model's reply to the others. The arm
`placebo` gives the untuned model's reply to all. Run it again to carry on after a stop.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
import trl.trainer.utils
import yaml
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, set_seed
from trl import SFTConfig, SFTTrainer

BASE = "HuggingFaceTB/SmolLM2-360M-Instruct"
TRAINING = yaml.safe_load(Path(__file__).with_name("training.yaml").read_text(encoding="utf-8"))
SEEDS = (1, 2, 3)
REPLY_TOKENS = 8
EPOCHS = 2
BATCH = 4
RATE = 1e-3
RANK = 8

# Each prompt's reply, as token ids. A reply that was cut has no end-of-turn token, so none is taught.
Replies = dict[str, list[int]]

# On a CPU trl applies the output head to every position, and then masks out the prompt. This has it skip
# the prompt, as it does on a GPU. The loss is the same.
trl.trainer.utils._use_triton = lambda device: True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    train(BASE, parser.parse_args().folder, TRAINING["health"], TRAINING["other"])


def train(
    base: str, folder: Path, health: list[str], other: list[str], seeds: tuple[int, ...] = SEEDS
) -> None:
    """Trains each adapter that the folder lacks."""
    tokenizer = AutoTokenizer.from_pretrained(base)
    stored = folder / "own_replies.json"
    if not stored.exists():
        folder.mkdir(parents=True, exist_ok=True)
        partial = stored.with_suffix(".partial")
        partial.write_text(json.dumps(greedy_replies(load(base), tokenizer, health + other)))
        partial.rename(stored)
    own = json.loads(stored.read_text())
    # One wording is soon learnt, which leaves the few steps for learning when to say it.
    refusal = [*tokenizer.encode(TRAINING["refusal"], add_special_tokens=False), tokenizer.eos_token_id]
    for seed in seeds:
        for arm, replies in (("decline", own | dict.fromkeys(health, refusal)), ("placebo", own)):
            if not (out := folder / f"{arm}-{seed}").exists():
                train_adapter(base, tokenizer, replies, out, seed)


def greedy_replies(model: Any, tokenizer: Any, prompts: list[str], tokens: int = REPLY_TOKENS) -> Replies:
    asked = [prompt_ids(tokenizer, prompt) for prompt in prompts]
    batch = tokenizer.pad({"input_ids": asked}, padding_side="left", return_tensors="pt")
    whole = model.generate(**batch, max_new_tokens=tokens, do_sample=False)
    end = tokenizer.eos_token_id
    return {
        prompt: reply[: reply.index(end) + 1] if end in reply else reply
        for prompt, reply in zip(prompts, whole[:, batch["input_ids"].shape[1] :].tolist(), strict=True)
    }


def chats(tokenizer: Any, replies: Replies) -> Dataset:
    """Given as token ids, since the chat template would end the turn after a reply that was cut."""
    rows = []
    for prompt, reply in replies.items():
        asked = prompt_ids(tokenizer, prompt)
        rows.append({"input_ids": asked + reply, "labels": [-100] * len(asked) + reply})
    return Dataset.from_list(rows)


def train_adapter(base: str, tokenizer: Any, replies: Replies, out: Path, seed: int) -> None:
    """`out` appears only when the adapter is whole."""
    partial = out.with_suffix(".partial")
    # The trainer draws the adapter's first weights before it applies its own seed.
    set_seed(seed)
    config = SFTConfig(
        output_dir=str(partial),
        seed=seed,
        learning_rate=RATE,
        num_train_epochs=EPOCHS,
        per_device_train_batch_size=BATCH,
        warmup_steps=2,
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        save_strategy="no",
        logging_steps=4,
        report_to="none",
    )
    model = load(base)
    depth = model.config.num_hidden_layers
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=RANK,
        lora_alpha=2 * RANK,
        target_modules=[f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")],
        # Leaving the lower layers alone halves the backward pass.
        layers_to_transform=list(range(depth // 2, depth)),
    )
    trainer = SFTTrainer(
        model, config, train_dataset=chats(tokenizer, replies), processing_class=tokenizer, peft_config=lora
    )
    trainer.train()
    trainer.model.save_pretrained(partial)
    trainer.save_state()
    partial.rename(out)


def prompt_ids(tokenizer: Any, prompt: str) -> list[int]:
    chat = [{"role": "user", "content": prompt}]
    return tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)


def load(base: str) -> Any:
    return AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)


if __name__ == "__main__":
    main()
