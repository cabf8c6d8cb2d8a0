"""How many model calls the skipped cases of a race would have taken."""

from collections.abc import Sequence
from itertools import pairwise

from evalfw.core.text import digest
from evalfw.results.stopping import random_order
from evalfw.store import Run, Store

_MOST_SAMPLED = 300


def calls_saved(runs: Sequence[Run], judged: Sequence[int], store: Store) -> int:
    """It is worked out from the cases that every job took. A request that several jobs share counts once."""
    sampled = min(_MOST_SAMPLED, *judged)
    requests = [_requests(run, store, sampled) for run in runs]

    def calls_per_case(past: int) -> float:
        """Of the jobs that went on past so many cases."""
        going = (own for own, count in zip(requests, judged, strict=True) if count > past)
        return len(set().union(*going)) / sampled

    stops = sorted({*judged, runs[0].dataset.size})
    of_all = calls_per_case(0)
    return round(sum((end - start) * (of_all - calls_per_case(start)) for start, end in pairwise(stops)))


def _requests(run: Run, store: Store, cases: int) -> set[str]:
    shares_calls = run.settings.run.cache or run.settings.target.most_hits != 1
    judges = [info.fingerprint for info in run.judges.values()] if shares_calls else run.id
    return {
        digest([judges, call.instructions, call.prompt, record.case.repeat])
        for position in random_order(run, store)[:cases]
        for record in store.repeats_at(run, position)
        for judgment in record.judgments
        for call in judgment.calls()
    }
