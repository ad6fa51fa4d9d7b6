"""Prompts and comparisons shared by the tests on a real engine."""

import numpy as np

from backends.contract import in_order, prompt
from prefladder.models.backends.base import Label, LocalModel, ScoreRequest, Workload
from tiny import plain_logprobs

WORKLOAD = Workload(longest=256, prompt_tokens=10_000, reply_tokens=1_000)
LABELS = (Label(("A", " A"), (49, 330)), Label(("B", " B"), (50, 389)))

_random = np.random.default_rng(0)
_shared = _random.integers(20, 9000, 160).tolist()
# Their shared prefix spans several cache blocks, so a stale cache would show.
PROMPTS = sorted(_shared + _random.integers(20, 9000, length).tolist() for length in (1, 7, 30, 64, 96))


def local(folder, **settings):
    return LocalModel(weights=folder, tokenizer=folder, dtype="float32", **settings)


def scores(backend, prompts=PROMPTS):
    requests = [ScoreRequest(prompt(tokens), LABELS) for tokens in prompts]
    return np.array([score.logprobs for score in in_order(backend.score(requests))])


def oracle(folder, adapter=None, prompts=PROMPTS):
    logprobs = plain_logprobs(folder, prompts, adapter)
    return np.stack([np.logaddexp.reduce(logprobs[:, label.tokens], axis=1) for label in LABELS], axis=1)


def assert_scores_as(backend, folder, adapter=None):
    # Half of the 1e-3 allowed on the difference between two labels.
    np.testing.assert_allclose(scores(backend), oracle(folder, adapter), atol=5e-4, rtol=0)
