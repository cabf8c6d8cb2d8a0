"""The figures are those of Weaviate's own tests."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalfw_local.bm25 import KeywordIndex, tokenize
from evalfw_local.fusion import best, fuse


def texts(lengths, counts):
    return [" ".join(["x"] * count + ["pad"] * (length - count)) for length, count in zip(lengths, counts, strict=True)]


CORPUS = {
    "title": texts([4, 5, 4, 3, 2, 1, 1, 3, 1, 1], [1, 1, 1, 0, 2, 1, 1, 0, 0, 0]),
    "description": texts([7, 7, 5, 4, 3, 2, 3, 7, 1, 2], [0, 0, 1, 1, 3, 2, 1, 0, 0, 0]),
}
CORPUS["description"][1] = CORPUS["description"][1].replace("pad", "y", 1)


def search(query, boosts, **parameters):
    order, scores = zip(*best(KeywordIndex(CORPUS, **parameters).scores(query, boosts), 10, floor=0), strict=True)
    return list(order), list(scores)


def test_bm25_on_one_property():
    order, scores = search("X", {"description": 1})
    assert order == [4, 5, 6, 3, 2]
    assert scores == pytest.approx([0.5253056, 0.50612706, 0.35391074, 0.31824225, 0.28910512], rel=1e-6)
    assert search("x", {"description": 1}, k1=0.5, b=1)[1][:2] == pytest.approx([0.6178051] * 2, rel=1e-6)


def test_bm25_on_boosted_properties():
    order, scores = search("x", {"title": 2, "description": 1}, k1=0.5, b=1)
    assert (order[2], scores[:2]) == (6, pytest.approx([1.7730504] * 2, rel=1e-6))
    assert search("x", {"title": 3, "description": 1})[0] == [4, 5, 6, 2, 0, 1, 3]
    assert search("x y", {"title": 1, "description": 1})[0][:5] == [4, 1, 5, 6, 2]


def test_words_are_split_and_stopwords_leave_the_query_only():
    assert tokenize("Men's T_shirt, crème 羊毛大衣 42") == ["men", "s", "t", "shirt", "crème", "羊毛大衣", "42"]
    scores = KeywordIndex({"t": ["red", "not red", "not"]}).scores("not red", {"t": 1})
    assert scores[0] > scores[1] > scores[2] == 0


@given(
    st.lists(st.lists(st.sampled_from("pqrs"), max_size=6), min_size=1, max_size=8), st.lists(st.sampled_from("pqz"))
)
def test_the_index_equals_the_formula(documents, query):
    filled = [len(words) for words in documents if words]
    expected = [0.0] * len(documents)
    for term, repeats in Counter(query).items():
        holders = sum(term in words for words in documents)
        idf = math.log(1 + (len(documents) - holders + 0.5) / (holders + 0.5))
        for number, words in enumerate(documents):
            if tf := words.count(term):
                expected[number] += repeats * idf * tf / (tf + 1.2 * (0.25 + 0.75 * len(words) / np.mean(filled)))
    index = KeywordIndex({"t": [" ".join(words) for words in documents]})
    assert list(index.scores(" ".join(query), {"t": 1})) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("weight", "first", "second", "order", "scores"),
    [
        (0.5, [0, 2, 0.1], [0, 0.2, 2], [1, 2, 0], [0.55, 0.525, 0]),
        (0.75, [0.5, 0.5, 0], [0, 0.01, 0.001], [1, 0, 2], [1, 0.75, 0.025]),
        (0.75, [1], [], [0], [0.75]),
        (0.75, [], [1, 2], [1, 0], [0.25, 0]),
        (0.75, [1, 1], [1, 2], [1, 0], [1, 0.75]),
        (0.75, [1, 2, 3, 4], [1, 2, 3], [3, 2, 1, 0], [0.75, 0.75, 0.375, 0]),
    ],
)
def test_relative_score_fusion(weight, first, second, order, scores):
    sides = [(weight, best(np.array(first), 100)), (1 - weight, best(np.array(second), 100))]
    assert fuse(sides, "relative_score") == list(zip(order, map(pytest.approx, scores), strict=True))


@pytest.mark.parametrize(
    ("weight", "top_two"), [(0.4, [(1, 0.016557377), (0, 0.016502732)]), (0.8, [(0, 0.016612023), (1, 0.016448088)])]
)
def test_ranked_fusion(weight, top_two):
    fused = fuse([(weight, [(0, 3), (1, 2), (2, 1)]), (1 - weight, [(1, 3), (0, 2), (2, 1)])], "ranked")
    assert fused[:2] == [(document, pytest.approx(score, rel=1e-6)) for document, score in top_two]


@given(st.lists(st.integers(0, 4), max_size=20), st.integers(1, 8))
def test_best_is_the_head_of_a_stable_sort(scores, limit):
    expected = sorted(((n, score) for n, score in enumerate(scores) if score), key=lambda item: -item[1])[:limit]
    assert best(np.array(scores, float), limit, floor=0) == expected
