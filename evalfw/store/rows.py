"""What the store holds, beside the records that flow through a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic import TypeAdapter
from pydantic_core import from_json, to_json

from evalfw.core.label_scale import LabelScale
from evalfw.core.masking import current_masker
from evalfw.core.records import Case, Charge, Hit, Judgment, Output, Status, Trial
from evalfw.core.settings import FeatureSettings
from evalfw.stats.means import Estimate
from evalfw.store.alignment import Alignment
from evalfw.store.config import StoredConfig
from evalfw.store.judge_info import JudgeInfo


class _Adapters(dict[type, TypeAdapter[Any]]):
    """Each is built at its first use, which keeps most of them out of start-up."""

    def __missing__(self, kind: type) -> TypeAdapter[Any]:
        self[kind] = TypeAdapter(kind)
        return self[kind]


_adapters = _Adapters()


def to_stored(value: object, key_of: Callable[[str], str] | None = None) -> bytes:
    """JSON with no secret in it. `key_of` gives what is written in place of each `SharedText`."""
    return masked(_adapters[type(value)].serializer.to_json(value, context=key_of))


def masked(body: bytes) -> bytes:
    """A JSON object without this machine's secrets. If it held any, its last key lists the masks that were put in."""
    masker = current_masker()
    if not masker.may_be_in(body):
        return body
    used: set[str] = set()
    members = masker.mask_data(from_json(body), used)
    return to_json(members | {"masks": sorted(used)}) if used else body


def masks_in(body: bytes) -> list[str]:
    """Of a case or a trial. Neither ends in a list unless `masked` added one, so most need no parsing."""
    return list(from_json(body)["masks"]) if body.endswith(b"]}") else []


def from_stored[T](kind: type[T], body: bytes | str) -> T:
    found: T = _adapters[kind].validator.validate_json(body)
    return found


@dataclass(frozen=True)
class RecordedTries:
    total: int
    most: int
    """Of one case."""


@dataclass(frozen=True)
class StoredDataset:
    id: int
    digest: str
    size: int
    name: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    implied: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The settings that its content decided, by their section."""
    tries: RecordedTries | None = None
    """Where some case has several rows, which are then its repeats."""


@dataclass(frozen=True)
class Settled:
    """How a stop rule ended a run before its last case."""

    judged: int
    passed: dict[str, bool]
    """For each check of a gate that was settled."""


@dataclass
class Placing:
    """How a job fared in a race."""

    graded_by: str
    measure: str
    rivals: int
    """The number of jobs, with this one."""
    cases: int
    """How many had been read when it was dropped, or when the race ended."""
    behind: int | None = None
    """The job that it was shown to trail."""
    is_winner: bool = False


@dataclass
class Recheck:
    """What a judge makes today of some outputs that it had scored, from both sides of a fall."""

    scores: dict[int, float]
    """By the record's number in the run."""
    charge: Charge
    error: str | None = None


@dataclass
class Run:
    id: str
    config: dict[str, Any]
    dataset: StoredDataset
    outputs: str
    """The key of its target's outputs, which the jobs of a sweep may share."""
    judges: dict[str, JudgeInfo]
    started: float
    out: str
    """Relative to the store, unless it was given as absolute."""
    provenance: dict[str, Any]
    ended: float | None = None
    seconds: float = 0.0
    """Spent working, which leaves out the time before a resume."""
    status: Literal["running", "finished", "stopped", "interrupted"] = "running"
    stopped_by: str | None = None
    notes: list[str] = field(default_factory=list)
    sweep: str | None = None
    job: int = 0
    varied: dict[str, Any] = field(default_factory=dict)
    parent: str | None = None
    """The finished run whose errors this one retries."""
    rejudges: str | None = None
    """The run whose outputs this one judges, with no call of the target."""
    baseline: str | None = None
    """The key of its gate's baseline among the store's texts."""
    settled: Settled | None = None
    placing: Placing | None = None
    is_mixed: bool = False
    """Whether the user's code changed before it was resumed."""
    experiment: str | None = None
    figures: dict[str, Estimate] = field(default_factory=dict)
    """Its main estimates, for the trends of later runs."""
    unrecorded: Charge = field(default_factory=Charge)
    """What was spent and is in none of its judgments, such as calls that were in flight when it was interrupted."""
    reserved: Charge = field(default_factory=Charge)
    """The shares of its budget that went to workers which have not come back."""
    in_batches: Charge = field(default_factory=Charge)
    """What its requests in batches have cost, or are likely to, where no judge has taken their replies yet."""
    simulated_user: Charge = field(default_factory=Charge)
    """What the model that plays the user has spent."""
    rechecks: dict[str, Recheck] = field(default_factory=dict)
    """By judge."""
    alignment: Alignment | None = None
    qrels_scale: LabelScale | None = None
    """Its `threshold` is the grade from which a document is relevant."""

    @property
    def mode(self) -> str:
        return str(self.config.get("mode", "run"))

    @property
    def sweep_or_own_id(self) -> str:
        """The jobs of a sweep are locked and resumed together, under the sweep's id."""
        return self.sweep or self.id

    @property
    def settings(self) -> StoredConfig:
        return StoredConfig.model_validate(self.config)

    @property
    def other_charges(self) -> list[Charge]:
        """All that it has spent beside its judgments."""
        charges = [self.unrecorded, self.simulated_user, *(recheck.charge for recheck in self.rechecks.values())]
        return [*charges, self.alignment.charge] if self.alignment else charges

    @property
    def scoring_judges(self) -> dict[str, JudgeInfo]:
        """Those that are asked about every output, and so have metrics of their own."""
        return {name: info for name, info in self.judges.items() if not info.is_partial}

    def section[S: FeatureSettings](self, kind: type[S]) -> S:
        return kind.model_validate(self.config.get(kind.key, {}))

    @property
    def repeats(self) -> int:
        """The most that a case has. Only with recorded tries may some have fewer."""
        return self.dataset.tries.most if self.dataset.tries else int(self.config["run"]["repeats"])

    @property
    def size(self) -> int:
        """How many records it has when it is finished."""
        return self.dataset.tries.total if self.dataset.tries else self.dataset.size * self.repeats

    def stop(self, cause: str | None) -> None:
        """The first cause is kept, since later ones are likely to follow from it."""
        self.stopped_by = self.stopped_by or cause

    def weight_of(self, record: Record) -> float:
        """A case counts no more for having more tries than another."""
        return record.case.weight * (self.repeats / record.repeats)


@dataclass
class UnstartedJob:
    """A job that could not start, or whose run was deleted."""

    job: int
    config: dict[str, Any]
    varied: dict[str, Any]
    rejudges: str | None
    exit_code: int
    cause: str
    was_deleted: bool = False


@dataclass
class Sweep:
    id: str
    out: str
    refused: list[UnstartedJob] = field(default_factory=list)


@dataclass
class Record:
    """All that is stored of one case in one repeat."""

    position: int
    case: Case
    trial: Trial | None
    judgments: list[Judgment]
    """Oldest first. Nothing is overwritten, so a case that was taken up again has several for one judge and part."""
    masks: Sequence[str] = ()
    """Those that stand for secrets in the case and the trial."""
    repeats: int = 1
    """How many records its case has."""
    case_bytes: int = 0

    def unmasked(self) -> Record:
        """As the dataset and the target gave it. Raises `LookupError` if this machine lacks one of the secrets."""
        if not self.masks:
            return self
        trial = self.trial and _unmasked(self.trial, self.masks)
        return replace(self, case=_unmasked(self.case, self.masks), trial=trial, masks=())

    @property
    def output(self) -> Output | None:
        return self.trial.output if self.trial else None

    @property
    def hits(self) -> list[Hit]:
        output = self.trial and self.trial.output
        return (output and output.hits) or []

    def top(self, judge: str) -> Judgment:
        """The judgment that decides the case: that of the output, or of a search's first hit."""
        return self.latest(judge)[0]

    def latest(self, judge: str) -> list[Judgment]:
        """One judgment for the output, or one for each hit in their order. What was never judged is `skipped`."""
        own = [judgment for judgment in self.judgments if judgment.judge == judge]
        if not self.hits:
            return own[-1:] or [Judgment(judge, Status.SKIPPED)]
        by_id: dict[str | None, list[Judgment]] = {}
        for judgment in own:
            by_id.setdefault(judgment.part, []).append(judgment)
        # From the end, so that a document which was found twice gets the two newest of its judgments.
        found = [
            by_id[hit.id].pop() if by_id.get(hit.id) else Judgment(judge, Status.SKIPPED, hit.id)
            for hit in reversed(self.hits)
        ]
        return found[::-1]

    def has_error(self, judge: str) -> bool:
        return any(judgment.status is Status.JUDGE_ERROR for judgment in self.latest(judge))

    def is_judged_by(self, judge: str) -> bool:
        return all(judgment.status is not Status.SKIPPED for judgment in self.latest(judge))


def _unmasked[T](value: T, masks: Sequence[str]) -> T:
    return from_stored(type(value), to_json(current_masker().unmask_data(from_json(to_json(value)), masks)))


@dataclass
class Upload:
    """How far a run has been mirrored to one tracker. Records go in dataset order, so two counts tell."""

    acknowledged: int = 0
    attempted: int = 0
    skipped: int = 0
    """Of those acknowledged, the records that an early stop left with nothing to send."""
    finished: bool = False
    link: str | None = None
    state: dict[str, Any] = field(default_factory=dict)
