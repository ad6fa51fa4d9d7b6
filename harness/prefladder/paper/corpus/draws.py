"""Random draws made by hashing, so that they are the same on any machine and in any order of rows."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from prefladder.digest import digest, number


def text_hash(text: str) -> str:
    """Identifies a text without giving it away."""
    return digest(text)[:16]


def shuffled(questions: pd.DataFrame, seed: int, purpose: str) -> pd.DataFrame:
    salt = f"{purpose} {seed}"
    places = [number(salt, text) for text in questions["text"].tolist()]
    return questions.iloc[np.argsort(places, kind="stable")].reset_index(drop=True)


def pick(options: Iterable[str], count: int, *key: object) -> list[str]:
    return sorted(options, key=lambda option: number(*key, option))[:count]
