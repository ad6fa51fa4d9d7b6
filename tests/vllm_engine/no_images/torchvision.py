"""vLLM imports torchvision for a model with vision, and the CPU build of torch has none. No test uses it."""

import sys
from unittest.mock import MagicMock

__path__, __version__ = [], "0.28.0"
for name in ("io", "ops", "transforms"):
    globals()[name] = sys.modules[f"torchvision.{name}"] = MagicMock()
for name in ("functional", "v2", "v2.functional"):
    sys.modules[f"torchvision.transforms.{name}"] = MagicMock()
