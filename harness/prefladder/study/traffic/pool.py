"""A log's prompts with their embeddings, and with near-duplicates counted once.

Near-duplicates have a cosine above 0.9, or fill one template. The cosine alone did not join a template's
prompts, which then made a finding in every simulated run. If most prompts fill a template, each counts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import HashingVectorizer

from prefladder.digest import number
from prefladder.study.traffic.topics import Namer

# One user's template, sent thirty times, would otherwise become a topic and a finding.
_NEAR_DUPLICATE = 0.9
# What fills a template can outweigh it in an embedding. So two prompts are alike too if they share this
# many runs of three words, and those are this much of them.
_TEMPLATE_RUNS, _TEMPLATE_SHARE = 15, 0.6
_COMPARED_CHARACTERS = 2000
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class Pool:
    # In the order in which they are drawn: `id, category, text, count`, and whether it `is_asked` already.
    prompts: pd.DataFrame
    vectors: np.ndarray

    @classmethod
    def of(cls, prompts: pd.DataFrame, vectors: np.ndarray, seed: int, asked: Sequence[str] = ()) -> "Pool":
        """One prompt stands for its near-duplicates: any that were `asked`, or else a random one."""
        is_asked = prompts["text"].isin(asked).to_numpy()
        order = np.lexsort(([number(seed, text) for text in prompts["text"]], ~is_asked))
        prompts, vectors = prompts.assign(is_asked=is_asked).iloc[order], vectors[order]
        alike = cls(prompts, vectors)._alike()
        kept = ~pd.Series(alike).duplicated().to_numpy() | is_asked[order]
        counted = prompts.assign(count=np.bincount(alike, prompts["count"]).astype(int)[alike])
        return cls(counted[kept].reset_index(drop=True), vectors[kept])

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.prompts["text"].tolist())

    @cached_property
    def directions(self) -> np.ndarray:
        """From the mean vector. Some models put all texts within a cosine of 0.8 of each other."""
        return _unit(self.vectors - self._mean)

    def similarity(self, vector: np.ndarray) -> np.ndarray:
        return np.asarray(self.directions @ _unit(vector - self._mean))

    def _alike(self) -> np.ndarray:
        """Numbers the chains of near-duplicates."""
        runs = HashingVectorizer(ngram_range=(3, 3), binary=True, norm=None, alternate_sign=False).transform(
            self.prompts["text"].str[:_COMPARED_CHARACTERS]
        )
        size, by_run = np.sqrt(runs.getnnz(axis=1)), runs.T.tocsr()

        def share_a_template(rows: slice) -> np.ndarray:
            least = np.maximum(_TEMPLATE_SHARE * size[rows, None] * size, _TEMPLATE_RUNS)
            return np.asarray((runs[rows] @ by_run).toarray() >= least)

        by_meaning = self._joined(
            np.arange(len(size)), lambda rows: self.directions[rows] @ self.directions.T > _NEAR_DUPLICATE
        )
        by_both = self._joined(by_meaning, share_a_template)
        # Where most prompts fill a template, the templates are an application's, and are the traffic.
        return by_both if 2 * len(set(by_both)) >= len(set(by_meaning)) else by_meaning

    def _joined(self, chain: np.ndarray, is_near: Callable[[slice], np.ndarray]) -> np.ndarray:
        """Across categories, a small difference may be the very thing studied."""
        category = pd.factorize(self.prompts["category"])[0]
        for start in range(0, len(chain), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            one, other = np.nonzero(is_near(rows) & (category[rows, None] == category))
            links = coo_array(
                (np.ones(len(one), bool), (chain[one + start], chain[other])), (len(chain),) * 2
            )
            chain = connected_components(links, directed=False)[1][chain]
        return chain

    @cached_property
    def _mean(self) -> np.ndarray:
        return np.asarray(self.vectors.mean(axis=0))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6))
