"""Refuses, when a guard is built, the config that would otherwise go wrong in front of a customer."""

from collections.abc import Iterable, Iterator

from evalfw.config.guard import Side
from evalfw.config.job import Job, Plan
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Judge
from evalfw.pieces.judges.rules import Rule
from evalfw.running.standalone import Bench
from evalfw.running.workshop import Built


def vet(plan: Plan, bench: Bench) -> None:
    job = plan.job
    if not job.judge:
        raise ConfigError("A guard with no judge would allow everything. Name one, as in judge=relevance.")
    if not plan.names_model and any(built.uses_runs_model for built in bench.judges.values()):
        raise ConfigError(
            "A guard must name its judges' model, as in model=openai:gpt-6-luna. "
            "For the demo's small one, say model=local."
        )
    for cap in ("budget_usd", "max_calls"):
        if getattr(job.run, cap) is not None:
            raise ConfigError(
                f"run.{cap} would stop a guard for good once it was used up. "
                f"Set run.{cap}=null, and cap the rate with model.limits."
            )
    for name, built in bench.judges.items():
        if "output_b" in built.piece.needs:
            raise ConfigError(f"judge.{name} compares two outputs, and a guard has one. Choose another judge.")
        if job.guard.checks == "input" and (problem := unfit_for_inputs(built.piece)):
            raise ConfigError(f"guard.checks=input cannot use judge.{name}: {problem}.")
    if job.guard.on_fail == "regenerate" and side_checked(job, bench) == "input":
        raise ConfigError("This guard checks inputs, which cannot be regenerated. Choose another guard.on_fail.")
    if job.guard.on_fail == "redact" and not private_rules(job, bench):
        raise ConfigError(
            "guard.on_fail=redact needs a rule that forbids some text: a regex judge, or a contains judge "
            "with its own `text`, with negate=true."
        )


def unfit_for_inputs(judge: Judge) -> str | None:
    if judge.needs >= {"input", "output"}:
        return "it weighs an output against its input, and there is no output. A judge of inputs has sees: [input]"
    return None


def side_checked(job: Job, bench: Bench) -> Side:
    needs = {field for built in bench.judges.values() for field in built.piece.needs}
    return job.guard.checks or ("input" if "input" in needs and not needs & {"output", "tool_calls"} else "output")


def private_rules(job: Job, bench: Bench) -> dict[str, Rule]:
    """By name; a panel's member is `PANEL.members.NAME`."""
    rules = {
        built.key.removeprefix("judge."): built.piece
        for built in _with_parts(bench.judges.values())
        if isinstance(built.piece, Rule) and built.piece.forbids_text
    }
    names = rules if job.guard.private is None else job.guard.private
    for name in set(names) - rules.keys():
        raise ConfigError(f"guard.private: {name!r} is not a rule that forbids some text. {suggest(name, rules)}")
    return {name: rules[name] for name in names}


def _with_parts(pieces: Iterable[Built]) -> Iterator[Built]:
    for built in pieces:
        yield built
        yield from _with_parts(built.uses)
