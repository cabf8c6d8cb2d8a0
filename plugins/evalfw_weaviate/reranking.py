"""Reranking by the server's reranker module."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator
from weaviate.collections.classes.config import CollectionConfig

from evalfw.plugin import ConfigError
from evalfw_local.ranking import RankingSettings
from evalfw_weaviate.schema import Schema


class RerankSettings(RankingSettings):
    rerank: str | None = None
    """The text property that the reranker reads."""
    rerank_limit: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """How many hits are reranked, of which the best `limit` are kept. By default `limit`, as in Weaviate."""

    @property
    def fetched(self) -> int:
        """How many hits the server is asked for."""
        if self.rerank and self.rerank_limit:
            return self.rerank_limit
        return self.limit

    @model_validator(mode="after")
    def _check_reranking(self) -> Self:
        if self.fetched < self.limit:
            raise ValueError(f"target.rerank_limit must be at least target.limit, which is {self.limit}")
        if self.rerank and self.fetched == 1:
            raise ValueError("reranking one hit changes nothing: set target.rerank_limit to the number to rerank")
        return self


def check_reranker(rerank: str, schema: Schema, config: CollectionConfig, modules: Iterable[str]) -> None:
    """A first query cannot show these faults, as it may find nothing to rerank."""
    read = schema.find(rerank, "target.rerank")
    if read.is_nested or read.data_type != "text":  # Older servers rerank such a property as empty text.
        raise ConfigError(
            f"target.rerank: Weaviate reranks only by a text property that is not nested, unlike {rerank}."
        )
    rerankers = sorted(name for name in modules if name.startswith("reranker-"))
    if not rerankers:
        raise ConfigError("target.rerank: the server has no reranker module. Add one to its ENABLE_MODULES.")
    if len(rerankers) > 1 and config.reranker_config is None:
        raise ConfigError(
            f"target.rerank: {config.name} names no reranker. "
            f"Give the collection a reranker_config for one of: {', '.join(rerankers)}."
        )
