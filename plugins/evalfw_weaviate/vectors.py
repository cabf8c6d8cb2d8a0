"""Which of a collection's named vectors are searched, and how their distances are joined."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import model_validator
from weaviate.classes.query import TargetVectors
from weaviate.collections.classes.config import CollectionConfig
from weaviate.collections.classes.grpc import TargetVectorJoinType

from evalfw.plugin import ConfigError, Names, TargetSettings, suggest
from evalfw_local.ranking import parse_boosts

Join = Literal["minimum", "sum", "average", "manual_weights", "relative_score"]


class VectorSettings(TargetSettings):
    target_vector: Names | None = None
    """One named vector or several, which may have weights, as in `title^2`."""
    vector_join: Join | None = None
    """By default `minimum`, as in Weaviate; or `manual_weights` if a weight is given."""

    @model_validator(mode="after")
    def _check_join(self) -> Self:
        weights = parse_boosts(self.target_vector or ())
        if self.vector_join and not weights:
            raise ValueError("target.vector_join needs the vectors to join, in target.target_vector")
        if _has_weights(weights) and self.vector_join in ("minimum", "sum", "average"):
            raise ValueError(
                f"the {self.vector_join} join takes no weights: "
                "set target.vector_join to manual_weights or relative_score"
            )
        return self


class NamedVectors:
    def __init__(self, settings: VectorSettings) -> None:
        self._weights = parse_boosts(settings.target_vector or ())
        self._written = settings.target_vector or ()
        self._join: Join = settings.vector_join or ("manual_weights" if _has_weights(self._weights) else "minimum")

    def check(self, config: CollectionConfig) -> None:
        known = list(config.vector_config or ())
        for name in self._weights:
            if name not in known:
                raise ConfigError(
                    f"target.target_vector: {config.name} has no vector named {name!r}. {suggest(name, known)}"
                )
        has_unnamed_vector = config.vector_index_type is not None
        if not self._weights and len(known) > 1 and not has_unnamed_vector:
            raise ConfigError(
                f"{config.name} has several vectors. Set target.target_vector to one or more of: "
                f"{', '.join(sorted(known))}."
            )

    @property
    def description(self) -> str | None:
        if len(self._weights) > 1:
            return f"vectors {' and '.join(self._written)} joined by {self._join}"
        return f"vector {self._written[0]}" if self._written else None

    def targets(self) -> TargetVectorJoinType | None:
        names = list(self._weights)
        if len(names) <= 1:
            return names[0] if names else None
        match self._join:
            case "minimum":
                return TargetVectors.minimum(names)
            case "sum":
                return TargetVectors.sum(names)
            case "average":
                return TargetVectors.average(names)
            case "manual_weights":
                return TargetVectors.manual_weights({**self._weights})
            case "relative_score":
                return TargetVectors.relative_score({**self._weights})

    def query_vectors(self, embedded: Any) -> Any:
        """From the embedder's one vector for all the targets, or from its vector for each name."""
        if not isinstance(embedded, Mapping):
            return dict.fromkeys(self._weights, embedded) if len(self._weights) > 1 else embedded
        if not self._weights:
            raise ValueError("target.embeddings gave vectors by name, so set target.target_vector")
        if missing := self._weights.keys() - embedded.keys():
            raise ValueError(f"target.embeddings gave no vector named {min(missing)!r}")
        return {name: embedded[name] for name in self._weights}


def _has_weights(weights: Mapping[str, float]) -> bool:
    return any(weight != 1 for weight in weights.values())
