"""A Weave scorer as a judge, and a judge as a Weave scorer."""

from typing import Any

import weave
from pydantic import BaseModel
from weave.flow.scorer import get_scorer_attributes, prepare_scorer_op_args
from weave.trace.op import is_op

import evalfw
from evalfw.plugin import (
    Case,
    CodeJudgeSettings,
    ConfigError,
    Failure,
    Output,
    Resources,
    Verdict,
    call,
    call_user_code,
    describe,
    fields_of,
    import_object,
    source_of,
    verdict_from,
)

_REASONS = ("reasoning", "reason", "explanation", "comment")


class ScorerJudge:
    class Settings(CodeJudgeSettings):
        key: str | None = None
        """Which of the scorer's results counts, where it gives several."""

    needs = frozenset({"output"})
    may_read = frozenset({"context"})

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self.bounds, self.threshold = settings.bounds, settings.threshold
        self._settings = settings
        found = import_object(settings.function)
        self.version = source_of(found)
        try:
            found = found() if isinstance(found, type) else found
            self._scorer = found if isinstance(found, weave.Scorer) or is_op(found) else weave.op(found)
            get_scorer_attributes(self._scorer)
        except Exception as error:
            raise ConfigError(f"{resources.key}.function is not a Weave scorer: {describe(error)}") from None

    async def judge(self, case: Case, output: Output) -> Verdict | Failure:
        example = dict.fromkeys(("input", "question", "query"), case.input)
        if case.reference is not None:
            example |= dict.fromkeys(("reference", "expected", "target", "answer"), case.reference)
        if (context := output.context_for(case)) is not None:
            example["context"] = context
        op, arguments = prepare_scorer_op_args(self._scorer, example | case.extra, output.value)
        own = [self._scorer] if isinstance(self._scorer, weave.Scorer) else []
        untraced = op.resolve_fn
        result = await call_user_code(lambda: call(untraced, *own, **arguments), self._settings.timeout_s)
        result = result.model_dump() if isinstance(result, BaseModel) else result
        if not isinstance(result, dict):
            return verdict_from(result, None, self.bounds)
        numbers = [key for key, value in result.items() if isinstance(value, int | float)]
        key = self._settings.key or next((key for key in ("score", "passed") if key in numbers), None)
        if key is None and len(numbers) != 1:
            return Failure(f"the scorer gave {', '.join(result)}; choose one with `key`")
        reasoning = next((result[name] for name in _REASONS if name in result), None)
        return verdict_from(result.get(key or numbers[0]), reasoning, self.bounds)


def scorer(*overrides: str) -> Any:
    """A YAML judge for `weave.Evaluation(scorers=[...])`, chosen by the words of the command line."""
    judge = evalfw.load_judge(*overrides)

    async def score(output: Any, **row: Any) -> dict[str, Any]:
        judgment = await judge.ascore(**fields_of(row, output))
        if not judgment.status.is_final:
            return {"error": judgment.error}
        return {"score": judgment.score, "passed": judgment.passed, "reasoning": judgment.reasoning}

    return weave.op(score, name=judge.name)
