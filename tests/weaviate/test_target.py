import pytest
from weaviate.classes.config import Configure
from weaviate.classes.data import DataObject

import evalfw
from evalfw.core.errors import Outage
from tests.helpers import OPENAI, SMALL, column, only, refusal, write
from tests.servers.loopback import closed_port
from tests.weaviate.shop import PRODUCTS, create, load, ranked, stand_in_only, words


def test_keyword_vector_and_hybrid_search(server):
    load(create(server))
    ours = "target.embeddings=vectors:embed"
    assert ranked(server, "hat", "target.mode=bm25") == ranked(server, "hat", "target.alpha=0") == ["C"]
    assert (
        ranked(server, "warm", "target.mode=vector", ours) == ranked(server, "warm", "target.alpha=1", ours) == ["CBA"]
    )
    assert ranked(server, "hat", "target.alpha=0.01", "target.fusion=ranked", ours)[0][0] == "C"
    assert ranked(server, "red", "target.mode=bm25", "target.properties=[name^9,kind]") == ["AB"]
    assert ranked(server, "red", "target.mode=bm25", "target.properties=[name,kind^9]") == ["BA"]


def test_filters_read_each_rows_columns_in_the_propertys_type(server):
    load(create(server))
    write("conf/experiment/e.yaml", 'target: {filters: {price: {lte: "{Max Price}"}, kind: [shoes, red]}}')
    rows = [{"query": "boots hat", "max_price": price} for price in ("50,5", "", "1,299")]
    result = evalfw.run("experiment=e", *words(server, rows), "target.mode=bm25")
    assert [sorted(hit["part"] for hit in parts) for parts in column(result, "parts")] == [["B"], ["A", "B"], []]
    assert "thousands or decimals" in column(result, "error")[2]
    assert "no max_price column, which the target needs" in refusal("experiment=e", *words(server, "boots"))


def test_each_row_may_name_its_tenant(server):
    collection = create(server, multi_tenancy_config=Configure.multi_tenancy(True))
    collection.tenants.create(["de", "fr"])
    load(collection.with_tenant("de"), PRODUCTS[:1])
    load(collection.with_tenant("fr"), PRODUCTS[1:])
    rows = [{"query": "boots", "shop": "de"}, {"query": "boots", "shop": "fr"}]
    assert ranked(server, rows, "target.mode=bm25", "target.tenant={shop}") == ["A", "B"]
    assert "set target.tenant" in refusal(*words(server, rows))


def test_a_change_in_a_field_that_judges_do_not_see_keeps_the_cache(server, model):
    load(collection := create(server))
    run = [*words(server, "hat"), "target.mode=bm25", "judge=relevance", OPENAI, "target.fields=name,price"]
    assert only(evalfw.run(*run))["output"] == {"name": "wool hat", "price": 10}
    load(collection, [(PRODUCTS[2][0] | {"stock": 0.0}, [0.0, 1.0])])
    assert evalfw.run(*run).summary["calls"] == {"made": 0, "cached": 1, "retried": 0}


def test_mistakes_are_named_before_any_judge_call_and_nothing_is_created(server, model):
    load(create(server))
    run = [*words(server, "hat"), "judge=relevance", OPENAI]
    assert f"Did you mean '{server.name}'?" in refusal(*run, f"target.collection={server.name}s")
    assert not server.client.collections.exists(f"{server.name}s")
    assert "Did you mean 'name'?" in refusal(*run, "target.properties=nme^2")
    assert "set target.embedding_model" in refusal(*run)
    with pytest.raises(Outage, match="not on gRPC"):
        evalfw.run(*run, "target.alpha=0", f"target.grpc_url=127.0.0.1:{closed_port()}", "target.timeout_s=1")
    with pytest.raises(Outage, match="cannot be used"):
        evalfw.run(*run, f"target.url=http://127.0.0.1:{closed_port()}")
    assert not model.requests


def test_the_retail_demo_loads_its_catalogue_safely_when_repeated(server):
    first = evalfw.run("target=retail_weaviate", *server.words, SMALL)
    collection = server.client.collections.use(server.name)
    collection.data.insert_many([DataObject({"sku": "stale"}, vector=[0.1] * 384)])
    second = evalfw.run("target=retail_weaviate", *server.words, SMALL)
    assert len(collection.query.fetch_objects(limit=200).objects) == 64
    assert second.summary["calls"]["cached"] == 10 and "Weaviate at" in second.summary["notes"][0]
    assert dict(zip(column(first, "id"), column(first, "passed"), strict=True))["ski-jacket"] is False


def test_the_retail_demo_leaves_a_users_collection_alone(server):
    load(collection := create(server))
    assert "left alone" in refusal("target=retail_weaviate", *server.words, "judge=[]")
    assert len(collection.query.fetch_objects(limit=200).objects) == 3


@stand_in_only
def test_objects_that_fail_to_load_are_reported(server):
    server.stand_in.refused_names = {"Silk Tie"}
    with pytest.raises(Outage, match=r"refused 1 of 64 products\. P063: simulated refusal"):
        evalfw.run("target=retail_weaviate", *server.words, "judge=[]")


@stand_in_only
def test_a_server_that_goes_down_stops_the_run_and_fails_no_case(server):
    load(create(server))
    write("vectors.py", "def embed(text):\n    server.is_down = text == 'second'\n    return [1.0, 0.0]")
    evalfw.core.calling.import_object("vectors:embed").__globals__["server"] = server.stand_in
    rows = [{"query": query} for query in ("first", "second", "third")]
    result = evalfw.run(*words(server, rows), "target.embeddings=vectors:embed", "target.concurrency=1")
    assert (result.exit_code, column(result, "error")) == (3, [None] * 3)
    assert "stopped answering" in result.summary["problems"][0]


@stand_in_only
def test_keys_are_sent_only_when_named(server, monkeypatch):
    load(create(server))
    monkeypatch.setenv("WEAVIATE_API_KEY", "weaviate-0123456789")
    ranked(server, "hat", "target.alpha=0")
    assert "Authorization" not in server.stand_in.headers
    ranked(server, "hat", "target.alpha=0", "target.connection=custom", "target.api_key_env=WEAVIATE_API_KEY")
    assert server.stand_in.headers["Authorization"] == "Bearer weaviate-0123456789"
    monkeypatch.delenv("WEAVIATE_API_KEY")
    assert "WEAVIATE_API_KEY" in refusal(*words(server, "hat"), "target.connection=cloud")
