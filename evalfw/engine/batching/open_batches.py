"""One model's batches, from when they are recorded until their results are stored and the provider's copies deleted."""

import time
from collections.abc import Awaitable, Callable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from sqlite3 import Connection

from evalfw.core.batches import BATCH_TIER, BatchStatus, NoRoom, NotFound, NotRun
from evalfw.core.errors import EvalError, Outage
from evalfw.core.faults import BadRequest, ModelError, Rejected, Throttled, Unavailable, Unreadable
from evalfw.core.masking import redact
from evalfw.core.protocols import Reply
from evalfw.core.records import Charge
from evalfw.engine.batching.patience import Pauses, patiently, within
from evalfw.engine.progress import BatchProgress, Progress
from evalfw.engine.scheduling.endpoint import reached_limit
from evalfw.engine.scheduling.scheduler import Scheduler
from evalfw.store import Store
from evalfw.store.batches import Batch, BatchRequest
from evalfw.store.connection import try_lock

_SLOWEST_UPLOAD_BYTES_PER_S = 50_000
_TIME_TO_APPEAR_S = 30
_TIME_TO_APPEAR_PER_REQUEST_S = 0.01
"""A batch whose reply was lost may still be on its way into the provider's list."""
_RESULTS_KEPT_S = 29 * 86_400
_RESULTS_PER_WRITE = 2000
_DOWNLOADS = 5
_MOST_SHARE_LOST = 0.1
"""Where more of a batch's replies are missing from its results, the fault is likely to pass."""


@dataclass
class _Watched:
    batch: Batch
    since: float
    """On the monotonic clock: when this process began to look for it."""
    is_given_up: bool = False
    """Whether its runs now want live calls, so that it is to be cancelled."""
    status: BatchStatus | None = None


class OpenBatches:
    """A process works on a batch and its requests only while it has that batch's lock, which a crash frees."""

    def __init__(
        self, scheduler: Scheduler, store: Store, progress: Progress, on_no_room: Callable[[int], None]
    ) -> None:
        """`on_no_room` is told the size of each batch that the provider had no room for."""
        assert scheduler.batch_api
        self.collected = 0
        """How many batches have ended, in whatever way."""
        self.outage: Outage | None = None
        """Why no more should be sent."""
        self._api = scheduler.batch_api
        self._scheduler = scheduler
        self._settings = scheduler.settings
        self._store = store
        self._ledger = store.batches
        self._progress = progress
        self._on_no_room = on_no_room
        self._locks: dict[str, Connection] = {}
        self._open: dict[str, _Watched] = {}
        self._held_elsewhere: set[str] = set()
        self._cancelled: set[str] = set()
        self._lost_in_a_row = 0
        self._landed = 0

    @property
    def is_waiting(self) -> bool:
        return bool(self._open or self._held_elsewhere)

    def hold(self, token: str) -> bool:
        """Whether this process has the batch's lock, or could take it. If not, `wait` waits for it."""
        if token in self._locks or token in self._held_elsewhere:
            return token in self._locks
        if (lock := try_lock(self._store.folder, f"batch-{token}")) is None:
            self._held_elsewhere.add(token)
            return False
        self._locks[token] = lock
        if batch := self._ledger.batch(token):
            self._watch(batch)
        return True

    def release(self, but: Set[str]) -> None:
        """Lets other processes have what is left of the batches that have ended."""
        self._store.flush()
        for token in self._locks.keys() - self._open.keys() - but:
            self._locks.pop(token).close()

    def release_all(self) -> None:
        while self._locks:
            self._locks.popitem()[1].close()

    def give_up(self, outage: Outage) -> None:
        """The open batches stay in the ledger, for a resume."""
        self.outage = outage
        self._open.clear()

    async def take_over(self, runs: set[str], cancelling: set[str]) -> None:
        """Watches what earlier processes left open for these runs, and what they had no time to delete."""
        for batch in self._ledger.batches(self._scheduler.identity):
            payers = self._ledger.runs_in(batch.token)
            if payers & runs:
                self.hold(batch.token)
            elif batch.is_collected or (not payers and await self._has_ended(batch)):
                self.hold(batch.token)
                self._held_elsewhere.discard(batch.token)
            if payers and payers <= cancelling and (watched := self._open.get(batch.token)):
                watched.is_given_up = True

    def mention_others(self) -> None:
        """An interrupted run's batch is billed although no other run has a use for it."""
        for batch in self._ledger.batches(self._scheduler.identity):
            if not batch.is_collected and (runs := self._ledger.runs_in(batch.token)):
                self._progress.say(
                    f"{min(runs)} still has the batch {batch.id or batch.token}, whose cost is not counted here. "
                    "Resume that run to collect it."
                )

    async def submit(self, batch: Batch, requests: Sequence[bytes]) -> None:
        """Makes one attempt, for a batch that is already in the ledger."""
        timeout_s = self._settings.timeout_s + sum(map(len, requests)) / _SLOWEST_UPLOAD_BYTES_PER_S
        self._watch(batch)
        try:
            batch.id = await within(timeout_s, self._api.submit(batch.token, requests))
        except Unavailable as error:  # It may have been created all the same.
            self._watch(batch)
            self._lost_in_a_row += 1
            if self._lost_in_a_row > self._settings.retries:
                self.outage = Outage(f"it does not take the batch. {error}")
        except (ModelError, Outage) as error:
            self._refused(batch, error)
            await self._close(batch)
        else:
            self._lost_in_a_row = 0
            self._save(batch)
            sent = "1 request" if batch.size == 1 else f"{batch.size:,} requests"
            self._progress.say(f"Sent {sent} to {self._settings.label} as {batch.id}. A batch may take up to a day.")

    async def wait(self) -> None:
        """Until every open batch is collected. With none, until another process lets go of one that is needed here."""
        pauses = Pauses()
        if self._held_elsewhere and not self._open:
            self._progress.say("Another process has sent some of these requests, so this one waits for their replies.")
            while not self._is_any_let_go():
                await pauses.wait()
            self.collected += 1
        self._held_elsewhere.clear()
        while self._open:
            for watched in list(self._open.values()):
                await self._look_at(watched)
            if self._open:
                await pauses.wait()

    def _is_any_let_go(self) -> bool:
        tokens, self._held_elsewhere = self._held_elsewhere, set()
        return any(map(self.hold, tokens))

    def _watch(self, batch: Batch) -> None:
        self._open[batch.token] = _Watched(batch, time.monotonic())
        self._progress.batches[batch.token] = BatchProgress(batch.size)

    async def _look_at(self, watched: _Watched) -> None:
        batch = watched.batch
        try:
            if not batch.is_collected:
                if not await self._is_over(watched):
                    return
                if batch.id:
                    await patiently(partial(self._collect, watched, batch.id), None, self._settings.outage_s)
        except NotFound as error:
            if time.time() - batch.sent < _RESULTS_KEPT_S and not watched.is_given_up:
                raise Outage(
                    f"it does not know the batch {batch.id or batch.token} ({error}). Use the key that sent it. "
                    f"If the batch was deleted, {self._way_out(batch)}."
                ) from None
            self._count_as_lost(watched, batch.size)
        except (NoRoom, BadRequest) as error:
            if not batch.id:
                raise Outage(f"its batches cannot be listed. {error}") from None
            self._refused(batch, error)
        await self._close(batch)

    async def _is_over(self, watched: _Watched) -> bool:
        """Whether it has ended, or was never created."""
        batch = watched.batch
        status: BatchStatus | None
        if batch.id:
            status = await self._patiently(partial(self._api.status, batch.id))
        else:
            waited_s = time.monotonic() - watched.since
            status = await self._patiently(partial(self._api.find, batch.token, batch.sent, batch.size))
            if status is None:
                enough_s = _TIME_TO_APPEAR_S + _TIME_TO_APPEAR_PER_REQUEST_S * batch.size
                if is_lost := waited_s > min(enough_s, self._settings.timeout_s):
                    self._progress.say(f"{self._settings.label} lists no batch {batch.token}, so it counts as unsent.")
                return is_lost
            if watched.is_given_up and not status.id:
                self._progress.say(f"It cannot be told which batch is {batch.token}, so none is cancelled.")
                return True
            if status.id:
                batch.id = status.id
                self._lost_in_a_row = 0
                self._save(batch)
        watched.status = status
        self._progress.batches[batch.token] = BatchProgress(batch.size, status.finished)
        if watched.is_given_up and batch.id and not status.has_ended:
            await self._cancel(batch.id)
        return status.has_ended

    async def _cancel(self, batch_id: str) -> None:
        if batch_id not in self._cancelled:
            self._cancelled.add(batch_id)
            self._progress.say(f"Cancelling {batch_id}. The replies that it has finished are kept.")
            with suppress(ModelError, EvalError):  # It may just have ended. If not, we wait for its end.
                await self._patiently(partial(self._api.cancel, batch_id))

    async def _has_ended(self, batch: Batch) -> bool:
        """Of a batch whose runs were deleted, which is not worth waiting for."""
        with suppress(ModelError, EvalError):
            return not batch.id or (await within(self._settings.timeout_s, self._api.status(batch.id))).has_ended
        return False

    async def _collect(self, watched: _Watched, batch_id: str) -> None:
        """It may be broken off and repeated, as only requests that are still in flight take a result."""
        assert watched.status
        answered = watched.status.answered
        pauses = Pauses()
        for _ in range(_DOWNLOADS):
            replies = await self._download(watched, batch_id)
            without_result = sum(1 for _ in self._ledger.in_flight(watched.batch.token))
            if (missing := min(answered - replies, without_result)) <= 0:
                break
            await pauses.wait()
        else:
            if missing > max(1, _MOST_SHARE_LOST * answered) and not watched.is_given_up:
                raise Outage(
                    f"the results of {batch_id} lack {missing:,} of its {answered:,} replies. "
                    f"Resume later, or {self._way_out(watched.batch)}."
                )
            self._count_as_lost(watched, missing)
        for request in self._ledger.in_flight(watched.batch.token):
            if request.held and not watched.is_given_up:
                self._note_result(request, request.held, NotRun("its batch ended with no result for it"))
                self._land(request)
        if watched.status.is_cancelled and not watched.is_given_up:
            self.outage = Outage(f"someone has cancelled {batch_id}. A resume sends what it left unanswered.")

    async def _download(self, watched: _Watched, batch_id: str) -> int:
        """Gives the number of requests that had a reply."""
        results = self._api.results(batch_id)
        answered = set()
        while result := await within(self._settings.timeout_s, anext(results, None)):
            if isinstance(result.outcome, Reply):
                answered.add(result.key)
            request = self._ledger.request(result.key)
            if request and request.held and request.token == watched.batch.token:
                if not (watched.is_given_up and isinstance(result.outcome, NotRun)):
                    self._note_result(request, request.held, result.outcome)
                self._land(request)
        self._store.flush()
        return len(answered)

    def _count_as_lost(self, watched: _Watched, most: int) -> None:
        """Replies that were billed, or may have been, and cannot be had. Each counts at its likely cost."""
        lost = 0
        for request in islice(self._ledger.in_flight(watched.batch.token), most):
            if held := request.held:
                lost += 1
                request.paid.add(Charge(1, held.cost_usd, held.cost_usd))
                request.tries += 1
                note_fault(request, NotRun("its reply was lost"), self._settings.name)
                self._land(request)
        self._store.flush()
        self._progress.say(f"Replies that cannot be had from {watched.batch.id}: {lost:,}. They are asked for again.")

    def _way_out(self, batch: Batch) -> str:
        run = min(self._ledger.runs_in(batch.token), default="RUN")
        return f"go on without it with `evalfw resume {run} run.batch=false`"

    def _note_result(self, request: BatchRequest, held: Charge, outcome: Reply | Exception) -> None:
        if isinstance(outcome, Outage):  # It says nothing of this request, which a resume sends again.
            self.outage = outcome
            return
        request.tries += 1
        if not isinstance(outcome, Reply):
            request.paid.add(Charge(1))
            note_fault(request, outcome, self._settings.name)
            return
        endpoint = self._scheduler.endpoint
        reply = request.reply = replace(outcome, service_tier=BATCH_TIER)
        request.error = "the provider broke off its reply" if reply.stop == "broken_off" else None
        if (cost_usd := endpoint.prices.cost_of(reply)) is None:
            request.is_priced = False
            request.paid.add(Charge(1, charged_usd=held.cost_usd))
        else:
            request.paid.add(Charge(1, cost_usd, cost_usd))
        if reply.usage:
            request.add_use(reply.usage, endpoint.prices.prefix_saving_usd(reply))
            endpoint.forecaster.learn(request.guessed_tokens, reply.usage, request.max_tokens)
        if reached_limit(request.max_tokens, reply):  # The limit was ours, and the next one is higher.
            request.tries -= 1

    def _land(self, request: BatchRequest) -> None:
        """Saves the request as no longer in flight."""
        request.held = None
        self._ledger.save_request_later(request)
        self._landed += 1
        if self._landed % _RESULTS_PER_WRITE == 0:
            self._store.flush()

    def _refused(self, batch: Batch, error: Exception) -> None:
        if isinstance(error, NoRoom | Throttled):
            self._progress.say(f"{self._settings.label} has no room for {batch.size:,} more requests just now.")
            self._on_no_room(batch.size)
        else:
            self.outage = Outage(f"it refused the batch. {error}")

    async def _close(self, batch: Batch) -> None:
        """Whatever is still in flight was never run, and so is free to be sent again."""
        self._store.flush()
        if not batch.is_collected:
            for request in self._ledger.in_flight(batch.token):
                self._land(request)
            batch.is_collected = True
            self._save(batch)
        del self._open[batch.token], self._progress.batches[batch.token]
        self.collected += 1
        try:
            with suppress(NotFound):
                await within(self._settings.timeout_s, self._api.discard(batch.token, batch.id))
        except (ModelError, EvalError) as error:
            problem = f"The provider's copy of {batch.id or 'a batch'} could not be deleted"
            self._progress.say(redact(f"{problem}, so the next batch run tries again. {error}"))
        else:
            with self._ledger.committing():
                self._ledger.delete_batch(batch.token)

    def _save(self, batch: Batch) -> None:
        self._store.flush()
        with self._ledger.committing():
            self._ledger.save_batch(batch)

    async def _patiently[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        return await patiently(attempt, self._settings.timeout_s, self._settings.outage_s)


def note_fault(request: BatchRequest, fault: Exception, model: str) -> None:
    request.error = redact(str(fault))
    request.is_rejected = isinstance(fault, Rejected | BadRequest)
    if isinstance(fault, Unreadable):
        request.reply = Reply(fault.text, model)
