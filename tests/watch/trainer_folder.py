"""Steps as a trainer saves them, made from tiny checkpoints."""

import json
import shutil
from pathlib import Path

from ladders import SMALL

PAIRS = SMALL | {"categories": 2, "examples": 0}
STUDY = {"formats": ["plain"], "wordings": 1, "experiments": [PAIRS]}


def save(weights, step, max_steps=1000, trainer="trainer"):
    folder = Path(trainer, f"checkpoint-{step}")
    shutil.copytree(weights, folder, dirs_exist_ok=True, copy_function=shutil.copy)
    (folder / "trainer_state.json").write_text(json.dumps({"global_step": step, "max_steps": max_steps}))
    return folder
