"""A search of a Weaviate collection. It only ever reads."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Literal, Self

from pydantic import Field
from weaviate.classes.query import HybridFusion, MetadataQuery, Rerank
from weaviate.exceptions import WeaviateBaseError

from evalfw.plugin import (
    Case,
    ConfigError,
    Hit,
    Names,
    Outage,
    Output,
    Resources,
    as_text,
    call,
    columns_in,
    describe,
    fill,
    import_object,
    redact,
    suggest,
)
from evalfw_local.ranking import parse_boosts
from evalfw_weaviate.connection import ConnectionSettings, make_client
from evalfw_weaviate.filters import Filters
from evalfw_weaviate.hits import HitReader
from evalfw_weaviate.reranking import RerankSettings, check_reranker
from evalfw_weaviate.schema import Schema
from evalfw_weaviate.vectors import NamedVectors, VectorSettings

_FUSIONS = {"relative_score": HybridFusion.RELATIVE_SCORE, "ranked": HybridFusion.RANKED}
_PREFLIGHT_S = 10


class WeaviateSettings(RerankSettings, VectorSettings, ConnectionSettings):
    collection: str
    mode: Literal["hybrid", "bm25", "vector"] = "hybrid"
    id_field: str | None = None
    """By default, a hit is known by its UUID."""
    filters: dict[str, Any] = Field(default_factory=dict)
    match_tokens: Names = ()
    """The properties whose filters may match word by word, as their tokenization has it, and not by whole values."""
    tenant: str | None = None
    embedding_model: str | None = None
    """An ONNX model that embeds the queries here, for a collection with no vectoriser."""
    embeddings: str | None = None
    """Or `module:name` of your own: LangChain Embeddings, or a function from a text to its vector(s)."""


class WeaviateTarget:
    Settings = WeaviateSettings
    gives = frozenset({"output"})

    def __init__(self, settings: WeaviateSettings, resources: Resources) -> None:
        self.settings = settings
        self._resources = resources
        self._vectors = NamedVectors(settings)
        self.reads = columns_in(settings.filters, "target.filters") | columns_in(settings.tenant, "target.tenant")
        self._uses_vectors = settings.mode == "vector" or (settings.mode == "hybrid" and settings.alpha > 0)

    async def __aenter__(self) -> Self:
        settings = self.settings
        self.client = make_client(settings)
        try:
            await self.client.connect()
            await self.prepare()
        except BaseException as error:
            await self.client.close()
            if isinstance(error, WeaviateBaseError | OSError):
                raise Outage(
                    redact(f"{settings.address} cannot be used: {' '.join(describe(error).split())}")
                ) from None
            raise
        self._resources.note(f"Searched {settings.collection} in {settings.address} ({self._description()}).")
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.close()

    async def prepare(self) -> None:
        """Checks the settings against the collection, and then with a real query."""
        settings = self.settings
        collections = self.client.collections
        if not await collections.exists(settings.collection):
            hint = suggest(settings.collection, await collections.list_all())
            raise ConfigError(f"{settings.address} has no collection {settings.collection!r}. {hint}")
        self._collection = collections.use(settings.collection)
        config = await self._collection.config.get()
        schema = Schema(config)
        for path in parse_boosts(settings.properties):
            searched = schema.find(path, "target.properties")
            if searched.is_nested or searched.children:
                raise ConfigError(
                    f"target.properties: Weaviate looks for no keywords in nested properties, as in {path}."
                )
        if settings.rerank:
            check_reranker(settings.rerank, schema, config, (await self.client.get_meta()).get("modules") or ())
        if settings.mode != "bm25":
            self._vectors.check(config)
        self._reader = HitReader(schema, settings.fields, settings.id_field, settings.rerank)
        self._filters = Filters(settings.filters, settings.match_tokens, schema)
        for note in self._filters.notes():
            self._resources.note(note)
        if config.multi_tenancy_config.enabled != bool(settings.tenant):
            problem = "no tenants, but target.tenant is set" if settings.tenant else "tenants: set target.tenant"
            raise ConfigError(f"{settings.collection} has {problem}.")
        self._embed = await self._embedder() if self._uses_vectors else None
        tenant = settings.tenant
        if columns_in(tenant, "target.tenant"):
            tenant = next(iter(await self._collection.tenants.get()), None)
        await self._preflight(tenant)

    async def run(self, case: Case) -> Output:
        settings = self.settings
        query = as_text(case.input)
        filters = self._filters.for_case(case)
        tenant = as_text(fill(settings.tenant, case))
        vector = await self._query_vector(query)
        try:
            # The client retries a server that is gone for a minute. This leaves time to tell that from a slow query.
            async with asyncio.timeout(settings.timeout_s * 0.8):
                return Output(hits=await self._search(query, vector, filters, tenant))
        except WeaviateBaseError, TimeoutError:
            if not await self.client.is_live():
                raise Outage(f"{settings.address} has stopped answering.") from None
            raise

    def grpc_is_closed(self) -> Outage:
        return Outage(
            f"{self.settings.address} answers on HTTP, but not on gRPC. Open that port, or set target.grpc_url."
        )

    def _description(self) -> str:
        settings = self.settings
        parts: list[str] = [settings.mode]
        if settings.mode == "hybrid":
            parts += [f"alpha {settings.alpha:g}", f"{settings.fusion} fusion"]
        if self._uses_vectors and self._vectors.description:
            parts.append(self._vectors.description)
        if settings.rerank:
            parts.append(f"top {settings.fetched} reranked by {settings.rerank}")
        return ", ".join(parts)

    async def _query_vector(self, query: str) -> Any:
        """None where the server embeds the query, or no vector is needed."""
        return self._vectors.query_vectors(await self._embed(query)) if self._embed else None

    async def _embedder(self) -> Callable[[str], Awaitable[Any]] | None:
        if self.settings.embeddings:
            own = import_object(self.settings.embeddings)
            return lambda text: call(getattr(own, "embed_query", own), text)
        if self.settings.embedding_model:
            from evalfw_local.embeddings import Embedder

            embedder = Embedder(self.settings.embedding_model, self._resources.folder, self._resources.say)
            await call(embedder.load)
            return embedder.embed_query
        return None

    async def _preflight(self, tenant: str | None) -> None:
        settings = self.settings
        try:
            vector = await self._query_vector("preflight")
        except ValueError as error:
            raise ConfigError(redact(f"A first query could not be embedded: {error}")) from None
        try:
            async with asyncio.timeout(min(_PREFLIGHT_S, settings.timeout_s)):
                await self._search("preflight", vector, self._filters.sample(), tenant)
        except TimeoutError:
            raise self.grpc_is_closed() from None
        except (WeaviateBaseError, ValueError) as error:
            fix = ""
            if "vectoriz" in str(error).lower():
                fix = " If the collection has no vectoriser, set target.embedding_model or target.embeddings."
            raise ConfigError(
                redact(f"A first query of {settings.collection} failed: {' '.join(str(error).split())}{fix}")
            ) from None

    async def _search(self, query: str, vector: Any, filters: Any, tenant: str | None) -> list[Hit]:
        settings = self.settings
        queries = (self._collection.with_tenant(tenant) if tenant else self._collection).query
        common: dict[str, Any] = {
            "limit": settings.fetched,
            "filters": filters,
            "rerank": Rerank(prop=settings.rerank, query=query) if settings.rerank else None,
            "return_properties": self._reader.return_properties,
        }
        keywords: dict[str, Any] = {
            "query_properties": list(settings.properties) or None,
            "return_metadata": MetadataQuery(score=True),
        }
        if settings.mode == "bm25":
            found = await queries.bm25(query, **keywords, **common)
        elif settings.mode == "hybrid":
            # Alpha is always sent: left out, it is 0.7, 0.75 or 0, by the versions of client and server.
            fusion = _FUSIONS[settings.fusion]
            found = await queries.hybrid(
                query,
                vector=vector,
                alpha=settings.alpha,
                fusion_type=fusion,
                target_vector=self._vectors.targets(),
                **keywords,
                **common,
            )
        else:
            common |= {"target_vector": self._vectors.targets(), "return_metadata": MetadataQuery(distance=True)}
            found = await (
                queries.near_text(query, **common) if vector is None else queries.near_vector(vector, **common)
            )
        return [self._reader.hit(each) for each in found.objects[: settings.limit]]
