"""What a plugin implements, and what it is given.

A piece is a class with a nested `Settings`, built as `Piece(settings, resources)`. Building is cheap and checks the
settings. A piece that holds a connection or a model is also an async context manager, entered before the first case.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from evalfw.records import Case, Failure, Output, Usage, Verdict
from evalfw.settings import ModelSettings


class Row(NamedTuple):
    place: str
    """Where to find the row in its source, such as `line 7`."""
    values: dict[str, Any]


@dataclass(frozen=True)
class Table:
    name: str
    columns: Sequence[str]
    rows: Iterable[Row]
    details: Mapping[str, str] = field(default_factory=dict)
    """What was found out in reading, such as a version or an encoding. It is shown, and recorded in the run."""


class Dataset(Protocol):
    async def load(self) -> Table: ...


class Target(Protocol):
    gives: Set[str]
    """The fields that come from the target, not from the dataset: `output`, and perhaps `context` or `tool_calls`."""

    async def run(self, case: Case) -> Output:
        """An exception fails this case; an `Outage` stops the run."""


class Judge(Protocol):
    needs: Set[str]
    """The fields that it cannot judge without."""
    bounds: tuple[float, float]
    threshold: float

    async def judge(self, case: Case, output: Output) -> Verdict | Failure: ...


@dataclass(frozen=True, slots=True)
class Request:
    instructions: str
    """The part that is the same for every case. It goes first, so that providers' prefix caches apply."""
    prompt: str
    schema: Mapping[str, Any] | None = None
    choices: tuple[str, ...] = ()
    """For a small model, in place of a schema: the words whose probabilities it replies with, as a JSON object."""
    repeat: int = 0


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    model: str
    """The model that really answered."""
    usage: Usage | None = None
    stop: Literal["complete", "cut_off", "refused"] = "complete"


class Model(Protocol):
    """Translates one request for one provider. Retrying, limiting, caching and validating are the scheduler's work."""

    endpoint: str
    """Where requests really go: a part of the cache key, and what rate limits are shared by."""
    small: bool
    """Whether it weighs `choices` and writes no JSON."""

    async def complete(self, request: Request, unsupported: Set[str]) -> Reply:
        """Make one attempt, leaving out the `unsupported` features. Raise a `ModelError` or an `Outage`."""


class ScheduledModel(Protocol):
    """A model as judges see it."""

    small: bool

    async def ask(self, request: Request, read: Callable[[str], Verdict]) -> Verdict | Failure:
        """The first reply that `read` accepts. It refuses a reply by raising `ValueError`."""


class Resources(Protocol):
    """What a run lends to the piece that is being built."""

    key: str
    """The piece's place in the config, such as `judge.tone`, for messages."""
    folder: Path
    """The store's folder, for caches."""

    def model(self, own: ModelSettings | None = None, params: Mapping[str, Any] | None = None) -> ScheduledModel:
        """The piece's `own` model or else the run's, with `params` laid over its parameters."""

    def note(self, text: str) -> None:
        """Record something that a reader of the summary should know."""

    def say(self, text: str) -> None:
        """Tell the user now what is taking time."""
