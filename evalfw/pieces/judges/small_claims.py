"""How a small model checks claims: each sentence is one, and is read beside the sentences that match it best."""

import asyncio
import re
import time
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalfw.core.judging import first_failure, judgment_of
from evalfw.core.messages import USER, is_conversation, transcript_of
from evalfw.core.protocols import ScheduledModel
from evalfw.core.records import Case, Failure, JudgeResult, Judgment, NotApplicable, Verdict
from evalfw.pieces.judges.evidence import Index, cut, describe_claim, missing_specifics, sentences
from evalfw.pieces.judges.small_prompt import ask_entailment, plain

_EVIDENCE_TOKENS = 220
_CLAIM_TOKENS = 110
_FRAGMENT_WORDS = 4
_ODDS_PER_MISSING = 0.2
"""The model often overlooks one added name or number, so each that the evidence lacks lowers the odds of support."""

_DECLINES = "The speaker does not know the answer or cannot help."
_NEXT_CLAUSE = re.compile(r";|, so\b|\b(?:but|however|although|though|aber|mais|pero)\b", re.IGNORECASE)
# The small model cannot tell these from statements of fact.
_COURTESY = re.compile(
    r"""(hello|hi|hey|sure|certainly|of\ course|okay|great\ question|thanks|thank\ you)(\ there|\ for\ \w+(\ \w+)?)?
    | (i'm\ |i\ am\ )?(so\ |very\ )?sorry | i\ apologi[sz]e | you're\ welcome | (i\ )?hope\ (this|that)\ helps
    | have\ a\ (good|great|nice)\ day | (please\ )?(let\ me\ know|feel\ free\ to\ ask)\b\D*
    | let\ me\ (check|look|search|see)\b\D* | (here\ is|here's|here\ are)\ \D*:
    | (unfortunately,\ )?the\ (\w+\ )?(context|passages?|documents?|sources?)\ (\w+\ )?do(es)?(\ not|n't)
      \ (say|mention|contain|provide|specify|include)\b.*""",
    re.IGNORECASE | re.VERBOSE,
)
_QUESTION = re.compile(r"([^,;:]*|(wh\w+|how|would|could|can|do|does|did|is|are|shall|may)\b.*)\?", re.IGNORECASE)
_NEGATION = re.compile(r"n't\b|\b(not?|cannot|unable|unsure|pas|nicht|keine?|non?|não|nu|niet)\b", re.IGNORECASE)
_FIRST_PERSON = re.compile(r"\b(I|[Ii]ch|[Jj]e)\b")


class SmallChecker:
    def __init__(self, model: ScheduledModel, supported_from: float = 0.5) -> None:
        self._model = model
        self._supported_from = supported_from

    async def check(self, turns: Sequence[Any], passages: Sequence[Any], case: Case) -> Verdict | Failure:
        """The claims are the verdict's scored parts. Its own score means nothing."""
        index = await asyncio.to_thread(Index, [plain(passage) for passage in passages])
        said = [piece for turn in turns for each in sentences(plain(turn)) for piece in cut(each, _CLAIM_TOKENS)]
        parts = await asyncio.gather(*(self._sentence(n, each, index, case) for n, each in enumerate(said, start=1)))
        return first_failure(parts) or Verdict(0, parts=tuple(parts))

    async def _sentence(self, number: int, sentence: str, index: Index, case: Case) -> Judgment:
        name = f"sentence {number}"
        started = time.time()
        clauses = list(_clauses(sentence))
        asked: list[Judgment] = []
        if all(map(_may_decline, clauses)):
            asked = [await self._declines(clause, case) for clause in clauses]

        result: JudgeResult
        if failure := first_failure(asked):
            result = failure
        elif len(asked) == len(clauses) and all(each.passed for each in asked):
            result = NotApplicable(describe_claim(sentence, "It makes no claim.", []))
        else:
            claim = _in_full(sentence, case) if number == 1 else sentence
            result = await self._support(sentence, claim, index, case)
        return judgment_of(name, name, replace(result, parts=tuple(asked)), self._supported_from, started)

    async def _declines(self, clause: str, case: Case) -> Judgment:
        started = time.time()
        result = await ask_entailment(self._model, clause, _DECLINES, case.repeat)
        return judgment_of("declines", "declines", result, 0.5, started)

    async def _support(self, sentence: str, claim: str, index: Index, case: Case) -> Verdict | Failure:
        if not (excerpts := index.best_for(claim, _EVIDENCE_TOKENS)):
            return Verdict(0, describe_claim(sentence, "The context is empty.", []))
        premise = " ".join(_without_stray_script(each.text) for each in excerpts)
        result = await ask_entailment(self._model, premise, claim, case.repeat)
        if isinstance(result, Failure):
            return result
        chance, why = result.score, result.reasoning
        if missing := missing_specifics(sentence, premise):
            weight = chance * _ODDS_PER_MISSING ** len(missing)
            chance = weight / (weight + (1 - chance))
            why = f"{why}, lowered as the passages lack: {', '.join(missing)}"
        return replace(result, score=chance, reasoning=describe_claim(sentence, why, excerpts))


async def ask_declines(model: ScheduledModel, answer: Any, case: Case) -> Verdict | Failure:
    """The probability that an answer declines. A refusal comes at the start, so only that is read."""
    if is_conversation(answer):
        answer = next((turn.text for turn in reversed(transcript_of(answer)) if turn.is_the_apps and turn.text), "")
    opening = cut(plain(answer), _EVIDENCE_TOKENS)[0]
    if opening.strip(" .!").casefold() in ("", "no"):
        return Verdict(0, "A plain no, or a tool call alone, is no refusal.")
    return await ask_entailment(model, opening, _DECLINES, case.repeat)


def _clauses(sentence: str) -> Iterator[str]:
    """Those that may make a claim. In "I don't know, but it opens at 9", the refusal must not hide the guess."""
    if _QUESTION.fullmatch(sentence):
        return
    for clause in _NEXT_CLAUSE.split(sentence.replace("’", "'")):
        if (words := clause.strip(" ,.!*_")) and not _COURTESY.fullmatch(words):
            yield clause.strip(" ,")


def _may_decline(clause: str) -> bool:
    """Only these are put to the model, which also takes "No." and "Nobody knows why." for refusals."""
    if _foreign_letters(clause):  # The model then says that it cannot read this, which is better than a guess.
        return True
    words = len(clause.split())
    return bool(_NEGATION.search(clause)) and (1 < words <= _FRAGMENT_WORDS or bool(_FIRST_PERSON.search(clause)))


def _in_full(sentence: str, case: Case) -> str:
    """An answer such as "Paris" or "Yes" claims something only together with its question."""
    question = case.input
    if is_conversation(question):
        question = next((turn.text for turn in reversed(transcript_of(question)) if turn.role == USER), "")
    if len(sentence.split()) > _FRAGMENT_WORDS or not question:
        return sentence
    return f'The answer to "{cut(plain(question), _CLAIM_TOKENS)[-1]}" is {sentence}'


def _without_stray_script(text: str) -> str:
    """The model refuses other scripts than Latin. One foreign name in a passage should not cost the verdict."""
    foreign = _foreign_letters(text)
    if 5 * len(foreign) > len(text):
        return text
    return text.translate(dict.fromkeys(map(ord, foreign)))


def _foreign_letters(text: str) -> list[str]:
    letters = (letter for letter in text if letter.isalpha() and not letter.isascii())
    return [letter for letter in letters if not unicodedata.name(letter, "").startswith(("LATIN", "MODIFIER"))]
