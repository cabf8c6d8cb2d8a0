"""Turns stored records into what every tracker is given."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import PurePath
from typing import Any, Protocol

from pydantic_core import to_json

from evalfw.core.protocols import Experiment, Row, Score, Table, Trace
from evalfw.core.records import Judgment, Output, Status, Step, Trial
from evalfw.core.text import as_text
from evalfw.results.blocks import setting_words
from evalfw.store import JudgeInfo, Record, Run, Store

_MOST_VALUE_BYTES = 500_000
"""Weave drops a call of over 3.5 MiB, and a call holds a few values."""
_MOST_BYTES_PER_CHARACTER = 6
"""JSON writes a control character as an escape of this length."""


@dataclass(frozen=True)
class _Examples:
    """Not the outputs or the other columns: runs on the same questions should line up."""

    store: Store
    run: Run

    def __iter__(self) -> Iterator[Row]:
        for _, case in self.store.cases(self.run.dataset):
            reference = {} if case.reference is None else {"reference": _fit(case.reference)}
            yield Row(case.id, {"id": case.id, "input": _fit(case.input), **reference})


class FurtherScores(Protocol):
    """What a feature sends to trackers beside the judges' scores."""

    names: list[str]

    def __init__(self, run: Run, store: Store) -> None: ...

    def scores(self, record: Record) -> Iterable[Score]: ...


class Tracer:
    def __init__(self, run: Run, store: Store, further: Sequence[FurtherScores]) -> None:
        self._run = run
        self._examples = _Examples(store, run)
        self._instructions = cache(store.text)
        self._further = further

    def experiment(self, state: dict[str, Any], save_state: Callable[[], None]) -> Experiment:
        run = self._run
        content = hashlib.blake2b(digest_size=16)
        for row in self._examples:
            content.update(to_json(row.values))
        target = run.config["target"]["type"]
        varied = setting_words(run.varied)
        name = PurePath(run.dataset.name.removeprefix("demo:").replace("\\", "/")).stem
        return Experiment(
            id=run.id,
            name=" ".join([run.id, *(varied or [target])]),
            started=run.started,
            metadata={"run": run.id, "config": run.config, **run.provenance},
            target=target,
            judges=[*run.scoring_judges, *(name for further in self._further for name in further.names)],
            repeats=run.repeats,
            dataset=Table(name, ["id", "input", "reference"], self._examples, run.dataset.details),
            dataset_digest=content.hexdigest(),
            size=run.dataset.size,
            state=state,
            save_state=save_state,
        )

    def trace(self, record: Record) -> Trace | None:
        """None until the record is complete."""
        trial, case = record.trial, record.case
        if trial is None or not all(map(record.is_judged_by, self._run.judges)):
            return None
        output = trial.output or Output()
        target = Step(
            self._run.config["target"]["type"],
            "chain" if output.hits is None else "retriever",
            trial.started,
            trial.ended,
            input=case.input,
            output=_shown(output) if trial.output else None,
            error=trial.traceback or trial.error,
            steps=output.steps or [],
        )
        scores = [
            self._score(record.latest(name), info, trial)
            for name, info in self._run.scoring_judges.items()
            if record.top(name).status is not Status.NOT_APPLICABLE
        ]
        scores += (score for further in self._further for score in further.scores(record))
        case = case if output.is_as_recorded_in(case) else replace(case, label=None)
        return Trace(record.position, case, _fit_step(target), scores)

    def _score(self, judgments: list[Judgment], info: JudgeInfo, trial: Trial) -> Score:
        top = judgments[0]
        score, reasoning, step = top.score, top.reasoning, self._step(top)
        if top.status is Status.TARGET_ERROR:
            score, reasoning = info.low, f"The target failed: {top.error}"
            step = Step(top.judge, "chain", trial.ended, trial.ended, output=reasoning)
        elif len(judgments) > 1:
            hits = [
                replace(self._step(each), name=f"hit {rank}: {each.part}") for rank, each in enumerate(judgments, 1)
            ]
            ended = max(hit.ended for hit in hits)
            step = Step(top.judge, "chain", step.started, ended, output=step.output, error=step.error, steps=hits)
        normalised = None if score is None else info.share_of(score)
        return Score(top.judge, score, normalised, top.passed, _fit(reasoning), _fit_step(step))

    def _step(self, judgment: Judgment) -> Step:
        verdict = {"score": judgment.score, "passed": judgment.passed, "reasoning": judgment.reasoning}
        if (call := judgment.call) is None:
            parts = [replace(self._step(part), name=str(part.part)) for part in judgment.parts]
            span = judgment.started, judgment.ended
            return Step(judgment.judge, "chain", *span, output=verdict, error=judgment.error, steps=parts)
        instructions = self._instructions(call.instructions)
        messages = [{"role": "system", "content": instructions}] if instructions else []
        return Step(
            judgment.judge,
            "llm",
            judgment.started,
            judgment.ended,
            input={"messages": [*messages, {"role": "user", "content": call.prompt}]},
            output=verdict | ({"raw": call.reply} if judgment.error else {"cached": not call.attempts}),
            error=judgment.error,
            model=call.model,
            usage=call.usage if call.attempts else None,
        )


def _shown(output: Output) -> Any:
    """The answer alone where that is all there is."""
    if output.hits is not None:
        return {"hits": [{"id": hit.id, "score": hit.score, "fields": hit.fields} for hit in output.hits]}
    more = {name: value for name, value in (("context", output.context), ("tool_calls", output.tool_calls)) if value}
    return {"answer": output.value, **more} if more else output.value


def _fit_step(step: Step) -> Step:
    if len(to_json(step)) <= _MOST_VALUE_BYTES:
        return step
    fitted = [_fit_step(inner) for inner in step.steps]
    return replace(step, input=_fit(step.input), output=_fit(step.output), error=_fit(step.error), steps=fitted)


def _fit(value: Any) -> Any:
    if len(to_json(value)) <= _MOST_VALUE_BYTES:
        return value
    return as_text(value)[: _MOST_VALUE_BYTES // _MOST_BYTES_PER_CHARACTER] + " [cut here; the store has all of it]"
