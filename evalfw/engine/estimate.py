"""What jobs would spend, found by putting their requests to schedulers that send nothing."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice

from evalfw.core.batches import BATCH_TIER
from evalfw.core.judging import parts_of
from evalfw.core.messages import ASSISTANT, Turn
from evalfw.core.records import Case, Hit, Output, Usage
from evalfw.core.text import as_text
from evalfw.engine.batching.checks import schedulers_of
from evalfw.engine.prepare import PreparedRun, sharing_outputs
from evalfw.engine.resources import ResourcePool
from evalfw.engine.scheduling.forecast import BYTES_PER_TOKEN, DryRun
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.engine.simulated_user import SimulatedUser, UserFailed
from evalfw.pieces.datasets.turns import GOAL, scripted_turns
from evalfw.store import Store

ASSUMED_OUTPUT_TOKENS = 250
_ASSUMED_PASSAGES = 3


@dataclass
class ModelEstimate:
    model: str
    calls: int
    cached: int
    usage: Usage
    cost_usd: float | None
    batch_saving_usd: float
    """What a batch takes off the live price. That is already off `cost_usd` if the model's calls go in batches."""


@dataclass
class CostEstimate:
    models: list[ModelEstimate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def calls(self) -> int:
        return sum(model.calls for model in self.models)

    @property
    def known_usd(self) -> float:
        return sum(model.cost_usd or 0 for model in self.models)


@contextmanager
def sending_nothing(jobs: list[PreparedRun]) -> Iterator[dict[Scheduler, DryRun]]:
    schedulers = dict.fromkeys(scheduler for prepared in jobs for scheduler in prepared.schedulers)
    with ExitStack() as stack:
        yield {scheduler: stack.enter_context(scheduler.sending_nothing()) for scheduler in schedulers}


async def ask_judges(group: list[PreparedRun], case: Case, output: Output) -> None:
    """Only those with a model: a user's function might cost something itself."""
    for prepared in group:
        for name, judge in prepared.judges.items():
            if judge.schedulers:
                for one, part in parts_of(output):
                    if prepared.asks(name, case, one):
                        await prepared.judge(name, case, one, part)


async def estimate(
    jobs: list[PreparedRun], pool: ResourcePool, store: Store, most_cases: int | None = None
) -> CostEstimate:
    """With `most_cases`, from an even sample of each dataset, scaled up."""
    found = CostEstimate()
    size = max((prepared.run.size for prepared in jobs), default=0)
    step = max(1, size // most_cases) if most_cases else 1
    with sending_nothing(jobs) as dry_runs:
        for group in sharing_outputs(jobs):
            first, target = group[0], group[0].target
            if target and target.traits.is_free:
                await pool.open(target)
            elif target:
                found.notes.append(f"The target is not called for this estimate: {_assumption(first)}.")
            for record in islice(store.records(first.run), 0, None, step):
                if record.trial:
                    output = record.output or Output()
                elif target and target.traits.is_free:
                    output = await target.piece.run(record.case)
                else:
                    output = _assumed(first, record.case)
                    if target and target.user:
                        await _ask_user(target.user, record.case, as_text(output.value))
                await ask_judges(group, record.case, output)
    batching = {each for prepared in jobs if prepared.job.run.batch for each in schedulers_of(prepared.judges)}
    found.models = list(_by_model(dry_runs.items(), step, batching))
    return found


async def _ask_user(user: SimulatedUser, case: Case, reply: str) -> None:
    """For as many turns as it may take."""
    for turn in range(len(scripted_turns(case)), user.max_turns):
        with suppress(UserFailed):  # A dry run gives no message.
            await user.next_message(as_text(case.extra.get(GOAL)), [Turn(ASSISTANT, reply)] * (turn + 1), case.repeat)


def _hits_assumed(prepared: PreparedRun) -> int:
    if "limit" in dict(prepared.job.target):
        return prepared.job.target.most_hits or prepared.likely_hits or 1
    return prepared.likely_hits or 1


def _assumption(prepared: PreparedRun) -> str:
    if (hits := _hits_assumed(prepared)) > 1:
        return f"it is taken to give {hits} hits for each query, each of {ASSUMED_OUTPUT_TOKENS} new tokens"
    assumed = f"each output is taken as {ASSUMED_OUTPUT_TOKENS} new tokens"
    if prepared.target and prepared.target.user:
        return f"{assumed}, and the simulated user as taking all of its turns"
    if "hits" in dict(prepared.job.target):
        assumed += ". If it is a search, each hit takes a call: say how many with retrieval.cutoffs=N"
    return assumed


def _assumed(prepared: PreparedRun, case: Case) -> Output:
    """A stand-in for an output. Its text differs for each target and case, so that none counts as cached."""
    text = f"{prepared.run.outputs} {case.id} ".ljust(BYTES_PER_TOKEN * ASSUMED_OUTPUT_TOKENS, "x")
    if (limit := _hits_assumed(prepared)) > 1:
        return Output(hits=[Hit(str(rank), {str(rank): text}) for rank in range(limit)])
    return Output(text, case.context or [text] * _ASSUMED_PASSAGES)


def _by_model(
    dry_runs: Iterable[tuple[Scheduler, DryRun]], scale: int, batching: Collection[Scheduler]
) -> Iterator[ModelEstimate]:
    for scheduler, dry_run in dry_runs:
        endpoint = scheduler.endpoint
        calls = dry_run.calls * scale
        each = endpoint.forecaster.likely(round(dry_run.guessed_tokens / max(1, dry_run.calls)))
        if scheduler.small:  # It writes no text, and its verdict counts as one token.
            each = Usage(each.input_tokens, 1)
        usage = Usage(each.input_tokens * calls, each.output_tokens * calls)
        usage += endpoint.prefixes.likely_use(dry_run.calls_with, endpoint.forecaster, scale)
        cost_usd = endpoint.prices.cost_usd(usage, calls=calls)
        saving_usd = 0.0
        if scheduler.batch_api and cost_usd:
            saving_usd = cost_usd - (endpoint.prices.cost_usd(usage, BATCH_TIER, calls=calls) or cost_usd)
            if scheduler in batching:
                cost_usd -= saving_usd
        yield ModelEstimate(scheduler.settings.label, calls, dry_run.hits * scale, usage, cost_usd, saving_usd)
