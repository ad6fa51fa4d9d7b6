"""Which saved model a trainer's model was loaded from."""

from pathlib import Path
from typing import Any

from huggingface_hub import constants

from prefladder.errors import UserError


def start_of(model: Any, output_dir: Path, is_resumed: bool) -> str:
    """As `prefladder run` takes it. Raises UserError rather than guess."""
    name = str(getattr(getattr(model, "config", None), "name_or_path", "") or "")
    if not name:
        raise _unknown("the model does not say where it was loaded from")
    # Such a model names only its base. Once training has begun, every adapter has been trained.
    if not is_resumed and _has_a_trained_adapter(model):
        raise _unknown(f"it has an adapter on {name} that has been trained before")
    if Path(name).is_dir():
        if Path(name).resolve().is_relative_to(output_dir.resolve()):
            raise _unknown(f"it was loaded from the trainer's own folder, {name}")
        return str(Path(name).absolute())
    # A model does not keep its revision, but it came from the cache.
    cached = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}")
    weights = (*cached.glob("snapshots/*/*.safetensors"), *cached.glob("snapshots/*/*.bin"))
    if len(commits := {each.parent.name for each in weights}) != 1:
        raise _unknown(f"the Hub's cache has {len(commits)} revisions of {name}")
    commit, main = commits.pop(), cached / "refs" / "main"
    return name if main.exists() and main.read_text() == commit else f"{name}@{commit}"


def _has_a_trained_adapter(model: Any) -> bool:
    # Only this process's share of a sharded weight, since the other ranks do not take part.
    own = (getattr(w, "to_local", w.detach)() for name, w in model.named_parameters() if "lora_B" in name)
    return any(each.any() for each in own)


def _unknown(why: str) -> UserError:
    return UserError(
        f"TrainerCallback cannot tell which model training starts from: {why}. "
        "Give it as start=, with a folder or org/name@revision."
    )
