"""The files from which vLLM reads a checkpoint's tensors."""

from contextlib import suppress
from pathlib import Path

from prefladder.errors import UserError
from prefladder.models.backends.weight_files import on_disk


def weight_files(folder: Path) -> list[Path]:
    # A damaged index is reported when its checkpoint is checked, not while another one runs.
    with suppress(UserError):
        return [folder / name for name in on_disk(folder) if not name.endswith(".json")]
    return []
