"""The `align.*` settings."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalfw.core.registry import AnyModel
from evalfw.core.settings import FeatureSettings


def _as_list(questions: Any) -> Any:
    return [questions] if isinstance(questions, str) else questions


class AlignSettings(FeatureSettings):
    key = "align"

    model: AnyModel | None = None
    """The one that revises the rubric. By default it is the judge's."""
    rounds: Annotated[int, Field(ge=1, le=20)] = 3
    proposals: Annotated[int, Field(ge=0, le=10)] = 2
    """How many revisions are asked for in each round."""
    short_forms: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    """Yes/no questions to try in place of the rubric, on the local model."""
