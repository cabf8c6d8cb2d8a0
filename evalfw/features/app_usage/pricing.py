"""Prices an app's calls of models, by the rules that price a judge's."""

from evalfw.core.records import Step
from evalfw.core.settings import ModelSettings, Price
from evalfw.engine.scheduling.prices import PriceList, listed_provider
from evalfw.store.config import StoredTarget


class AppPrices:
    def __init__(self, target: StoredTarget) -> None:
        self._target = target
        self._lists: dict[str, PriceList] = {}
        self.guessed: dict[str, str] = {}
        """For each model that was known only by its name, the provider whose list of prices was used."""
        self.unpriced: set[str] = set()

    def cost_usd(self, call: Step) -> float | None:
        if call.billed_usd is not None:
            return call.billed_usd
        name = call.model or ""
        if name not in self._lists:
            self._lists[name] = PriceList(self._settings(name))
        cost_usd = self._lists[name].cost_usd(call.usage, call.service_tier)
        if cost_usd is None:
            self.unpriced.add(name or "a model with no name")
        return cost_usd

    def _settings(self, name: str) -> ModelSettings:
        target = self._target
        if isinstance(target.price, Price):
            return ModelSettings(type="", name=name, price=target.price)
        if target.model_name and isinstance(target.model, dict):  # The app is declared, with its model.
            known = {key: value for key, value in target.model.items() if key in ModelSettings.model_fields}
            return ModelSettings.model_validate(known)
        if provider := listed_provider(name):
            self.guessed[name] = provider
        return ModelSettings(type="", name=name, provider=provider)
