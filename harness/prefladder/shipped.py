"""Where the shipped ladders, prompts, studies and scripts are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries the files inside the package; a checkout has them at its root.
ROOT = _PACKAGE.parents[1] if _PACKAGE.parent.name == "harness" else _PACKAGE / "bundled"

CHECKPOINTS = ROOT / "checkpoints.yaml"
PROMPTS = ROOT / "prompts"
EVAL = ROOT / "eval"
SLURM_SCRIPTS = ROOT / "scripts" / "slurm"
