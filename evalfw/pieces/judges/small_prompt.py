"""How a small model is asked: one question, read by the probabilities of the words that could answer it."""

from typing import Any

from pydantic_core import from_json

from evalfw.core.messages import is_conversation
from evalfw.core.protocols import Request, ScheduledModel
from evalfw.core.records import Failure, Verdict
from evalfw.core.text import as_text
from evalfw.pieces.judges.rubric_settings import PLACEHOLDER, RubricSettings, ShortForm
from evalfw.pieces.judges.scale import Scale

_DIGITS = 10
_YES_OR_NO = " Answer yes or no."


class SmallPrompt:
    def __init__(self, settings: RubricSettings, scale: Scale, short: ShortForm | None) -> None:
        low, high = self._bounds = scale.bounds
        self._short = short
        self._instructions = self._question = ""
        self._values = {"yes": high, "no": low} if short is None or short.yes_is_good else {"yes": low, "no": high}
        if short:
            return
        words = _digits_for(scale)
        if words:
            self._values = {word: scale.levels[level] for level, word in words.items()}
            self._question = f"Score, from {min(words.values())} to {max(words.values())}:"
        else:
            self._question = f"By the rubric, does this deserve the best score?{_YES_OR_NO}"
        lines = [f"Rubric: {settings.rubric.strip()}"]
        for point, meaning in scale.meanings.items():
            name = f"{point}. " if scale.is_named else ""
            lines.append(f"{words.get(point, point)} = {name}{meaning.strip()}")
        for example in settings.examples:
            point = scale.reply_for(example.score, "examples")
            lines.append(f"\nExample:\n{listed(example.shown)}\n{example.reasoning} Score: {words.get(point, point)}")
        self._instructions = "\n".join(lines)

    def request(self, fields: dict[str, Any], repeat: int) -> Request:
        if self._short:
            prompt = PLACEHOLDER.sub(lambda name: plain(fields[name[1]]), self._short.question.strip()) + _YES_OR_NO
        else:
            prompt = f"{listed(fields)}\n{self._question}"
        return Request(self._instructions, prompt, choices=tuple(self._values), repeat=repeat)

    def read(self, text: str) -> Verdict:
        probabilities: dict[str, float] = from_json(text)
        expected = sum(probabilities[word] * value for word, value in self._values.items())
        shown = ["yes"] if "yes" in self._values else self._values
        low, high = self._bounds  # Rounding can carry a sum of probabilities just past 1.
        score = min(high, max(low, round(expected, 4)))
        return Verdict(score, ", ".join(f"P({word}) = {probabilities[word]:.3f}" for word in shown))


def _digits_for(scale: Scale) -> dict[Any, str]:
    """The digit that stands for each level, as the model can weigh only single tokens. Empty if there are too many."""
    if all(level in range(_DIGITS) for level in scale.levels):
        return {level: str(level) for level in scale.levels}
    if len(scale.levels) >= _DIGITS:
        return {}
    return {level: str(number) for number, level in enumerate(scale.levels, start=1)}


async def ask_entailment(model: ScheduledModel, premise: str, hypothesis: str, repeat: int) -> Verdict | Failure:
    """The score is the probability that the premise entails the hypothesis."""
    question = f"Premise: {premise}\n\nHypothesis: {hypothesis}\n\nDoes the premise entail the hypothesis?"
    return await model.ask(Request("", question + _YES_OR_NO, choices=("yes", "no"), repeat=repeat), _read_yes)


def _read_yes(text: str) -> Verdict:
    chance: float = from_json(text)["yes"]
    return Verdict(round(chance, 4), f"P(yes) = {chance:.3f}")


def listed(fields: dict[str, Any]) -> str:
    return "\n".join(f"{name.capitalize()}: {plain(value)}" for name, value in fields.items())


def plain(value: Any) -> str:
    """Without JSON's punctuation, which a small model's vocabulary lacks."""
    if isinstance(value, dict):
        return "; ".join(f"{name}: {plain(item)}" for name, item in value.items())
    if isinstance(value, list) and not is_conversation(value):
        return " / ".join(map(plain, value))
    return as_text(value)
