"""The settings of a hybrid search."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from evalfw.plugin import Names, TargetSettings

Fusion = Literal["relative_score", "ranked"]


def parse_boosts(properties: tuple[str, ...]) -> dict[str, float]:
    boosts = {}
    for written in properties:
        name, _, boost = written.partition("^")
        if boost and not boost.replace(".", "", 1).isdecimal():
            raise ValueError(f"{written!r} should look like title^2")
        boosts[name] = float(boost or 1)
    return boosts


def _check_boosts(properties: tuple[str, ...]) -> tuple[str, ...]:
    parse_boosts(properties)
    return properties


class RankingSettings(TargetSettings):
    """What the embedded engine and Weaviate have in common."""

    alpha: Annotated[float, Field(ge=0, le=1)] = 0.75
    """The weight of the vector side: 0 is keywords alone."""
    fusion: Fusion = "relative_score"
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1
    properties: Annotated[Names, AfterValidator(_check_boosts)] = ()
    """Where keywords are looked for, as in `title^2`. By default, all text."""
    fields: Names = ()
    """What judges and trackers see of a hit. By default, all but its id."""
