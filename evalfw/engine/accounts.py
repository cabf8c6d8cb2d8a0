"""Keeps count of what runs have spent, including calls whose results were never stored."""

from collections.abc import Iterable

from evalfw.core.job import RunSettings
from evalfw.core.records import Charge, Judgment
from evalfw.engine.scheduling.budget import Budget
from evalfw.store import Run, Store


class Account:
    """Each call is charged to the run when it is sent, and taken off again once a stored judgment holds it."""

    def __init__(self, run: Run, store: Store, is_capped: bool) -> None:
        self._run = run
        self._store = store
        self._is_capped = is_capped

    def charge(self, charge: Charge) -> None:
        self.add(charge, self._run.unrecorded)

    def charge_simulated_user(self, charge: Charge) -> None:
        self.add(charge, self._run.simulated_user)

    def add(self, charge: Charge, total: Charge) -> None:
        """To one of the run's totals."""
        total.add(charge)
        self._store.save_run_later(self._run)
        if charge.calls and self._is_capped:  # Before the call goes, so that it counts even after `kill -9`.
            self._store.flush()

    def recorded(self, judgment: Judgment) -> None:
        if (charge := charge_of([judgment])).calls:
            self._run.unrecorded.add(charge, sign=-1)
            if self._run.unrecorded.calls <= 0:  # Without the last digits that adding floats leaves.
                self._run.unrecorded = Charge()
            self._store.save_run_later(self._run)


def charge_of(judgments: Iterable[Judgment]) -> Charge:
    total = Charge()
    for judgment in judgments:
        for call in judgment.calls():
            total.add(Charge(call.attempts, call.charged_usd, call.cost_usd or 0))
    return total


def remaining_budget(settings: RunSettings, runs: list[Run], store: Store) -> Budget:
    """A budget is for a whole sweep, however often it is resumed, so what the stored runs have spent counts."""
    budget = Budget.of(settings)
    if budget.is_capped:
        budget.count(_spent_by_family(runs, store))
    return budget


def _spent_by_family(runs: list[Run], store: Store) -> Charge:
    """By these runs, the other jobs of their sweep, and every run that retries one of them or that they retry."""
    stored = store.runs()
    parents = {run.id: run.parent for run in stored}

    def family(run: Run) -> str:
        first = run.id
        while parent := parents.get(first):
            first = parent
        return run.sweep or first

    families = set(map(family, runs))
    total = Charge()
    for run in stored:
        if family(run) in families:
            for charge in (run.reserved, *run.other_charges):
                total.add(charge)
            total.add(charge_of(judgment for record in store.records(run) for judgment in record.judgments))
    return total
