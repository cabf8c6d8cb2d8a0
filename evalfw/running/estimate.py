"""What jobs would spend, found by putting their requests to schedulers that send nothing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from evalfw.core.judging import judge_output, parts_of
from evalfw.core.records import Case, Hit, Output, Usage
from evalfw.engine.scheduling.forecast import DryRun
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.running.prepare import ReadyJob, sharing_outputs
from evalfw.running.workshop import Workshop
from evalfw.store import Store

ASSUMED_OUTPUT_TOKENS = 250


@dataclass
class ModelEstimate:
    model: str
    calls: int
    cached: int
    usage: Usage
    cost_usd: float | None


@dataclass
class Estimate:
    models: list[ModelEstimate] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def known_usd(self) -> float:
        return sum(model.cost_usd or 0 for model in self.models)


@contextmanager
def sending_nothing(jobs: list[ReadyJob]) -> Iterator[dict[Scheduler, DryRun]]:
    dry_runs = {scheduler: DryRun() for ready in jobs for scheduler in ready.schedulers}
    for scheduler, dry_run in dry_runs.items():
        scheduler.dry_run = dry_run
    try:
        yield dry_runs
    finally:
        for scheduler in dry_runs:
            scheduler.dry_run = None


async def ask_judges(group: list[ReadyJob], case: Case, output: Output) -> None:
    """Only those with a model: a user's function might cost something itself."""
    for ready in group:
        for name, judge in ready.judges.items():
            for part in parts_of(output) if judge.schedulers else ():
                await judge_output(name, judge.piece, case, *part)


async def estimate(jobs: list[ReadyJob], workshop: Workshop, store: Store, most_cases: int | None = None) -> Estimate:
    """With `most_cases`, from an even sample of each dataset, scaled up."""
    found, size = Estimate(), max((ready.run.size for ready in jobs), default=0)
    step = max(1, size // most_cases) if most_cases else 1
    with sending_nothing(jobs) as dry_runs:
        for group in sharing_outputs(jobs):
            first = group[0]
            is_free = first.target and getattr(first.target.piece, "is_free", False)
            if first.target and is_free:
                await workshop.open(first.target)
            elif first.target:
                found.notes.append(
                    f"The target is not called: each output is taken as {ASSUMED_OUTPUT_TOKENS} new tokens."
                )
            for record in islice(store.records(first.run), 0, None, step):
                if record.trial:
                    output = record.trial.output or Output()
                else:
                    output = (
                        await first.target.piece.run(record.case)
                        if first.target and is_free
                        else _assumed(first, record.case)
                    )
                await ask_judges(group, record.case, output)
    found.models = list(_by_model(dry_runs.items(), step))
    return found


def _assumed(ready: ReadyJob, case: Case) -> Output:
    text = f"{ready.run.outputs} {case.id} ".ljust(4 * ASSUMED_OUTPUT_TOKENS, "x")
    if limit := getattr(ready.job.target, "limit", None):
        return Output(hits=[Hit(str(rank), {str(rank): text}) for rank in range(limit)])
    return Output(text, case.context or [text] * 3)


def _by_model(dry_runs: Iterable[tuple[Scheduler, DryRun]], scale: int) -> Iterator[ModelEstimate]:
    for scheduler, dry_run in dry_runs:
        endpoint, calls = scheduler.endpoint, dry_run.calls * scale
        each = endpoint.forecaster.likely(round(dry_run.guessed_tokens / max(1, dry_run.calls)))
        each = Usage(each.input_tokens, 1) if scheduler.small else each
        cost_usd = endpoint.prices.cost_usd(each)
        usage = Usage(each.input_tokens * calls, each.output_tokens * calls)
        yield ModelEstimate(scheduler.settings.label, calls, dry_run.hits * scale, usage, cost_usd and cost_usd * calls)
