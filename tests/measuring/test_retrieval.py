import json
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, column, dataset, recorded, reference_data, refusal, scores_in_text, values, write

APP = """
import json, pathlib
def search(query):
    hits = json.loads(pathlib.Path("hits.json").read_text())[query]
    return [{"id": name, "text": f"score={score} ."} for name, score in hits]
"""
QRELS = "q1 0 a 1\nq1 0 b 1\nq1 0 c 1\nq2 0 a 1\n"


def searched(hits, *words):
    """`hits` has each query's documents, with the scores that the stand-in model is to give them."""
    write("app.py", APP)
    write("hits.json", json.dumps(hits))
    rows = dataset([{"id": query, "input": query} for query in hits])
    return evalfw.run(
        rows, "target=python", "target.app=app:search", "target.hits=.", OPENAI, "model.retries=0", *words
    )


def test_missed_documents_and_an_empty_search_lower_the_measures():
    write("qrels.txt", QRELS)
    result = searched({"q1": [["a", 5], ["x", 5]], "q2": [], "q3": [["a", 5]]}, "judge=[]", "dataset.qrels=qrels.txt")
    found = result.summary["retrieval"]
    assert values(found, "ndcg@10", "recall@10", "mrr") == pytest.approx([0.4693 / 2, 1 / 6, 0.5], abs=1e-4)
    assert (found["queries"], found["left_out"], found["empty_share"], found["unjudged_share"]) == (2, 1, 1 / 3, 0.5)
    assert [each.get("mrr") for each in column(result, "retrieval")] == [1, 0, None]


def test_a_lone_runs_own_hits_are_never_the_ideal(model):
    scores_in_text(model)
    words = {"q1": [["a", 2], ["b", 2]], "q2": [["a", 1], ["b", 5]]}, "judge=relevance_1to5", "retrieval.cutoffs=2"
    found = searched(*words).summary["retrieval"]
    assert [name for name in found if "@" in name or name in ("map", "mrr")] == ["sdcg@2", "precision@2", "mrr"]
    assert values(found, "sdcg@2", "precision@2", "mrr") == pytest.approx(
        [(0.25 + 0.6309 / 1.6309) / 2, 0.25, 0.25], abs=1e-4
    )
    with pytest.raises(evalfw.ConfigError, match=r"needs dataset\.qrels"):
        searched(*words, "gate.ndcg@10=0.5")


def test_a_judge_error_is_not_a_grade_of_zero_but_fails_in_a_gate(model):
    scores_in_text(model)
    hits = {"q1": [["a", 5], ["b", 5]], "q2": [["a", 5], ["b", 9]]}
    result = searched(hits, "judge=relevance_1to5", "gate.max_errors=1", "gate.precision@2=0.9")
    found = result.summary["retrieval"]
    assert (found["precision@2"]["value"], found["left_out"], found["unjudged_share"]) == (1, 1, 0.25)
    assert (result.summary["checks"][0]["value"], result.exit_code) == (0.5, 1)


def test_a_document_that_is_found_twice_counts_once():
    write("qrels.txt", "q1 0 a 1\nq1 0 b 1")
    found = searched({"q1": [["a", 5], ["a", 5]]}, "judge=[]", "dataset.qrels=qrels.txt").summary["retrieval"]
    assert found["recall@10"]["value"] == 0.5


def test_written_trec_files_give_the_same_measures_back(model):
    scores_in_text(model)
    hits = {"red shoes": [["sku 1", 1], ["b", 4], ["c", 5]], "q2": [["c", 3]]}
    first = searched(hits, "judge=relevance_1to5", "out=out").summary["retrieval"]
    words = (
        "target=trec_run",
        "target.path=out/run.trec",
        "dataset.qrels=out/qrels.trec",
        "retrieval.min_grade=2",
        "judge=[]",
    )
    again = evalfw.run(*words).summary["retrieval"]
    assert values(again, "mrr", "precision@10") == values(first, "mrr", "precision@10") == [0.75, 0.15000000000000002]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("qrels.txt", "\ufeff# judged\r\nq1\t0\ta\t2\r\n\r\nq1 Q0 b 0\r\n"),
        ("qrels.tsv", "query-id\tcorpus-id\tscore\nq1\ta\t2\nq1\tb\t0\n"),
        ("qrels.csv", "Our grades\nSearch term;SKU;Grade\nQ1 ;a;2,0\nQ1;b;0\nQ1;c;\n"),
        ("qrels.jsonl", '{"qid": "q1", "doc_id": "a", "relevance": 2}\n{"qid": "q1", "doc_id": "b", "relevance": 0}'),
    ],
)
def test_qrels_as_people_save_them(name, text):
    Path(name).write_bytes(text.encode())
    found = searched({"q1": [["b", 1], ["a", 1]]}, "judge=[]", f"dataset.qrels={name}").summary["retrieval"]
    assert (found["mrr"]["value"], found["unjudged_share"]) == (0.5, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("q1 0 a\n", "line 1: it should look like"),
        ("q1 0 a 1\nq1 0 b high\n", "line 2: the grade 'high' is not a number"),
        ("q1 0 a 1\nq1 0 a 0\n", "line 2: a has another grade"),
        ("7 0 a 1\n", "No topic of qrels.txt is a case's id or input"),
        ("", "has no rows"),
    ],
)
def test_bad_qrels_are_named(text, message):
    write("qrels.txt", text)
    with pytest.raises(evalfw.ConfigError, match=message):
        searched({"q1": []}, "judge=[]", "dataset.qrels=qrels.txt")


def test_a_trec_run_may_scatter_a_topics_lines():
    write("qrels", QRELS)
    lines = "q1 Q0 a 0 1 t\nq2 Q0 a 0 1 t\nq1 Q0 b 0 3 t\nq2 Q0 b 0 1 t\nq1 Q0 c 0 2 t\nq1 Q0 a 0 1 t\n"
    write("a.run", lines)
    words = "target=trec_run", "target.path=a.run", "dataset.qrels=qrels", "judge=[]"
    ranked = [line.split()[:3:2] for line in (evalfw.run(*words).out / "run.trec").read_text().splitlines()]
    assert ranked == [["q1", "b"], ["q1", "c"], ["q1", "a"], ["q2", "b"], ["q2", "a"]]
    write("a.run", lines + "q2 Q0 a 0 9 t\n")
    assert "line 7: a has another score for q2" in refusal(*words)


def test_a_trec_run_is_judged_only_with_its_documents(model):
    write("a.run", "q1 Q0 d1 1 0.5 tag\nq1 Q0 d2 2 0.9 tag")
    words = (
        "target=trec_run",
        "target.path=a.run",
        dataset([{"qid": "q1", "query": "boots"}]),
        "judge=relevance",
        OPENAI,
    )
    assert "target.documents" in refusal(*words)
    write("documents.csv", "id,text\nd1,one\nd2,two")
    assert column(evalfw.run(*words, "target.documents=documents.csv"), "output") == [{"text": "two"}]


@pytest.mark.parametrize("cache", ["true", "false"])
def test_a_sweep_judges_each_pair_once_and_names_a_winner_by_pooled_grades(model, cache):
    scores_in_text(model)
    write("documents.csv", "id,text\n" + "".join(f"d{n},score={n} x\n" for n in range(1, 6)))
    for name, ranked in {"good": "543", "same": "543", "poor": "321"}.items():
        write(name, "".join(f"q{n} Q0 d{d} 0 {-rank} t\n" for n in range(30) for rank, d in enumerate(ranked)))
    words = [
        dataset([{"id": f"q{n}", "input": f"q{n}"} for n in range(30)]),
        "judge=relevance_1to5",
        OPENAI,
        f"run.cache={cache}",
    ]
    words += ["-m", "target=trec_run", "target.documents=documents.csv"]
    result = evalfw.run(*words, "target.path=poor,good")
    assert len(model.requests) == 30 * 5
    [winner] = result.summary["winners"]
    assert (winner["measure"], winner["best"], winner["is_real"]) == ("ndcg@10", 1, True)
    poor = json.loads((result.out / "0" / "summary.json").read_text())["retrieval"]
    assert values(poor, "ndcg@10", "recall@10") == pytest.approx(
        [(2 + 0.6309) / (4 + 3 * 0.6309 + 1 + 0.4307), 1 / 3], abs=1e-4
    )
    done = cli(*words, "target.path=good,same")
    assert "Which wins on sdcg@10" in done.stdout
    assert "could be noise" in done.stdout


def test_weights_and_slices():
    words = "dataset.columns.weight=Traffic", "dataset.slices=Locale"
    summary = recorded([1, 0, 0, 1], *words, traffic=["7", 1, "1,0", 1], locale=["en", "en", "中文", None]).summary
    assert summary["judges"]["recorded"]["pass_rate"]["value"] == 0.8
    rates = {
        name: each["judges"]["recorded"]["pass_rate"]["value"] for name, each in summary["slices"]["Locale"].items()
    }
    assert rates == {"en": 0.875, "中文": 0, "(none)": 1}
    for traffic in (["1,500", "500"], ["1.500.000", "500.000"], ["1,5", "0,5"], ["1 500", "500"]):
        assert recorded([1, 0], words[0], traffic=traffic).summary["judges"]["recorded"]["mean"]["value"] == 0.75
    for traffic, message in (
        ([1, 2, 3, 4, 10], "line 5: .* If it is a total"),
        ([1, None], "line 2: the weight should"),
    ):
        with pytest.raises(evalfw.ConfigError, match=message):
            recorded([1] * len(traffic), words[0], traffic=traffic)
    with pytest.raises(evalfw.ConfigError, match=r"no locale column, which dataset\.slices needs"):
        recorded([1], words[1])


TREC_NAMES = {
    "map": "map",
    "mrr": "recip_rank",
    "precision@10": "P_10",
    "recall@10": "recall_10",
    "ndcg@10": "ndcg_cut_10",
}


def test_trec_evals_own_results_for_each_topic():
    folder = reference_data("trec_eval")
    names = TREC_NAMES | {"ndcg@1000": "ndcg_cut_1000", "recall@1000": "recall_1000"}
    for case in json.loads((folder / "expected.json").read_text()):
        words = (
            f"target.path={folder / case['run']}",
            f"dataset.qrels={folder / case['qrels']}",
            "retrieval.cutoffs=10,1000",
        )
        result = evalfw.run("target=trec_run", "judge=[]", f"retrieval.min_grade={case['min_relevant_grade']}", *words)
        found = {line["id"]: line["retrieval"] for line in result.results()}
        found["all"] = dict(zip(names, values(result.summary["retrieval"], *names), strict=True))
        for topic, wanted in case["values"].items():
            assert [found[topic][ours] for ours in names] == pytest.approx(
                [wanted[each] for each in names.values()], abs=5.1e-5
            )


def test_cranfield():
    folder = reference_data("cranfield")
    words = (
        f"target.path={folder / 'bm25.run'}",
        f"dataset.qrels={folder / 'qrels.txt'}",
        f"dataset.path={folder / 'queries.jsonl'}",
    )
    wanted = json.loads((folder / "expected.json").read_text())["bm25_run"]
    found = evalfw.run("target=trec_run", "judge=[]", *words).summary["retrieval"]
    assert values(found, *TREC_NAMES) == pytest.approx([wanted[name] for name in TREC_NAMES.values()])


def test_a_row_of_totals_is_not_taken_for_data():
    write("qrels.csv", "query,sku,grade\nq1,a,2\nTotal,,2")
    with pytest.raises(evalfw.ConfigError, match="line 3: a grade needs"):
        searched({"q1": []}, "judge=[]", "dataset.qrels=qrels.csv")
    with pytest.raises(evalfw.ConfigError, match=r"line 3: .* If it is a total"):
        recorded([1, 1, 1], "dataset.columns.weight=w", w=[1, 2, 3], input=["a", "b", "合计"])


def test_an_unchanged_search_passes_its_baseline_at_the_deepest_cutoff():
    hits = {f"q{number}": [["a", 5]] for number in range(30)}
    write("qrels.txt", "".join(f"{query} 0 a 1\n" for query in hits))
    words = "judge=[]", "dataset.qrels=qrels.txt", "retrieval.cutoffs=10000"
    result = searched(hits, *words, f"gate.baseline={searched(hits, *words).id}")
    assert [(check["measure"], check["passed"]) for check in result.summary["checks"]] == [
        ("cases", True),
        ("ndcg@10000", True),
    ]
