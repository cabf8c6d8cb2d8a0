"""Keyword ranking as Weaviate does it: a BM25 for each property, summed, with one IDF among them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

_WORD = re.compile(r"[^\W_]+")
_STOPWORDS = frozenset(
    "a an and are as at be but by for if in into is it no not of on or such that the their then there these they "  # noqa: SIM905
    "this to was will with".split()
)


def tokenize(text: str) -> list[str]:
    """Weaviate's `word` tokenization: no stemming, and no folding of accents."""
    return _WORD.findall(text.lower())


class _Property:
    """For each term, the documents that hold it and its weight in each, stored end to end."""

    def __init__(self, texts: Sequence[str], k1: float, b: float) -> None:
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        tokens = [np.fromiter(map(numbers.__getitem__, tokenize(text)), np.int64) for text in texts]
        lengths = np.fromiter(map(len, tokens), np.int64)
        pairs = np.concatenate(tokens) * len(texts) + np.repeat(np.arange(len(texts)), lengths)
        pairs, frequencies = np.unique(pairs, return_counts=True)
        terms, self._documents = np.divmod(pairs, len(texts))
        mean_length = int(lengths.sum()) / max(1, int(np.count_nonzero(lengths))) or 1
        self._weights = frequencies / (frequencies + k1 * (1 - b + b * lengths[self._documents] / mean_length))
        self._starts = np.searchsorted(terms, np.arange(len(numbers) + 1))
        self._numbers = dict(numbers)

    def postings(self, term: str) -> tuple[NDArray[np.int64], NDArray[np.float64]] | None:
        if (number := self._numbers.get(term)) is None:
            return None
        span = slice(self._starts[number], self._starts[number + 1])
        return self._documents[span], self._weights[span]


class KeywordIndex:
    def __init__(self, properties: Mapping[str, Sequence[str]], k1: float = 1.2, b: float = 0.75) -> None:
        self._properties = {name: _Property(texts, k1, b) for name, texts in properties.items()}
        self._size = len(next(iter(properties.values())))

    def scores(self, query: str, boosts: Mapping[str, float]) -> NDArray[np.float64]:
        """Every document's score over the properties in `boosts`; zero where no term matches."""
        scores = np.zeros(self._size)
        for term, repeats in Counter(token for token in tokenize(query) if token not in _STOPWORDS).items():
            found = [
                (boost, *hits) for name, boost in boosts.items() if (hits := self._properties[name].postings(term))
            ]
            if not found:
                continue
            holders = sum(len(documents) for _, documents, _ in found) // len(found)
            idf = math.log(1 + (self._size - holders + 0.5) / (holders + 0.5))
            for boost, documents, weights in found:
                scores[documents] += boost * repeats * idf * weights
        return scores
