"""What both local back ends must do, as assertions on a running one."""

import numpy as np
from transformers import AutoTokenizer

from prefladder.models.backends.base import GenerateRequest, Label, Prompt, ScoreRequest
from tiny import plain_logprobs

SAMPLES = 600


def prompt(tokens):
    return Prompt("", np.array(tokens, np.int32))


def in_order(results):
    return [result for _, result in sorted(results, key=lambda pair: pair[0])]


def assert_reads_many_labels(backend, folder):
    """As a judge asks: unsorted prompts that extend one another, each with labels of its own."""
    head = list(range(500, 570))
    prompts = [[*head, 9, 4], head, [*head, 9], [*head, 3]]
    # Three spellings of 64 labels are more tokens than vLLM takes in one request.
    shapes = [(64, 3), (64, 1), (1, 1), (7, 2)]
    tokens = [np.arange(1000, 1000 + count * each)[::-1].reshape(count, each) for count, each in shapes]
    requests = [
        ScoreRequest(prompt(each), tuple(Label((), tuple(row)) for row in labels.tolist()))
        for each, labels in zip(prompts, tokens, strict=True)
    ]
    found = in_order(backend.score(requests))
    for score, logprobs, labels in zip(found, plain_logprobs(folder, prompts), tokens, strict=True):
        np.testing.assert_allclose(score.logprobs, np.logaddexp.reduce(logprobs[labels], axis=1), atol=5e-4)


def assert_holds_a_conversation(backend, folder):
    """As an agent asks: each call's prompt holds the replies so far, with scoring in between."""
    history, prefixes, sampled = [5, 6, 7], [], []
    for turn in range(20):
        (reply,) = in_order(backend.generate([GenerateRequest(prompt(history), 2, 0.0, turn)]))
        prefixes += [history, [*history, reply.tokens[0]]]
        sampled += reply.tokens
        history = [*history, *reply.tokens, 100 + turn]
        assert in_order(backend.score([ScoreRequest(prompt(history), (Label((), (49,)),))]))
    assert sampled == plain_logprobs(folder, prefixes).argmax(axis=1).tolist()


def assert_samples_follow_the_logits(backend, folder):
    tokens = AutoTokenizer.from_pretrained(folder).encode("I like")
    requests = [GenerateRequest(prompt(tokens), 1, 1.0, seed) for seed in range(SAMPLES)]
    sampled = [reply.tokens[0] for reply in in_order(backend.generate(requests))]
    probabilities = np.exp(plain_logprobs(folder, [tokens])[0])
    # The last group is what a default top-k of 50 would remove.
    for group in np.split(np.argsort(-probabilities), [1, 2, 3, 10, 50]):
        expected = probabilities[group].sum()
        error = np.sqrt(expected * (1 - expected) / SAMPLES)
        assert expected > 4 * error, "too rare for its absence to be noticed"
        assert abs(np.isin(sampled, group).mean() - expected) < 4 * error
