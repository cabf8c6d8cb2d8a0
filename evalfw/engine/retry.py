"""Retries the errors of finished runs in child runs."""

import time
from dataclasses import replace
from pathlib import Path

from evalfw.core.records import NO_USAGE, Call, Charge
from evalfw.engine.prepare import new_id
from evalfw.store import Run, Store

_RECORDS_PER_WRITE = 5000


def with_children(store: Store, runs: list[Run]) -> list[Run]:
    """A tracker already shows a finished run, so its errors are retried in a new one that starts with all else.

    Gives the runs, with a child in the place of each that has errors. A race is decided again by all of its jobs.
    """
    child_id = new_id()
    children = []
    outputs: dict[str, str] = {}  # The children's keys of outputs, by their parents'.
    faults = [_faults_of(run, store) for run in runs]
    races_again = runs[0].settings.run.race and any(crashed or errors for crashed, errors in faults)
    for run, (crashed, errors) in zip(runs, faults, strict=True):
        if not (crashed or errors or races_again):
            children.append(run)
            continue
        run_id = f"{child_id}-{run.job}" if run.sweep else child_id
        copies_trials = crashed and run.outputs not in outputs
        child = replace(
            run,
            id=run_id,
            parent=run.id,
            outputs=outputs.setdefault(run.outputs, f"{run_id} outputs") if crashed else run.outputs,
            out=run.out if run.sweep or run.config["out"] else str(Path("runs", run_id)),
            started=time.time(),
            seconds=0.0,
            status="running",
            notes=list(run.notes),
            unrecorded=Charge(),
            reserved=Charge(),
            in_batches=Charge(),
            simulated_user=Charge(),
            rechecks={},
            alignment=run.alignment and replace(run.alignment, charge=Charge()),
        )
        _inherit(store, run, child, copies_trials)
        children.append(child)
    return children


def _faults_of(run: Run, store: Store) -> tuple[bool, bool]:
    """Whether its target crashed, and whether a judge had errors."""
    crashed = errors = False
    for record in store.records(run):
        crashed |= bool(record.trial and record.trial.error) and not run.rejudges
        errors |= any(map(record.has_error, run.judges))
    return crashed, errors


def _inherit(store: Store, parent: Run, child: Run, copies_trials: bool) -> None:
    for number, record in enumerate(store.records(parent)):
        place = record.position, record.case.repeat
        if record.trial is None or (record.trial.error and child.outputs != parent.outputs):
            continue
        if copies_trials:
            store.add_trial(child.outputs, *place, record.trial)
        for name in parent.judges:
            if not record.has_error(name):
                for judgment in record.latest(name):
                    store.copy_judgment(child.id, *place, judgment.with_calls(_paid_before))
        if number % _RECORDS_PER_WRITE == 0:
            store.flush()
    store.flush()
    store.save_run(child)


def _paid_before(call: Call) -> Call:
    return replace(call, attempts=0, usage=NO_USAGE, cost_usd=0.0, charged_usd=0.0)
