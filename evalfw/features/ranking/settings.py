"""The `retrieval.*` settings."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat

from evalfw.core.settings import FeatureSettings, Names, Settings, as_several

DEEPEST_CUTOFF = 10_000


class QrelsColumns(Settings):
    """Which column of a table of qrels holds what, where its name is not a usual one."""

    query: str | None = None
    document: str | None = None
    grade: Names = ()
    """Several, where each person has a column."""


def _has_two_ends(scale: dict[str, float] | None) -> dict[str, float] | None:
    if scale is not None and len(set(scale.values())) < 2:
        raise ValueError("it needs two different values, as in {min:0,max:3} or {bad:0,fair:1,good:2}")
    return scale


class RetrievalSettings(FeatureSettings):
    key = "retrieval"

    cutoffs: Annotated[tuple[Annotated[int, Field(gt=0, le=DEEPEST_CUTOFF)], ...], BeforeValidator(as_several)] = ()
    """By default 10, or the search's limit if that is lower."""
    min_grade: PositiveFloat | None = None
    """From which grade in the qrels a document is relevant. By default, any above the lowest is."""
    scale: Annotated[dict[str, float] | None, AfterValidator(_has_two_ends)] = None
    """Of the qrels' grades: its `min` and its `max`, or the value of each word."""
    columns: QrelsColumns = Field(default_factory=QrelsColumns)
    fill: str | None = None
    """The judge that grades the hits which the qrels lack."""
