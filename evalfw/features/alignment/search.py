"""Looks for a better judge: revises the best so far from its mistakes, and keeps what does best on other labels."""

import asyncio
import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from evalfw.core.errors import Outage
from evalfw.core.judging import judge_output
from evalfw.core.records import Failure, Judgment, Status
from evalfw.core.text import as_text
from evalfw.engine.accounts import Account
from evalfw.engine.identity import describe_judge
from evalfw.engine.pipeline import run_together
from evalfw.engine.prepare import PreparedRun
from evalfw.engine.resources import JudgeContext, ResourcePool
from evalfw.engine.scheduling.budget import PAYER
from evalfw.features.alignment.labels import SplitLabels
from evalfw.features.alignment.parts import Part
from evalfw.features.alignment.plan import MOST_IN_A_PART, Plan, revised
from evalfw.features.alignment.reviser import Lesson, revise
from evalfw.pieces.judges.rubric_settings import RubricSettings
from evalfw.stats import agreement
from evalfw.stats.fitting import best_threshold
from evalfw.store import Store
from evalfw.store.alignment import Alignment, Finalist, Tried

_MISTAKES_SHOWN = 8
_AGREEMENTS_SHOWN = 4
_UNCHANGED = "as it is"
_EXAMPLES = 4
_LONGEST_EXAMPLE = 2000


class Candidate(NamedTuple):
    what: str
    settings: RubricSettings
    threshold: float
    judgments: dict[str, Judgment]
    """Of the parts to learn from and to choose on."""
    kappa: float
    """On the part to choose on."""


class Search:
    def __init__(self, prepared: PreparedRun, labels: SplitLabels, pool: ResourcePool, store: Store) -> None:
        self._run, self._job = prepared.run, prepared.job
        self._plan = Plan(prepared, pool)
        self._labels = labels
        self._pool = pool
        self._store = store
        self._learn, self._choose = (labels.keys(part)[:MOST_IN_A_PART] for part in (Part.LEARN, Part.CHOOSE))
        self._candidates: list[Candidate] = []
        self._failures: list[str] = []
        self._revisions = 0

    @property
    def _best(self) -> Candidate:
        """A tie goes to the earlier candidate, so that a change has to earn its place."""
        return max(self._candidates, key=lambda candidate: round(candidate.kappa, 9))

    async def fill(self, alignment: Alignment) -> None:
        """Raises `Outage` if it cannot go on. Every reply is cached, so a later try pays only for what is missing."""
        account = Account(self._run, self._store, self._pool.budget.is_capped)
        with PAYER.set(partial(account.add, total=alignment.charge)):
            await self._search()
            own, best = self._candidates[0], self._best
            alignment.finalist = None if best is own else await self._test(best)
        alignment.doubted = self._doubted()
        alignment.tried = [Tried(each.what, each.kappa) for each in self._candidates]

    async def _search(self) -> None:
        plan, items = self._plan, self._labels.items
        self._add(_UNCHANGED, plan.judge, {key: items[key].judgment for key in [*self._learn, *self._choose]})
        for number, settings in enumerate(plan.short_forms, start=1):
            await self._try(f"short form {number}", settings)
        for number in range(1, plan.rounds + 1):
            if self._best.kappa < 1 and self._mistakes(self._best):
                await self._round(number)
        if self._failures and not self._revisions:
            raise Outage(f"No revision of the rubric could be had from the model: {self._failures[0]}")
        if plan.tries_examples and self._best.kappa < 1 and (examples := list(self._examples(self._best))):
            best = self._best
            given = [example.model_dump() for example in best.settings.examples]
            await self._try(_with(best.what, "examples"), revised(best.settings, examples=[*given, *examples]))

    async def _round(self, number: int) -> None:
        reviser, parent = self._plan.reviser, self._best
        assert reviser
        await self._pool.open(self._plan.context)
        rng = random.Random(f"{self._job.run.seed} {number}")
        wrong = self._mistakes(parent)
        right = sorted(set(self._learn) - set(wrong))

        def some(keys: list[str], count: int) -> list[Lesson]:
            drawn = rng.sample(keys, min(count, len(keys)))
            return [self._labels.lesson(key, parent.judgments[key], parent.settings.sees) for key in drawn]

        self._pool.progress.say(f"Round {number}: revising the rubric from {len(wrong):,} disagreements.")
        attempts = range((number - 1) * self._plan.proposals, number * self._plan.proposals)
        replies = await asyncio.gather(
            *(
                revise(reviser, parent.settings, some(wrong, _MISTAKES_SHOWN), some(right, _AGREEMENTS_SHOWN), attempt)
                for attempt in attempts
            )
        )
        for attempt, reply in zip(attempts, replies, strict=True):
            if isinstance(reply, Failure):
                if reply.fatal:
                    raise Outage(reply.error)
                self._failures.append(reply.error)
                continue
            try:
                settings = revised(parent.settings, rubric=reply)
            except ValidationError as error:
                self._failures.append(error.errors()[0]["msg"])
            else:
                self._revisions += 1
                await self._try(f"revision {attempt + 1}", settings)

    async def _try(self, what: str, settings: RubricSettings) -> None:
        if not any(_asks_the_same(settings, each.settings) for each in self._candidates):
            self._add(what, settings, await self._judge(settings, [*self._learn, *self._choose]))

    def _add(self, what: str, settings: RubricSettings, judgments: dict[str, Judgment]) -> None:
        """Adds a candidate with its own threshold, and another if a different one suits the part to learn from."""
        threshold = self._build(settings).piece.threshold
        self._note(Candidate(what, settings, threshold, judgments, self._kappa(judgments, threshold)))
        scored = [key for key in self._learn if judgments[key].score is not None]
        scores = np.array([judgments[key].score for key in scored], float)
        fitted = best_threshold(scores, np.array(list(map(self._labels.is_good, scored)), bool), threshold)
        if fitted != threshold:
            settings = revised(settings, threshold=repr(fitted))
            fitted = self._build(settings).piece.threshold
            what = _with(what, f"threshold {fitted:g}")
            self._note(Candidate(what, settings, fitted, judgments, self._kappa(judgments, fitted)))

    def _note(self, candidate: Candidate) -> None:
        self._candidates.append(candidate)
        self._pool.progress.say(
            f"  {candidate.what}: kappa {candidate.kappa:.2f} on the part to choose on (labels that the reviser has "
            "not seen)"
        )

    async def _test(self, best: Candidate) -> Finalist:
        keys = self._labels.keys(Part.TEST)
        self._pool.progress.say(
            f"Testing the best ({best.what}) on {len(keys):,} labels that it has not met, which were held out for "
            "this test."
        )
        scores = {key: judgment.score for key, judgment in (await self._judge(best.settings, keys)).items()}
        info = describe_judge(best.settings, self._build(best.settings))
        # The test part has met this judge, and each earlier finalist that was tested on most of the same labels.
        met = {(info.fingerprint, info.threshold)}
        for run in self._store.runs():
            earlier = run.alignment and run.alignment.finalist
            if earlier and 2 * len(earlier.scores.keys() & scores.keys()) > len(scores):
                met.add((earlier.info.fingerprint, earlier.info.threshold))
        return Finalist(best.what, best.settings.model_dump(mode="json"), info, scores, len(met))

    async def _judge(self, settings: RubricSettings, keys: Sequence[str]) -> dict[str, Judgment]:
        judge, progress = self._build(settings), self._pool.progress
        await self._pool.open(judge)
        judgments: dict[str, Judgment] = {}
        waiting = iter(keys)

        async def work() -> None:
            for key in waiting:
                item = self._labels.items[key]
                judgments[key] = await judge_output(self._plan.name, judge.piece, item.case, item.output)
                progress.advance([judgments[key]])

        progress.total += len(keys)
        await run_together((work() for _ in range(self._job.run.concurrency)), self._store, progress)
        if skipped := next((each for each in judgments.values() if each.status is Status.SKIPPED), None):
            raise Outage(str(skipped.error))
        return judgments

    def _build(self, settings: RubricSettings) -> JudgeContext:
        return self._pool.judge(settings, f"judge.{self._plan.name}", self._job)

    def _passes(self, key: str, judgments: dict[str, Judgment], threshold: float) -> bool:
        return self._labels.score_or_mistake(key, judgments[key].score) >= threshold

    def _kappa(self, judgments: dict[str, Judgment], threshold: float) -> float:
        verdicts = np.array([self._passes(key, judgments, threshold) for key in self._choose], float)
        truths = np.array(list(map(self._labels.is_good, self._choose)), float)
        return float(np.nan_to_num(agreement.kappa(np.ones((1, len(truths))), verdicts, truths)[0]))

    def _is_wrong(self, candidate: Candidate, key: str) -> bool:
        return self._passes(key, candidate.judgments, candidate.threshold) != self._labels.is_good(key)

    def _mistakes(self, candidate: Candidate) -> list[str]:
        return [key for key in self._learn if self._is_wrong(candidate, key)]

    def _examples(self, candidate: Candidate) -> Iterator[dict[str, Any]]:
        """Some of its mistakes, with the scores that people gave."""
        lessons = {
            key: self._labels.lesson(key, candidate.judgments[key], candidate.settings.sees)
            for key in self._mistakes(candidate)
        }
        short = [key for key, lesson in lessons.items() if len(as_text(lesson.fields)) <= _LONGEST_EXAMPLE]
        for key in short[:_EXAMPLES]:
            verdict = "People pass this." if self._labels.is_good(key) else "People fail this."
            yield lessons[key].fields | {"reasoning": lessons[key].note or verdict, "score": self._point_of(key)}

    def _point_of(self, key: str) -> str:
        """People's label as a point of the judge's scale, or the end that agrees with it."""
        info, opinions = self._run.judges[self._plan.name], self._labels.opinions[key]
        is_on_scale = all(label.bounds == info.bounds for label in opinions.by.values())
        value = info.low + info.span * (opinions.share if is_on_scale else opinions.passing)
        return min(info.levels, key=lambda level: abs(info.levels[level] - value), default=f"{value:g}")

    def _doubted(self) -> list[str]:
        """A candidate that is shown a label as an example agrees with it, which says nothing of the label."""
        examples = self._plan.judge.examples
        voices = [each for each in self._candidates if each.settings.examples == examples]
        doubted = []
        for key in [*self._learn, *self._choose]:
            scoring = [each for each in voices if each.judgments[key].score is not None]
            if len(scoring) > 1 and all(self._is_wrong(each, key) for each in scoring):
                doubted.append(key)
        return doubted


def _with(what: str, addition: str) -> str:
    return addition if what == _UNCHANGED else f"{what}, {addition}"


def _asks_the_same(one: RubricSettings, other: RubricSettings) -> bool:
    return (one.rubric.split(), one.examples, one.short) == (other.rubric.split(), other.examples, other.short)
