import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from prefladder.models.backends.base import NotFinite
from prefladder.models.backends.transformers.drawing import draw


def drawn(logits, temperatures, seeds):
    return draw(logits, temperatures, [np.random.default_rng(seed) for seed in seeds])


@pytest.mark.parametrize("temperature", [0.5, 1.0, 2.0])
def test_draws_follow_the_softmax(temperature):
    """Tokens at the ends of blocks and in a last block that is not full. One block has none."""
    tokens, count = [0, 3, 511, 512, 515, 1536, 1599], 3000
    logits = torch.full((1600,), -torch.inf)
    logits[tokens] = torch.tensor([20.0, 21.0, 20.5, 21.5, 20.0, 21.0, 20.2])
    found = np.bincount(drawn(logits.expand(count, -1), [temperature] * count, range(count)), minlength=1600)
    expected = count * (logits[tokens].double() / temperature).softmax(0).numpy()
    assert found[tokens].sum() == count and chisquare(found[tokens], expected).pvalue > 0.001


def test_a_token_depends_on_its_seed_and_not_on_other_rows_or_on_rounding():
    random = torch.Generator().manual_seed(0)
    logits, temperatures = torch.randn(40, 50_000, generator=random), [0.0, 1.0, 0.7, 1e-30] * 10
    together = drawn(logits, temperatures, range(40))
    rounded = logits + 1e-4 * torch.randn(logits.shape, generator=random)
    assert together == [drawn(rounded[[n]], [temperatures[n]], [n])[0] for n in range(40)]
    assert [each == int(row.argmax()) for each, row in zip(together, logits, strict=True)] == [
        1,
        0,
        0,
        1,
    ] * 10


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_logits_that_are_not_finite_give_no_token(value):
    with pytest.raises(NotFinite):
        drawn(torch.tensor([[0.0, 1.0], [0.0, value]]), [1.0, 1.0], [0, 1])
