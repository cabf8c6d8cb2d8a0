"""Keeps batches within the budget. A batch cannot be stopped in time, so each request counts at its highest cost."""

from collections.abc import Sequence
from dataclasses import replace

from evalfw.core.batches import BATCH_TIER
from evalfw.core.protocols import Request
from evalfw.core.records import Charge, Usage
from evalfw.engine.batching.backlog import Backlog, Missing
from evalfw.engine.scheduling.budget import Budget, price_of_reply_token
from evalfw.engine.scheduling.endpoint import Endpoint
from evalfw.engine.scheduling.forecast import LONGEST_REPLY_TOKENS, guess_tokens
from evalfw.store import Run, Store

_LOWEST_LIMIT_TOKENS = 512
_ROOM_FOR_LONG_REPLIES = 4


class Allowance:
    """Counts the ledger's requests against the budget. The ledger has them right even after a crash."""

    def __init__(self, budget: Budget, runs: Sequence[Run], store: Store) -> None:
        self.budget = budget
        self._runs = runs
        self._store = store
        self._counted = Charge()

    def update(self) -> None:
        """Tells the budget by how much the ledger's total has changed since it was last counted."""
        self._store.flush()
        charges = self._store.batches.charges([run.id for run in self._runs])
        total = Charge()
        for run in self._runs:
            run.in_batches = charges[run.id]
            total.add(run.in_batches)
        change = replace(total)
        change.add(self._counted, sign=-1)
        self.budget.count(change)
        self._counted = total

    def taken_by_judge(self, charge: Charge) -> None:
        """A judge has taken a reply. Its cost leaves the ledger, but the budget must not get it back."""
        self._counted.add(charge, sign=-1)

    def spent_live(self, charge: Charge) -> None:
        """A live call's cost enters the ledger. The budget has counted it already, and must not do so again."""
        self._counted.add(charge)


class Quoter:
    """Sets the limit on each reply of one round, and says what the request may then cost."""

    def __init__(self, endpoint: Endpoint, budget: Budget, backlog: Backlog) -> None:
        self._endpoint = endpoint
        self._forecaster = forecaster = endpoint.forecaster
        self.highest_limit = forecaster.users_limit or LONGEST_REPLY_TOKENS
        self._sets_limits = budget.usd is not None and endpoint.can_limit
        self._reply_tokens = forecaster.most_reply_tokens(endpoint.can_limit)
        if budget.usd is not None and self._sets_limits and not forecaster.ignores_limits:
            self._lower_limit(backlog, budget.usd - budget.spent_usd)

    def quote(self, missing: Missing) -> tuple[Request, Charge]:
        request, reply_tokens = missing.request, self._reply_tokens
        if self._sets_limits and not self._forecaster.ignores_limits:
            if missing.earlier and missing.earlier.reply and missing.earlier.reply.usage:
                written = missing.earlier.reply.usage.output_tokens
                reply_tokens = min(self.highest_limit, max(reply_tokens, _ROOM_FOR_LONG_REPLIES * written))
            if reply_tokens != self._forecaster.users_limit:
                request = replace(request, max_tokens=reply_tokens)
        guessed = guess_tokens(request)
        most_usd = self._usd(Usage(self._forecaster.most_prompt_tokens(guessed), reply_tokens))
        return request, Charge(1, most_usd, min(most_usd, self._usd(self._forecaster.likely(guessed))))

    def _lower_limit(self, backlog: Backlog, left_usd: float) -> None:
        """The usual limit is far above what judges write, and would let only a few requests go in each round."""
        guessed = backlog.guessed_tokens // len(backlog)
        prompt = Usage(self._forecaster.most_prompt_tokens(guessed))
        if usd_per_token := price_of_reply_token(self._usd, prompt):
            affordable = int((left_usd / len(backlog) - self._usd(prompt)) / usd_per_token)
            likely = self._forecaster.likely(guessed).output_tokens
            lowest = max(_LOWEST_LIMIT_TOKENS, _ROOM_FOR_LONG_REPLIES * likely)
            self._reply_tokens = min(self._reply_tokens, max(affordable, lowest))

    def _usd(self, usage: Usage) -> float:
        return self._endpoint.prices.cost_usd(usage, BATCH_TIER) or 0.0
