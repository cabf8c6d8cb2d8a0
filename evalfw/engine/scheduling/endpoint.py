"""Makes single attempts at a model, within its rate limit, its deadline and the budget."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from evalfw.core.errors import Outage, TooLarge
from evalfw.core.faults import (
    PREFIX_MARKS,
    REPLY_LIMIT,
    BadRequest,
    Rejected,
    SendAgain,
    Shortage,
    Throttled,
    Unavailable,
    Unsupported,
)
from evalfw.core.masking import redact
from evalfw.core.protocols import Model, Reply, Request
from evalfw.core.records import NO_USAGE, Charge, Usage, add_costs
from evalfw.core.settings import ModelSettings
from evalfw.core.traits import ModelTraits
from evalfw.engine.scheduling.budget import Budget, BudgetSpent, Hold, Quote, price_of_reply_token
from evalfw.engine.scheduling.deadlines import Deadline, RecentAnswers
from evalfw.engine.scheduling.forecast import LONGEST_REPLY_TOKENS, Forecaster, guess_tokens
from evalfw.engine.scheduling.limiter import Limiter
from evalfw.engine.scheduling.prefixes import Prefixes
from evalfw.engine.scheduling.prices import PriceList

LONGEST_WAIT_S = 300
_NEAR_THE_LIMIT = 0.9
"""A reply that was cut off before this share of our limit has met some other limit."""


@dataclass(slots=True)
class Attempts:
    """What has happened to one request so far."""

    made: int = 0
    last_reply: Reply | None = None
    seconds: float = 0.0
    usage: Usage = NO_USAGE
    cost_usd: float | None = 0.0
    charged_usd: float = 0.0
    prefix_saving_usd: float | None = 0.0
    goes_unmarked: bool = False
    """Whether it is being tried without the marks for prefix caching, to see whether they got it refused."""

    def add_cost(self, charge: Charge, is_known: bool) -> None:
        self.charged_usd += charge.charged_usd
        if self.cost_usd is not None:
            self.cost_usd = self.cost_usd + charge.cost_usd if is_known else None


class Endpoint:
    def __init__(
        self, model: Model, settings: ModelSettings, limiter: Limiter, budget: Budget, note: Callable[[str], None]
    ) -> None:
        self.model = model
        self.settings = settings
        self.limiter = limiter
        self.prices = PriceList(settings)
        self.forecaster = Forecaster(settings)
        self.answers = RecentAnswers()
        self.outage: str | None = None
        self._traits = ModelTraits.of(model)
        self.prefixes = Prefixes(self._traits.prefix_cache, is_live=limiter.is_live)
        self._budget = budget
        self._note = note
        self.unsupported: frozenset[str] = frozenset()
        self._has_cached = False
        self._throttled_since: float | None = None
        self._markup = 1.0
        """The most by which a bill has exceeded the listed price."""

    async def attempt(self, request: Request, attempts: Attempts) -> Reply:
        async with self.prefixes.warmed_for(request):  # Outside the limiter, so that waiting takes up no place in it.
            await self.limiter.acquire(lambda: self.outage is not None)
            try:
                return await self.attempt_at_once(request, attempts)
            finally:
                self.limiter.release()

    async def attempt_at_once(self, request: Request, attempts: Attempts) -> Reply:
        """Without waiting for its turn."""
        if self.outage:
            raise Outage(self.outage)
        guessed = guess_tokens(request)
        likely = self.forecaster.likely(guessed)
        self.limiter.sending(likely.input_tokens + likely.output_tokens)
        quote = self._quote(guessed, likely)
        hold = await self._budget.hold(quote)
        if self._budget.usd is not None and self.can_limit and hold.reply_tokens != self.forecaster.users_limit:
            request = replace(request, max_tokens=self._limit_for(hold, quote))
        reply = await self._paid_attempt(request, attempts, hold, quote)
        if reply.usage:
            attempts.usage += reply.usage
            self._has_cached |= reply.usage.uses_prefix_cache
            attempts.prefix_saving_usd = add_costs(attempts.prefix_saving_usd, self.prices.prefix_saving_usd(reply))
            self.forecaster.learn(guessed, reply.usage, request.max_tokens)
        if reached_limit(request.max_tokens, reply):
            if hold.reply_tokens < quote.most_reply_tokens:
                raise BudgetSpent("run.budget_usd is spent.")
            if hold.reply_tokens < LONGEST_REPLY_TOKENS:
                raise SendAgain("the next limit is higher")
        return reply

    def give_up(self, outage: Outage) -> str:
        """Ends all attempts, and gives the cause. A guard's next request tries again."""
        cause = str(outage)
        if not isinstance(outage, BudgetSpent):
            cause = redact(f"{self.settings.label} cannot be used: {outage}")
        if self.limiter.is_live:
            return cause
        self.outage = self.outage or cause
        self.limiter.wake()
        return self.outage

    @property
    def can_limit(self) -> bool:
        return self._traits.limits_replies and REPLY_LIMIT not in self.unsupported

    def _limit_for(self, hold: Hold, quote: Quote) -> int | None:
        """The user's own limit is only ever lowered, and none is needed where replies are free."""
        if not quote.usd_per_reply_token or hold.reply_tokens > (self.forecaster.users_limit or hold.reply_tokens):
            return None
        return hold.reply_tokens

    def _quote(self, guessed_tokens: int, likely: Usage) -> Quote:
        def usd(usage: Usage) -> float:
            return self._markup * (self.prices.cost_usd(usage) or 0)

        unanswered_usd = usd(self.forecaster.unanswered(guessed_tokens))
        if self._budget.usd is None:
            return Quote(unanswered_usd, unanswered_usd)
        longest_prompt = Usage(self.forecaster.most_prompt_tokens(guessed_tokens))
        return Quote(
            likely_usd=usd(likely),
            unanswered_usd=unanswered_usd,
            likely_prompt_usd=usd(Usage(likely.input_tokens)),
            most_prompt_usd=usd(longest_prompt),
            usd_per_reply_token=price_of_reply_token(usd, longest_prompt),
            most_reply_tokens=self.forecaster.most_reply_tokens(self.can_limit),
        )

    async def _paid_attempt(self, request: Request, attempts: Attempts, hold: Hold, quote: Quote) -> Reply:
        """A refusal is free. A reply that we did not wait for may well be finished, and billed."""
        final, is_known = Charge(1), True
        try:
            reply = await self._send(request, attempts)
            cost_usd = self.prices.cost_of(reply)
            if cost_usd is None:
                final, is_known = Charge(1, charged_usd=quote.likely_usd), False
            else:
                final = Charge(1, cost_usd, cost_usd)
                if listed_usd := self.prices.cost_usd(reply.usage):
                    self._markup = max(self._markup, cost_usd / listed_usd)
            return reply
        except (TimeoutError, TooLarge, asyncio.CancelledError) as error:
            final, is_known = hold.charge, self.prices.cost_usd(NO_USAGE) is not None
            if isinstance(error, TimeoutError):
                raise Unavailable(f"no reply within {self.settings.timeout_s:g} s (model.timeout_s)") from None
            if isinstance(error, TooLarge):
                raise Rejected(str(error)) from None
            raise
        finally:
            self._budget.settle(hold, final)
            attempts.add_cost(final, is_known)

    async def _send(self, request: Request, attempts: Attempts) -> Reply:
        attempts.made += 1
        timeout_s = self.settings.timeout_s
        deadline = Deadline(timeout_s, self.answers)
        unsupported = self.unsupported | {PREFIX_MARKS} if attempts.goes_unmarked else self.unsupported
        try:
            async with deadline:
                reply = await self.model.complete(request, unsupported)
        except Unsupported as error:
            self._do_without(error.feature)
            raise
        except BadRequest as error:
            # Not every server says what it dislikes. One that has cached a prefix has nothing against the marks.
            attempts.goes_unmarked = error.was_marked and not self._has_cached
            if attempts.goes_unmarked:
                raise SendAgain("the marks for prefix caching may be the cause") from None
            raise
        except Throttled as error:
            self._throttled(error)
            raise
        except TimeoutError:
            self._slow_down()
            raise
        if attempts.goes_unmarked:
            self._do_without(PREFIX_MARKS)
        attempts.seconds = time.monotonic() - deadline.sent
        if reply.stop == "broken_off":
            return reply
        self.answers.add(deadline.sent)
        self._throttled_since = None
        if attempts.seconds > timeout_s:
            self._slow_down()
        else:
            self.limiter.answered(attempts.seconds)
        return reply

    def _do_without(self, feature: str) -> None:
        self.unsupported |= {feature}
        self._note(f"{self.settings.label} does not take {feature}, so it was asked without it.")
        if feature == PREFIX_MARKS:
            self.prefixes.cache = None

    def _throttled(self, error: Throttled) -> None:
        """Raises an `Outage` once it has gone on for too long."""
        now = time.monotonic()
        is_flex = self.settings.is_flex
        is_flex_shortage = is_flex and isinstance(error, Shortage)
        # On the flex tier, the requests that were let through may take all of their time to be answered.
        patience_s = max(LONGEST_WAIT_S, self.settings.timeout_s) if is_flex else LONGEST_WAIT_S
        self._throttled_since = self._throttled_since or now
        if now + error.wait_s - self._throttled_since > patience_s:
            if is_flex_shortage:
                advice = "Resume the run later, or start one without model.params.service_tier"
                raise Outage(f"its flex tier has no capacity for over {patience_s:g} s. {advice}. {error}") from None
            raise Outage(f"its rate limit lets nothing through for over {patience_s:g} s. {error}") from None
        if not is_flex_shortage:
            self.limiter.throttled(error.wait_s)

    def _slow_down(self) -> None:
        if self.settings.is_flex:  # Its replies are slow however few requests we keep open.
            return
        timeout_s = self.settings.timeout_s
        self.limiter.overloaded(self.answers.received_after(time.monotonic() - timeout_s), timeout_s)


def reached_limit(max_tokens: int | None, reply: Reply) -> bool:
    if max_tokens is None or reply.usage is None:
        return False
    return reply.stop == "cut_off" and reply.usage.output_tokens >= _NEAR_THE_LIMIT * max_tokens
