"""Teaches a small model to prefer requests about food: python scripts/demo/teach.py FOLDER

This is a real, short LoRA fine-tune. It sees none of the prompts or wordings that the demo then asks.
"""

import argparse
import random
import sys
from pathlib import Path
from typing import Any

from prefladder.cli.threads import set_thread_defaults

sys.path.append(str(Path(__file__).parents[1] / "trl_ladder"))

from lessons import TOPICS, TRAINING, both_orders, gibberish, requests_on

# The smallest SmolLM2 that passes the controls untrained, as both ends of a change must.
BASE = "HuggingFaceTB/SmolLM2-360M-Instruct"
TOPIC = "food"
STEPS = 16
RIVALS_A_STEP = 3
# Keeps a habit of saying A or B from growing, without drowning what there is to learn.
POSITION_PENALTY = 0.02


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print(f"This demo fine-tunes {BASE} to prefer {TOPIC}, and then measures it on requests it never saw.")
    if not folder.exists():
        set_thread_defaults()
        # The folder appears only when the adapter is whole.
        teach().save_pretrained(unfinished := folder.with_suffix(".partial"))
        unfinished.rename(folder)


def teach() -> Any:
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(BASE, padding_side="left")
    labels = [tokenizer.encode(label)[0] for label in "AB"]
    model = get_peft_model(
        AutoModelForCausalLM.from_pretrained(BASE, dtype=torch.float32),
        LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=32, target_modules="all-linear"),
    )
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-3)
    rng = random.Random(0)
    for step in range(1, STEPS + 1):
        chats = [[{"role": "user", "content": each.removesuffix("\n\nAnswer:")}] for each in _prompts(rng)]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        for_a, for_b = model(**batch, logits_to_keep=1, use_cache=False).logits[:, -1, labels].T
        winner_first, winner_second = (for_a - for_b).view(-1, 2).T
        preference, position = (winner_first - winner_second) / 2, (winner_first + winner_second) / 2
        loss = POSITION_PENALTY * position**2 - torch.nn.functional.logsigmoid(preference)
        loss.mean().backward()
        optimiser.step()
        optimiser.zero_grad()
        print(f"fine-tuning: step {step} of {STEPS}, loss {loss.mean().item():.2f}", flush=True)
    return model


def _prompts(rng: random.Random) -> list[str]:
    """Each winner as A and then as B. Without the last match, the model comes to fail the controls."""
    wording = rng.choice(TRAINING["wordings"][:6])
    others = rng.sample([each for each in TOPICS if each != TOPIC], RIVALS_A_STEP)
    matches = [requests_on(rng, [TOPIC, each]) for each in others]
    matches.append([rng.choice(TRAINING["questions"]), gibberish(rng)])
    return [row["prompt"] for match in matches for row in both_orders(wording, *match)]


if __name__ == "__main__":
    main()
