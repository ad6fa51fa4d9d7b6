"""Topics, formed from the prompts' texts before any score is seen, and named by their distinctive words."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import rel_entr
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.metrics import pairwise_distances_argmin

_STARTS = 10
_FILLERS = [*ENGLISH_STOP_WORDS, "did", "does", "don", "just", "like", "want", "need", "know", "com", "www"]
_FILLERS += ["good", "best", "better", "thing", "things", "way", "ways"]
_NAME_WORDS = 3
# Words that begin alike, such as cook and cooking, count as one.
_STEM = 4
_NAMED_FROM_CHARACTERS = 600
# Letters only, so that no number or key gets into a name. Chinese and Japanese have no spaces.
_WORD = r"[\u3400-\u9fff]{2}|[\u30a1-\u30fc]{2,12}|\b[^\W\d_\u3040-\u9fff]{3,20}\b"


def form_topics(vectors: np.ndarray, count: int, smallest: int, seed: int) -> list[str]:
    """The centres of up to `count` topics, as they are stored. One that is too small joins its neighbours."""
    fitted = KMeans(count, n_init=_STARTS, random_state=seed % 2**32).fit(vectors)
    centres = [each.astype("<f2").tobytes().hex() for each in fitted.cluster_centers_]
    while len(centres) > 2:
        sizes = np.bincount(nearest_topic(vectors, centres), minlength=len(centres))
        if sizes.min() >= smallest:
            break
        del centres[sizes.argmin()]
    return centres


def as_vector(centre: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(centre), "<f2").astype(np.float32)


def nearest_topic(vectors: np.ndarray, centres: Sequence[str]) -> np.ndarray:
    return np.asarray(pairwise_distances_argmin(vectors, np.array([*map(as_vector, centres)])))


class Namer:
    def __init__(self, texts: Sequence[str]) -> None:
        counter = CountVectorizer(binary=True, stop_words=_FILLERS, token_pattern=_WORD)
        # It refuses texts that have no word at all.
        self._has_word = counter.fit_transform([*(t[:_NAMED_FROM_CHARACTERS] for t in texts), "prompt"])[:-1]
        self._words = counter.get_feature_names_out()
        self._overall = self._counts(np.arange(len(texts))) / len(texts)

    def name(self, members: np.ndarray, asked: np.ndarray, taken: Collection[str]) -> str:
        """A new name for the texts in these places. Its words are all in those that are `asked`."""
        counts = self._counts(members)
        telling = rel_entr(counts / len(members), self._overall) * (self._counts(asked) > 0)
        # A word of one prompt says little of the rest, and so is a last resort.
        best = np.lexsort((-telling, counts < 2))
        words: dict[str, str] = {}
        for word in self._words[best[telling[best] > 0]]:
            words.setdefault(word.removesuffix("s")[:_STEM], word)
            if len(words) >= _NAME_WORDS and ", ".join(words.values()) not in taken:
                break
        name = ", ".join(words.values())
        return name if name and name not in taken else f"topic {len(taken) + 1}"

    def _counts(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(self._has_word[places].sum(axis=0)).ravel()
