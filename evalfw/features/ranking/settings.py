"""The `retrieval.*` settings."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat

from evalfw.core.settings import FeatureSettings, as_several


class RetrievalSettings(FeatureSettings):
    key = "retrieval"

    cutoffs: Annotated[tuple[Annotated[int, Field(gt=0, le=10_000)], ...], BeforeValidator(as_several)] = ()
    """By default 10, or the search's limit if that is lower."""
    min_grade: PositiveFloat = 1
    """From which grade in the qrels a document is relevant."""
