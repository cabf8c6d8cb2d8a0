import json
from pathlib import Path

import pytest

import evalfw
from tests.helpers import cli, column, dataset, recorded, refusal, write

APP = """
def search(query, locale="en"):
    with open("calls.txt", "a") as calls:
        calls.write(f"{query}|{locale}\\n")
    return {"hits": [{"id": "d1", "text": "bad" if "bad" in query else "good"}, {"id": "d2", "text": "other"}]}

def answer(question):
    return "bad" if "bad" in question else "good"

def for_customer(query, id):
    return search(query)

def is_good(output):
    return "good" in str(output)

def is_on_time(row):
    return row["time"] < 5
"""
SEARCH = "target=python", "target.app=app:search", "target.hits=hits"
ANSWER = "target=python", "target.app=app:answer"
TEN_QUERIES = {f"{kind} {n}": 20 for kind in ("good", "bad") for n in range(5)}


@pytest.fixture(autouse=True)
def app():
    write("app.py", APP)
    write("conf/judge/good.yaml", "type: function\nfunction: app:is_good")


def log_of(traffic, name="query", first_id=0):
    queries = [query for query, count in traffic.items() for _ in range(count)]
    return [{"id": first_id + n, "time": n, "session": n // 3, name: query} for n, query in enumerate(queries)]


def zipf(size):
    return {f"{'bad' if rank % 3 == 2 else 'good'} {rank}": size // rank for rank in range(1, size + 1)}


def searched(rows, *words):
    return evalfw.run(dataset(rows), *SEARCH, "judge=good", *words)


def calls():
    return sorted(Path("calls.txt").read_text().splitlines())


def pass_rate(summary):
    return summary["judges"]["good"]["pass_rate"]


def weights(result):
    return {line["input"]: line.get("weight", 1) for line in result.results()}


def test_a_raw_log_is_searched_once_for_each_query_and_weighted_by_its_traffic():
    result = searched(log_of({"good boots": 6, "bad hats": 2, " bad hats ": 1, "good socks": 1, "": 2}))
    assert calls() == ["bad hats|en", "good boots|en", "good socks|en"]
    assert weights(result) == {"good boots": 6, "bad hats": 3, "good socks": 1}
    assert pass_rate(result.summary)["value"] == pytest.approx(0.7)
    notes = " ".join(result.summary["notes"])
    for said in (
        "merged from 10 rows",
        "dataset.query_log=false",
        "no query were left out: 2",
        "weighted by row count",
    ):
        assert said in notes


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("kind", ["search", "app", "recorded", "unmerged search"])
def test_repeats_are_never_independent_evidence(kind, has_ids):
    rows = log_of(TEN_QUERIES, "question")
    for row in rows:
        row["output"] = row["question"]
        if not has_ids:
            del row["id"]
    words = {"search": SEARCH, "app": ANSWER, "recorded": (), "unmerged search": (*SEARCH, "dataset.query_log=false")}
    summary = evalfw.run(dataset(rows), "judge=good", *words[kind]).summary
    assert summary["cases"] == (10 if kind == "search" else 200)
    assert pass_rate(summary) == pytest.approx({"value": 0.5, "low": 0.237, "high": 0.763}, abs=0.001)


def test_merging_can_be_forced_and_a_column_named_query_implies_it():
    words = dataset(log_of(TEN_QUERIES, "question")), *ANSWER, "judge=good"
    assert evalfw.run(*words, "dataset.query_log=true").summary["cases"] == 10
    assert evalfw.run(dataset(log_of(TEN_QUERIES)), *ANSWER, "judge=good").summary["cases"] == 10
    rows = [{"input": "q", "output": output} for output in ("good", "good", "good", "bad")]
    forced = evalfw.run(dataset(rows), "judge=good", "dataset.query_log=true")
    assert (column(forced, "output"), pass_rate(forced.summary)["value"]) == (["good", "bad"], 0.75)
    assert "has no queries" in refusal(dataset([{"score": 1}]), "judge=recorded", "dataset.query_log=true")


def test_one_instruction_on_different_texts_is_no_repeat_and_own_groups_are_kept():
    scores, independent = [1, 0] * 10, recorded([1, 0] * 10).summary["judges"]["recorded"]["pass_rate"]
    same = ["Summarise this."] * 20
    for result in (
        recorded(scores, input=same, context=[f"text {n}" for n in range(20)]),
        recorded(scores, "dataset.columns.group=id", "dataset.columns.id=id", input=["a", "b"] * 10),
        recorded(scores, input=same),
    ):
        assert result.summary["judges"]["recorded"]["pass_rate"] == independent
    assert len(set(column(recorded(scores, input=same, output=["yes", "no"] * 10), "group"))) == 2


def test_spellings_of_a_query_are_searched_as_typed_and_share_a_cluster():
    result = searched(log_of({"good boots": 3, "Good Boots": 2, "good  boots": 1, "bad hats": 1}))
    assert weights(result) == {"good boots": 3, "Good Boots": 2, "good  boots": 1, "bad hats": 1}
    first, second, third, other = column(result, "group")
    assert first == second == third != other


def test_a_column_that_is_read_keeps_rows_apart():
    rows = [
        {"query": "good", "locale": locale, "device": device, "time": n}
        for n, (locale, device) in enumerate([("en", "pc"), ("en", "phone"), ("de", "pc"), ("en", "pc")])
    ]
    assert column(searched(rows), "weight") == [3, None]
    assert calls() == ["good|de", "good|en"]
    assert column(searched(rows, "dataset.slices=device"), "weight") == [2, None, None]
    assert searched([row | {"reference": row["time"] % 2} for row in rows]).summary["cases"] == 3
    assert searched(log_of({"good": 4}), "target.app=app:for_customer").summary["cases"] == 4
    assert searched(rows, "judge.good.function=app:is_on_time").summary["cases"] == 4


def test_a_log_with_a_row_for_each_day_adds_up_its_weights():
    write("days.csv", 'day,query,n\n1,good,"1,500"\n1,bad,400\n1,,70\n2,good,100\n2,bad,0\n')
    words = "dataset.path=days.csv", "dataset.columns.weight=n", *SEARCH, "judge=good"
    assert weights(evalfw.run(*words)) == {"good": 1600, "bad": 400}
    write("days.csv", "query,n\ngood,5\n,3\nbad,1\n")
    assert weights(evalfw.run(*words)) == {"good": 5, "bad": 1}
    write("days.csv", "query,n\ngood,5\n,3\nbad,1\nTotal,9\n")
    assert "line 5: its weight is the sum" in refusal(*words)
    write("days.csv", "query,n\ngood,5\ngood,many\n")
    assert "line 3: the weight should be a number" in refusal(*words)


def test_a_list_with_no_repeats_keeps_its_ids_and_may_have_no_blank_query():
    assert column(searched([{"id": "a", "query": "good"}, {"id": "b", "query": "bad"}]), "id") == ["a", "b"]
    rows = dataset([{"id": "a", "query": "good"}, {"id": "b", "query": ""}])
    assert "line 2: the input is empty" in refusal(rows, *SEARCH, "judge=good")


@pytest.mark.parametrize(
    "judgments",
    [
        "query,docid,rating\nboots,d1,3\nboots,d2,0\nboots,d3,1\nhats,d2,2",
        "query_id,query,doc_id,grade,reason\n1,boots,d1,3,a\n1,boots,d2,0,b\n1,Boots,d3,1,c\n2,hats,d2,2,d",
    ],
)
def test_rows_of_a_judgment_list_are_not_traffic(judgments):
    write("list.csv", judgments)
    result = evalfw.run("dataset.path=list.csv", "dataset.qrels=list.csv", *SEARCH, "judge=[]")
    assert weights(result) == {"boots": 1, "hats": 1}
    assert result.summary["retrieval"]["mrr"]["value"] == 0.75
    assert "slices" not in result.summary
    assert set(weights(evalfw.run("dataset.path=list.csv", *SEARCH, "judge=good")).values()) == {1}


def test_topics_with_one_text_stay_apart_and_row_ids_do_not():
    write("qrels.txt", "t1 0 d1 1\nt2 0 d2 1")
    rows = [{"id": "t0", "query": "other"}, {"id": "t1", "query": "java"}, {"id": "t2", "query": "java"}]
    assert column(searched(rows, "dataset.qrels=qrels.txt"), "id") == ["t0", "t1", "t2"]
    rows = [{"query_id": topic, "query": "java"} for topic in ("t1", "t1", "t1", "t2")]
    assert searched(rows, "dataset.qrels=qrels.txt", "judge=[]").summary["retrieval"]["mrr"]["value"] == 0.875
    write("qrels.txt", "boots 0 d1 1\nhats 0 d2 1")
    result = searched(log_of({"socks": 2, "boots": 3, "hats": 1}), "dataset.qrels=qrels.txt", "judge=[]")
    assert (result.summary["cases"], result.summary["retrieval"]["mrr"]["value"]) == (3, 0.875)


def test_a_log_finds_its_grades_in_the_judgment_list_that_was_written_from_another():
    first = searched(log_of({"good boots": 3, "bad hats": 1}))
    assert cli("judgments", first.id, "list.csv").returncode == 0
    later = searched(log_of({"bad hats": 3, "good boots": 1}, first_id=9), "dataset.qrels=list.csv", "judge=[]")
    assert weights(later) == {"bad hats": 3, "good boots": 1}
    assert "queries with no qrels:" not in later.summary["dataset"]["details"]
    again = evalfw.run("dataset.path=list.csv", "dataset.qrels=list.csv", *SEARCH, "judge=[]")
    assert weights(again) == {"bad hats": 1, "good boots": 1}


def test_bands_are_those_of_the_whole_log_and_a_sample_stands_for_all_of_it():
    rows = log_of(zipf(200))
    whole, sample = searched(rows), searched(rows, "run.limit=40")
    bands = whole.summary["slices"]["traffic_band"]
    assert [bands[band]["cases"] for band in ("head", "torso", "tail")] == [3, 19, 178]
    assert sample.summary["cases"] == 40
    assert sample.summary["slices"]["traffic_band"]["head"] == bands["head"]
    assert sum(weights(sample).values()) == pytest.approx(len(rows))
    assert pass_rate(sample.summary)["value"] == pytest.approx(pass_rate(whole.summary)["value"], abs=0.1)
    assert "drawn from 200 in proportion" in " ".join(sample.summary["notes"])


def test_next_weeks_log_pairs_the_queries_that_are_in_both():
    traffic = zipf(60)
    before = searched(log_of(traffic))
    assert cli("baseline", before.id, "baseline.json").returncode == 0
    assert searched(log_of(traffic)[::-1], "gate.baseline=baseline.json").exit_code == 0
    del traffic["good 60"]
    after = searched(log_of({"good new": 4} | traffic, first_id=17))
    assert cli("compare", before.id, after.id, "out=compared").returncode == 0
    found = json.loads(Path("compared/summary.json").read_text())
    assert found["cases"] == {"paired": 59, "only_a": 1, "only_b": 1, "changed": 0}
    assert {each["value"] for each in found["slices"]} == {"head", "torso", "tail"}


def test_a_baseline_of_unmerged_rows_fails_the_gate_and_is_not_mispaired():
    rows = [{"query": row["query"]} for row in log_of(TEN_QUERIES)]
    unmerged = searched(rows, "dataset.query_log=false")
    [cases, *_] = searched(rows, f"gate.baseline={unmerged.id}").summary["checks"]
    assert (cases["passed"], cases["lost"]) == (False, 190)


@pytest.mark.parametrize("words", [(), ("run.limit=20",)])
@pytest.mark.parametrize("is_from_python", [True, False])
def test_a_rerun_has_the_same_cases(words, is_from_python):
    rows = log_of(zipf(50))
    first = evalfw.run(*SEARCH, "judge=good", *words, dataset=rows) if is_from_python else searched(rows, *words)
    again = evalfw.rerun(first.id)
    assert again.summary["changes"]["set_up"] == {}
    assert again.summary["slices"] == first.summary["slices"]
    if is_from_python:
        with pytest.raises(evalfw.ConfigError, match="merge them in another way"):
            evalfw.rerun(first.id, "dataset.query_log=false")
    else:
        assert "slices" not in evalfw.rerun(first.id, "dataset.query_log=false").summary
