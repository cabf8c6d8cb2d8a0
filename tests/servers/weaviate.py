"""A stand-in for Weaviate's REST and gRPC ports, with just enough of a search to tell right requests from wrong."""

import operator
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import numpy as np
from aiohttp import web
from google.protobuf.json_format import MessageToDict
from weaviate.proto.v1 import base_pb2, batch_delete_pb2, batch_pb2, search_get_pb2, tenants_pb2, weaviate_pb2_grpc

from tests.servers.loopback import serving

_SCHEMA_DEFAULTS = {
    "invertedIndexConfig": {
        "bm25": {"k1": 1.2, "b": 0.75},
        "cleanupIntervalSeconds": 60,
        "stopwords": {"preset": "en", "additions": None, "removals": None},
    },
    "replicationConfig": {"factor": 1},
    "multiTenancyConfig": {"enabled": False},
    "shardingConfig": {
        **dict.fromkeys(
            ["virtualPerPhysical", "desiredCount", "actualCount", "desiredVirtualCount", "actualVirtualCount"], 1
        ),
        **{"key": "_id", "strategy": "hash", "function": "murmur3"},
    },
}
_TESTS = {
    "EQUAL": operator.eq,
    "LESS_THAN_EQUAL": operator.le,
    "CONTAINS_ANY": lambda value, wanted: value in wanted.values,
    "CONTAINS_NONE": lambda value, wanted: value not in wanted.values,
}


class WeaviateStandIn(weaviate_pb2_grpc.WeaviateServicer):
    def __init__(self):
        self.schemas, self.objects, self.tenants = {}, {}, {}
        self.refused_names = set()
        self.searches, self.headers = [], {}
        self.is_down = False

    async def handle(self, request):
        self.headers = request.headers
        if self.is_down:
            raise web.HTTPServiceUnavailable
        match request.method, request.path.split("/")[2:]:
            case "GET", ["meta"]:
                return web.json_response({"version": "1.40.2"})
            case "GET", [".well-known", "live" | "ready"]:
                return web.Response()
            case "GET", ["schema"]:
                return web.json_response({"classes": list(self.schemas.values())})
            case "GET", ["schema", name] if name in self.schemas:
                return web.json_response(self.schemas[name])
            case "DELETE", ["schema", name]:
                self.schemas.pop(name, None)
                return web.Response()
            case "POST", ["schema", name, "tenants"]:
                self.tenants[name] = [tenant["name"] for tenant in await request.json()]
                return web.json_response([])
            case "POST", ["schema"]:
                schema = _SCHEMA_DEFAULTS | await request.json()
                for each in schema["properties"]:
                    each |= {"indexFilterable": True, "indexSearchable": True}
                    if each["dataType"] == ["text"]:
                        each.setdefault("tokenization", "word")
                for each in schema["vectorConfig"].values():
                    each |= {
                        "vectorIndexType": "flat",
                        "vectorIndexConfig": {"distance": "cosine", "vectorCacheMaxObjects": 1},
                    }
                self.schemas[schema["class"]] = schema
                return web.json_response(schema)
        raise web.HTTPNotFound

    def TenantsGet(self, request, context):
        return tenants_pb2.TenantsGetReply(
            tenants=[{"name": name, "activity_status": 1} for name in self.tenants[request.collection]]
        )

    def BatchObjects(self, request, context):
        reply = batch_pb2.BatchObjectsReply()
        for index, each in enumerate(request.objects):
            properties = MessageToDict(each.properties.non_ref_properties)
            if properties.get("name") in self.refused_names:
                reply.errors.add(index=index, error="simulated refusal")
            else:
                stored = properties | {"_id": each.uuid, "_vector": np.frombuffer(each.vector_bytes, "<f4")}
                self.objects.setdefault((each.collection, each.tenant), {})[each.uuid] = stored
        return reply

    def BatchDelete(self, request, context):
        objects = self.objects[request.collection, request.tenant]
        for key in [key for key, stored in objects.items() if _holds(request.filters, stored)]:
            del objects[key]
        return batch_delete_pb2.BatchDeleteReply()

    def Aggregate(self, request, context):
        context.abort(grpc.StatusCode.UNIMPLEMENTED, "nothing here should count objects")

    def Search(self, request, context):
        self.searches.append(request)
        hybrid = request.hybrid_search if request.HasField("hybrid_search") else None
        keywords = hybrid or request.bm25_search
        alpha = (
            hybrid.alpha_param if hybrid else float(request.HasField("near_vector") or request.HasField("near_text"))
        )
        vector = np.frombuffer(
            b"".join(each.vector_bytes for each in request.near_vector.vectors) or request.hybrid_search.vector_bytes,
            "<f4",
        )
        if self.is_down or (alpha and not len(vector)):
            context.abort(
                grpc.StatusCode.UNKNOWN, "down" if self.is_down else "VectorFromInput was called without vectorizer"
            )
        objects = self.objects.get((request.collection, request.tenant), {}).values()
        scored = [
            ((1 - alpha) * _overlap(keywords, stored) + (alpha and alpha * float(stored["_vector"] @ vector)), stored)
            for stored in objects
            if not request.HasField("filters") or _holds(request.filters, stored)
        ]
        reply = search_get_pb2.SearchReply()
        ranked = sorted((pair for pair in scored if pair[0] or alpha or not keywords.query), key=lambda pair: -pair[0])
        for score, stored in ranked[: request.limit]:
            about = {"id_as_bytes": uuid.UUID(stored["_id"]).bytes, "score": score, "score_present": True}
            fields = reply.results.add(metadata=about).properties.non_ref_props.fields
            for name in request.properties.non_ref_properties or [name for name in stored if name[0] != "_"]:
                setattr(fields[name], "text_value" if isinstance(stored[name], str) else "number_value", stored[name])
        return reply


def _overlap(search, stored):
    words = set(re.findall(r"\w+", search.query.lower()))
    boosts = [name.partition("^") for name in search.properties or [name for name in stored if name[0] != "_"]]
    return (
        sum(
            float(boost or 1) * len(words & set(re.findall(r"\w+", str(stored[name]).lower())))
            for name, _, boost in boosts
        )
        / 10
    )


def _holds(filters, stored):
    kind = base_pb2.Filters.Operator.Name(filters.operator).removeprefix("OPERATOR_")
    if kind == "AND":
        return all(_holds(each, stored) for each in filters.filters)
    return _TESTS[kind](stored[filters.target.property], getattr(filters, filters.WhichOneof("test_value")))


@contextmanager
def weaviate_stand_in():
    """Gives the stand-in, its HTTP address and its gRPC address."""
    stand_in, server = WeaviateStandIn(), grpc.server(ThreadPoolExecutor(4))
    weaviate_pb2_grpc.add_WeaviateServicer_to_server(stand_in, server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        with serving(stand_in.handle) as url:
            yield stand_in, url, f"127.0.0.1:{port}"
    finally:
        server.stop(0)
