"""What a plugin implements, and what it is given.

A piece is a class with a nested `Settings`, built as `Piece(settings, resources)`. Building is cheap and checks the
settings. A piece that holds a connection or a model is also an async context manager, entered before the first case.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

from evalfw.core.records import Case, Failure, JudgeResult, Output, Step, Usage, Verdict
from evalfw.core.settings import FeatureSettings, JudgeSettings, ModelSettings, TargetSettings

MOST_ROW_BYTES = 10_000_000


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
    is_private: bool = False
    """Whether it holds customers' text, as a guard kept it or an app traced it, which goes nowhere else unasked."""
    is_read: bool = False
    """Whether its outputs are answers that a run has read already, and not an app's raw results."""
    implied: Mapping[str, Any] = field(default_factory=dict)
    """The dataset's settings that reading it has fixed, such as the time that `7d` meant, for the run's config."""


class Dataset(Protocol):
    async def load(self) -> Table: ...


class Window(NamedTuple):
    """A trace is in it if it started at `since` or later, and before `until`."""

    since: datetime
    until: datetime


class ListedTrace(NamedTuple):
    """As much of a trace as it takes to choose it."""

    id: str
    name: str
    started: float
    is_finished: bool
    is_ours: bool
    """Whether evalfw wrote it."""


@dataclass(frozen=True)
class RootTrace:
    """One request to a live app, as a tracing service has it."""

    id: str
    root: Step
    """Its `input` maps arguments' names to their values. Its `steps` are the calls of retrievers and tools, oldest
    first, but for those inside another such call."""
    thread: str | None
    metadata: Mapping[str, Any]
    tags: Sequence[str]


class TraceSource(Protocol):
    """A dataset whose settings extend `TraceSettings`. Its methods are called in this order, on other threads."""

    service: str
    """The type of the tracker that can put scores onto these traces, as a `TraceScorer`."""

    def project_id(self) -> str: ...

    def listing(self, window: Window) -> Iterable[ListedTrace]:
        """Every root trace that passes the user's filter, in any order."""

    def traces(self, ids: Sequence[str], window: Window, with_steps: bool) -> Sequence[RootTrace]:
        """Some of those that were listed, all of which started in this window."""


class Target(Protocol):
    gives: Set[str]
    """The fields that come from the target, not from the dataset: `output`, and perhaps `context` or `tool_calls`.

    A target that reads more of a row than its input also lists those columns, in `reads`, or in `may_read` if
    they need not be there. One that costs and changes nothing sets `is_free`, which lets `evalfw estimate` call it.
    One that gives its `timeout_s` to `call_user_code` sets `keeps_time`, and is then not timed a second time.
    """

    async def run(self, case: Case) -> Output:
        """An exception fails this case; an `Outage` stops the run."""


class Judge(Protocol):
    needs: Set[str]
    """The fields that it cannot judge without.

    A judge may also have `levels`, the names and values of its scale's points, and a `version`, if its verdicts
    depend on more than its settings: a new one voids its calibration. If the app can bring it about that a case is
    not applicable, as by saying nothing definite, the judge sets `lets_app_abstain`.
    """
    bounds: tuple[float, float]
    threshold: float

    async def judge(self, case: Case, output: Output) -> JudgeResult: ...


@dataclass(frozen=True)
class Request:
    instructions: str
    """The part that is the same for every case. It goes first, so that providers' prefix caches apply."""
    prompt: str
    schema: Mapping[str, Any] | None = None
    choices: tuple[str, ...] = ()
    """For a small model, in place of a schema: the words whose probabilities it replies with, as a JSON object."""
    repeat: int = 0
    max_tokens: int | None = None
    """Under a budget, the longest reply that can be paid for. It takes the place of the model's own setting."""
    is_one_off: bool = False
    """Whether no other request is likely to follow with these instructions, so that caching them would not pay."""


type Stop = Literal["complete", "cut_off", "refused", "filtered", "broken_off"]
"""Why a reply ended. The model itself `refused`; the provider `filtered` it, or had a fault."""


@dataclass(frozen=True)
class Reply:
    text: str
    model: str
    """The model that really answered."""
    usage: Usage | None = None
    stop: Stop = "complete"
    billed_usd: float | None = None
    """Where the provider says what it charged."""
    service_tier: str | None = None


class Model(Protocol):
    """Translates one request for one provider. Retrying, limiting, caching and validating are the scheduler's work.

    One that passes on a request's `max_tokens` sets `limits_replies`, which lets more calls go at once under a budget.
    One whose provider caches instructions describes that in `prefix_cache`, and one call then warms it for the rest.
    """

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


@dataclass(frozen=True)
class Experiment:
    """A run as a tracker sees it."""

    id: str
    name: str
    started: float
    metadata: Mapping[str, Any]
    """The config, the git commit and the versions of packages."""
    target: str
    judges: Sequence[str]
    repeats: int
    dataset: Table
    """Each row has an `id`, an `input` and perhaps a `reference`: what stays the same from run to run."""
    dataset_digest: str
    size: int
    state: dict[str, Any]
    """The tracker's own, kept for a later `sync` whenever it calls `save_state`."""
    save_state: Callable[[], None]


@dataclass(frozen=True)
class Score:
    judge: str
    score: float | None
    """None after a judge error. A crashed target's case has the scale's minimum, as in the summary."""
    normalised: float | None
    passed: bool | None
    reasoning: str | None
    step: Step


@dataclass(frozen=True)
class Trace:
    """One case in one repeat."""

    position: int
    case: Case
    target: Step
    scores: list[Score]

    @property
    def ended(self) -> float:
        return max([self.target.ended, *(score.step.ended for score in self.scores)])


class Tracker(Protocol):
    """Each method returns only once the service has acknowledged it, and may be called again after it raised.

    Building one with no key raises `Outage`, and the run goes on without it. One that takes a guard's decisions also
    has a sync `log(traces, resent)`, which is called on a thread of its own.
    """

    async def start(self, experiment: Experiment) -> str:
        """Create the experiment or find it again, and give its link."""

    async def send(self, traces: Sequence[Trace], resent: bool) -> None:
        """If `resent`, some of these may have arrived before, and must not be duplicated."""

    async def finish(self, summary: Mapping[str, Any], ended: float) -> None: ...


class TraceScorer(Protocol):
    """A tracker that can put scores onto the traces of a `TraceSource`."""

    async def start_scoring(self, project_id: str) -> str:
        """Give the project's link."""

    async def score(self, traces: Sequence[Trace]) -> None:
        """A case's id is its trace's. A trace keeps one score of each judge, whichever runs have sent it one."""


class Resources(Protocol):
    """What a run lends to the piece that is being built."""

    key: str
    """The piece's place in the config, such as `judge.tone`, for messages."""
    folder: Path
    """The store's folder, for caches."""
    has_qrels: bool
    """Whether the run ranks what its target finds against people's grades."""

    def model(self, own: ModelSettings | None = None, params: Mapping[str, Any] | None = None) -> ScheduledModel:
        """The piece's `own` model or else the run's, with `params` laid over its parameters."""

    def target(self, settings: TargetSettings) -> Target:
        """Another target, such as the search behind a RAG app. It is entered before this piece is."""

    def judge(self, name: str, settings: JudgeSettings) -> Judge:
        """Another judge, such as a member of a panel."""

    def section[S: FeatureSettings](self, kind: type[S]) -> S:
        """The run's settings for a feature, or their defaults outside a run."""

    def note(self, text: str) -> None:
        """Record something that a reader of the summary should know."""

    def say(self, text: str) -> None:
        """Tell the user now what is taking time."""
