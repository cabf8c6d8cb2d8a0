"""The judge that asks a model to score by a rubric."""

from evalfw.core.errors import ConfigError
from evalfw.core.fields import field_value
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, Output, Verdict
from evalfw.core.text import is_blank
from evalfw.pieces.judges.prompt import ChatPrompt
from evalfw.pieces.judges.rubric_settings import RubricSettings, ShortForm
from evalfw.pieces.judges.scale import Scale
from evalfw.pieces.judges.small_prompt import SmallPrompt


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
        if self._model.small:
            self._prompt = SmallPrompt(settings, scale, _short_form(settings, resources))
            if self.threshold == scale.bounds[1]:
                self.threshold = _reachable_threshold(scale, resources)
        else:
            self._prompt = ChatPrompt(settings, scale)

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        fields = {name: field_value(name, case, output) for name in self._sees}
        if "context" in fields:
            if fields["context"] is None:
                return Failure("the target gave no context to judge against, and the dataset has none")
            if is_blank(fields["context"]):
                return Verdict(self.bounds[0], "The context is empty, so nothing in it supports the output.")
        return await self._model.ask(self._prompt.request(fields, case.repeat), self._prompt.read)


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
        f"{resources.key}: the small model read the rubric, as the short question is not marked as standing for it. "
        f"If the question fits, set short.stands_for to {settings.fingerprint}."
    )
    return None
