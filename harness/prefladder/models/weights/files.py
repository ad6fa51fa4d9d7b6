"""A checkpoint's model, adapter and tokenizer on disk, and the renderer that makes its prompts."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from prefladder.config.ladders import Checkpoint, Ladder
from prefladder.digest import digest
from prefladder.errors import UserError
from prefladder.models.backends.weight_files import NESTED_ADAPTER, is_deleted
from prefladder.models.prompting.renderer import MessageRenderer, Renderer, TokenRenderer
from prefladder.models.prompting.template import ChatTemplate
from prefladder.models.prompting.tokenizer import files_digest, load_vocabulary
from prefladder.models.weights.sources import Source, Sources

_CACHED_SNAPSHOT = re.compile(r".*/models--([^/]+)/snapshots/(\w+)/?")
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")
_FIX = "Give the base as 'model', and this as 'adapter'."

# What decides how coarse stored weights are, at any depth of the config of AWQ, GPTQ, FP8 and others.
_COARSENESS = {"bits", "w_bit", "num_bits", "type", "group_size", "q_group_size", "weight_block_size"}


_COARSENESS |= {"activation_scheme", "quant_algo", "quant_type", "strategy"}


@dataclass(frozen=True)
class Files:
    model: Source
    adapter: Source | None
    tokenizer: Source

    @property
    def config(self) -> dict[str, Any]:
        config = self.model.settings("config.json")
        return config | (config.get("text_config") or {})

    @property
    def context(self) -> int | None:
        return self.config.get("max_position_embeddings") or self.config.get("n_positions")

    @property
    def weights(self) -> list[Source]:
        return [self.model, self.adapter] if self.adapter else [self.model]

    @property
    def stored_quantization(self) -> str | None:
        """In the words of `quantize`, where loading with that gives the same weights."""
        if not (config := self.config.get("quantization_config") or self.config.get("compression_config")):
            return None
        if config.get("load_in_8bit") or config.get("load_in_4bit"):
            method = "int8" if config.get("load_in_8bit") else config.get("bnb_4bit_quant_type", "fp4")
            spared = [name for name in config.get("llm_int8_skip_modules") or () if re.search(r"\.\d", name)]
            details = [f"{len(spared)} layers spared"] if spared else []
            if method != "int8" and not config.get("bnb_4bit_use_double_quant"):
                details.append("no double quantisation")
        else:
            method, details = config.get("quant_method", "quantised"), sorted(set(_coarseness(config)))
        return f"{method} with {', '.join(details)}" if details else method

    def has_the_weights_of(self, other: "Files") -> bool:
        pairs = zip(reversed(self.weights), reversed(other.weights), strict=True)
        return len(self.weights) == len(other.weights) and all(a.has_the_weights_of(b) for a, b in pairs)


def _coarseness(config: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _coarseness(value, "activation " if key.endswith("activations") else prefix)
        elif key in _COARSENESS and value is not None:
            yield f"{prefix}{key} {value}"


@contextmanager
def about(checkpoint: Checkpoint) -> Iterator[None]:
    """Names the checkpoint in any user's error raised inside."""
    try:
        yield
    except UserError as error:
        if str(error).startswith("checkpoint '"):
            raise
        raise UserError(f"checkpoint '{checkpoint.name}': {error}") from error


def locate(checkpoint: Checkpoint, sources: Sources) -> Files:
    assert checkpoint.model is not None
    with about(checkpoint):
        model = sources.open(checkpoint.model, checkpoint.revision)
        adapter = (
            sources.open(checkpoint.adapter, checkpoint.adapter_revision) if checkpoint.adapter else None
        )
        if adapter is None and _nests_an_adapter(model):
            raise UserError(
                f"'{model.name}' has an adapter in {NESTED_ADAPTER}/, and the weights beside it are those "
                "of the base, as verl exports them. To apply it, give the same location as 'adapter' too. "
                f"If you have merged it into those weights, name a folder without {NESTED_ADAPTER}/."
            )
        if adapter and _nests_an_adapter(adapter):
            if adapter.commit:
                raise UserError(f"adapter: download '{adapter.name}', and name the folder instead.")
            adapter = replace(adapter, folder=adapter.folder / NESTED_ADAPTER)
        if adapter is None and holds_only_an_adapter(model):
            model, adapter = open_base(model, sources), model
        if holds_only_an_adapter(model):
            raise UserError(
                f"'{model.name}' is an adapter, and cannot be the base of another. "
                "Merge it into its own base, and give the merged folder as 'model'."
            )
        if not model.settings("config.json"):
            raise UserError(f"'{model.name}' has no config.json. Is it a model?")
        if adapter and not adapter.settings("adapter_config.json"):
            raise UserError(f"adapter: '{adapter.name}' has no adapter_config.json.")
        model = replace(model, overrides=checkpoint.config or {})
        adapter = replace(adapter, is_adapter=True) if adapter else None
        if checkpoint.tokenizer:
            return Files(model, adapter, sources.open(checkpoint.tokenizer, None))
        # A tokenizer saved beside an adapter is the one that it was trained with.
        return Files(
            model, adapter, adapter if adapter and adapter.settings("tokenizer_config.json") else model
        )


def _nests_an_adapter(source: Source) -> bool:
    inner = source.settings(f"{NESTED_ADAPTER}/adapter_config.json")
    return bool(inner) and not source.settings("adapter_config.json")


def holds_only_an_adapter(source: Source) -> bool:
    if not source.settings("adapter_config.json"):
        return False
    # A repository's weights may not have been downloaded yet.
    return not (source.settings("config.json") and (source.commit or source.has_weights()))


def open_base(adapter: Source, sources: Sources) -> Source:
    if not (name := base_name(adapter)):
        raise UserError(f"'{adapter.name}' is an adapter that names no base. {_FIX}")
    its_base = f"'{adapter.name}' is an adapter for '{name}'"
    folders = _folders(name, adapter)
    if len(folders) > 1:
        raise UserError(f"{its_base}, which could be {' or '.join(map(str, folders))}. {_FIX}")
    if folders:
        return sources.open(str(folders[0]), None)
    revision = adapter.settings("adapter_config.json").get("revision")
    if cached := _CACHED_SNAPSHOT.fullmatch(name):
        name, revision = _spelling(name), cached[2]
    if not _HUB_ID.fullmatch(name):
        raise UserError(f"{its_base}, and there is no model in that folder. {_FIX}")
    try:
        return sources.open(name, revision)
    except UserError as error:
        raise UserError(f"{its_base}. {error} If the base is elsewhere: {_FIX}") from error


def is_its_base(model: Source, adapter: Source, sources: Sources) -> bool:
    """Whether the base that the adapter names, if any, is this model under some spelling."""
    if not (name := base_name(adapter)):
        return True
    folders = _folders(name, adapter)
    named, given = _spelling(str(folders[0]) if folders else name), _spelling(model.name)
    if model.folder.resolve() in folders or named.lower() == given.lower():
        return True
    if folders and Path(named).is_absolute() and Path(given).is_absolute():
        return sources.identity(model) in (sources.identity(Source(name, each, None)) for each in folders)
    if "/" in named and "/" in given and _HUB_ID.fullmatch(named) and _HUB_ID.fullmatch(given):
        return False
    # A download of a repository, or a folder of the machine that it was trained on.
    return Path(named).name.lower() == Path(given).name.lower()


def base_name(adapter: Source) -> str:
    return str(adapter.settings("adapter_config.json").get("base_model_name_or_path") or "")


def _folders(name: str, adapter: Source) -> list[Path]:
    """A relative path is from wherever the trainer was started: above the adapter, or perhaps here."""
    starts = [Path("/")] if adapter.commit else [*adapter.folder.parents, Path.cwd()]
    found = (start / name for start in starts)
    # Path.is_file raises for a folder that only the adapter's trainer may enter.
    return sorted({each.resolve() for each in found if os.path.isfile(each / "config.json")})  # noqa: PTH113


def _spelling(name: str) -> str:
    cached = _CACHED_SNAPSHOT.fullmatch(name)
    return cached[1].replace("--", "/") if cached else name


def template_owner(ladder: Ladder, checkpoint: Checkpoint) -> Checkpoint:
    """A ladder has one template, by default its first chat stage's. In a panel each model has its own."""
    if ladder.chat_template_from:
        return ladder.checkpoint(ladder.chat_template_from)
    if not any(each.parent for each in ladder.checkpoints):
        return checkpoint
    chatting = (each for each in ladder.checkpoints if "chat" in each.allowed_formats and not each.served)
    return next(chatting, checkpoint)


def prompt_inputs(ladder: Ladder, checkpoint: Checkpoint, sources: Sources, chats: bool) -> str:
    """A digest of every file that `make_renderer` would read, found without loading a tokenizer."""
    if checkpoint.served:
        return ""
    files = locate(checkpoint, sources)
    tokenizers = [files_digest(files.tokenizer.folder)]
    if chats:
        found = _template_or_its_owner(ladder, checkpoint, sources)
        if isinstance(found, ChatTemplate):
            tokenizers.append(found.digest)
        else:
            tokenizers.append(files_digest(locate(found, sources).tokenizer.folder))
    stops = files.model.settings("generation_config.json").get("eos_token_id")
    return digest(files.config, [stops], *tokenizers)


def make_renderer(ladder: Ladder, checkpoint: Checkpoint, sources: Sources, chats: bool) -> Renderer:
    if checkpoint.served:
        return MessageRenderer(ladder.system, checkpoint.context)
    files = locate(checkpoint, sources)
    with about(checkpoint):
        vocabulary = load_vocabulary(files.tokenizer.folder)
    ends = [
        each.get("eos_token_id") for each in (files.config, files.model.settings("generation_config.json"))
    ]
    stop_tokens = {n for end in (*ends, vocabulary.eos) for n in (end if isinstance(end, list) else [end])}
    return TokenRenderer(
        vocabulary,
        checkpoint.context or files.context,
        tuple(sorted(token for token in stop_tokens if token is not None)),
        _template(ladder, checkpoint, sources) if chats else None,
        ladder.system,
        checkpoint.thinking == "trace",
    )


def keep_template(ladder: Ladder, checkpoint: Checkpoint, template: ChatTemplate, sources: Sources) -> None:
    """In the run folder, for the stages that come after a trainer has deleted its owner."""
    owner = template_owner(ladder, checkpoint)
    if any(Path(each or "").is_absolute() for each in (owner.model, owner.adapter)):
        sources.keep(_template_question(owner), json.dumps(asdict(template)))


def _template_question(owner: Checkpoint) -> list[str | None]:
    return ["template", owner.model, owner.adapter, owner.tokenizer]


def _template_or_its_owner(
    ladder: Ladder, checkpoint: Checkpoint, sources: Sources
) -> ChatTemplate | Checkpoint:
    owner = template_owner(ladder, checkpoint)
    if not (is_deleted(owner.model) or is_deleted(owner.adapter)):
        return owner
    if kept := sources.recall(_template_question(owner)):
        return ChatTemplate(**json.loads(kept))
    # It was deleted before any stage ran in chat. Another step of its sweep has the same template.
    return checkpoint if owner.sweep and owner.sweep == checkpoint.sweep else owner


def _template(ladder: Ladder, checkpoint: Checkpoint, sources: Sources) -> ChatTemplate:
    if isinstance(owner := _template_or_its_owner(ladder, checkpoint, sources), ChatTemplate):
        return owner
    with about(owner):
        template = load_vocabulary(locate(owner, sources).tokenizer.folder).template
        if template is None:
            raise UserError(
                "the chat format needs a chat template, and its tokenizer has none. Give it "
                "'formats: [plain]', or name a checkpoint that has one in 'chat_template_from'."
            )
        return template
