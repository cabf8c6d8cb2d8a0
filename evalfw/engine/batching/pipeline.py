"""The pipeline for runs whose cases are gone through more than once."""

from collections.abc import Iterator, Set
from dataclasses import replace

from evalfw.core.records import Judgment
from evalfw.engine.batching.drafts import DRAFT, OpenDraft
from evalfw.engine.pipeline import Pipeline
from evalfw.engine.prepare import PreparedRun
from evalfw.engine.progress import Progress
from evalfw.store import Record, Run, Store
from evalfw.store.batches import Place


class PipelineInRounds(Pipeline):
    """Each call of `workers` is one pass over the cases that are released and not yet finished."""

    def __init__(self, jobs: list[PreparedRun], store: Store, progress: Progress, batched_runs: Set[str]) -> None:
        super().__init__(jobs, store, progress)
        self._batched_runs = batched_runs
        self._is_finished = {prepared.run.id: bytearray(prepared.run.size) for prepared in jobs}
        self._is_judged = {
            (prepared.run.id, name): bytearray(prepared.run.size) for prepared in jobs for name in prepared.judges
        }
        """For each run and judge, by the record's number: whether this process has stored a judgment of it."""
        self._places = {position: place for place, position in enumerate(self._order or ())}

    def _records(self, run: Run, order: list[int] | None) -> Iterator[Record]:
        if order is None:
            return super()._records(run, order)
        released = max(prepared.stop_rule.released if prepared.stop_rule else len(order) for prepared in self._jobs)
        return super()._records(run, [position for position in order[:released] if self._has_work(position)])

    def _has_work(self, position: int) -> bool:
        run = self._first.run
        start, end = self._store.first_record(run, position), self._store.first_record(run, position + 1)
        return not all(all(is_finished[start:end]) for is_finished in self._is_finished.values())

    async def _is_wanted(self, prepared: PreparedRun, position: int) -> bool:
        """Waiting for a case to be released would hold up the batch that releases it."""
        if prepared.stop_rule and self._places[position] >= prepared.stop_rule.released:
            return False
        return await super()._is_wanted(prepared, position)

    def _is_due(self, prepared: PreparedRun, record: Record, judge: str) -> bool:
        is_judged = self._is_judged[prepared.run.id, judge][self._number(record)]
        return not is_judged and super()._is_due(prepared, record, judge)

    async def _judge(self, prepared: PreparedRun, name: str, record: Record) -> list[Judgment]:
        draft = None
        ledger = self._store.batches
        if prepared.run.id in self._batched_runs:
            place = Place(prepared.run.id, record.position, record.case.repeat, name)
            draft = OpenDraft(place, ledger.draft(place), ledger, sends_batches=prepared.job.run.batch)
        with DRAFT.set(draft):
            return await super()._judge(prepared, name, record)

    def _keep(self, prepared: PreparedRun, name: str, record: Record, judgments: list[Judgment]) -> list[Judgment]:
        if draft := DRAFT.get():
            if draft.is_waiting:
                return []
            draft.ledger.save_draft_later(draft.place, None)
        self._is_judged[prepared.run.id, name][self._number(record)] = True
        return super()._keep(prepared, name, record, judgments)

    def _finish(self, prepared: PreparedRun, record: Record, new: list[Judgment]) -> None:
        number = self._number(record)
        is_finished = self._is_finished[prepared.run.id]
        if is_finished[number] or any(self._is_due(prepared, record, name) for name in prepared.judges):
            return
        is_finished[number] = True
        # Progress counts a case once, with what all the rounds have said of it.
        here = {name for name in prepared.judges if self._is_judged[prepared.run.id, name][number]}
        of_earlier_rounds = [each for name in here - {each.judge for each in new} for each in record.latest(name)]
        others = [each for each in record.judgments if each.judge not in here]
        super()._finish(prepared, replace(record, judgments=others), [*of_earlier_rounds, *new])
