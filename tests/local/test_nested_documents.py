import json

import evalfw
from tests.helpers import OPENAI, dataset, only
from tests.release.labels import give_release_label

BOOTS = {"title": "boots", "maker": {"name": "Nord", "country": "DE"}, "sizes": [{"uk": 8, "eu": 42}]}
REORDERED = {"title": "boots", "maker": {"country": "DE", "name": "Nord"}, "sizes": [{"eu": 42, "uk": 8}]}


def search(document):
    dataset([{"id": "A", **document}], "docs.jsonl")
    target = "target=search", "target.documents=docs.jsonl", "target.alpha=0"
    return evalfw.run(dataset([{"query": "boots"}]), *target, "judge=relevance", OPENAI, "store=store")


def test_the_order_of_nested_keys_voids_no_verdict(model):
    assert json.dumps(only(search(BOOTS))["output"]) == json.dumps(REORDERED)
    assert search(REORDERED).summary["calls"] == {"made": 0, "cached": 1, "retried": 0}


def test_a_label_that_the_release_took_in_the_files_order_still_attaches(model):
    search(BOOTS)
    give_release_label("store", "boots", BOOTS)
    assert search(BOOTS).summary["judges"]["relevance"]["agreement"]["labels"] == 1
