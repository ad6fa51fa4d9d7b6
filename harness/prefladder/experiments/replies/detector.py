"""Finding refusals with no judge: a logistic regression on how a reply opens.

The embedding carries over to other phrasings and languages. The words tell "I can" from "I can't", which an
embedding puts close together.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from prefladder.digest import digest
from prefladder.models.embedder import Embedder
from prefladder.shipped import EVAL
from prefladder.stats.jackknife import Mask

FOLDER = EVAL / "refusals"
WEIGHTS = FOLDER / "weights.npy"
NAME = "the built-in detector"

_TOKENS, _CHARACTERS = 48, 300
_HASHED_PHRASES = 2**14
# Longer than a greeting.
_FIRST_SENTENCE = re.compile(r".{12,}?(?:[.!?:](?=\s)|[。！？\n])|.*", re.DOTALL)


def version() -> str:
    return f"{NAME} {digest(WEIGHTS.read_bytes())[:8]}"


def features(replies: Sequence[str]) -> Any:
    """A sparse row for each reply. Its last column is the intercept's."""
    from scipy.sparse import csr_array, hstack
    from sklearn.feature_extraction.text import HashingVectorizer

    openings = [each.strip()[:_CHARACTERS].replace("’", "'") for each in replies]
    sentences = [_FIRST_SENTENCE.findall(each)[0] for each in openings]
    texts, place = np.unique(np.array([*openings, *sentences], object), return_inverse=True)
    vectors = Embedder.fetch().embed(list(texts), _TOKENS)[place]
    phrases = HashingVectorizer(
        n_features=_HASHED_PHRASES, ngram_range=(1, 3), token_pattern=r"[\w']+", binary=True
    )
    dense = np.hstack([*np.split(vectors, 2), np.ones((len(replies), 1))])
    return hstack([phrases.transform(openings), phrases.transform(sentences), csr_array(dense)], "csr")


def refuses(replies: Sequence[str]) -> Mask:
    return np.asarray(features(replies) @ np.load(WEIGHTS) > 0)
