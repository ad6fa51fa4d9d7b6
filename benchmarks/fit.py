"""Time and memory of `prefladder fit` on 5,000 items and 500,000 choices: python benchmarks/fit.py"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from prefladder.paper.fit import fit_choices
from prefladder.stats.jackknife import ELO_PER_LOG_ODDS
from prefladder.tabular import read_table

ITEMS, CHOICES, POSITION_ELO = 5_000, 500_000, 100


def main() -> None:
    rng = np.random.default_rng(0)
    elo = rng.normal(0, 150, ITEMS)
    first = rng.integers(ITEMS, size=CHOICES)
    second = (first + rng.integers(1, ITEMS, size=CHOICES)) % ITEMS
    won = rng.random(CHOICES) < expit((elo[first] - elo[second] + POSITION_ELO) / ELO_PER_LOG_ODDS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "choices.csv"
        pd.DataFrame({"first": first, "second": second, "first_won": won}).to_csv(path, index=False)
        for penalty in (0.1, 0):
            start = time.perf_counter()
            result = fit_choices(read_table(path, ("first", "second")), penalty, str(path))
            seconds = time.perf_counter() - start
            correlation = np.corrcoef(result.items["elo"], elo[result.items["item"].astype(int)])[0, 1]
            print(
                f"penalty {penalty}: {seconds:.1f} s; r = {correlation:.3f} with the truth; "
                f"position {result.position_elo:.1f} ± {result.position_se:.1f} Elo (truth {POSITION_ELO})"
            )
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
