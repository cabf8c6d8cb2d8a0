"""The judge that asks which of two outputs is better, always in both orders."""

import asyncio
from collections.abc import Set
from typing import Any

from pydantic import Field
from pydantic_core import from_json

from evalfw.core.fields import field_value
from evalfw.core.judging import first_failure, judge_output
from evalfw.core.protocols import Request, Resources, ScheduledModel
from evalfw.core.records import Case, Failure, Output, Verdict
from evalfw.core.registry import AnyModel
from evalfw.core.settings import JudgeSettings
from evalfw.core.text import is_blank
from evalfw.pieces.judges.prompt import ReplyForm
from evalfw.pieces.judges.rubric_settings import RubricText, Sees
from evalfw.pieces.judges.small_prompt import listed

TIE = 0.5
"""The score of a pairwise judge that prefers neither output. Above it, A wins."""
WINNERS = {"B": 0.0, "tie": TIE, "A": 1.0}
"""A score is A's share of the win. A is `output`, and B is `output_b`."""
_SWAPPED = {"A": "B", "B": "A", "tie": "tie"}
_OUTPUTS = ("output", "output_b")


class PairwiseSettings(JudgeSettings):
    rubric: RubricText
    sees: Sees = ("input",)
    """Beside the two outputs."""
    model: AnyModel | None = None
    params: dict[str, Any] = Field(default_factory=dict)


class PairwiseJudge:
    Settings = PairwiseSettings
    bounds = (0.0, 1.0)
    threshold = TIE
    levels = WINNERS

    def __init__(self, settings: PairwiseSettings, resources: Resources) -> None:
        self.needs = frozenset({*settings.sees, *_OUTPUTS})
        model = resources.model(settings.model, settings.params)
        self._orders = {"AB": _Order(settings, model, is_swapped=False), "BA": _Order(settings, model, is_swapped=True)}

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        if empty := [name for name, value in (("A", output.value), ("B", case.output_b)) if is_blank(value)]:
            return _won_by("tie" if len(empty) == 2 else _SWAPPED[empty[0]], f"Nothing is in {' or '.join(empty)}.")
        first, second = await asyncio.gather(
            *(judge_output(name, order, case, output, name) for name, order in self._orders.items())
        )
        if failure := first_failure([first, second]):
            return failure
        if first.grade == second.grade:
            return Verdict(WINNERS[str(first.grade)], str(first.reasoning), first.grade, parts=(first, second))
        flip = f"It chose {first.grade} when A came first, and {second.grade} when B did."
        return Verdict(TIE, flip, "tie", parts=(first, second))


class _Order:
    """The model knows the output that is shown first as A. The verdict names the stored one."""

    needs: Set[str] = frozenset(_OUTPUTS)
    bounds = PairwiseJudge.bounds
    threshold = PairwiseJudge.threshold

    def __init__(self, settings: PairwiseSettings, model: ScheduledModel, is_swapped: bool) -> None:
        self._sees = [name for name in settings.sees if name not in _OUTPUTS]
        self._rubric = settings.rubric.strip()
        self._model = model
        self._is_swapped = is_swapped
        answer = {"type": "string", "enum": ["A", "B", "tie"]}
        self._form = ReplyForm("winner", answer, [*self._sees, "output_a", "output_b"])
        self._instructions = (
            f"You compare two outputs, A and B, by this rubric alone.\n\n# Rubric\n{self._rubric}\n\n"
            f'# Winner\nThe winner is "A", "B", or "tie" if neither is better.\n\n{self._form.instruction}'
        )

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        first, second = (case.output_b, output.value) if self._is_swapped else (output.value, case.output_b)
        fields = {name: field_value(name, case, output) for name in self._sees}
        if self._model.small:
            prompt = f"{listed(fields | {'a': first, 'b': second})}\nWhich is better? Answer A or B."
            request = Request(self._rubric, prompt, choices=("A", "B"), repeat=case.repeat)
            return await self._model.ask(request, self._read_probabilities)
        request = self._form.request(self._instructions, fields | {"output_a": first, "output_b": second}, case.repeat)
        return await self._model.ask(request, self._read)

    def _read(self, text: str) -> Verdict:
        reasoning, winner = self._form.read(text)
        if not isinstance(winner, str) or winner not in WINNERS:
            raise ValueError(f'the winner {winner!r:.80} is not "A", "B" or "tie"')
        return _won_by(_SWAPPED[winner] if self._is_swapped else winner, reasoning)

    def _read_probabilities(self, text: str) -> Verdict:
        first: float = from_json(text)["A"]
        chance = 1 - first if self._is_swapped else first
        return _won_by("A" if chance > 0.5 else "B", f"P(A) = {chance:.3f}")


def _won_by(winner: str, reasoning: str) -> Verdict:
    return Verdict(WINNERS[winner], reasoning, winner)
