"""Labels correct a search's ranking metrics, and the difference between two runs."""

import csv
import json
import math
from pathlib import Path

import httpx
import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, judge, recorded, scores_in_text, summary_in, write
from tests.labelling.test_label import at, labelling

APP = """
import json, pathlib
def search(query):
    hits = json.loads(pathlib.Path("hits.json").read_text())[query]
    return [{"id": name, "text": f"score={judged} people={said} {name}"} for name, judged, said in hits]
"""
JUDGE = "relevance_1to5"
QUERIES = [f"q{n}" for n in range(20)]
DISCOUNTS = [1 / math.log2(rank + 1) for rank in (1, 2, 3)]


@pytest.fixture(autouse=True)
def judge_reads_the_score(model):
    scores_in_text(model)


def searched(hits, *words, weights=None):
    """`hits` has each query's documents, each with the judge's grade and people's."""
    write("app.py", APP)
    write("hits.json", json.dumps(hits))
    rows = [{"id": query, "input": query, "traffic": (weights or {}).get(query, 1)} for query in hits]
    words += ("dataset.columns.weight=traffic",) if weights else ()
    search = "target=python", "target.app=app:search", "target.hits=.", "retrieval.cutoffs=3"
    return evalfw.run(dataset(rows), *search, f"judge={JUDGE}", OPENAI, "model.retries=0", *words)


def each_query(*hits):
    return dict.fromkeys(QUERIES, hits)


def label(*runs, size=1000):
    """Fills in a sheet with the grades that the outputs name, takes it in, and gives those outputs."""
    Path("sheet.csv").unlink(missing_ok=True)
    ids = [run.id for run in runs]
    written = cli("label", *ids, "--sheet", "sheet.csv", "--size", str(size))
    assert written.returncode == 0, written.stderr
    with Path("sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.reader(file) if len(row) > 2 and "people=" in row[2]]
    write("filled.csv", "key,label\n" + "".join(f"{row[0]},{row[2].split('people=')[1].split()[0]}\n" for row in rows))
    taken = cli("label", *ids, "--import", "filled.csv")
    assert taken.returncode == 0, taken.stderr
    return [row[2] for row in rows]


def reported(run):
    assert cli("report", run.id, "--no-open").returncode == 0
    [found] = summary_in(run.out)["judges"].values()
    return found


def compared(a, b):
    done = cli("compare", a.id, b.id, "out=compared")
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split()), summary_in("compared").get("corrected")


def differences(found):
    return {name: measure["difference"]["value"] for name, measure in found["measures"].items()}


def test_with_every_label_a_search_gets_the_measures_that_peoples_grades_give():
    """There are weights, a short list, an empty one, a crash, a repeated hit and a query that the judge failed on."""
    hits = {query: [[f"d{rank}", 5, (n + rank) % 5 + 1] for rank in range(4)] for n, query in enumerate(QUERIES)}
    hits |= {"short": [["a", 4, 5]], "empty": [], "crash": None, "twice": [["a", 2, 5], ["a", 2, 5], ["b", 1, 4]]}
    weights = {"q0": 9, "q1": 0, "short": 4, "twice": 3, "empty": 2}
    run = searched(hits | {"failed": [["a", 5, 1], ["b", 9, 1]]}, weights=weights)
    label(run)
    cli("label", run.id, "--sheet", "rest.csv")
    of_the_empty_search = Path("rest.csv").read_text().splitlines()[-1].split(",")[0]
    write("empty.csv", f"key,label\n{of_the_empty_search},1\n")
    cli("label", run.id, "--import", "empty.csv")
    found = reported(run)
    as_people = {query: each and [[name, said, said] for name, _, said in each] for query, each in hits.items()}
    truth = searched(as_people, weights=weights).summary["retrieval"]
    for name in ("precision@3", "sdcg@3"):
        corrected = found[f"corrected_{name}"]
        assert corrected["value"] == pytest.approx(truth[name]["value"])
        assert corrected["low"] < corrected["value"] < corrected["high"]


def test_a_sample_of_hits_corrects_a_lenient_judge():
    run = searched(each_query(["a", 5, 5], ["b", 5, 4], ["c", 4, 1]))
    passed = sum("people=1" not in output for output in label(run, size=30))
    found = reported(run)
    assert found["retrieval"]["precision@3"]["value"] == 1
    corrected = found["corrected_precision@3"]
    assert (corrected["value"], corrected["high"] < 0.9) == (pytest.approx(passed / 30), True)
    assert "sdcg@3" in (run.out / "summary.md").read_text().partition("What people would have given")[2]


def test_heavy_cases_are_drawn_first_and_count_by_their_weight():
    """People fail the ten heavy cases, which have half of the weight."""
    rows = [
        {"input": f"q{n}", "output": f"score=1 people={'fail' if n < 10 else 'pass'}", "traffic": 19 if n < 10 else 1}
        for n in range(200)
    ]
    run = judge(rows, "dataset.columns.weight=traffic")
    assert sum("fail" in output for output in label(run, size=40)) == 10
    assert reported(run)["corrected_pass_rate"]["value"] == pytest.approx(0.5, abs=0.1)


def test_a_gate_on_the_corrected_rate_counts_errors_by_their_weight():
    words = (
        "dataset.labels=random",
        "dataset.columns.weight=traffic",
        "gate.corrected_pass_rate=0.9",
        "gate.max_errors=1",
    )
    [check] = recorded([1] * 30 + [None], *words, label=[1] * 31, traffic=[1] * 30 + [20]).summary["checks"]
    assert (check["value"], check["passed"]) == (0.6, False)


def test_people_are_asked_only_about_what_differs_and_can_overturn_the_judge():
    a = searched(each_query(["same", 5, 5], ["kept", 3, 3], ["old", 2, 5], ["deep", 1, 1]))
    b = searched(each_query(["same", 5, 5], ["kept", 3, 3], ["new", 5, 1], ["deeper", 5, 5]))
    assert f"`evalfw label {a.id} {b.id}`" in compared(a, b)[0]

    asked = label(a, b, size=6)
    text, found = compared(a, b)
    assert ("has 6 random labels" in text, found[JUDGE]["measures"]) == (True, {})

    asked += label(a, b, size=24)
    assert {output.split()[-1] for output in asked} == {"old", "new"}
    text, found = compared(a, b)
    precision = found[JUDGE]["measures"]["precision@3"]
    assert (found[JUDGE]["differing"], found[JUDGE]["labels"], precision["conclusion"]) == (40, 30, "worse")
    assert precision["difference"]["low"] < -1 / 3 < precision["difference"]["high"]
    assert "prefer different runs" in text
    assert differences(compared(b, a)[1][JUDGE])["precision@3"] == pytest.approx(-precision["difference"]["value"])


def test_labels_of_a_difference_are_no_sample_of_either_run():
    """Nothing is shared, so these labels are even the first in each run's own order."""
    a, b = (searched(each_query([f"{name}1", 5, 1], [f"{name}2", 5, 5])) for name in "ab")
    label(a, b, size=50)
    cli("label", b.id, "--export", "labels.jsonl")
    Path(".evalfw/labels.sqlite").unlink()
    cli("label", b.id, "--import", "labels.jsonl")
    assert compared(a, b)[1][JUDGE]["labels"] == 50
    for found in map(reported, (a, b)):
        assert (found["labels"]["given"] > 10, found["labels"]["random"]) == (True, 0)
        assert not [name for name in found if name.startswith("corrected")]
    assert "name both of them" in cli("label", b.id, "--import", "filled.csv").stderr


def test_a_shared_hit_that_moves_changes_sdcg_and_not_precision():
    a = searched(each_query(["x", 3, 1], ["y", 3, 3], ["z", 3, 5]))
    b = searched(each_query(["z", 3, 5], ["y", 3, 3], ["x", 3, 1]))
    assert {output.split()[-1] for output in label(a, b)} == {"x", "z"}
    gain = (DISCOUNTS[0] - DISCOUNTS[2]) / sum(DISCOUNTS)
    assert differences(compared(a, b)[1][JUDGE]) == pytest.approx({"sdcg@3": gain, "precision@3": 0})


def test_with_every_label_a_difference_is_the_one_that_peoples_grades_give():
    """With weights and repeats, cases in another order, and some that are empty, crashed or in one run only."""
    before = {query: [[f"d{rank}", 3, (n + rank) % 5 + 1] for rank in range(4)] for n, query in enumerate(QUERIES)}
    after = {query: [["new", 5, n % 3 + 1], *before[query][:2]] for n, query in reversed(list(enumerate(QUERIES)))}
    after |= {"q3": [], "q4": None, "q5": before["q5"], "q6": before["q6"][:1] * 2, "only": [["a", 5, 5]]}

    def both(grade):
        sides = ({query: hits and list(map(grade, hits)) for query, hits in side.items()} for side in (before, after))
        return [searched(side, "run.repeats=2", weights={"q0": 4, "q3": 2, "q7": 0}) for side in sides]

    a, b = both(lambda hit: hit)
    label(a, b)
    found = compared(a, b)[1][JUDGE]["measures"]
    compared(*both(lambda hit: [hit[0], hit[2], hit[2]]))
    truths = {each["measure"]: each["difference"] for each in summary_in("compared")["measures"]}
    for name in ("precision@3", "sdcg@3"):
        assert found[name]["difference"] == pytest.approx(truths[name], abs=1e-4)


def answered(changed, *words):
    rows = [{"id": n, "input": f"q{n}", "output": changed if n < 12 else "score=4 people=4"} for n in range(48)]
    return judge(rows, f"judge={JUDGE}", *words)


def test_plain_outputs_get_a_corrected_pass_rate_and_mean():
    a, b = answered("score=2 people=5"), answered("score=5 people=1")
    assert len(label(a, b)) == 24
    assert differences(compared(a, b)[1][JUDGE]) == pytest.approx({"mean": -1, "pass_rate": -0.25})


def test_the_page_draws_from_what_differs_without_saying_whose_it_is():
    a, b = answered("score=2 people=5"), answered("score=5 people=1")
    with labelling(a.id, "--by", "first", "latest") as link:
        state = httpx.get(at(link, "state")).json()
        assert (state["draw"], state["goal"], set(state["item"]["fields"])) == ("difference", 24, {"Input", "Output"})
        httpx.post(at(link, "label"), json={"key": state["item"]["key"], "label": "5"})
    assert compared(a, b)[1][JUDGE]["labels"] == 1


def test_runs_whose_difference_cannot_be_labelled_are_refused_with_the_reason():
    a, same = answered("score=2 people=5"), answered("score=2 people=5")
    other = answered("score=5 people=1", f"judge.{JUDGE}.threshold=2")
    cli("baseline", a.id, "baseline.json")
    for words, reason in [
        ([a.id, same.id], "do not differ"),
        ([a.id, other.id], "it passes from"),
        ([a.id, same.id, "--doubtful"], "takes one run"),
        (["baseline.json", a.id], "is a baseline file"),
    ]:
        done = cli("label", *words, "--sheet", "sheet.csv")
        assert (done.returncode, reason in done.stderr) == (2, True), done.stderr


def test_a_judge_that_only_fills_the_qrels_is_compared_with_labels_and_corrects_nothing():
    write("qrels.txt", "".join(f"{query} 0 known 1\n{query} 0 other 0\n" for query in QUERIES))
    words = "dataset.qrels=qrels.txt", f"retrieval.fill={JUDGE}"
    a, b = (searched(each_query(["known", 5, 5], [name, 5, 1]), *words) for name in ("old", "new"))
    assert len(label(b)) == 20
    found = reported(b)
    assert (found["agreement"]["labels"], [name for name in found if name.startswith("corrected")]) == (20, [])
    assert "only some hits" in cli("label", a.id, b.id, "--sheet", "both.csv").stderr
    text, corrected = compared(a, b)
    assert ("evalfw label" in text, corrected) == (False, None)


def test_an_export_has_peoples_label_on_each_hits_row():
    hits = {"q1": [["a", 5, 5], ["b", 5, 1], ["c", 2, 2]]}
    label(searched(hits))
    searched({"q1": [*hits["q1"], ["d", 5, 5]]})
    cli("report", "latest", "--csv", "e.csv")
    rows = csv.DictReader(Path("e.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [(row["hit"], row["label"], row["people"], row["agrees"].lower()) for row in rows] == [
        ("a", "5", "5", "true"),
        ("b", "1", "1", "false"),
        ("c", "2", "2", "true"),
        ("d", "", "", ""),
    ]
