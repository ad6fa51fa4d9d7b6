"""A log whose subjects are known, and an embedder that sees just those."""

import json
import re

import numpy as np

from prefladder.digest import number
from prefladder.models.embedder import Embedder

SUBJECTS = "cooking", "algebra", "football", "gardening", "poetry", "banking"


def prompts(each=40, subjects=SUBJECTS):
    return [f"Help with {subject}, case {subject[:2]}{n}" for n in range(each) for subject in subjects]


def write_log(path, texts, **columns):
    rows = ({"prompt": text} | {k: v[at] for k, v in columns.items()} for at, text in enumerate(texts))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


class WordEmbedder(Embedder):
    def embed(self, texts, tokens=0):
        def vector(text):
            words = set(re.findall(r"\w+", text.lower())) - {"help", "with", "case"}
            weights = {word: 0.7 if re.search(r"\d", word) else 1 for word in words}
            total = sum(
                w * np.random.default_rng(number(word)).normal(size=96) for word, w in weights.items()
            )
            return total / np.linalg.norm(total)

        return np.array([*map(vector, texts)], np.float32)

    embed_cached = embed


def use_word_embedder(monkeypatch):
    monkeypatch.setattr(Embedder, "fetch", lambda *_: WordEmbedder(None, "words"))
