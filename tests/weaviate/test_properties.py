"""Nested properties, and the order of a hit's keys."""

import json

import pytest
from weaviate.classes.config import DataType, Property

import evalfw
from tests.helpers import OPENAI, only, refusal, write
from tests.release.labels import give_release_label
from tests.weaviate.shop import create, load, number, ranked, stand_in_only, text, whole, words

BOOTS = {
    "code": "A",
    "name": "boots",
    "maker": {"ref": "m1", "name": "Nord Werk", "country": "DE", "address": {"street": "Ring 1", "city": "Kiel"}},
    "variants": [{"size": 42.0, "colour": "red"}, {"size": 43.0}],
}
CLOGS = {"code": "B", "name": "clogs boots", "maker": {"ref": "m2", "country": "NL"}, "variants": [{"size": 38.0}]}


def nested(name, *members, data_type=DataType.OBJECT):
    return Property(name=name, data_type=data_type, nested_properties=list(members))


@pytest.fixture
def shop(server):
    maker = nested(
        "maker", text("ref"), text("name"), whole("country"), nested("address", text("street"), text("city"))
    )
    variants = nested("variants", number("size"), whole("colour"), data_type=DataType.OBJECT_ARRAY)
    server.collection = create(server, [text("code"), text("name"), variants, maker])
    load(server.collection, [(BOOTS, [1.0, 0.0]), (CLOGS, [0.0, 1.0])])
    server.words += ["target.mode=bm25"]
    return server


def hits(shop, *more):
    return {hit["part"]: hit["output"] for hit in only(evalfw.run(*words(shop, "boots"), *more))["parts"]}


def test_properties_are_in_the_schemas_order_and_nested_keys_are_sorted(shop):
    expected = {
        "name": "boots",
        "variants": [{"colour": "red", "size": 42.0}, {"size": 43.0}],
        "maker": {"address": {"city": "Kiel", "street": "Ring 1"}, "country": "DE", "name": "Nord Werk", "ref": "m1"},
    }
    assert json.dumps(hits(shop)["A"]) == json.dumps(expected)
    assert json.dumps(hits(shop, "target.fields=name,variants,maker")["A"]) == json.dumps(expected)


def test_properties_that_auto_schema_added_are_sorted(server):
    added = dict.fromkeys(["f", "c", "e", "a", "d", "b"], "boots")
    load(create(server, [text("code"), text("name")]), [({"code": "A", "name": "boots", **added}, [1.0, 0.0])])
    assert list(hits(server, "target.mode=bm25")["A"]) == ["name", *"abcdef"]


def test_fields_and_the_id_may_be_paths(shop):
    assert hits(shop, "target.fields=variants.colour,maker.address.city,name", "target.id_field=maker.ref") == {
        "m1": {"variants": [{"colour": "red"}], "maker": {"address": {"city": "Kiel"}}, "name": "boots"},
        "m2": {"name": "clogs boots"},
    }
    assert hits(shop, "target.id_field=maker.ref")["m2"]["maker"] == {"country": "NL"}
    assert hits(shop, "target.fields=maker.country,maker")["B"] == {"maker": CLOGS["maker"]}


def test_nested_hits_keep_their_cached_verdicts(shop, model):
    run = [*words(shop, "boots"), "judge=relevance", OPENAI]
    assert [evalfw.run(*run).summary["calls"]["made"] for _ in range(4)] == [2, 0, 0, 0]
    evalfw.run(*run, "target.fields=name,maker.name")
    load(shop.collection, [(CLOGS | {"maker": {"country": "BE"}}, [0.0, 1.0])])
    assert evalfw.run(*run, "target.fields=name,maker.name").summary["calls"]["made"] == 0


def test_a_label_that_the_release_took_in_another_key_order_still_attaches(shop, model):
    run = [*words(shop, "boots"), "judge=relevance", OPENAI]
    evalfw.run(*run, "store=store")
    give_release_label("store", "boots", {name: value for name, value in BOOTS.items() if name != "code"})
    assert evalfw.run(*run, "store=store").summary["judges"]["relevance"]["agreement"]["labels"] == 1


def test_filters_reach_into_objects(shop):
    assert ranked(shop, "boots", "target.filters.maker.country=NL") == ["B"]
    write("conf/experiment/e.yaml", 'target: {filters: {variants.size: {gte: "{size}"}}}')
    assert ranked(shop, [{"query": "boots", "size": "43"}], "experiment=e") == ["A"]


def test_the_conditions_on_a_list_of_objects_hold_for_one_of_them(shop):
    red = "target.filters.variants.colour=red"
    assert ranked(shop, "boots", red, "target.filters.variants.size=42") == ["A"]
    assert ranked(shop, "boots", red, "target.filters.variants.size=43") == [""]
    assert sorted(*ranked(shop, "boots", "target.filters.variants.size.ne=42")) == ["A", "B"]


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("fields=maker.contry", "Did you mean 'maker.country'?"),
        ("filters.maker.name=Nord", "target.match_tokens=maker.name"),
        ("filters.maker=Nord", "such as maker.ref"),
        ("properties=maker.name", "no keywords in nested properties"),
        ("rerank=maker.name", "not nested"),
    ],
)
def test_what_cannot_be_done_with_a_nested_property_is_refused(shop, word, message):
    assert message in refusal(*words(shop, "boots"), f"target.{word}")


@stand_in_only
def test_a_server_that_cannot_filter_by_a_rows_column_says_so_before_the_run(shop):
    shop.stand_in.filters_nested_properties = False
    write("conf/experiment/e.yaml", 'target: {filters: {maker.country: "{country}"}}')
    message = refusal("experiment=e", *words(shop, [{"query": "boots", "country": "DE"}]))
    assert "WEAVIATE_PREVIEW_NESTED_FILTERING" in message
