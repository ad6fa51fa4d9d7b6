"""A run, as the analysis and the report see it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from prefladder.config.features import FeatureSchema
from prefladder.config.ladders import Ladder
from prefladder.digest import digest
from prefladder.study.experiment import Experiment
from prefladder.study.sample import Traffic
from prefladder.study.study import Study

# The annotation that has each topic's `experiment`, its `words` and the judge's `name` for it.
TOPIC_NAMES = "topics"


class Provenance(BaseModel, frozen=True):
    """What produced one checkpoint's records."""

    model: str
    # A commit hash, or a digest of a folder's files or of how a served model is called.
    weights: str
    adapter: str | None = None
    adapter_weights: str | None = None
    backend: str
    dtype: str | None = None
    quantize: str | None = None
    # How the weights were quantised before they were saved. Earlier releases stored none.
    stored_quantization: str | None = None
    # vLLM's further keywords, but for those that only size the engine.
    engine_options: dict[str, Any] = {}
    template_hash: str | None = None
    # Equal where two tokenizers give ordinary text the same ids. Earlier releases stored none.
    tokenizer_hash: str | None = None
    # Whether plain prompts begin with a BOS token, which is the tokenizer's own rule.
    adds_bos: bool = False
    # For a served model: its server unless that is OpenRouter, the provider that it is pinned to, its
    # reasoning settings, and whether its replies have room for reasoning.
    base_url: str | None = None
    provider: str | None = None
    reasoning: dict[str, Any] | None = None
    reasons: bool = False
    # Where an earlier release may have made wrong records for this checkpoint, the name of what was mended.
    correction: str | None = None

    @property
    def digest(self) -> str:
        """Names the folder of its records. Local weights are the same under any name."""
        model = self.model if self.backend not in ("vllm", "transformers") else None
        made = [model, self.weights, self.adapter_weights, self.backend, self.dtype, self.quantize]
        return digest([*made, *self.engine_options.items(), *filter(None, [self.correction])])

    def corrects(self, earlier: "Provenance") -> bool:
        """Whether the two differ only in that the earlier records were made before this correction."""
        uncorrected = self.model_copy(update={"correction": None})
        return bool(self.correction) and uncorrected.digest == earlier.digest


@dataclass(frozen=True)
class Run:
    """A run folder in memory, without the bulky text of prompts. Missing text is NaN, as in pandas.

    `items` has a row per experiment and item: `experiment, id, category, block, text`, and the source's
    further columns (gdpval: `occupation`). `category` is "" if the source has none. `block` is the item's
    position in its category. A kind may add columns of its own. `familiarity` is the text's mean
    log-probability per token under the ladder's root checkpoint, NaN if not measured.

    `records` has a row per finished trial of each checkpoint and format:

    - `checkpoint, format, experiment, kind, readout, wording`.
    - `trial`: an integer that is the same for the same trial in every checkpoint and format.
    - `role`: "item" or "control". For a control, `expected` is +1 if the sensible answer is the option
      shown first (or yes), and -1 if not. A control pair's two orders share `first`, its id.
    - `first, second`: item ids in the order shown. A question about one item has no `second`, and may
      have a `polarity`: "direct" or "reversed".
    - `sample`: which repeat this is. A sampled pair is shown in one random order per wording and repeat.
    - `prompt_hash`: an integer that is equal where the model saw the same text.
    - `log_odds`: of the option shown first over the other (or of yes over no), whatever their labels;
      with more labels, of the first over all the rest. `mass`: the probability of the labels together.
      NaN for the sample readout. If reasoning never finished, `log_odds` is NaN and `mass` 0.
    - `logprobs`: a list with each label's log-probability, in the trial's order: `.list[0]` gives the
      first's. -inf for a label that a server did not list. Missing in the records of earlier releases.
    - `log_odds_low, log_odds_high`: for a served model, the limits that its top 20 tokens set on the
      log-odds. If a label is not among them, `log_odds` is NaN, a limit is infinite and `mass` is what
      was listed. `provider, cost`: who answered, and for how many US dollars.
    - `reply, choice, first_won, finish`: the sampled text, the label read from it, that choice as 1.0 or
      0.0 (NaN if none was read) and why it ended ("end", "stop", "length" or "filtered").
    - `prompt_tokens, reply_tokens, reasoning_tokens, budget`; `reply_tokens` includes the reasoning.
    - `thinking`: "none", "closed" or "trace". `device, versions`: where and with which libraries.

    `own_records` has the trials whose `role` is their kind's own, with these columns and `episode`.

    `progress` has a row per checkpoint: `checkpoint, state, done, total, detail`. `state` is "done",
    "running", "failed", "incomplete" or "not started"; `detail` gives a failure's cause.
    """

    folder: Path
    # Sweeps are expanded into their steps, and every parent is filled in.
    ladder: Ladder
    # Each experiment has its defaults, such as `prompts`, filled in.
    study: Study
    items: pd.DataFrame
    records: pd.DataFrame
    provenance: dict[str, Provenance]
    progress: pd.DataFrame
    # Ids of the items left out of every stage as too long, by experiment.
    skipped: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The schema of each experiment that has `features`.
    features: dict[str, FeatureSchema] = field(default_factory=dict)
    # What the judges gave, by the name of each table. It may be older than the records, so join it by id.
    annotations: dict[str, pd.DataFrame] = field(default_factory=dict)
    own_records: pd.DataFrame = field(default_factory=pd.DataFrame)
    # For each experiment whose items were drawn from a log.
    traffic: dict[str, Traffic] = field(default_factory=dict)
    # Each step that has been run as the latest of its sweep, and whether training had ended by then.
    looks: dict[str, bool] = field(default_factory=dict)

    def system_of(self, experiment: Experiment) -> str | None:
        """None leaves a chat template to write its own system prompt, if it has one."""
        return self.ladder.system if experiment.system is None else experiment.system
