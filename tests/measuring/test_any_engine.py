"""Hits are read from whatever a search engine replies."""

import random

import pytest

from tests.helpers import OPENAI, cli, dataset, only, scores_in_text, write
from tests.measuring.searching import FILL, JUDGE, figure, hits, search

QRELS = "dataset.qrels=qrels.txt"
ELASTIC = {"took": 3, "hits": {"total": {"value": 1}, "hits": [{"_id": "d1", "_score": 2.5, "_source": {"t": "a"}}]}}
REPLIES = {
    "bare ids": ["d1", "d2"],
    "objects": [{"id": "d1"}, {"id": "d2"}],
    "skus": {"hits": [{"sku": "d1"}, {"sku": "d2"}]},
    "ids with scores": [("d1", 2.5), ("d2", 0.5)],
    "Elasticsearch": ELASTIC,
    "Solr": {"responseHeader": {"status": 0}, "response": {"numFound": 1, "docs": [{"id": "d1", "t": ["a"]}]}},
    "Algolia": {"hits": [{"objectID": "d1", "t": "a", "_highlightResult": {}}], "nbHits": 1, "query": "boots"},
}


@pytest.fixture(autouse=True)
def qrels():
    write("qrels.txt", "boots 0 d1 1")


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_hits_are_found_with_no_settings(reply):
    assert figure(search(reply, QRELS), "ndcg@10") == 1


@pytest.mark.parametrize("path", ["hits", "hits.hits"])
def test_a_path_may_lead_to_the_list_or_to_its_envelope(path):
    assert figure(search(ELASTIC, QRELS, f"target.hits={path}"), "ndcg@10") == 1


@pytest.mark.parametrize("words", [(), (FILL,)])
def test_ids_that_are_written_otherwise_are_an_error_and_no_score(model, words):
    scores_in_text(model)
    result = search(hits(X=1, D1=3), QRELS, *words)
    assert result.exit_code == 3 and "ndcg@10" not in result.summary["retrieval"]
    assert "'D1', and one in the qrels is 'd1'" in result.summary["problems"][0]


def test_a_search_that_finds_only_other_queries_documents_scores_zero():
    write("qrels.txt", "boots 0 d1 1\nhats 0 d2 1")
    result = search(lambda query: ["d2" if query == "boots" else "d1"], QRELS, queries=["boots", "hats"])
    assert (result.exit_code, figure(result, "ndcg@10")) == (0, 0)


def test_a_reply_that_holds_no_hits_is_an_error():
    assert "target.hits=PATH" in search({"found": "d1, d2", "n": 2}, QRELS).summary["problems"][0]


def test_scores_highlights_and_key_order_void_no_verdict(model):
    def engine(query):
        attributes = dict(random.sample([("size", "M"), ("color", "red"), ("fit", "slim")], 3))
        source = dict(random.sample([("t", "score=3 ."), ("attrs", attributes)], 2))
        hit = {"_id": "d1", "_score": random.random(), "_source": source, "highlight": {"t": [str(random.random())]}}
        return {"hits": {"hits": [hit]}}

    scores_in_text(model)
    for _ in range(6):
        search(engine, f"judge={JUDGE}")
    [request] = model.requests
    assert "_score" not in request.prompt and "highlight" not in request.prompt


def test_a_model_is_not_asked_about_a_bare_id(model):
    assert "only an id" in only(search(["d1"], QRELS, f"judge={JUDGE}"))["error"] and not model.requests


@pytest.mark.parametrize(("word", "calls"), [("target.hits=hits", 10), (QRELS, 10), ("retrieval.cutoffs=5,20", 20)])
def test_an_estimate_counts_a_call_for_each_hit(model, word, calls):
    write("app.py", "def search(query): raise SystemExit")
    rows = dataset([{"input": "boots"}])
    said = cli("estimate", rows, "target=python", "target.app=app:search", f"judge={JUDGE}", OPENAI, word).stdout
    assert f"give {calls} hits" in said and f" {calls} " in said.splitlines()[1]


@pytest.mark.parametrize("fault", [{"timed_out": True}, {"_shards": {"total": 5, "failed": 4}}])
def test_an_incomplete_reply_is_an_error(fault):
    assert "incomplete" in only(search(ELASTIC | fault, QRELS))["error"]
