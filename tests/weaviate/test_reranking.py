"""The reranker is the server's `reranker-dummy`, for which a text's score is its length."""

import pytest

import evalfw
from tests.helpers import OPENAI, only, refusal
from tests.weaviate.shop import create, load, ranked, stand_in_only, words

EMBEDDED = "target.embeddings=vectors:embed"


@pytest.mark.parametrize("mode", ["bm25", "vector", "hybrid"])
def test_the_best_of_the_reranked_hits_are_kept_with_the_rerankers_scores(server, mode):
    load(create(server))
    search = [f"target.mode={mode}", EMBEDDED, "target.properties=[name,kind^9]", "target.fields=price"]
    query = "red" if mode == "bm25" else "warm red"
    assert ranked(server, query, *search)[0][0] != "A"
    result = evalfw.run(*words(server, query), *search, "target.rerank=name", "target.limit=2", "target.rerank_limit=3")
    hits = only(result)["parts"]
    assert len(hits) == 2
    assert (hits[0]["part"], hits[0]["search_score"], hits[0]["output"]) == ("A", len("red boots"), {"price": 80})
    assert "top 3 reranked by name" in result.summary["notes"][0]
    if server.stand_in:
        assert server.stand_in.searches[-1].rerank.query == query


def test_only_the_fetched_hits_are_reranked(server):
    load(create(server))
    search = ["target.mode=vector", EMBEDDED, "target.rerank=name"]
    assert ranked(server, "warm", *search) == ["ACB"]
    assert ranked(server, "warm", *search, "target.limit=2") == ["CB"]


def test_new_scores_keep_the_cached_verdicts(server, model):
    load(create(server))
    run = [*words(server, "warm"), "target.mode=vector", EMBEDDED, "judge=relevance", OPENAI]
    evalfw.run(*run)
    assert evalfw.run(*run, "target.rerank=name").summary["calls"] == {"made": 0, "cached": 3, "retried": 0}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("rerank=nam", "Did you mean 'name'?"),
        ("rerank=price", "only by a text property"),
        ("rerank=name limit=1", "set target.rerank_limit"),
        ("rerank=name rerank_limit=2", "at least target.limit"),
    ],
)
def test_reranking_that_could_do_nothing_is_refused(server, settings, message):
    load(create(server))
    assert message in refusal(
        *words(server, "hat"), "target.mode=bm25", *(f"target.{each}" for each in settings.split())
    )


@stand_in_only
@pytest.mark.parametrize(
    ("modules", "message"), [([], "no reranker module"), (["reranker-cohere", "reranker-dummy"], "names no reranker")]
)
def test_a_missing_reranker_is_found_before_the_run(server, modules, message):
    load(create(server))
    server.stand_in.modules = modules
    assert message in refusal(*words(server, "hat"), "target.mode=bm25", "target.rerank=name")
