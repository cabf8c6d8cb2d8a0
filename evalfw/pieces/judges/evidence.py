"""Cuts text into sentences, and finds those of a context that bear on a claim, with no model."""

import math
import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)]|#+)\s+")
_SENTENCE_END = re.compile(r"""[.!?]["'”’)]*(?:\s?\[\d+\])*\s+|[。！？]""")
_ABBREVIATION = re.compile(
    r"(?:(?<![\w'’°])[A-Z]|\b[A-Za-z]\.[A-Za-z]|\b(?i:mrs?|ms|dr|prof|st|jr|sr|vs|gen|gov|sen|rev|lt|mt|approx))\.\s+$"
)
_SHORT_BEFORE_NUMBER = re.compile(r"\b(?i:no|vol|fig|art|p|jan|feb|aug|sept?|oct|nov|dec)\.\s+\d$")
_SHORT_BEFORE_WORD = re.compile(r"(?:\b(?i:inc|ltd|co|corp|etc)\.|\.\.\.|[!?][\"'”’])\s+[a-z]$")
_TOKEN = re.compile(r"[A-Za-z]{1,7}|\d{1,2}|\S")
_WORD = re.compile(r"[^\W\d_]+|\d+(?:,\d{3}\b)*")
_CITATION = re.compile(r"\[[\d, ]+\]")

_STEM_LETTERS = 5
_PIECE_TOKENS = 70
_STAND_INS = 50
_ABBREVIATION_CHARACTERS = 12
"""How far before the end of a sentence an abbreviation is looked for."""
_NEIGHBOUR_FACTOR = 1.5
_NEIGHBOUR_BONUS = 0.1
_REPEAT_WEIGHT = 0.4
"""What a word of the claim is still worth once a chosen sentence has it."""


def sentences(text: str) -> list[str]:
    """Each line of a list or a table is a sentence too."""
    found = []
    for line in text.splitlines():
        line = _LIST_MARK.sub("", line)
        start = 0
        for end in _SENTENCE_END.finditer(line):
            if not _is_abbreviation(line, end.end()):
                found.append(line[start : end.end()].strip())
                start = end.end()
        found.append(line[start:].strip())
    return [sentence for sentence in found if _WORD.search(sentence)]


def _is_abbreviation(line: str, end: int) -> bool:
    before = line[max(0, end - _ABBREVIATION_CHARACTERS) : end]
    following = line[end : end + 1]
    if _ABBREVIATION.search(before):
        return True
    return any(short.search(before + following) for short in (_SHORT_BEFORE_NUMBER, _SHORT_BEFORE_WORD))


def rough_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def cut(text: str, most_tokens: int) -> list[str]:
    """In pieces of about equal length, none of them over `most_tokens` by a rough count."""
    starts = [token.start() for token in _TOKEN.finditer(text)]
    if len(starts) <= most_tokens:
        return [text]
    step = math.ceil(len(starts) / math.ceil(len(starts) / most_tokens))
    edges = [0, *starts[step::step], len(text)]
    return [text[start:end].strip() for start, end in pairwise(edges)]


class Excerpt(NamedTuple):
    passage: int
    """Its passage's number, counted from 1."""
    text: str


def describe_claim(claim: str, why: str, excerpts: Sequence[Excerpt]) -> str:
    """The claim is the first line. It is not its part's name, since guards redact only the reasoning."""
    quotes = [
        f"Passage {number}: {' … '.join(each.text for each in group)}"
        for number, group in groupby(excerpts, key=lambda each: each.passage)
    ]
    return "\n".join([" ".join(claim.split()), why, *quotes])


class Index:
    def __init__(self, passages: Sequence[str]) -> None:
        self._pieces = [
            Excerpt(number, piece)
            for number, passage in enumerate(passages, start=1)
            for sentence in sentences(passage)
            for piece in cut(sentence, _PIECE_TOKENS)
        ]
        self._sizes = [rough_tokens(piece.text) for piece in self._pieces]
        self._places: dict[str, list[int]] = {}
        for place, piece in enumerate(self._pieces):
            for stem in _stems(piece.text):
                self._places.setdefault(stem, []).append(place)

    def best_for(self, claim: str, most_tokens: int) -> list[Excerpt]:
        """The sentences that together hold most of the claim's rarer words, in the context's order."""
        weights = {
            stem: math.log(1 + len(self._pieces) / len(self._places[stem]))
            for stem in sorted(_stems(claim))
            if stem in self._places
        }
        chosen: list[int] = []
        room = most_tokens
        while True:
            worths = self._worths(weights, chosen)
            fitting = [place for place in worths if place not in chosen and self._sizes[place] <= room]
            if not fitting:
                return [self._pieces[place] for place in sorted(chosen)]
            best = max(sorted(fitting), key=worths.__getitem__)
            chosen.append(best)
            room -= self._sizes[best]
            for stem in _stems(self._pieces[best].text) & weights.keys():
                weights[stem] *= _REPEAT_WEIGHT

    def _worths(self, weights: dict[str, float], chosen: list[int]) -> dict[int, float]:
        """By place. The first sentences stand in where too few share a word with the claim."""
        worths = dict.fromkeys(range(min(len(self._pieces), _STAND_INS)), 0.0)
        for stem, weight in weights.items():
            for place in self._places[stem]:
                length_penalty = (self._sizes[place] + 10) ** 0.4  # A long sentence holds more words by chance.
                worths[place] = worths.get(place, 0) + weight / length_penalty
        # Beside the best matches is often what a pronoun in them stands for.
        for place in {near for best in chosen[:2] for near in (best - 1, best + 1) if 0 <= near < len(self._pieces)}:
            worths[place] = _NEIGHBOUR_FACTOR * worths.get(place, 0) + _NEIGHBOUR_BONUS
        return worths


def missing_specifics(claim: str, evidence: str) -> list[str]:
    """The claim's numbers and names that the evidence lacks. A name is a capitalised word other than the first."""
    words = _WORD.findall(_CITATION.sub("", claim))
    known = _stems(evidence)
    names = [word for word in words[1:] if word[0].isupper() and len(word) > 1]
    numbers = [word for word in words if word[0].isdigit()]
    return [word for word in dict.fromkeys(names + numbers) if _stem(word) not in known]


def _stems(text: str) -> set[str]:
    return set(map(_stem, _WORD.findall(text)))


def _stem(word: str) -> str:
    return word.replace(",", "").lstrip("0") if word[0].isdigit() else word.casefold()[:_STEM_LETTERS]
