"""A judge fills the gaps in people's grades, and both are kept in one file."""

import json
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, scores_in_text, write
from tests.measuring.searching import FILL, JUDGE, figure, hits, rows_in, save, search

LIST = "dataset.qrels=judgments.csv"
QRELS = "dataset.qrels=qrels.txt"
TWELVE = [f"q{n}" for n in range(12)]


@pytest.fixture(autouse=True)
def scoring(model):
    scores_in_text(model)


def update(*words):
    done = cli("judgments", "latest", "judgments.csv", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def listed(*names):
    return {row["doc_id"]: tuple(row[name] for name in names) for row in rows_in("judgments.csv")}


def edit(document, **cells):
    save("judgments.csv", [row | cells if row["doc_id"] == document else row for row in rows_in("judgments.csv")])


def test_only_the_hits_that_the_qrels_lack_are_judged(model):
    write("qrels.txt", "boots 0 d1 3\nboots 0 d2 0")
    result = search(hits(d2=3, d9=2, d1=0, d8=0), QRELS, FILL)
    found = result.summary["retrieval"]
    assert sorted(request.prompt.count("d8") + 2 * request.prompt.count("d9") for request in model.requests) == [1, 2]
    assert figure(result, "ndcg@10") == pytest.approx((2 * 0.63093 + 3 * 0.5) / (3 + 2 * 0.63093), abs=1e-5)
    assert (found["qrels_share"], found["filled_share"], found["unjudged_share"]) == (0.5, 0.5, 0)
    assert result.exit_code == 0 and "pass_rate" not in result.summary["judges"][JUDGE]


def test_a_failed_verdict_is_no_grade_and_is_asked_again_on_resume(model):
    write("qrels.txt", "boots 0 d1 3")
    result = search(hits(d9=7, d1=0), QRELS, FILL)
    assert result.exit_code == 3 and "ndcg@10" not in result.summary["retrieval"]
    model.always('{"reasoning": "", "score": 3}')
    assert figure(evalfw.resume("latest"), "ndcg@10") == 1 and len(model.requests) == 2


def test_a_judges_scale_is_converted_or_refused():
    write("qrels.txt", "boots 0 d1 1\nboots 0 d2 0")
    binary = search(hits(d8=1, d9=3, d1=0), QRELS, FILL)
    assert figure(binary, "mrr") == 0.5 and "its pass is 1" in str(binary.summary["notes"])
    write("qrels.txt", "boots 0 d1 6\nboots 0 d2 0")
    with pytest.raises(evalfw.ConfigError, match=r"retrieval.scale=\{min:0,max:6\}"):
        search(hits(d9=3, d1=0), QRELS, FILL)
    told = search(hits(d9=3, d1=0), QRELS, FILL, "retrieval.scale={min:0,max:6}")
    assert figure(told, "ndcg@10") == 1 and "converted in proportion" in str(told.summary["notes"])


@pytest.mark.parametrize(("judge", "low"), [(JUDGE, 0), ("relevance_1to5", 1)])
def test_a_list_gives_the_judges_measures_with_no_call(model, judge, low):
    found, queries = hits(**{"007": low + 1, "=d": low + 2, "d 3": low}), ["-boots, 'red'\n靴", "hats"]
    first = search(found, f"judge={judge}", queries=queries)
    update()
    before, _ = Path("judgments.csv").read_bytes(), model.requests.clear()
    again = search(found, LIST, f"retrieval.fill={judge}", "run.cache=false", queries=queries)
    assert [figure(again, name) for name in ("mrr", "sdcg@10")] == [figure(first, name) for name in ("mrr", "sdcg@10")]
    assert "Added 0 grades" in update() and Path("judgments.csv").read_bytes() == before and not model.requests
    assert listed("source", "by", "reason")["'=d"] == ("judge", judge, f"It says {low + 2}")


def test_no_update_loses_a_row_or_a_hand_edit(model):
    search(hits(d1=1, d2=1, d3=1), f"judge={JUDGE}")
    update()
    edit("d1", grade="3", remark="checked")
    added = [{"query": "boots", "doc_id": "d7", "grade": "2"}, {"query": "hats", "doc_id": "d8", "reason": "to do"}]
    save("judgments.csv", [*added, *reversed(rows_in("judgments.csv"))], delimiter=";")

    model.requests.clear()
    search(hits(d1=0, d2=2, d4=2), LIST, FILL)  # The text of d1 and d2 has changed.
    assert len(model.requests) == 2 and "Added 1 grade to judgments.csv, and replaced 1" in update()
    assert list(listed("grade", "source", "remark").items()) == [
        ("d1", ("3", "person", "checked")),
        ("d2", ("2", "judge", "")),
        ("d3", ("1", "judge", "")),
        ("d4", ("2", "judge", "")),
        ("d7", ("2", "person", "")),
        ("d8", ("", "", "")),
    ]
    search(hits(d8=3), LIST, FILL, queries=["hats"])
    update()
    assert listed("grade", "note")["d8"] == ("3", "to do")


def test_labels_flow_into_the_list_but_not_over_a_hand_edit():
    search(hits(d1=1, d2=1), f"judge={JUDGE}")
    update()
    edit("d2", grade="0")
    assert cli("label", "latest", "--sheet", "sheet.csv").returncode == 0
    sheet = Path("sheet.csv").read_text(encoding="utf-8-sig")
    write("rows.csv", sheet[sheet.index("\nkey") + 1 :] if "\nkey" in sheet else sheet)
    save("sheet.csv", [row | {"label": "3", "note": "Just right."} for row in rows_in("rows.csv")])
    assert cli("label", "latest", "--import", "sheet.csv", "--by", "tester").returncode == 0
    assert "1 label differed" in update()
    assert listed("grade", "source", "by", "reason") == {
        "d1": ("3", "person", "tester", "Just right."),
        "d2": ("0", "person", "", ""),
    }


def test_a_new_list_starts_from_the_qrels_and_another_tools_file_keeps_its_columns():
    write("qrels.txt", "boots 0 d1 3\nhats 0 d5 2")
    search(hits(d1=0, d2=1), QRELS, FILL)
    update()
    assert listed("grade", "source") == {"d1": ("3", "person"), "d2": ("1", "judge"), "d5": ("2", "person")}
    write("judgments.csv", "query,docid,rating\nboots,d1,3\nboots,d2,")
    update()
    assert [(row["docid"], row["rating"], row["source"]) for row in rows_in("judgments.csv")] == [
        ("d1", "3", "person"),
        ("d2", "1", "judge"),
    ]


def test_next_weeks_ids_do_not_take_this_weeks_grades(model):
    search(hits(d1=3), f"judge={JUDGE}", queries=[{"id": 1, "query": "boots"}])
    update()
    model.requests.clear()
    search(hits(d1=3), LIST, FILL, queries=[{"id": 1, "query": "hats"}, {"id": 2, "query": "Boots"}])
    update()
    assert ["hats" in request.prompt for request in model.requests] == [True]
    assert [(row["query_id"], row["query"]) for row in rows_in("judgments.csv")] == [("1", "boots"), ("1", "hats")]


def gated(found, *words):
    write("qrels.txt", "".join(f"{query} 0 d1 2\n{query} 0 d2 0\n" for query in TWELVE))
    search(hits(d1=2, d2=0), QRELS, *words, queries=TWELVE)
    Path("baseline.json").unlink(missing_ok=True)
    assert cli("baseline", "latest", "baseline.json").returncode == 0
    result = search(found, QRELS, *words, "gate.baseline=baseline.json", queries=TWELVE)
    return result.exit_code, (result.out / "summary.md").read_text()


@pytest.mark.parametrize("word", [f"judge={JUDGE}", FILL])
def test_unjudged_hits_do_not_fail_a_better_search_and_do_not_save_a_worse_one(word):
    assert gated(hits(d9=3, d1=2), word)[0] == 0
    code, said = gated(hits(d9=0, d1=2), word)
    assert code == 1 and "more than noise" in said


def test_with_no_judge_a_gate_says_that_it_cannot_tell():
    code, said = gated(hits(d9=3, d1=2))
    assert code == 1 and "cannot tell" in said and "more than noise" not in said
    assert "more than noise" in gated(hits(d2=0, d1=2))[1]


def test_filling_only_one_side_cannot_hide_a_drop():
    write("qrels.txt", "".join(f"{query} 0 d1 3\n" for query in TWELVE))
    search(hits(d8=3, d1=3), QRELS, "out=a", queries=TWELVE)
    result = search(hits(d9=1, d1=3), QRELS, FILL, "gate.baseline=a", queries=TWELVE)
    assert result.exit_code == 1 and result.summary["checks"][1]["depends_on_unjudged_hits"]


def test_two_searches_are_compared_by_one_set_of_grades_and_query_by_query():
    queries = [f"q{n}" for n in range(60)]
    search(hits(d1=2), f"judge={JUDGE}", queries=queries)
    update()
    search(hits(d1=2), LIST, FILL, "out=a", queries=queries)
    edit("d1", reason="Checked.", grade="1")
    changed = {**dict.fromkeys(queries[:40], hits(d9=3, d1=2)), "q40": hits(d8=0, d1=2)}
    search(lambda query: changed.get(query, hits(d1=2)), LIST, FILL, "out=b", queries=queries)

    result = evalfw.compare("a", "b")
    found = result.summary["queries"]
    assert (found["measure"], found["wins"], found["losses"], found["ties"]) == ("ndcg@10", 40, 1, 19)
    assert result.summary["measures"][0]["conclusion"] == "better"
    lines = [json.loads(line) for line in (result.out / "changes.jsonl").read_bytes().splitlines()]
    assert len(lines) == 60 and (lines[0]["query"], lines[0]["outcome"]) == ("q40", "loss")
    assert [[(hit["id"], hit["grade"]) for hit in lines[0][side]["hits"]] for side in "ab"] == [
        [("d1", 1)],
        [("d8", 0), ("d1", 1)],
    ]
    assert "40 wins, 1 loss and 19 ties" in cli("compare", "a", "b").stdout


def test_searches_that_only_a_judge_graded_are_compared_by_query():
    search(hits(d1=1, d2=3), f"judge={JUDGE}", "out=a")
    search(hits(d2=3, d1=1), f"judge={JUDGE}", "out=b")
    [change] = evalfw.compare("a", "b").summary["queries"]["largest"]
    assert change["outcome"] == "win" and change["b"]["hits"][0] == {"id": "d2", "grade": 3, "title": "d2 score=3 ."}


def test_a_sweep_pools_what_each_job_filled_in():
    write("qrels.txt", "".join(f"{query} 0 d1 3\n" for query in TWELVE))
    write("documents.csv", "id,text\nd1,score=3 .\nd2,two score=3 .")
    for name, ranked in {"one": ["d1"], "two": ["d1", "d2"]}.items():
        write(name, "".join(f"{query} Q0 {each} 0 {-rank} t\n" for query in TWELVE for rank, each in enumerate(ranked)))
    words = "target=trec_run", "target.documents=documents.csv", "target.path=one,two"
    [winner] = evalfw.run("-m", *words, QRELS, FILL, OPENAI).summary["winners"]
    assert (winner["best"], winner["is_real"]) == (1, True)


def test_a_judge_is_calibrated_on_peoples_grades_alone(model):
    search(hits(d1=3, d2=0, d3=3, d4=3), f"judge={JUDGE}", queries=TWELVE)
    update()
    for document, grade in {"d1": "2", "d2": "1", "d3": "0"}.items():
        edit(document, grade=grade)
    model.requests.clear()
    words = LIST, f"judge={JUDGE}", "run.cache=false"
    result = search(hits(d1=3, d2=0, d3=3, d4=3, d5=3), *words, queries=TWELVE, call=evalfw.calibrate)
    found = result.summary["judges"][JUDGE]["agreement"]
    assert len(model.requests) == found["labels"] == 36
    assert found["accuracy"]["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("updates_first", [False, True])
def test_documents_that_get_worse_under_their_old_ids_fail_the_gate(updates_first):
    search(hits(d1=3, d2=3), f"judge={JUDGE}", queries=TWELVE)
    update()
    search(hits(d1=3, d2=3), LIST, FILL, "out=a", queries=TWELVE)
    if updates_first:
        search(hits(d1=1, d2=1), LIST, FILL, queries=TWELVE)
        update()
    result = search(hits(d1=1, d2=1), LIST, FILL, "gate.baseline=a", queries=TWELVE)
    check = result.summary["checks"][1]
    assert (result.exit_code, check["a"], check["b"]) == (1, 1, pytest.approx(1 / 3, abs=1e-5))


def test_a_revised_judge_grades_again_and_needs_a_new_baseline(model):
    search(hits(d1=1), f"judge={JUDGE}", queries=TWELVE)
    update()
    search(hits(d1=1), LIST, FILL, "out=a", queries=TWELVE)
    revised = f"judge.{JUDGE}.rubric=Be kind."
    with pytest.raises(evalfw.ConfigError, match="the judge that fills their gaps"):
        search(hits(d1=1), LIST, FILL, revised, "gate.baseline=a", queries=TWELVE)
    model.always('{"reasoning": "", "score": 3}')
    assert search(hits(d1=1), LIST, FILL, revised, queries=TWELVE).summary["retrieval"]["filled_share"] == 1
    assert "replaced 12" in update()


def test_a_file_that_is_updated_in_place_records_the_runs_own_scale():
    write("judgments.csv", "query,doc_id,grade\nboots,d1,4")
    search(hits(d1=3, d2=1), LIST, FILL, "retrieval.scale={min:1,max:4}", "retrieval.min_grade=3")
    update()
    assert listed("grade", "scale")["d2"] == ("2", "1 to 4, relevant from 3")


def test_queries_that_share_their_text_keep_their_own_grades(model):
    def app(query, locale):
        return hits(d1=3, d2=0) if locale == "us" else hits(d2=3, d1=0)

    log = [{"query": "gift", "locale": locale} for locale in ("us", "de", "us")]
    search(app, f"judge={JUDGE}", queries=log)
    update()
    assert len(rows_in("judgments.csv")) == 4 and figure(search(app, LIST, queries=log), "mrr") == 1


@pytest.mark.parametrize("judged", [FILL, f"judge={JUDGE}"])
def test_a_run_whose_ids_do_not_match_its_qrels_adds_nothing(judged):
    write("qrels.txt", "boots 0 D1 3\nboots 0 D2 0")
    assert search(hits(d1=0, d2=3), QRELS, judged).exit_code == 3
    done = cli("judgments", "latest", "judgments.csv")
    assert done.returncode == 2 and "a hit's id is 'd1', and one in the qrels is 'D1'" in done.stderr
    assert not Path("judgments.csv").exists()


def test_ids_must_also_be_written_as_in_the_list_but_may_all_be_new():
    search(hits(D7=3), f"judge={JUDGE}")
    update()
    search(hits(d7=3), f"judge={JUDGE}")
    assert "a hit's id is 'd7'" in cli("judgments", "latest", "judgments.csv").stderr and list(listed()) == ["D7"]
    search(hits(d9=2), LIST, FILL)
    assert "None of the hits is in the qrels" in update() and list(listed()) == ["D7", "d9"]


@pytest.mark.parametrize("scale", ["{min:0,max:3}", "{min:0,max:4}"], ids=["whole grades", "fractions"])
def test_a_judges_reason_does_not_outlive_its_grade(scale):
    write("qrels.txt", "boots 0 d0 3")
    search(hits(d0=3, d1=1, d2=1, d3=1, d4=1, d5=1), QRELS, FILL, f"retrieval.scale={scale}")
    update()
    edit("d1", grade="3")
    edit("d2", grade="3", source="person")
    edit("d3", grade="3", reason="These are boots.")
    edit("d4", reason="Only laces.")
    update()
    assert listed("source", "by", "reason") == {
        "d0": ("person", "", ""),
        "d1": ("person", "", ""),
        "d2": ("person", "", ""),
        "d3": ("person", "", "These are boots."),
        "d4": ("person", "", "Only laces."),
        "d5": ("judge", JUDGE, "It says 1"),
    }
