"""A LangSmith evaluator as a judge, and a judge as a LangSmith evaluator."""

import inspect
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from langsmith import tracing_context
from langsmith.evaluation import EvaluationResult, run_evaluator
from langsmith.schemas import Example, Run

import evalfw
from evalfw.plugin import (
    Case,
    CodeJudgeSettings,
    ConfigError,
    Failure,
    Names,
    Output,
    Resources,
    Verdict,
    call,
    call_user_code,
    example_row,
    fields_of,
    import_object,
    source_of,
    verdict_from,
)


class EvaluatorJudge:
    class Settings(CodeJudgeSettings):
        key: str | None = None
        """Which result counts, where the evaluator gives several."""
        input_keys: Names = ("input", "question", "query")
        output_keys: Names = ("output", "answer")
        """Where the evaluator looks for the output, and among the reference outputs for the reference."""

    needs = frozenset({"output"})
    may_read = frozenset({"context"})

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self.bounds, self.threshold = settings.bounds, settings.threshold
        self._settings = settings
        function = import_object(settings.function)
        self.version = source_of(getattr(function, "func", function))
        try:
            wrapped = function if hasattr(function, "evaluate_run") else run_evaluator(function)
        except (ValueError, TypeError) as error:
            raise ConfigError(f"{resources.key}.function: {error}") from None
        self._evaluate = wrapped.aevaluate_run if inspect.iscoroutinefunction(function) else wrapped.evaluate_run

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        settings = self._settings
        run_id = uuid.uuid4()
        context = output.context_for(case)
        inputs = case.extra | _under(settings.input_keys, case.input)
        outputs = _under(settings.output_keys, output.value) | ({} if context is None else {"context": context})
        example = Example(
            id=uuid.uuid4(),
            dataset_id=uuid.UUID(int=0),
            inputs=inputs,
            outputs=_under(settings.output_keys, case.reference),
        )
        run = Run(
            id=run_id,
            trace_id=run_id,
            name="target",
            run_type="chain",
            start_time=datetime.now(UTC),
            inputs=inputs,
            outputs=outputs,
        )
        with tracing_context(enabled=False):
            given = await call_user_code(lambda: call(self._evaluate, run, example), settings.timeout_s)
        results: list[EvaluationResult] = [given] if isinstance(given, EvaluationResult) else given["results"]
        chosen = [result for result in results if settings.key in (None, result.key)]
        if len(chosen) != 1:
            return Failure(f"the evaluator gave {', '.join(result.key for result in results)}; choose one with `key`")
        return verdict_from(chosen[0].score, chosen[0].comment, self.bounds)


def _under(keys: tuple[str, ...], value: Any) -> dict[str, Any]:
    """The value under each of the keys. A dict's own members are there too."""
    if value is None:
        return {}
    return dict.fromkeys(keys, value) | (value if isinstance(value, dict) else {})


def evaluator(*overrides: str) -> Callable[[Run, Example], dict[str, Any]]:
    """A YAML judge for `langsmith.evaluate` and `aevaluate`, chosen by the words of the command line."""
    judge = evalfw.load_judge(*overrides)

    def evaluate(run: Run, example: Example) -> dict[str, Any]:
        row = example_row(example.inputs or {}, example.outputs or {}, example.metadata or {})
        judgment = judge.score(**fields_of(row, run.outputs))
        if judgment.status == "not_applicable":
            return {"key": judge.name, "score": None, "comment": judgment.reasoning}
        if judgment.status != "scored":
            return {"key": judge.name, "score": None, "comment": judgment.error, "extra": {"error": True}}
        return {"key": judge.name, "score": judgment.score, "value": judgment.grade, "comment": judgment.reasoning}

    evaluate.__name__ = judge.name
    return evaluate
