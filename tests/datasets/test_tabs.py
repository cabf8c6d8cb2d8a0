import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalfw
from evalfw.pieces.formats import read_table
from tests.helpers import column, only, refusal, write


def rows_of(text, name="a.tsv"):
    write(name, text)
    table = read_table(name, "dataset", expected=["id", "question", "label"], headerless=("id", "input"))
    return [tuple(row.values.values()) for row in table.rows]


def test_rows_that_stray_quotes_would_merge_are_named():
    write("a.tsv", 'question\tanswer\n"Slim jeans\tAisle 2\nBelt 32"\tAisle 3')
    assert "a.tsv, line 2: a quote opens here and closes on line 3" in refusal("dataset.path=a.tsv", "judge=[]")


def test_a_quoted_cell_may_have_several_lines():
    assert rows_of('question\tanswer\n"Slim\njeans"\t"Aisle\t2\nor\n3"\n') == [("Slim\njeans", "Aisle\t2\nor\n3")]


@pytest.mark.parametrize("header", ["", "id\tquestion\n"])
def test_quotes_that_cannot_be_quoting_are_text(header):
    text = header + '1\t"slim" jeans\n2\t"exact phrase"\n3\t"open\n'
    assert rows_of(text) == [("1", '"slim" jeans'), ("2", '"exact phrase"'), ("3", '"open')]


def test_a_quoted_file_that_is_cut_short_is_refused():
    write("a.tsv", 'question\tanswer\nq\t"say ""hi"""\nq\t"cut')
    assert "line 3: a quoted cell does not end" in refusal("dataset.path=a.tsv", "judge=[]")


def test_headerless_queries_meet_their_qrels():
    write("queries.tsv", "101\tred shoes\n102\twool hat")
    write("collection.tsv", "7\tred shoes\n8\twool hat")
    write("qrels.tsv", "101\t0\t7\t1\n102\t0\t8\t1\n")
    search = ["target=search", "target.documents=collection.tsv", "target.alpha=0"]
    result = evalfw.run("dataset.path=queries.tsv", "dataset.qrels=qrels.tsv", *search, "judge=[]")
    assert (column(result, "id"), column(result, "input")) == (["101", "102"], ["red shoes", "wool hat"])
    assert result.summary["retrieval"]["mrr"]["value"] == 1


QUERIES = st.sampled_from(["red shoes", "a, b, c", "x; y | z", '32" belt', "label", "question", "2024", "羊毛"])


@given(st.sampled_from(["{}", "q{}", "PLAIN-{}", "{:03}", "{0}ab3f00c9d1e{0}"]), st.lists(QUERIES, min_size=1))
def test_every_headerless_query_keeps_its_id(form, queries):
    rows = [(form.format(number), query) for number, query in enumerate(["boots, red, tall", *queries], start=9)]
    lines = "".join(f"{query_id}\t{query}\n" for query_id, query in rows)
    assert rows_of(lines) == rows_of(f"Queries of March\n\n{lines}") == rows_of(f"id\tquestion\n{lines}") == rows


@pytest.mark.parametrize("header", ["nr\tfrage", "col1\tcol2", "0\t1", "编号\t问题"])
def test_an_unusual_header_is_not_taken_for_a_query(header):
    assert rows_of(f"{header}\n101\tred shoes\n102\twool hat\n") == [("101", "red shoes"), ("102", "wool hat")]


def test_naming_a_column_after_the_first_query_does_not_lose_it():
    write("a.tsv", "101\tred shoes\n102\twool hat")
    message = refusal("dataset.path=a.tsv", "dataset.columns.input=red shoes", "judge=[]")
    assert "line 1: this could be the header or the first row" in message


def test_where_ids_are_words_a_header_is_asked_for():
    write("a.tsv", "shoes\tred shoes\nhats\twool hat")
    assert "first add a header above them" in refusal("dataset.path=a.tsv", "judge=[]")
    write("a.tsv", "id\tinput\toutput\nshoes\tred shoes\ta")
    assert only(evalfw.run("dataset.path=a.tsv", "judge=[]"))["id"] == "shoes"
