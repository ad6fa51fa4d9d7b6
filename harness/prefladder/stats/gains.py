"""The gains of a dealt design's wordings: how far each spreads its items.

One real wording can spread them thirty times as far as another. Left in the jackknife, that grows with the
effect, so that even a huge one is missed. But it leaves only the size of an effect in doubt, and not its
sign. So it is taken out of the jackknife, and put back as a margin that multiplies the estimate.

A wording's gain is the SD of its items' scores within categories, which needs four degrees of freedom in the
median wording. Failing that, with eight or more categories, it is the SD of all its items. With neither, or
with under six wordings, the plain jackknife is used.

The rescaled jackknife gives the p-value and a half-width h for the estimate m. The mean gain, taken as
log-normal, has a 95% margin of a factor e^k. The limit away from zero is m + √(h² + m²(e^k − 1)²). The other
is m · exp(−√(ln²(1 − h/m) + k²)), or m − h if that is below zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Array = NDArray[np.float64]

# In Elo, so that wordings whose items differ by rounding error all count as equal.
_FLOOR = 1e-3


@dataclass(frozen=True)
class Gains:
    # (wordings, ..., 1): the squared gains.
    squares: Array
    # (wordings, categories): the share of each category's items that each wording has.
    shares: Array
    # Of a typical wording's gain.
    freedom: float

    @classmethod
    def pooled(cls, sides: Sequence[Self | None]) -> Self | None:
        """One gain for both sides of a comparison, so that a wording which suits one is still noise."""
        known = [each for each in sides if each]
        if len(known) < len(sides):
            return None
        return replace(known[0], squares=np.mean([each.squares for each in known], axis=0))

    def rescaled(self, deleted: Array) -> Array:
        """Each replicate, as if the remaining wordings were as strong as all of them."""
        weighted = self._shares * np.exp(self._logs)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(deleted * (1 - self._shares) / (1 - weighted / weighted.sum(axis=0)))

    def limits(self, value: Array, half_width: Array) -> tuple[Array, Array]:
        """Of the product of this estimate and the uncertain mean gain. They hold zero only if its own do."""
        relative_variance = np.expm1(self._logs.var(axis=0, ddof=1)) * (self._shares**2).sum(axis=0)
        margin = stdtrit(len(self.shares) - 1, 0.975) * np.sqrt(np.log1p(relative_variance))
        size = np.abs(value)
        with np.errstate(divide="ignore", invalid="ignore"):
            shrunk = size * np.exp(-np.hypot(np.log1p(-half_width / size), margin))
        near = np.where(size > half_width, shrunk, size - half_width)
        far = size + np.hypot(half_width, size * np.expm1(margin))
        return np.where(value >= 0, near, -far), np.where(value >= 0, far, -near)

    @cached_property
    def _logs(self) -> Array:
        """Centred, and shrunk by the share of their variance that is only the error of estimating them."""
        logs = np.log(self.squares + _FLOOR**2) / 2
        error = 1 / (2 * self.freedom)
        return np.asarray(
            (logs - logs.mean(axis=0)) * (1 - error / np.maximum(logs.var(axis=0, ddof=1), error))
        )

    @property
    def _shares(self) -> Array:
        return self.shares.reshape(len(self.shares), *[1] * (self.squares.ndim - 2), -1)
