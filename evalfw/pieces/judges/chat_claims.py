"""How a chat model lists the claims of a text and checks them against passages."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evalfw.core.judging import first_failure, judgment_of, unscored_part
from evalfw.core.protocols import ScheduledModel
from evalfw.core.records import Case, Failure, Judgment, Verdict
from evalfw.core.text import as_text
from evalfw.pieces.judges.evidence import Excerpt, Index, cut, describe_claim, rough_tokens
from evalfw.pieces.judges.prompt import NOTHING_FOUND, ReplyForm

_FIELDS = ("input", "context", "answer")
_PIECE_TOKENS = 400
_QUOTED_TOKENS = 80

_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_CLAIM = {
    "claim": {"type": "string"},
    "reasoning": {"type": "string"},
    "passages": _NUMBERS,
    "supported": {"type": "boolean"},
}
_CLAIMS = {
    "type": "array",
    "items": {"type": "object", "properties": _CLAIM, "required": list(_CLAIM), "additionalProperties": False},
}
_CHECK_FORM = ReplyForm("claims", _CLAIMS, _FIELDS)
_CHECK = f"""You check an answer against the numbered passages of a context.

# Claims
List every factual claim that the answer makes, each as one short sentence that stands alone, in the answer's \
language. The input shows what a short answer such as "Yes" claims; it is no evidence, and its own statements are not \
claims. Greetings, questions, offers of help, refusals and saying that one does not know or found nothing are no \
claims, in any language. A hedged guess is a claim. If the answer makes no claim, the list is empty.

# Support
A claim is supported if the passages state it, or it follows from them by plain reasoning or arithmetic. A claim that \
is true but not in the passages is unsupported. An empty context supports nothing.

Each claim is {{"claim": ..., "reasoning": ..., "passages": [...], "supported": true or false}}. "passages" has the \
numbers of the passages that support or contradict it. A supported claim cites at least one.

{_CHECK_FORM.instruction}"""

_SEARCH_FORM = ReplyForm("passages", _NUMBERS, _FIELDS)
_SEARCH = f"""You are shown an answer, and one stretch of a long context as numbered passages. List the numbers of all \
the passages that support or contradict any part of the answer, or that are needed to understand one that does.

{_SEARCH_FORM.instruction}"""


class ChatChecker:
    """One call, unless the context is too long. Then each stretch is searched first, and what was found is checked."""

    def __init__(self, model: ScheduledModel, most_tokens: int) -> None:
        self._model = model
        self._most_tokens = most_tokens

    async def check(self, turns: Sequence[Any], passages: Sequence[Any], case: Case) -> Verdict | Failure:
        """The claims are the verdict's scored parts. Its own score means nothing."""
        answer = "\n\n".join(map(as_text, turns))
        excerpts = [Excerpt(number, as_text(passage)) for number, passage in enumerate(passages, start=1)]
        searches: list[Judgment] = []
        if _size(excerpts) > self._most_tokens:
            pieces = [Excerpt(each.passage, piece) for each in excerpts for piece in cut(each.text, _PIECE_TOKENS)]
            stretches = enumerate(self._stretches(pieces), start=1)
            found = await asyncio.gather(*(self._search(n, stretch, answer, case) for n, stretch in stretches))
            searches = [search for search, _ in found]
            excerpts = [excerpt for _, relevant in found for excerpt in relevant]
            if failure := first_failure(searches):
                return failure
            if _size(excerpts) > self._most_tokens:
                problem = f"the passages that bear on the claims are over {self._most_tokens:,} tokens"
                return Failure(f"{problem}; raise the judge's context_tokens", parts=tuple(searches))
        request = _CHECK_FORM.request(_CHECK, _fields(excerpts, answer, case), case.repeat)
        result = await self._model.ask(request, partial(_read_claims, excerpts))
        return replace(result, parts=(*result.parts, *searches))

    def _stretches(self, pieces: list[Excerpt]) -> Iterator[list[Excerpt]]:
        stretch: list[Excerpt] = []
        size = 0
        for piece in pieces:
            if stretch and size + _size([piece]) > self._most_tokens:
                yield stretch
                stretch, size = [], 0
            stretch.append(piece)
            size += _size([piece])
        yield stretch

    async def _search(
        self, number: int, stretch: list[Excerpt], answer: str, case: Case
    ) -> tuple[Judgment, list[Excerpt]]:
        """The call, as a part that has no score, and the passages that it found."""
        relevant: list[Excerpt] = []

        def read(text: str) -> Verdict:
            reasoning, numbers = _SEARCH_FORM.read(text)
            relevant[:] = _cited(numbers, stretch)
            return Verdict(0, reasoning)

        started = time.time()
        result = await self._model.ask(_SEARCH_FORM.request(_SEARCH, _fields(stretch, answer, case), case.repeat), read)
        return unscored_part(f"search {number}", result, started), relevant


def _size(excerpts: Sequence[Excerpt]) -> int:
    return sum(rough_tokens(each.text) for each in excerpts)


def _fields(excerpts: Sequence[Excerpt], answer: str, case: Case) -> dict[str, Any]:
    context = "\n\n".join(f"[{number}] {each.text}" for number, each in enumerate(excerpts, start=1))
    return {"input": case.input, "context": context or NOTHING_FOUND, "answer": answer}


def _read_claims(excerpts: Sequence[Excerpt], text: str) -> Verdict:
    reasoning, claims = _CHECK_FORM.read(text)
    if not isinstance(claims, list):
        raise ValueError("the reply's claims are not a list")
    return Verdict(0, reasoning, parts=tuple(_read_claim(n, each, excerpts) for n, each in enumerate(claims, start=1)))


def _read_claim(number: int, written: Any, excerpts: Sequence[Excerpt]) -> Judgment:
    match written:
        case {"claim": str(claim), "reasoning": str(why), "passages": numbers, "supported": bool(is_supported)}:
            cited = _cited(numbers, excerpts)
        case _:
            raise ValueError(f"claim {number} of the reply should have: {', '.join(_CLAIM)}")
    if not claim.strip():
        raise ValueError(f"claim {number} of the reply is empty")
    if is_supported and not cited:
        raise ValueError(f"claim {number} of the reply is called supported, but cites no passage")
    quotes = [quote for each in cited for quote in _closest(claim, each)]
    verdict = Verdict(float(is_supported), describe_claim(claim, why, quotes))
    return judgment_of(f"claim {number}", f"claim {number}", verdict, 1, time.time())


def _closest(claim: str, cited: Excerpt) -> list[Excerpt]:
    """A long passage is quoted only in part, as the results hold the whole context anyway."""
    if rough_tokens(cited.text) <= _QUOTED_TOKENS:
        return [cited]
    return [Excerpt(cited.passage, each.text) for each in Index([cited.text]).best_for(claim, _QUOTED_TOKENS)]


def _cited(numbers: Any, shown: Sequence[Excerpt]) -> list[Excerpt]:
    if not isinstance(numbers, list) or any(type(number) is not int for number in numbers):
        raise ValueError("the reply's passages are not a list of numbers")
    for number in numbers:
        if not 1 <= number <= len(shown):
            raise ValueError(f"the reply cites passage {number}, which does not exist")
    return [shown[number - 1] for number in sorted(set(numbers))]
