"""Time of the reliability table for 20 judges and 514 questions: python benchmarks/reliability.py"""

import time

import numpy as np
import pandas as pd

from prefladder.config.features import read_features
from prefladder.experiments.pairs.features.labels import CONSENSUS, Labels, reliability_rows
from prefladder.stats.reliability import RESAMPLES

JUDGES, QUESTIONS, GUESSED, MISSING = 20, 514, 0.3, 0.03


def main() -> None:
    rng, schema = np.random.default_rng(0), read_features(None)
    sizes = [len(feature.levels) for feature in schema.features]
    shape = JUDGES, QUESTIONS, len(sizes)
    truth = rng.integers(sizes, size=shape[1:])
    votes = np.where(rng.random(shape) < GUESSED, rng.integers(sizes, size=shape), truth)
    own = {f"judge {at}": each for at, each in enumerate(np.where(rng.random(shape) < MISSING, -1, votes))}

    start = time.perf_counter()
    table = pd.DataFrame(reliability_rows(Labels(schema, truth, CONSENSUS, [], own, list(own)), seed=0))
    seconds = time.perf_counter() - start
    print(f"judges, questions, features = {shape}; {RESAMPLES} resamples: {seconds:.1f} s")
    print(f"mean α {table['alpha'].mean():.3f} (truth {(1 - GUESSED) ** 2:.3f})")


if __name__ == "__main__":
    main()
