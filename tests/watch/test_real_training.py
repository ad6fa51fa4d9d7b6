"""A real trl run on SmolLM2-135M, whose watcher is killed on the way, read back from two dashboards."""

import io
import os
import socket
import time
from pathlib import Path

import pandas as pd
import pytest
import transformers

import prefladder
from ladders import SMALL, invoke, write_yaml
from prefladder.tracking.journal import safe
from slurm.jobs import stored_keys
from tiny import INSTRUCT
from trackers import from_tensorboard, from_wandb

pytestmark = pytest.mark.slow

# Only ever reached by a test that fails.
PATIENCE_SECONDS = 900
REPLIES = SMALL | {"kind": "replies", "name": "replies", "categories": 2, "max_tokens": 8}
STUDY = {
    "formats": ["chat"],
    "wordings": 1,
    "experiments": [SMALL | {"name": "pairs", "categories": 2}, REPLIES],
}


class Timed(prefladder.TrainerCallback):
    waits = []

    def on_save(self, *given, **named):
        started = time.perf_counter()
        super().on_save(*given, **named)
        self.waits.append(time.perf_counter() - started)


class Paced(transformers.TrainerCallback):
    """Stands for a slower training, so that the kill comes at a known point."""

    def __init__(self, watched):
        self.watched = watched

    def on_save(self, args, state, control, **_):
        if state.global_step == 1:
            self.until(
                lambda: (
                    list(Path().glob("wandb/*")) and "checkpoint-1: scored" in self.watched.log.read_text()
                )
            )
        elif state.global_step == 2:
            self.until(lambda: "checkpoint-2: loading" in self.watched.log.read_text())
            self.watched.process.kill()
            self.watched.process.wait()
        elif state.global_step == 3:
            self.until(lambda: "checkpoint-2: scored" in self.watched.log.read_text())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.watched.process.poll() is None and time.monotonic() < deadline, (
                self.watched.log.read_text()
            )
            time.sleep(0.1)


@pytest.fixture
def watched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [each for each in os.environ if each.startswith(("WANDB_", "TENSORBOARD_"))]:
        monkeypatch.delenv(name)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("WANDB_MODE", "offline")
        for each in ("CACHE", "CONFIG", "DATA"):
            monkeypatch.setenv(f"WANDB_{each}_DIR", str(tmp_path / "home"))
        study = write_yaml(Path("study.yaml"), STUDY)
        yield (callback := Timed("out", study=study, log_to=["tensorboard", "wandb"], threads=1))
        if callback.process:
            callback.process.kill()


def train(folder, callbacks):
    from datasets import Dataset
    from peft import LoraConfig
    from trl import SFTConfig, SFTTrainer

    transformers.set_seed(0)
    saving = {"save_steps": 1, "save_total_limit": 2, "max_steps": 4, "report_to": []}
    settings = SFTConfig(
        folder, use_cpu=True, bf16=False, learning_rate=1e-3, per_device_train_batch_size=2, **saving
    )
    SFTTrainer(
        INSTRUCT,
        settings,
        train_dataset=Dataset.from_dict({"text": [f"Count to {n}." for n in range(8)]}),
        peft_config=LoraConfig(r=2, lora_dropout=0.5, task_type="CAUSAL_LM"),
        callbacks=callbacks,
    ).train()
    return Path(folder, "checkpoint-4", "adapter_model.safetensors").read_bytes()


def test_a_watched_training_is_unchanged_and_its_curve_is_on_the_dashboards_once(watched):
    assert train("trainer", [watched, Paced(watched)]) == train("alone", [])
    assert watched.wait(), watched.log.read_text()
    print(f"The longest wait at a save: {max(watched.waits):.3f} s.\n{watched.log.read_text()}")
    assert watched.log.read_text().count("Watching") == 2 and not Path("trainer/checkpoint-2").exists()
    assert "differs" not in watched.log.read_text()
    assert prefladder.Results("out").complete and not stored_keys("out").duplicated().any()

    curve = pd.read_csv(io.StringIO(invoke("export", "out", "--table", "curve").stdout))
    assert sorted(set(curve["step"])) == [0, 1, 2, 3, 4] and curve["value"].nunique() > 5
    exported = {
        (row.step, f"{row.experiment}_chat/{row.level}_{row.statistic}{suffix}/{safe(row.name)}"): value
        for row in curve.itertuples()
        for suffix, value in (("", row.value), ("_low", row.low), ("_high", row.high))
        if abs(value) < float("inf")
    }
    print(len(exported), "points:", curve.groupby(["level", "statistic"]).size().to_dict())
    for points, _ in (from_tensorboard("out/tensorboard/trainer"), from_wandb(".")):
        assert len(points) == len(exported)
        assert {(step, tag): value for step, tag, value in points} == pytest.approx(exported, rel=1e-6)
