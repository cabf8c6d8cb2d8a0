"""Makes batches of one model's missing requests, as far as the budget and the provider's queue allow."""

import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Self

from evalfw.core.errors import Outage
from evalfw.core.faults import ModelError
from evalfw.core.records import Charge
from evalfw.engine.batching.allowance import Allowance, Quoter
from evalfw.engine.batching.backlog import Backlog, Missing
from evalfw.engine.batching.open_batches import OpenBatches, note_fault
from evalfw.engine.batching.patience import Pauses
from evalfw.engine.progress import Progress
from evalfw.engine.scheduling.budget import PAYER, BudgetSpent
from evalfw.engine.scheduling.endpoint import Attempts
from evalfw.engine.scheduling.forecast import guess_tokens
from evalfw.engine.scheduling.scheduler import Cache, Scheduler
from evalfw.store import Store
from evalfw.store.batches import Batch, BatchRequest

_MOST_REQUESTS = 50_000
"""OpenAI's limit. Anthropic's is twice this."""
_MOST_BYTES = 32_000_000
"""The providers take 200 MB or more, but a batch is built in memory and must go up in one piece."""
_MOST_BATCHES_IN_A_ROUND = 100
"""The lock of each is an open file."""
_LONGEST_WAIT_FOR_ROOM_S = 25 * 3600
"""By then, whatever filled the queue has expired."""


class _Packed(NamedTuple):
    record: BatchRequest
    is_retry: bool
    was_cached: bool
    encoded: bytes = b""

    @classmethod
    def of(cls, missing: Missing, token: str) -> Self:
        record = missing.earlier or BatchRequest(missing.key, token, missing.run)
        return cls(replace(record, token=token, run=missing.run), missing.earlier is not None, missing.was_cached)


class Sender:
    def __init__(
        self, scheduler: Scheduler, cache: Cache, store: Store, allowance: Allowance, progress: Progress
    ) -> None:
        assert scheduler.batch_api
        self.batches = OpenBatches(scheduler, store, progress, self._no_room_for)
        self.steps = 0
        """It grows whenever something happened after which another round could get further."""
        self.shortage: BudgetSpent | None = None
        """Why some requests of this round were left out."""
        self._api = scheduler.batch_api
        self._scheduler = scheduler
        self._cache = cache
        self._ledger = store.batches
        self._allowance = allowance
        self._progress = progress
        self._unsent: Iterator[Missing] = iter(())
        self._next: Missing | None = None
        self._most_requests = _MOST_REQUESTS
        self._refusals = 0
        self._pauses_for_room = Pauses()
        self._full_since: float | None = None

    async def start(self, backlog: Backlog) -> None:
        """Sends requests live until one is answered. A batch would tell of a refused parameter only at its end."""
        self.shortage = None
        self._unsent = iter(backlog)
        self._next = next(self._unsent, None)
        token = None
        while (missing := self._next) and not (self._scheduler.endpoint.answers.count or self._must_stop):
            self._next = next(self._unsent, None)
            token = token or self._new_token()
            await self._send_live(missing, token)

    async def send(self, backlog: Backlog) -> None:
        """The rest of the backlog. Once the provider's queue has been full, batches go one at a time."""
        if self._next is None:
            return
        quoter = Quoter(self._scheduler.endpoint, self._allowance.budget, backlog)
        for _ in range(_MOST_BATCHES_IN_A_ROUND):
            if self._next is None or self._must_stop:
                break
            await self._wait_for_room()
            refusals = self._refusals
            await self._send_batch(quoter)
            if self._refusals:
                await self.batches.wait()
                self._allowance.update()
                if self._refusals == refusals:
                    self._found_room()

    @property
    def _must_stop(self) -> bool:
        return bool(self.shortage or self.batches.outage)

    async def _send_live(self, missing: Missing, token: str) -> None:
        packed = _Packed.of(missing, token)
        if not self._claim([packed], None):
            return
        record = packed.record

        def pay(charge: Charge) -> None:
            record.paid.add(charge)
            self._allowance.spent_live(charge)
            with self._ledger.committing():
                self._ledger.save_requests([record])

        attempts = Attempts()
        try:
            with PAYER.set(pay):
                record.reply = await self._scheduler.retrier.reply_to(missing.request, attempts)
            record.error = None
            record.tries += 1
        except BudgetSpent as spent:
            self.shortage = spent
        except Outage as outage:
            self.batches.outage = outage
        except ModelError as error:
            note_fault(record, error, self._scheduler.settings.name)
            record.tries += 1
        record.add_use(attempts.usage, attempts.prefix_saving_usd)
        record.is_priced &= attempts.cost_usd is not None
        self._ledger.save_request_later(record)
        self._allowance.update()
        if not self._must_stop:
            self.steps += 1

    async def _send_batch(self, quoter: Quoter) -> None:
        token = self._new_token()
        batch = Batch(token, self._scheduler.identity, size=0, sent=time.time())
        if requests := self._claim(self._pack(token, quoter), batch):
            self._allowance.update()
            await self.batches.submit(batch, requests)
            if self.shortage and self._allowance.budget.usd is not None:
                self._progress.say(
                    "run.budget_usd has no room for the other requests until these are answered, as each counts at "
                    "the most that it may cost. A higher cap takes fewer rounds."
                )

    def _pack(self, token: str, quoter: Quoter) -> list[_Packed]:
        packed: list[_Packed] = []
        total = Charge()
        size = 0
        while (missing := self._next) and len(packed) < self._most_requests and size < _MOST_BYTES:
            request, held = quoter.quote(missing)
            total.add(held)
            if shortage := self._allowance.budget.shortage(total):
                self.shortage = shortage
                break
            one = _Packed.of(missing, token)
            record = one.record
            record.held = held
            record.guessed_tokens = guess_tokens(request)
            record.max_tokens = request.max_tokens if request.max_tokens != quoter.highest_limit else None
            encoded = self._api.encode(token, missing.key, request, self._scheduler.endpoint.unsupported)
            packed.append(one._replace(encoded=encoded))
            size += len(encoded)
            self._next = next(self._unsent, None)
        return packed

    def _claim(self, packed: list[_Packed], batch: Batch | None) -> list[bytes]:
        """Records the requests before they go, leaving out any that another process has sent since they were missed."""
        with self._ledger.committing():
            ours = [each for each in packed if self._is_still_missing(each)]
            self._ledger.save_requests(each.record for each in ours)
            if batch and ours:
                batch.size = len(ours)
                self._ledger.save_batch(batch)
        if len(ours) < len(packed):
            self.steps += 1
        return [each.encoded for each in ours]

    def _is_still_missing(self, packed: _Packed) -> bool:
        if packed.is_retry:  # We have the lock of its last batch.
            return True
        key = packed.record.key
        is_newly_cached = not packed.was_cached and self._cache.cached_reply(key) is not None
        return not is_newly_cached and self._ledger.request(key) is None

    def _new_token(self) -> str:
        token = secrets.token_hex(8)
        self.batches.hold(token)
        return token

    def _no_room_for(self, size: int) -> None:
        self._refusals += 1
        self._most_requests = max(1, min(self._most_requests, size // 2))
        self._full_since = self._full_since or time.time()
        if time.time() - self._full_since > _LONGEST_WAIT_FOR_ROOM_S:
            self.batches.outage = Outage("its queue of batches has had no room for over a day.")

    async def _wait_for_room(self) -> None:
        if self._full_since:
            await self._pauses_for_room.wait()

    def _found_room(self) -> None:
        """Others may have filled the queue only for a while, so batches grow again."""
        self._full_since = None
        self._pauses_for_room = Pauses()
        self._most_requests = min(_MOST_REQUESTS, self._most_requests + self._most_requests // 4 + 1)
