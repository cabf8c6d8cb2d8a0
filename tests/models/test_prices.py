import genai_prices
import pytest

from evalfw.core.records import Usage
from evalfw.core.settings import ModelSettings
from evalfw.engine.scheduling.prices import PriceList


@pytest.mark.parametrize("label", ["openai:gpt-4.1-mini", "anthropic:claude-sonnet-4-5", "google_genai:gemini-2.5-pro"])
@pytest.mark.parametrize("sent", [1000, 200_000, 200_001])
def test_costs_equal_those_of_genai_prices_in_every_tier(label, sent):
    provider, name = label.split(":")
    theirs = genai_prices.Usage(input_tokens=sent, output_tokens=70, cache_read_tokens=600)
    expected = float(genai_prices.calc_price(theirs, name, provider_id=provider).total_price)
    prices = PriceList(ModelSettings(type="any", provider=provider, name=name))
    assert prices.cost_usd(Usage(sent, 70, 600)) == pytest.approx(expected)
    assert prices.cost_usd(None) is None
