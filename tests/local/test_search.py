import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from huggingface_hub.constants import HF_HOME

import evalfw
from evalfw_local.embeddings import MINILM, Embedder
from tests.helpers import cli, dataset, only, refusal, write

DOCUMENTS = """
SKU;Title;Notes;Price
007;Wool pullover;Thick knit for cold days;12,50
008;Car tyre;Sweater not included;80
009;Frying pan;;20
"""


def search(query, *words):
    write("docs.csv", DOCUMENTS)
    return evalfw.run(dataset([{"query": query}]), "target=search", "target.documents=docs.csv", "judge=[]", *words)


def ids(result):
    return [part["part"] for part in only(result)["parts"]]


def test_alpha_moves_from_words_to_meaning():
    assert ids(search("warm sweater", "target.alpha=0", "target.limit=3")) == ["008"]
    assert ids(search("warm jumper", "target.alpha=1", "target.limit=3"))[0] == "007"
    assert "embedded engine" in search("x", "target.alpha=0").summary["notes"][0]


def test_properties_are_searched_and_fields_are_shown():
    assert ids(search("sweater", "target.alpha=0", "target.properties=title")) == []
    assert ids(search("pan knit", "target.alpha=0", "target.properties=[title,notes^9]")) == ["007"]
    assert only(search("pan", "target.alpha=0"))["output"] == {"Title": "Frying pan", "Price": "20"}
    assert only(search("pan", "target.alpha=0", "target.fields=title"))["output"] == {"Title": "Frying pan"}


def test_a_query_that_finds_nothing_fails_and_stays_in_the_mean():
    result = search("zebra", "target.alpha=0", "judge=contains", "judge.contains.text=x")
    assert (only(result)["reasoning"], result.summary["judges"]["contains"]["mean"]["value"]) == (
        "The search found nothing.",
        0,
    )


@pytest.mark.parametrize(
    ("text", "word", "message"),
    [
        (DOCUMENTS + "007;Again;;1\n", "target.alpha=0", "docs.csv, line 5: the id '007' is already used at line 2"),
        (DOCUMENTS, "target.properties=titel^2", "Did you mean 'Title'?"),
        (DOCUMENTS, "target.properties=title^x", "should look like title^2"),
        (DOCUMENTS, "target.id_field=code", "has no column 'code'"),
    ],
)
def test_faulty_documents_are_explained(text, word, message):
    write("docs.csv", text)
    assert message in refusal(dataset(), "target=search", "target.documents=docs.csv", "judge=[]", word)


def documents_in(text):
    write("docs.csv", text)
    return dataset([{"query": "coat"}]), "target=search", "target.documents=docs.csv", "target.alpha=0", "judge=[]"


@pytest.mark.parametrize(
    "text",
    [
        "Export,2027-01-01\n\nNr,Ware\nA1,coat\nA2,shirt",
        "Export,,2027-01-01\nNr,Ware,Farbe\nA1,coat,red\nA2,shirt,blue",
        "Export,2027-01-01,\nNr,Ware,Farbe\nA1,coat,red\nA2,shirt,blue",
        "Nr,Ware,Art\nA1,coat,cloth\nA2,poster,text\nA3,shirt,cloth",
    ],
)
def test_a_header_that_no_name_marks_is_not_guessed(text):
    assert "could be the header" in refusal(*documents_in(text))


@pytest.mark.parametrize(
    "text",
    [
        "Export\n\nNr,Ware\nA1,coat\nA2,shirt",
        "Nr,Ware\n\nA1,coat\n\nA2,shirt",
        ",Nr,Ware\n0,A1,coat\n1,A2,shirt",
        "Nr,Ware,,\nA1,coat,,\nA2,shirt,,",
    ],
)
def test_a_header_of_unusual_names_is_found_by_its_shape(text):
    assert only(evalfw.run(*documents_in(text)))["output"] == {"Nr": "A1", "Ware": "coat"}


def test_embeddings_are_cached_by_content_and_do_not_depend_on_their_batch(tmp_path):
    (tmp_path / "other").mkdir()
    together = Embedder(MINILM, tmp_path, print).embed(["a cat", "a long text " * 400, "a cat"])
    alone = Embedder(MINILM, tmp_path / "other", print).embed(["a cat"])
    assert together[0] == pytest.approx(alone[0], abs=1e-5) and np.linalg.norm(alone) == pytest.approx(1)
    with closing(sqlite3.connect(tmp_path / "embeddings.sqlite")) as cache, cache:
        assert cache.execute("UPDATE vectors SET vector = zeroblob(384 * 4)").rowcount == 2
    assert [vector.any() for vector in Embedder(MINILM, tmp_path, print).embed(["a dog", "a cat"])] == [True, False]


@pytest.mark.parametrize("name", ["exact_match", "contains"])
def test_a_rule_knows_a_hit_by_its_id_or_its_text(name):
    rows = [{"query": "pan", "expected": expected} for expected in ("009", "Frying pan", "008")]
    result = search("", dataset(rows, "expected.jsonl"), "target.alpha=0", f"judge={name}")
    assert [line["passed"] for line in result.results()] == [True, True, False]


def test_embedding_writes_nothing_outside_the_store(tmp_path):
    (home := tmp_path / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ORT_", "XDG_"))}
    assert cli("judge=[]", env=env | {"HOME": str(home), "TMPDIR": str(home), "HF_HOME": HF_HOME}).returncode == 0
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_latency_leaves_out_the_wait_behind_a_local_judge():
    write("docs.csv", DOCUMENTS)
    write(
        "slow.py",
        """
        import time
        from evalfw_local.worker import in_turn

        async def judge(output):
            await in_turn(time.sleep, 0.5)
            return 1
        """,
    )
    queries = dataset([{"query": f"pan {number}"} for number in range(3)])
    engine = ["target=search", "target.documents=docs.csv", "target.alpha=0", "target.concurrency=1"]
    result = evalfw.run(queries, *engine, "judge=function", "judge.function.function=slow:judge", "run.concurrency=2")
    assert result.summary["target_latency_s"]["p95"] < 0.25
