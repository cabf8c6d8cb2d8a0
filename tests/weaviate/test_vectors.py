import math

import pytest

import evalfw
from tests.helpers import only, refusal, write
from tests.weaviate.shop import create, load, ranked, text, words

DISTANCES = {"A": (0.0, 1.0), "B": (0.2, 0.3), "C": (0.3, 0.1)}
"""Of each product's `title` and `body` vectors from the query's, which is [1, 0]."""


def at_distance(distance):
    return [1 - distance, math.sqrt(1 - (1 - distance) ** 2)]


@pytest.fixture
def shop(server):
    products = [
        ({"code": code}, {"title": at_distance(title), "body": at_distance(body)})
        for code, (title, body) in DISTANCES.items()
    ]
    load(create(server, [text("code")], vectors=("title", "body")), products)
    server.words += ["target.embeddings=vectors:embed"]
    return server


@pytest.mark.parametrize(
    ("settings", "order", "best_distance"),
    [
        ("target_vector=body", "CBA", 0.1),
        ("target_vector=title,body", "ACB", 0),
        ("target_vector=title,body vector_join=sum", "CBA", 0.4),
        ("target_vector=title,body vector_join=average", "CBA", 0.2),
        ("target_vector=[title^2.2,body]", "BCA", 0.74),
        ("target_vector=[body,title^2.2]", "BCA", 0.74),
        ("target_vector=title,body vector_join=relative_score", "B", 2 / 3 + 2 / 9),
        ("target_vector=[title^2,body] vector_join=relative_score", "ABC", 1),
    ],
)
def test_the_distances_of_several_vectors_are_joined(shop, settings, order, best_distance):
    chosen = [f"target.{each}" for each in settings.split()]
    hits = only(evalfw.run(*words(shop, "query"), "target.mode=vector", *chosen))["parts"]
    assert "".join(hit["part"] for hit in hits).startswith(order)
    assert hits[0]["search_score"] == pytest.approx(1 - best_distance, abs=1e-5)
    assert ranked(shop, "query", "target.mode=hybrid", *chosen)[0].startswith(order)


@pytest.mark.parametrize("mode", ["vector", "hybrid"])
def test_each_vector_may_have_its_own_embedding(shop, mode):
    write("several.py", "def embed(text): return {'body': [0.0, 1.0], 'title': [1.0, 0.0], 'image': [1.0]}")
    search = [f"target.mode={mode}", "target.embeddings=several:embed"]
    assert ranked(shop, "query", *search, "target.target_vector=title,body", "target.vector_join=sum") == ["ABC"]
    assert ranked(shop, "query", *search, "target.target_vector=body") == ["ABC"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("mode=vector", "Set target.target_vector to one or more of: body, title."),
        ("target_vector=titel,body", "Did you mean 'title'?"),
        ("target_vector=[title^2,body] vector_join=minimum", "takes no weights"),
        ("target_vector=title^x", "should look like title^2"),
        ("vector_join=sum", "needs the vectors to join"),
        ("target_vector=title,body embeddings=partial:embed", "no vector named 'body'"),
    ],
)
def test_mistakes_about_vectors_are_named(shop, settings, message):
    write("partial.py", "def embed(text): return {'title': [1.0, 0.0]}")
    assert message in refusal(*words(shop, "query"), *(f"target.{each}" for each in settings.split()))
