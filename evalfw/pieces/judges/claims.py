"""The judges that check a text against the context claim by claim: the app's answer, or the reference."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from evalfw.core.judging import first_failure, judgment_of
from evalfw.core.messages import Turn, is_conversation, transcript_of
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, JudgeResult, Judgment, NotApplicable, Output, Status, Verdict
from evalfw.core.registry import AnyModel
from evalfw.core.settings import JudgeSettings, Number
from evalfw.core.text import as_text, is_blank
from evalfw.pieces.judges.chat_claims import ChatChecker
from evalfw.pieces.judges.rubric import NO_CONTEXT
from evalfw.pieces.judges.small_claims import SmallChecker

_TIE_BREAK = 0.001
"""How much of a small model's score is its probability for the weakest claim. Shares alone are too coarse to rank."""


class ClaimsSettings(JudgeSettings):
    threshold: Annotated[Number, Field(gt=0, le=1)] = 1
    supported_from: Annotated[Number, Field(gt=0, lt=1)] = 0.5
    """The probability from which a small model's claim counts as supported."""
    context_tokens: Annotated[int, Field(ge=500)] = 24_000
    """The most context that a chat model is sent in one call, by a rough count."""
    model: AnyModel | None = None
    params: dict[str, Any] = Field(default_factory=dict)


class _ShareSupported:
    Settings = ClaimsSettings
    bounds = (0.0, 1.0)

    def __init__(self, settings: ClaimsSettings, resources: Resources) -> None:
        model = resources.model(settings.model, settings.params)
        self._is_small = model.small
        self._checker: SmallChecker | ChatChecker
        if model.small:
            self._checker = SmallChecker(model, settings.supported_from)
            self.threshold = min(settings.threshold, 1 - _TIE_BREAK)
        else:
            self._checker = ChatChecker(model, settings.context_tokens)
            self.threshold = settings.threshold

    async def _share(self, turns: Sequence[Any], passages: Sequence[Any], case: Case, subject: str) -> JudgeResult:
        result = await self._checker.check(turns, [] if is_blank(passages) else passages, case)
        if isinstance(result, Failure):
            return result
        if not (claims := [part for part in result.parts if part.status is Status.SCORED]):
            return NotApplicable(f"The {subject} makes no claim.", result.call, result.parts)

        unsupported = [str(claim.reasoning).partition("\n")[0] for claim in claims if not claim.passed]
        supported = len(claims) - len(unsupported)
        lines = [f"Claims supported: {supported} of {len(claims)}.", *(f"Unsupported: {each}" for each in unsupported)]
        score = supported / len(claims)
        if self._is_small:
            ceiling = 1 - 2 * _TIE_BREAK if unsupported else 1 - _TIE_BREAK
            score = min(score, ceiling) + _TIE_BREAK * min(claim.score or 0 for claim in claims)
        return replace(result, score=score, reasoning="\n".join(lines))


class ClaimsJudge(_ShareSupported):
    needs = frozenset({"input", "context", "output"})
    lets_app_abstain = True

    async def judge(self, case: Case, output: Output) -> JudgeResult:
        if (passages := output.context_for(case)) is None:
            return Failure(NO_CONTEXT)
        if not (turns := _said_by_app(output)):
            return NotApplicable("The answer makes no claim.")
        return await self._share(turns, passages, case, "answer")


class ContextRecall(_ShareSupported):
    needs = frozenset({"input", "context", "reference"})

    async def judge(self, case: Case, output: Output) -> JudgeResult:
        if (passages := output.context_for(case)) is None:
            return Failure(NO_CONTEXT)
        if len(references := _alternatives(case.reference)) == 1:
            return await self._share(references, passages, case, "reference")

        tried: list[Judgment] = []
        for number, reference in enumerate(references, start=1):
            name = f"reference {number}"
            started = time.time()
            result = await self._share([reference], passages, case, "reference")
            tried.append(judgment_of(name, name, result, self.threshold, started))
            if isinstance(result, Verdict) and result.score >= 1 - _TIE_BREAK:  # No other could do better.
                return Verdict(result.score, result.reasoning, parts=tuple(tried))
            if isinstance(result, Failure) and result.fatal:
                break
        if failure := first_failure(tried):
            return failure
        if not (scored := [each for each in tried if each.status is Status.SCORED]):
            return NotApplicable("The reference makes no claim.", parts=tuple(tried))
        best = max(scored, key=lambda each: each.score or 0)
        return Verdict(best.score or 0, str(best.reasoning), parts=tuple(tried))


def _said_by_app(output: Output) -> list[Any]:
    if is_conversation(output.value):
        return _apps_words(transcript_of(output.value) if output.transcript is None else output.transcript)
    said: list[Any] = _apps_words(output.transcript or ())
    # The answer is usually the last turn, but an app may also return it beside its messages.
    return said if is_blank(output.value) or as_text(output.value).strip() in said else [*said, output.value]


def _apps_words(transcript: Sequence[Turn]) -> list[str]:
    return [turn.text.strip() for turn in transcript if turn.is_the_apps and turn.text.strip()]


def _alternatives(reference: Any) -> list[Any]:
    if isinstance(reference, list) and not is_conversation(reference):
        return [each for each in reference if not is_blank(each)]
    return [reference]
