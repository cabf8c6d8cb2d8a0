"""A small collection of products, and runs that search it."""

import os
import uuid

import pytest
from weaviate.classes.config import Configure, DataType, Property, Tokenization
from weaviate.classes.data import DataObject

import evalfw
from tests.helpers import column, dataset, write

LIVE = os.environ.get("EVALFW_TEST_WEAVIATE")
stand_in_only = pytest.mark.skipif(bool(LIVE), reason="needs a fault that only the stand-in can make")

PRODUCTS = [
    ({"code": "A", "name": "red boots", "kind": "shoes", "price": 80.0, "stock": 3.0}, [1.0, 0.0]),
    ({"code": "B", "name": "boots", "kind": "red", "price": 20.0, "stock": 0.0}, [0.6, 0.8]),
    ({"code": "C", "name": "wool hat", "kind": "hats", "price": 10.0, "stock": 9.0}, [0.0, 1.0]),
]


def text(name, **config):
    return Property(name=name, data_type=DataType.TEXT, **config)


def whole(name, **config):
    return text(name, tokenization=Tokenization.FIELD, **config)


def number(name):
    return Property(name=name, data_type=DataType.NUMBER)


def create(server, properties=None, vectors=("default",), **config):
    write("vectors.py", "def embed(text): return [0.0, 1.0] if 'warm' in text else [1.0, 0.0]")
    properties = properties or [text("code"), text("name"), whole("kind"), number("price"), number("stock")]
    return server.client.collections.create(
        server.name,
        properties=properties,
        vector_config=[Configure.Vectors.self_provided(name=name) for name in vectors],
        **config,
    )


def load(collection, products=PRODUCTS):
    objects = [DataObject(fields, uuid.UUID(int=ord(fields["code"])), vector) for fields, vector in products]
    assert not collection.data.insert_many(objects).errors


def words(server, rows):
    rows = [{"query": rows}] if isinstance(rows, str) else rows
    return ["target=weaviate", *server.words, "target.id_field=code", "target.limit=3", "judge=[]", dataset(rows)]


def ranked(server, rows, *more):
    return ["".join(hit["part"] for hit in parts) for parts in column(evalfw.run(*words(server, rows), *more), "parts")]
