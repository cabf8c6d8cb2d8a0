"""What tokens cost: what the provider says that it billed, the user's own price, or else the one in genai-prices."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from evalfw.core.batches import BATCH_TIER
from evalfw.core.protocols import Reply
from evalfw.core.records import Usage
from evalfw.core.settings import ModelSettings, Price


class _Band(NamedTuple):
    """Dollars for a million tokens of each kind. Some models have a dearer band for long prompts."""

    above_tokens: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    long_cache_write: float

    @classmethod
    def of(cls, above_tokens: int, price: Price) -> _Band:
        cache_read = price.input if price.cache_read is None else price.cache_read
        cache_write = price.input if price.cache_write is None else price.cache_write
        long_cache_write = cache_write if price.long_cache_write is None else price.long_cache_write
        return cls(above_tokens, price.input, price.output, cache_read, cache_write, long_cache_write)

    def halved(self) -> _Band:
        above_tokens, *rates = self
        return _Band(above_tokens, *(rate / 2 for rate in rates))

    def cost_usd(self, usage: Usage) -> float:
        return (
            (usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens) * self.input
            + usage.cache_read_tokens * self.cache_read
            + (usage.cache_write_tokens - usage.long_cache_write_tokens) * self.cache_write
            + usage.long_cache_write_tokens * self.long_cache_write
            + usage.output_tokens * self.output
        ) / 1e6


class PriceList:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._asked_tier: str | None = settings.params.get("service_tier")
        self._is_free = settings.price is not None and settings.price.input == settings.price.output == 0
        self._bands: dict[str | None, list[_Band]] = {}

    def cost_of(self, reply: Reply) -> float | None:
        if reply.billed_usd is not None:
            return reply.billed_usd
        return self.cost_usd(reply.usage, reply.service_tier)

    def prefix_saving_usd(self, reply: Reply) -> float | None:
        """What reading the prefix cache saved, less what writing to it cost extra. None where the price is unknown."""
        usage = reply.usage
        if usage is None or not usage.uses_prefix_cache:
            return 0.0
        listed_usd = self.cost_usd(usage, reply.service_tier)
        uncached_usd = self.cost_usd(Usage(usage.input_tokens, usage.output_tokens), reply.service_tier)
        if listed_usd is None or uncached_usd is None:
            return None
        if reply.billed_usd is None:
            return uncached_usd - listed_usd
        # A gateway's markup or discount is no saving of the cache's, but it applies to one.
        return (uncached_usd - listed_usd) * reply.billed_usd / listed_usd if listed_usd else None

    def cost_usd(self, usage: Usage | None, service_tier: str | None = None, *, calls: int = 1) -> float | None:
        """None where the price or the usage is unknown. By default, at the service tier that is asked for.

        The usage may be the total of several `calls`, which must not be priced as one long prompt.
        """
        if self._is_free:
            return 0.0
        if usage is None:
            return None
        service_tier = service_tier or self._asked_tier
        if service_tier not in self._bands:  # The look-up is slow.
            self._bands[service_tier] = self._look_up(service_tier)
        prompt_tokens = usage.input_tokens // (calls or 1)
        for band in self._bands[service_tier]:
            if prompt_tokens > band.above_tokens:
                return band.cost_usd(usage)
        return None

    def _look_up(self, service_tier: str | None) -> list[_Band]:
        """The band of the longest prompts comes first."""
        if service_tier == BATCH_TIER:  # The list lacks this variant for some models, though both providers halve all.
            return [band.halved() for band in self._look_up(None)]
        if self._settings.price:
            return [_Band.of(-1, self._settings.price)]
        if not self._settings.provider:
            return []
        from genai_prices.data_snapshot import get_snapshot

        try:
            _, model = get_snapshot().find_provider_model(self._settings.name, None, self._settings.provider, None)
        except LookupError:
            return []
        listed = model.get_prices(datetime.now(UTC), {"service_tier": service_tier} if service_tier else None)
        rates = {
            "input": listed.input_mtok,
            "output": listed.output_mtok,
            "cache_read": listed.cache_read_mtok,
            "cache_write": listed.cache_write_mtok,
            "long_cache_write": listed.cache_write_1h_mtok,
        }
        if rates["input"] is None or rates["output"] is None:
            return []
        starts = {-1, *(tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ()))}
        return [_Band.of(start, _price_above(rates, start)) for start in sorted(starts, reverse=True)]


def listed_provider(model: str) -> str | None:
    """Who is known to offer a model of this name."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        provider, _ = get_snapshot().find_provider_model(model, None, None, None)
    except LookupError:
        return None
    return provider.id


def _price_above(rates: dict[str, Any], start: int) -> Price:
    return Price(**{name: _rate_above(rate, start) for name, rate in rates.items() if rate is not None})


def _rate_above(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))
