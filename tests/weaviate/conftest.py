"""These tests run on a stand-in; or on a live server, where EVALFW_TEST_WEAVIATE is `HTTP_URL,GRPC_HOST:PORT`.

Start that server with ENABLE_MODULES=reranker-dummy and WEAVIATE_PREVIEW_NESTED_FILTERING=true.
"""

import uuid
from contextlib import nullcontext
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
import weaviate

from tests.servers.weaviate import weaviate_stand_in
from tests.weaviate.shop import LIVE


@pytest.fixture
def server():
    with nullcontext([None, *LIVE.split(",")]) if LIVE else weaviate_stand_in() as (stand_in, url, grpc_url):
        http, (grpc_host, grpc_port) = urlsplit(url), grpc_url.split(":")
        with weaviate.connect_to_custom(
            http.hostname, http.port, False, grpc_host, int(grpc_port), False, skip_init_checks=True
        ) as client:
            name = f"EvalfwTest{uuid.uuid4().hex}"
            words = [f"target.url={url}", f"target.grpc_url={grpc_url}", f"target.collection={name}"]
            yield SimpleNamespace(client=client, name=name, words=words, stand_in=stand_in)
            if stand_in:
                stand_in.is_down = False
            client.collections.delete(name)
