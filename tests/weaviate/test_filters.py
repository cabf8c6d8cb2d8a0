import pytest
from weaviate.classes.config import Configure, DataType, Property, Tokenization

import evalfw
from tests.helpers import column, refusal, write
from tests.weaviate.shop import create, load, ranked, text, whole, words

KINDS = {"A": "shoes", "B": "running shoes", "C": "Shoes", "D": "rosé"}


@pytest.fixture
def shop(server):
    """Each product's kind is stored in every way that a filter could compare it."""
    properties = [
        text("code"),
        text("name"),
        whole("kind"),
        text("worded"),
        whole("folded", text_analyzer=Configure.text_analyzer(ascii_fold=True)),
        Property(name="tags", data_type=DataType.TEXT_ARRAY, tokenization=Tokenization.FIELD),
        *(text(name, tokenization=Tokenization(name)) for name in ("lowercase", "whitespace", "trigram")),
    ]
    products = [
        {"code": code, "name": "sale", "kind": kind, "worded": kind, "folded": kind, "tags": [kind, "new"]}
        for code, kind in KINDS.items()
    ]
    load(create(server, properties), [(product, [1.0, 0.0]) for product in products])
    server.words += ["target.mode=bm25", "experiment=filtered"]
    return server


def filter_by(filters):
    write("conf/experiment/filtered.yaml", f"target: {{filters: {{{filters}}}}}")


def found(shop, filters, *more, **columns):
    filter_by(filters)
    [codes] = ranked(shop, [{"query": "sale", **columns}], "target.limit=4", *more)
    return "".join(sorted(codes))


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ("kind: shoes", "A"),
        ("kind: {ne: shoes}", "BCD"),
        ("kind: [shoes, rose]", "A"),
        ("kind: {ne: [shoes, Shoes]}", "BD"),
        ("tags: shoes", "A"),
        ("tags: {ne: shoes}", "BCD"),
        ("tags: {any: [running, Shoes]}", "C"),
        ("tags: {all: [shoes, new]}", "A"),
    ],
)
def test_filters_compare_whole_values(shop, filters, expected):
    assert found(shop, filters) == expected


def test_a_list_in_a_column_is_a_list_of_values(shop):
    assert found(shop, 'kind: "{kinds}"', kinds=["shoes", "running shoes"]) == "AB"
    filter_by('kind: {gte: "{kinds}"}')
    result = evalfw.run(*words(shop, [{"query": "sale", "kinds": kinds} for kinds in ("a", "b", ["a", "b"])]))
    assert "needs one value" in column(result, "error")[2]


@pytest.mark.parametrize("condition", ["a", "[a]", '"{kind}"', "{ne: a}", "{any: [a]}", "{all: [a]}", "{gte: a}"])
def test_a_filter_that_would_match_word_by_word_is_refused(shop, condition):
    filter_by(f"worded: {condition}")
    message = refusal(*words(shop, [{"query": "sale", "kind": "shoes"}]))
    assert "word by word" in message and "`field` tokenization" in message and "target.match_tokens=worded" in message


@pytest.mark.parametrize("name", ["lowercase", "whitespace", "trigram", "folded"])
def test_so_is_every_other_tokenization_that_cannot_give_equality(shop, name):
    filter_by(f"{name}: shoes")
    assert f"target.match_tokens={name}" in refusal(*words(shop, "sale"))


def test_matching_by_tokens_can_be_asked_for_and_is_pointed_out(shop):
    asked = "target.match_tokens=worded,folded"
    assert found(shop, "folded: rose", asked) == "D"
    assert found(shop, "worded: {ne: shoes}", asked) == "D"
    assert found(shop, "worded: shoes", asked) == "ABC"
    [note] = [note for note in evalfw.run(*words(shop, "sale"), asked).summary["notes"] if "filters" in note]
    assert "worded word by word" in note
    assert "only compare kind whole" in refusal(*words(shop, "sale"), "target.match_tokens=kind")


def test_a_filter_does_not_apply_where_its_column_is_empty(shop):
    assert found(shop, 'kind: {like: "{sport} *"}', sport="running") == "B"
    assert found(shop, 'kind: {like: "{sport} *"}', sport="") == "ABCD"
    assert found(shop, 'kind: ["{sport} shoes", rosé]', sport="") == "D"


def test_a_column_without_its_quotes_is_explained(shop):
    filter_by("kind: {wanted}")
    assert "written in quotes" in refusal(*words(shop, "sale"))
