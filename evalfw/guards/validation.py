"""Refuses, when a guard is built, the config that would otherwise go wrong in front of a customer."""

from collections.abc import Iterable, Iterator

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Judge
from evalfw.engine.judge_set import JudgeSet
from evalfw.engine.resources import JudgeContext
from evalfw.guards.settings import GuardConfig, GuardSettings
from evalfw.pieces.judges.policy import PolicyJudge
from evalfw.pieces.judges.rules import Rule
from evalfw.store.decisions import Side


def validate_guard(config: GuardConfig, judge_set: JudgeSet, *, names_model: bool) -> None:
    if not config.judge:
        raise ConfigError("A guard with no judge would allow everything. Name one, as in judge=relevance.")
    if not names_model and any(judge.uses_runs_model for judge in judge_set.judges.values()):
        raise ConfigError(
            "A guard must name its judges' model, as in model=openai:gpt-6-luna. "
            "For the demo's small one, say model=local."
        )
    for cap, value in (("budget_usd", config.run.budget_usd), ("max_calls", config.run.max_calls)):
        if value is not None:
            raise ConfigError(
                f"run.{cap} would stop a guard for good once it was used up. "
                f"Set run.{cap}=null, and cap the rate with model.limits."
            )
    for name, judge in judge_set.judges.items():
        if "output_b" in judge.piece.needs:
            raise ConfigError(f"judge.{name} compares two outputs, and a guard has only one. Choose another judge.")
    if side_checked(config, judge_set) == "input":
        validate_for_inputs(config.guard, judge_set)
    if config.guard.on_fail == "redact" and not private_rules(config, judge_set):
        raise ConfigError(
            "guard.on_fail=redact needs a rule that forbids some text: a regex judge, or a contains judge "
            "with its own `text`, with negate=true."
        )


def validate_for_inputs(settings: GuardSettings, judge_set: JudgeSet) -> None:
    for name, judge in judge_set.judges.items():
        if problem := unfit_for_inputs(judge.piece):
            raise ConfigError(f"guard.checks=input cannot use judge.{name}: {problem}.")
    if settings.on_fail == "regenerate":
        raise ConfigError("This guard checks inputs, which cannot be regenerated. Choose another guard.on_fail.")


def unfit_for_inputs(judge: Judge) -> str | None:
    if judge.needs >= {"input", "output"}:
        return "it weighs an output against its input, and there is no output. A judge of inputs has sees: [input]"
    return None


def side_checked(config: GuardConfig, judge_set: JudgeSet) -> Side:
    needs = {field for judge in judge_set.judges.values() for field in judge.piece.needs}
    return config.guard.checks or ("input" if "input" in needs and not needs & {"output", "tool_calls"} else "output")


def optional_fields(judge_set: JudgeSet) -> set[str]:
    """Those that a judge is shown where a check has them."""
    judges = (judge.piece for judge in _with_parts(judge_set.judges.values()))
    return {"context"} if any(isinstance(judge, PolicyJudge) for judge in judges) else set()


def private_rules(config: GuardConfig, judge_set: JudgeSet) -> dict[str, Rule]:
    """By name; a panel's member is `PANEL.members.NAME`."""
    rules = {
        judge.key.removeprefix("judge."): judge.piece
        for judge in _with_parts(judge_set.judges.values())
        if isinstance(judge.piece, Rule) and judge.piece.forbids_text
    }
    names = rules if config.guard.private is None else config.guard.private
    for name in names:
        if name not in rules:
            raise ConfigError(f"guard.private: {name!r} is not a rule that forbids some text. {suggest(name, rules)}")
    return {name: rules[name] for name in names}


def _with_parts(pieces: Iterable[JudgeContext]) -> Iterator[JudgeContext]:
    for judge in pieces:
        yield judge
        yield from _with_parts(judge.members)
