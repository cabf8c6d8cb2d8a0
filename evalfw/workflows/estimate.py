"""What a run or a sweep would cost, how long it would take, and what would make it cheaper."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from evalfw.config.spec import SweepSpec
from evalfw.engine.duration import Duration, durations
from evalfw.engine.estimate import CostEstimate, estimate
from evalfw.engine.in_order import released_at
from evalfw.engine.prepare import Preparer, new_id
from evalfw.engine.progress import Progress
from evalfw.features.gate.settings import GateSettings
from evalfw.features.racing.preparation import obstacle_to_racing
from evalfw.results.stopping import heaviest_weight
from evalfw.store import Run, Store, Sweep
from evalfw.workflows.catalogue import workflow_of
from evalfw.workflows.evaluate import opened

_MARGINS = (0.1, 0.03)
_SHARE_FLIPPING = 0.1
_USUAL_VARIANCE = 0.16
"""That of a pass rate of 80%."""
_USUAL_VARIANCE_OF_KAPPA = 0.6
"""Of the difference between two judges that disagree on 15% of evenly split labels."""


class EarlyEnd(NamedTuple):
    """An example of how soon the run could stop. That depends on scores which are not known yet."""

    setting: str
    condition: str
    share: float
    """Of the cases."""


class Forecast(NamedTuple):
    cost: CostEstimate
    durations: list[Duration]
    early_ends: list[EarlyEnd]
    is_batched: bool


async def forecast(spec: SweepSpec, progress: Progress) -> Forecast:
    first = spec.jobs[0].job
    preparations = workflow_of(first.mode).preparations
    for preparation in preparations:
        preparation.check_sweep(spec)
    async with opened(first, progress) as (store, pool):
        preparer = Preparer(pool, store, preparations)
        jobs = [await preparer.prepare(job, f"{new_id()}-{number}", "") for number, job in enumerate(spec.jobs)]
        for number, prepared in enumerate(jobs):
            prepared.run.job = number
        preparer.join(Sweep("", ""), jobs)
        cost = await estimate(jobs, pool, store)
        ends = _early_ends([prepared.run for prepared in jobs], store) if cost.calls else ()
        return Forecast(cost, durations(jobs, cost, store), [end for end in ends if end.share < 1], first.run.batch)


def _early_ends(runs: Sequence[Run], store: Store) -> Iterator[EarlyEnd]:
    from evalfw.stats import racing, sequential  # They need NumPy.

    run = runs[0]
    gate = run.section(GateSettings)
    settings = run.settings.run
    size = run.dataset.size
    heaviest = heaviest_weight(run, store)
    weights = [case.weight / heaviest for _, case in store.cases(run.dataset)]

    def share_to_show(gap: float, variance: float, level: float) -> float:
        gap, variance = gap * fmean(weights), variance * fmean(weight**2 for weight in weights)
        return released_at(sequential.cases_to_show(gap, variance, size, level), settings) / size

    if gate.baseline and gate.tolerance:
        condition = f"the run is as good as the baseline and {_SHARE_FLIPPING:.0%} of the verdicts flip"
        share = share_to_show(gate.tolerance, _SHARE_FLIPPING, sequential.LEVEL)
        yield EarlyEnd("gate.early_stop=true", condition, share)
    elif gate.early_stop and not gate.baseline:
        for margin in _MARGINS:
            share = share_to_show(margin, _USUAL_VARIANCE, sequential.LEVEL)
            yield EarlyEnd("gate.early_stop=true", f"the run is {margin:g} of the scale from its minimum", share)
    elif len(runs) > 1 and not gate.is_set and not obstacle_to_racing(runs, store):
        for lead in _MARGINS:
            variance = _USUAL_VARIANCE_OF_KAPPA if run.mode == "calibrate" else lead + _SHARE_FLIPPING
            share = share_to_show(lead + settings.race_tolerance, variance, racing.level_for(len(runs)))
            yield EarlyEnd("run.race=true", f"the best job leads the others by {lead:g} of the scale", share)
