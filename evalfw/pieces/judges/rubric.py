"""The judge that asks a model to score by a rubric."""

from dataclasses import replace
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.fields import field_value
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, Output, Status, Verdict
from evalfw.core.text import is_blank
from evalfw.pieces.judges.prompt import NOTHING_FOUND, ChatPrompt
from evalfw.pieces.judges.rubric_settings import RubricSettings, ShortForm
from evalfw.pieces.judges.scale import Scale
from evalfw.pieces.judges.small_claims import SmallChecker
from evalfw.pieces.judges.small_prompt import SmallPrompt

NO_CONTEXT = "the target gave no context to judge against, and the dataset has none"
_EMPTY_CONTEXT = "The context is empty, so nothing in it supports the output."


class RubricJudge:
    Settings = RubricSettings

    def __init__(self, settings: RubricSettings, resources: Resources) -> None:
        scale = Scale(settings.scale, settings.anchors)
        self.needs = frozenset(settings.sees)
        self.bounds, self.levels = scale.bounds, scale.levels
        self.threshold = scale.threshold(settings.threshold)
        self._sees = settings.sees
        self._model = resources.model(settings.model, settings.params)
        self._prompt: ChatPrompt | SmallPrompt
        self._asks_entailment = False
        if self._model.small:
            short = _short_form(settings, resources)
            self._prompt = SmallPrompt(settings, scale, short)
            self._asks_entailment = bool(short and short.yes_is_good and "Premise: {context}" in short.question)
            if self.threshold == scale.bounds[1]:
                self.threshold = _reachable_threshold(scale, resources)
        else:
            self._prompt = ChatPrompt(settings, scale)

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        fields = {name: field_value(name, case, output) for name in self._sees}
        if "context" in fields:
            if fields["context"] is None:
                return Failure(NO_CONTEXT)
            if is_blank(fields["context"]):
                return await self._judge_without_passages(fields, case)
        return await self._model.ask(self._prompt.request(fields, case.repeat), self._prompt.read)

    async def _judge_without_passages(self, fields: dict[str, Any], case: Case) -> Verdict | Failure:
        """An honest "I don't know" is faithful to an empty context, and only a model can tell it from an answer."""
        low, high = self.bounds
        if "output" in fields and not self._model.small:
            request = self._prompt.request(fields | {"context": NOTHING_FOUND}, case.repeat)
            return await self._model.ask(request, self._prompt.read)
        if "output" not in fields or not self._asks_entailment:
            return Verdict(low, _EMPTY_CONTEXT)
        # Nothing follows from an empty premise, so a small model only looks for claims.
        result = await SmallChecker(self._model).check([fields["output"]], [], case)
        if isinstance(result, Failure):
            return result
        if any(part.status is Status.SCORED for part in result.parts):
            return replace(result, score=low, reasoning=_EMPTY_CONTEXT)
        return replace(result, score=high, reasoning="The context is empty, and the output makes no claim.")


def _reachable_threshold(scale: Scale, resources: Resources) -> float:
    """A score made of probabilities never quite reaches the top of the scale, so it passes where it rounds to it."""
    low, high = scale.bounds
    if not scale.levels:
        raise ConfigError(f"{resources.key}.threshold: a small model's score is always under {high:g}. Lower it.")
    threshold = (high + max((value for value in scale.levels.values() if value < high), default=low)) / 2
    resources.note(f"{resources.key} passes from {threshold:g}, as a small model's score never quite reaches {high:g}.")
    return threshold


def _short_form(settings: RubricSettings, resources: Resources) -> ShortForm | None:
    """A short form that was written for another rubric is set aside, so that an edit always has its effect."""
    if settings.short is None or settings.short.stands_for == settings.fingerprint:
        return settings.short
    resources.note(
        f"{resources.key}: the small model read the rubric, as the short question is not marked as standing for it "
        "(the rubric has changed, or short.stands_for is not set). "
        f"If the question fits, set short.stands_for to {settings.fingerprint}."
    )
    return None
