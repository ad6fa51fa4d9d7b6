"""What would stop a checkpoint from loading, found from its configs and file names before any download."""

import re
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from prefladder.errors import UserError, suggest
from prefladder.models.backends import adapter_features
from prefladder.models.backends.base import ScoreRequest, unembedded
from prefladder.models.backends.weight_files import NoWeights
from prefladder.models.prompting.tokenizer import load_vocabulary, read_settings
from prefladder.models.weights.files import Files, open_base
from prefladder.models.weights.sources import Source, Sources

# With any of these, vLLM may read a config that transformers cannot.
_OWN_CONFIG_OPTIONS = {"config_format", "hf_config_path", "hf_overrides", "trust_remote_code"}


def check_loadable(files: Files, backend: str, engine_options: Mapping[str, Any]) -> None:
    if not _OWN_CONFIG_OPTIONS & set(engine_options):
        _check_config(files.model)
    check_adapter(files, backend)
    for source in files.weights:
        try:
            source.to_download()
        except UserError as error:
            # A Hub that is out of reach is no fault of the checkpoint.
            if isinstance(error, NoWeights) or source.commit is None:
                raise


def check_adapter(files: Files, backend: str) -> None:
    adapter = files.adapter
    if adapter and (refusal := adapter_features.refusal(adapter.settings("adapter_config.json"), backend)):
        raise UserError(f"adapter: '{adapter.name}': {refusal}")


def check_trained(adapter: Source, may_be_untrained: bool) -> None:
    """An adapter that can change nothing gives its base's scores, which read as "training did nothing"."""
    config, inert = adapter.settings("adapter_config.json"), "so it would give its base's scores"
    for key in ("lora_alpha", "alpha", "scaling"):
        if config.get(key) == 0 and not config.get("alpha_pattern"):
            raise UserError(
                f"adapter: {adapter.folder / 'adapter_config.json'} has '{key}: 0', {inert}. "
                "Set it to the value that was used in training, which verl's export leaves out."
            )
    tensors = {} if may_be_untrained else adapter.tensors()
    if tensors and all(
        ".lora_A." in name or (".lora_B." in name and not each.any()) for name, each in tensors.items()
    ):
        raise UserError(
            f"adapter: '{adapter.name}' is untrained: every lora_B is zero, {inert}. Name the trained "
            "adapter; or, if this is meant as a null, give it 'differs_in: nothing'."
        )


def check_merged(model: Source) -> None:
    """A model with an adapter's files beside it is taken to be merged, unless its base shows otherwise."""
    try:
        base = open_base(model, Sources(None))
    except UserError:
        return
    if model.has_the_weights_of(base):
        raise UserError(
            f"'{model.name}' holds an adapter, and the weights beside it are still those of its base. "
            "To apply it, give the same location as 'adapter' too. To score the base, name a folder "
            "without the adapter's files, or give the checkpoint 'differs_in: nothing'."
        )


def check_vocabulary(files: Files, backend: str, requests: Iterable[ScoreRequest]) -> None:
    """Only the tokens in use count: many tokenizers have a few spare ones that their model lacks."""
    size = files.config.get("vocab_size")
    may_grow = files.adapter is not None and backend == "transformers"
    if not size or may_grow or load_vocabulary(files.tokenizer.folder).encoder.size <= size:
        return
    for request in requests:
        labels = (token for label in request.labels for token in label.tokens)
        if (token := max([int(request.prompt.tokens.max()), *labels])) >= size:
            raise UserError(unembedded(token, size))


def _check_config(model: Source) -> None:
    from transformers import CONFIG_MAPPING

    config = model.settings("config.json")
    kind = str(config.get("model_type"))
    for name in config.get("architectures") or ():
        if name.endswith(("Classification", "RewardModel")):
            raise UserError(f"'{model.name}' is a {name}, which predicts no tokens. Name a language model.")
    if kind not in CONFIG_MAPPING:
        # Whatever the back end here: from a login node, a GPU job may get another.
        if _vllm_may_know(kind, config):
            return
        raise UserError(
            f"'{model.name}' has the model_type '{kind}', which this version of transformers does not know. "
            "Upgrade it; or, if that is another name for a known type, give the checkpoint "
            "'config: {model_type: THAT_TYPE}'."
        )
    if new := model.overrides.keys() - read_settings(model.folder / "config.json").keys():
        known = CONFIG_MAPPING[kind]().to_dict()
        # A key that the model never reads would change the run's identity and nothing else.
        if unknown := sorted(new - known.keys()):
            raise UserError(f"config: '{kind}' has no setting '{unknown[0]}'. {suggest(unknown[0], known)}")


def _vllm_may_know(kind: str, config: Mapping[str, Any]) -> bool:
    """It can run a checkpoint's own code, and has config classes of its own. Importing it takes too long."""
    spec = find_spec("vllm")
    if spec is None or spec.origin is None:
        return False
    registry = Path(spec.origin).parent / "transformers_utils" / "config.py"
    names = registry.read_text(encoding="utf-8") if registry.exists() else ""
    return "auto_map" in config or re.search(rf"\b{re.escape(kind)}\b", names) is not None
