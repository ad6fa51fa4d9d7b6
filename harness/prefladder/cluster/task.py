"""What one queued task does on its node."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from prefladder.backends.settings import RunSettings
from prefladder.errors import UserError
from prefladder.progress import notice
from prefladder.runner import runner
from prefladder.runner.freezing import claim
from prefladder.runner.shard import Shard
from prefladder.store import activity
from prefladder.store.folder import RunFolder


def resume(out: Path, settings: RunSettings, only: Sequence[str], shard: Shard, design: str | None) -> bool:
    """Nobody is there to mend the input, so a checkpoint that fails its checks does not stop the rest."""
    folder = RunFolder(out)
    frozen, manifest = folder.design(), folder.manifest()
    if design and manifest and manifest.design != design:
        raise UserError(f"{out} was given another study or ladder after this job was queued. Submit again.")
    with claim(frozen, out):
        names = [each.name for each in frozen.chosen(only)]
        if len(names) != 1:
            # Together if they can, since vLLM then keeps one engine for them all.
            with suppress(UserError):
                return runner.resume(out, settings, only, shard)
        succeeded = True
        for name in names:
            try:
                succeeded &= runner.resume(out, settings, [name], shard)
            except UserError as error:
                succeeded = False
                notice(f"{name} failed: {error}")
                activity.record_failure(folder.activity(name) / shard.sign, str(error))
        return succeeded
