"""A search of a Weaviate collection. It only ever reads."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Literal, Self

from pydantic import Field
from weaviate.classes.query import HybridFusion, MetadataQuery
from weaviate.exceptions import WeaviateBaseError

from evalfw.plugin import (
    Case,
    ConfigError,
    Hit,
    Outage,
    Output,
    Resources,
    as_text,
    call,
    columns_in,
    describe,
    fill,
    import_object,
    is_blank,
    redact,
    suggest,
)
from evalfw_local.ranking import RankingSettings, parse_boosts
from evalfw_weaviate.connection import ConnectionSettings, make_client
from evalfw_weaviate.filters import Filters

_FUSIONS = {"relative_score": HybridFusion.RELATIVE_SCORE, "ranked": HybridFusion.RANKED}
_PREFLIGHT_S = 10


class WeaviateSettings(RankingSettings, ConnectionSettings):
    collection: str
    mode: Literal["hybrid", "bm25", "vector"] = "hybrid"
    id_field: str | None = None
    """By default, a hit is known by its UUID."""
    filters: dict[str, Any] = Field(default_factory=dict)
    tenant: str | None = None
    target_vector: str | None = None
    embedding_model: str | None = None
    """An ONNX model that embeds the queries here, for a collection with no vectoriser."""
    embeddings: str | None = None
    """Or `module:name` of your own: a function from a text to its vector, or LangChain Embeddings."""


class WeaviateTarget:
    Settings = WeaviateSettings
    gives = frozenset({"output"})

    def __init__(self, settings: WeaviateSettings, resources: Resources) -> None:
        self.settings = settings
        self._resources = resources
        self._filters = Filters(settings.filters)
        self.reads = self._filters.reads | columns_in(settings.tenant, "target.tenant")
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
        kind = (
            f"hybrid, alpha {settings.alpha:g}, {settings.fusion} fusion"
            if settings.mode == "hybrid"
            else settings.mode
        )
        self._resources.note(f"Searched {settings.collection} in {settings.address} ({kind}).")
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.close()

    async def prepare(self) -> None:
        """Checks the settings against the collection, and then with a real query."""
        settings, collections = self.settings, self.client.collections
        if not await collections.exists(settings.collection):
            hint = suggest(settings.collection, await collections.list_all())
            raise ConfigError(f"{settings.address} has no collection {settings.collection!r}. {hint}")
        self._collection = collections.use(settings.collection)
        config = await self._collection.config.get()
        self._types = {each.name: each.data_type.value for each in config.properties}
        named = {
            "properties": parse_boosts(settings.properties),
            "fields": settings.fields,
            "filters": settings.filters,
        }
        for key, names in (named | {"id_field": filter(None, [settings.id_field])}).items():
            if missing := set(names) - self._types.keys():
                name = min(missing)
                raise ConfigError(
                    f"target.{key}: {settings.collection} has no property {name!r}. {suggest(name, self._types)}"
                )
        self._note_loose_filters(config.properties)
        if config.multi_tenancy_config.enabled != bool(settings.tenant):
            problem = "no tenants, but target.tenant is set" if settings.tenant else "tenants: set target.tenant"
            raise ConfigError(f"{settings.collection} has {problem}.")
        self._embed = await self._embedder() if self._uses_vectors else None
        tenant = settings.tenant
        if columns_in(tenant, "target.tenant"):
            tenant = next(iter(await self._collection.tenants.get()), None)
        await self._preflight(tenant)

    async def run(self, case: Case) -> Output:
        settings, query = self.settings, as_text(case.input)
        filters, tenant = self._filters.for_case(case, self._types), as_text(fill(settings.tenant, case))
        vector = await self._embed(query) if self._embed else None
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

    def _note_loose_filters(self, properties: Sequence[Any]) -> None:
        """The app's own searches match in the same way, so these hits are the ones to judge."""
        compared = {name for name, operator, _ in self._filters.conditions if operator in ("eq", "ne", "any", "all")}
        for each in properties:
            if each.name in compared and each.tokenization and each.tokenization.value != "field":
                self._resources.note(
                    f"Weaviate filters {each.name} word by word, so that `shoes` also matches `Running Shoes`. "
                    "Only a property with `field` tokenization is compared whole."
                )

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
        vector = await self._embed("preflight") if self._embed else None
        try:
            async with asyncio.timeout(min(_PREFLIGHT_S, settings.timeout_s)):
                await self._search("preflight", vector, self._filters.for_case(Case("", ""), self._types), tenant)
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
        returned = (
            list(dict.fromkeys([*settings.fields, *filter(None, [settings.id_field])])) if settings.fields else None
        )
        common: dict[str, Any] = {"limit": settings.limit, "filters": filters, "return_properties": returned}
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
                target_vector=settings.target_vector,
                **keywords,
                **common,
            )
        else:
            common |= {"target_vector": settings.target_vector, "return_metadata": MetadataQuery(distance=True)}
            found = await (
                queries.near_text(query, **common) if vector is None else queries.near_vector(vector, **common)
            )
        return [self._hit(each) for each in found.objects]

    def _hit(self, found: Any) -> Hit:
        settings, properties, about = self.settings, found.properties, found.metadata
        hit_id = as_text(properties.get(settings.id_field)) if settings.id_field else str(found.uuid)
        if not hit_id:
            raise ValueError(f"the object {found.uuid} has no {settings.id_field}")
        # In the schema's order: the server's own varies from query to query, which would void cached verdicts.
        names = settings.fields or [name for name in self._types if name != settings.id_field]
        fields = {name: properties[name] for name in names if not is_blank(properties.get(name))}
        return Hit(hit_id, fields, about.score if about.distance is None else 1 - about.distance)
