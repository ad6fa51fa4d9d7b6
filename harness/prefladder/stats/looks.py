"""Alpha spending (Lan and DeMets 1983) for a test that is repeated while training goes on.

The looks' levels add up to the significance level, so it holds however they are correlated. Spending goes
by the number of looks, as nobody knows how many steps there will be.
"""

from collections.abc import Sequence

from prefladder.stats.comparison import SIGNIFICANCE

# What all the looks before the end of training may spend, and the number that spend half of it.
EARLY, HALF_SPENT = 0.01, 20


def spent(looks: int) -> float:
    return EARLY * looks / (looks + HALF_SPENT)


def look_level(looks: Sequence[bool]) -> float:
    """That of the last of these looks. Each says whether training had ended. Only one end gets the rest."""
    *earlier, has_ended = looks
    if has_ended and not any(earlier):
        return SIGNIFICANCE - spent(len(earlier))
    return spent(len(looks)) - spent(len(earlier))
