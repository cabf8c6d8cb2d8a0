"""Which candidates an alignment will try, and what that is likely to cost."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from evalfw.core.errors import ConfigError
from evalfw.core.records import Usage, add_costs
from evalfw.engine.estimate import estimate
from evalfw.engine.prepare import PreparedRun, check_prices
from evalfw.engine.resources import ResourcePool
from evalfw.features.alignment.parts import SHARES, Part
from evalfw.features.alignment.settings import AlignSettings
from evalfw.pieces.judges.rubric_settings import RubricSettings, ShortForm
from evalfw.results.blocks import dollars, plural
from evalfw.store import Store

MOST_IN_A_PART = 300
"""A candidate is tried on no more of the labels to learn from, or of those to choose on. The test takes all its own."""
_CASES_FOR_A_FORECAST = 300
_PROMPTS_IN_A_REVISION = 8
_TOKENS_OF_A_REVISION = 600


class Plan:
    def __init__(self, prepared: PreparedRun, pool: ResourcePool) -> None:
        self._prepared = prepared
        self._pool = pool
        job = prepared.job
        settings = job.section(AlignSettings)
        [(self.name, judge)] = job.judge.items()
        assert isinstance(judge, RubricSettings)
        self.judge = judge
        self.context, model = pool.model(settings.model or judge.model or job.model, "align.model", job)
        if model.small and settings.model:
            raise ConfigError("align.model cannot be the local model, which does not write text. Name a chat model.")
        if job.run.budget_usd is not None:
            check_prices([model])
        self.reviser = None if model.small else model
        self.proposals = settings.proposals
        self.rounds = settings.rounds if self.reviser and self.proposals else 0

        is_small = any(scheduler.small for scheduler in prepared.schedulers)
        self.tries_examples = not is_small
        if settings.short_forms and not is_small:
            raise ConfigError(
                "align.short_forms are for the local model, and a chat model would read the rubric instead. "
                "Leave the setting out."
            )
        self.short_forms = [self._with_short_form(question) for question in settings.short_forms]

    async def announce_cost(self, store: Store) -> float:
        """Gives the cost in dollars, or 0 where a price is unknown."""
        prepared, pool = self._prepared, self._pool
        # A rubric that differs is not in the cache, as no candidate will be.
        other = pool.judge(revised(self.judge, rubric=f"{self.judge.rubric}\nRevised.\n"), "align", prepared.job)
        [first] = (await estimate([prepared], pool, store, _CASES_FOR_A_FORECAST)).models
        [each] = (
            await estimate([replace(prepared, judges={self.name: other})], pool, store, _CASES_FOR_A_FORECAST)
        ).models

        revisions = self.rounds * self.proposals
        candidates = revisions + len(self.short_forms) + (1 if self.tries_examples else 0)
        # Each candidate is tried on a share of the labels, and then the best one on the test part.
        tried_on = min(1 - SHARES[Part.TEST], 2 * MOST_IN_A_PART / max(1, each.calls))
        passes = candidates * tried_on + SHARES[Part.TEST]
        cost_usd = add_costs(first.cost_usd, each.cost_usd and each.cost_usd * passes)
        if self.reviser:
            prompt_tokens = _PROMPTS_IN_A_REVISION * each.usage.input_tokens // max(1, each.calls)
            usage = Usage(revisions * prompt_tokens, revisions * _TOKENS_OF_A_REVISION)
            cost_usd = add_costs(cost_usd, self.reviser.endpoint.prices.cost_usd(usage))
        calls = plural(first.calls + round(each.calls * passes) + revisions, "call")
        pool.progress.say(f"Trying every candidate is likely to take about {calls} ({dollars(cost_usd)}).")
        return cost_usd or 0

    def _with_short_form(self, question: str) -> RubricSettings:
        try:
            return revised(self.judge, short=ShortForm(question=question, stands_for=self.judge.fingerprint))
        except ValidationError as error:
            raise ConfigError(f"align.short_forms: {error.errors()[0]['msg'].removeprefix('Value error, ')}.") from None


def revised(settings: RubricSettings, **changes: Any) -> RubricSettings:
    return type(settings).model_validate(settings.model_dump(mode="json") | changes)
