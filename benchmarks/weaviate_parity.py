"""How often the embedded engine's top 10 equals a real Weaviate's, on the Cranfield collection.

It creates and then deletes a collection on the server at localhost:8080.
"""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID

import weaviate
from weaviate.classes.config import Configure, DataType, Property
from weaviate.classes.data import DataObject

import evalfw
from evalfw_local.embeddings import MINILM, Embedder
from harness import print_table

COLLECTION = "EvalfwParityBenchmark"
DATA = Path(os.environ["EVALFW_REFERENCE_DATA"]) / "cranfield"
SEARCHES = {
    "BM25": ["target.alpha=0"],
    "Vectors": ["target.alpha=1"],
    "Hybrid, relative score": ["target.alpha=0.75"],
    "Hybrid, ranked": ["target.alpha=0.75", "target.fusion=ranked"],
}


def load(client: weaviate.WeaviateClient, store: Path) -> None:
    documents = [json.loads(line) for line in (DATA / "documents.jsonl").read_text().splitlines()]
    vectors = Embedder(MINILM, store, print).embed([document["text"] for document in documents])
    properties = [Property(name=name, data_type=DataType.TEXT) for name in ("doc_id", "text")]
    collection = client.collections.create(
        COLLECTION, properties=properties, vector_config=Configure.Vectors.self_provided()
    )
    objects = [
        DataObject({"doc_id": str(document["doc_id"]), "text": document["text"]}, UUID(int=number), vector.tolist())
        for number, (document, vector) in enumerate(zip(documents, vectors, strict=True), start=1)
    ]
    if errors := collection.data.insert_many(objects).errors:
        raise RuntimeError(errors)


def top_tens(store: Path, *words: str) -> list[list[str]]:
    common = [f"dataset.path={DATA / 'queries.jsonl'}", "judge=[]", "target.limit=10", f"store={store}"]
    result = evalfw.run(*common, "target.id_field=doc_id", "target.properties=text", *words)
    rankings = [[hit["part"] for hit in line["parts"]] for line in result.results()]
    if any(len(ranking) != 10 for ranking in rankings):
        raise RuntimeError(f"Some searches gave fewer than ten hits: {result.summary['problems']}")
    return rankings


def main() -> None:
    rows = [["Search", "Same top 10, in order", "Same ten", "Same top hit"]]
    with TemporaryDirectory() as folder, weaviate.connect_to_local(skip_init_checks=True) as client:
        load(client, store := Path(folder))
        try:
            for name, words in SEARCHES.items():
                ours = top_tens(store, "target=search", f"target.documents={DATA / 'documents.jsonl'}", *words)
                theirs = top_tens(
                    store,
                    "target=weaviate",
                    f"target.collection={COLLECTION}",
                    f"target.embedding_model={MINILM}",
                    *words,
                )
                same = [
                    sum(view(a) == view(b) for a, b in zip(ours, theirs, strict=True))
                    for view in (list, set, lambda ids: ids[:1])
                ]
                rows.append([name, *(f"{count} of {len(ours)}" for count in same)])
        finally:
            client.collections.delete(COLLECTION)
    print_table(rows)


if __name__ == "__main__":
    main()
