"""Grades are read from other tools' files, and matched to the right query."""

import json

import pytest

import evalfw
from tests.helpers import column, write
from tests.measuring.searching import figure, search

RATINGS = [{"_index": "shop", "_id": "d1", "rating": 1}, {"_index": "shop", "_id": "d2", "rating": 2}]
FILES = {
    "quepid.csv": "query,docid,rating\nboots,d1,1\nboots,d2,2\nboots,d3,\nhats,,",
    "detailed.csv": "Case ID,Query Text,Doc ID,Doc Position,Rating\n7,boots,d1,1,1\n7,boots,d2,2,2",
    "book.csv": "query,docid,rater A,rater B,rater C\nboots,d1,1,0,3\nboots,d2,,2,",
    "quepid.json": json.dumps({"queries": [{"query_text": "boots", "ratings": {"d1": 1, "d2": 2}}]}),
    "w.csv": "id\tquery_id\tproduct_id\tlabel\n0\tboots\td1\tPartial\n1\tboots\td2\tExact\n2\tboots\td3\tirrelevant",
    "ranx.json": json.dumps({"boots": {"d1": 1, "d2": 2, "d3": 0}}),
    "dense.json": json.dumps({"boots": {"d1": 1, "d2": 2}, "hats": {"d1": 0, "d2": 1}}),
    "rank_eval.json": json.dumps(
        {"requests": [{"id": "q7", "request": {"query": {"match": {"title": "boots"}}}, "ratings": RATINGS}]}
    ),
    "templated.json": json.dumps({"requests": [{"id": "q7", "params": {"query": "Boots"}, "ratings": RATINGS}]}),
    "scored.csv": "query,doc_id,score,label\nboots,d1,12.7,1\nboots,d2,9.1,2",
    "raters.csv": "query,doc_id,rater,grade\nboots,d1,a,1\nboots,d1,b,3\nboots,d2,a,2",
}
NDCG = (1 + 2 * 0.63093) / (2 + 0.63093)


def graded(name, text, *words, **options):
    write(name, text)
    return search(["d1", "d2"], f"dataset.qrels={name}", *words, **options)


@pytest.mark.parametrize("name", FILES)
def test_other_tools_files_give_the_same_measure(name):
    assert figure(graded(name, FILES[name]), "ndcg@10") == pytest.approx(NDCG, abs=1e-5)


def test_columns_and_words_can_be_named():
    words = "retrieval.columns.query=Term", "retrieval.columns.document=Code", "retrieval.columns.grade=verdict"
    text = "Term\tCode\tVerdict\nboots\td1\tFair\nboots\td2\tgood"
    result = graded("own.tsv", text, *words, "retrieval.scale={bad:0,fair:1,good:2}")
    assert figure(result, "ndcg@10") == pytest.approx(NDCG, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.run", "boots Q0 d1 1 12.7 bm25", "this is a TREC run"),
        ("run.csv", "query,doc_id,rank,score\nboots,d1,1,12.7", "retrieval.columns.grade=score"),
        ("two.csv", "query,doc_id,relevance,label\nboots,d1,0.7,1", "could be the grade"),
        ("clicks.csv", "query,docid,clicks\nboots,d1,3", "retrieval.columns.grade=COLUMN"),
        ("words.csv", "query,doc_id,grade\nboots,d1,superb", "line 2: .*retrieval.scale"),
        ("bad.json", '{"requests": [{"id": "q", "ratings": [{"rating": 1}]}]}', "query 1: each rating"),
        ("a.json", '{"query_id":{"0":5,"1":5},"doc_id":{"0":7,"1":8},"grade":{"0":1,"1":2}}', "saved by column"),
        ("a.json", '{"0":{"qid":5,"docno":7,"rel":1},"1":{"qid":5,"docno":8,"rel":2}}', "saved by column or by id"),
    ],
)
def test_what_might_not_be_grades_is_refused(name, text, message):
    with pytest.raises(evalfw.ConfigError, match=message):
        graded(name, text)


def test_grades_that_start_at_one_are_explained():
    text = "boots 0 d1 1\nboots 0 d2 1\nboots 0 d3 3\nboots 0 d4 2"
    result = graded("qrels.txt", text)
    assert figure(result, "mrr") == 1 and "retrieval.min_grade" in str(result.summary["notes"])
    told = graded("qrels.txt", text, "retrieval.scale={min:1,max:3}")
    assert (figure(told, "mrr"), figure(told, "ndcg@10"), told.summary["notes"]) == (0, 0, [])
    assert graded("qrels.txt", "boots 0 d1 1\nboots 0 d2 1").summary["notes"] == []


def test_an_exact_match_of_the_text_wins():
    result = graded("qrels.txt", "Apple 0 d1 1\napple 0 d2 1", queries=["Apple", "apple"])
    assert [each["mrr"] for each in column(result, "retrieval")] == [1, 0.5]


def test_an_id_does_not_lend_its_grades_to_another_query():
    text = "query_id,query,doc_id,grade\n1,boots,d1,1\n2,hats,d2,1"
    result = graded("qrels.csv", text, queries=[{"id": 1, "query": "hats"}, {"id": 2, "query": "lamps"}])
    assert [each.get("mrr") for each in column(result, "retrieval")] == [0.5, None]


def test_other_spellings_of_a_query_count_for_it():
    result = graded("qrels.csv", "query,doc_id,grade\nÉté,d1,1\ne\u0301te\u0301,d2,2", queries=["été"])
    assert figure(result, "ndcg@10") == pytest.approx(NDCG, abs=1e-5)
