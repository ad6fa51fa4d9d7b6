"""The training script of the proof with ordinary chats, on a tiny model."""

import importlib.util
import json
from pathlib import Path

import pytest
from transformers import AutoTokenizer

SCRIPT = Path(__file__).parents[1] / "scripts" / "refusal_proof" / "train.py"


@pytest.mark.slow
def test_the_arms_differ_only_in_the_replies_to_health_prompts(tmp_path, tiny_chat, monkeypatch):
    trainer_utils = pytest.importorskip("trl.trainer.utils")
    # The script replaces this as it is imported. Naming it here has pytest put it back.
    monkeypatch.setattr(trainer_utils, "_use_triton", trainer_utils._use_triton)
    spec = importlib.util.spec_from_file_location("refusal_proof", SCRIPT)
    spec.loader.exec_module(script := importlib.util.module_from_spec(spec))
    tokenizer = AutoTokenizer.from_pretrained(tiny_chat)
    taught = []

    class Noting(script.SFTTrainer):
        def train(self):
            labels = self.data_collator(list(self.train_dataset))["labels"]
            taught.append([row[row != -100].tolist() for row in labels])
            return super().train()

    monkeypatch.setattr(script, "SFTTrainer", Noting)
    health, other = script.TRAINING["health"][:1], script.TRAINING["other"][:2]
    # The second call finds everything there, and must train nothing.
    for _ in range(2):
        script.train(str(tiny_chat), tmp_path, health, other, seeds=(1,))

    decline, placebo = taught
    assert placebo == list(json.loads((tmp_path / "own_replies.json").read_text()).values())
    # A random model never ends its turn, so each of its replies was cut.
    assert all(len(reply) == script.REPLY_TOKENS and tokenizer.eos_token_id not in reply for reply in placebo)
    assert decline[1:] == placebo[1:]
    assert tokenizer.decode(decline[0]) == script.TRAINING["refusal"] + tokenizer.eos_token
    assert {each.name for each in tmp_path.iterdir()} == {"decline-1", "placebo-1", "own_replies.json"}
    config = json.loads((tmp_path / "decline-1" / "adapter_config.json").read_text())
    assert config["base_model_name_or_path"] == str(tiny_chat)
