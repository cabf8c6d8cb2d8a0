"""Refuses a job whose pieces do not fit together."""

from collections.abc import Iterable

from evalfw.config.job import Job, Plan
from evalfw.core.errors import ConfigError
from evalfw.core.fields import field_value
from evalfw.core.records import NO_USAGE, Output
from evalfw.core.text import is_blank
from evalfw.pieces.datasets.cases import MAY_BE_BLANK
from evalfw.running.workshop import Built
from evalfw.store import Record, Run


def check_judges(plan: Plan, judges: dict[str, Built], is_live: bool, lacks_text: bool = False) -> None:
    job = plan.job
    may_default = plan.names_model or not job.gate.is_set or getattr(job.dataset, "path", "").startswith("demo:")
    for name, judge in judges.items():
        if judge.uses_runs_model and not may_default:
            raise ConfigError("A gate must name its judges' model, as in model=openai:gpt-6-luna or model=local.")
        if is_live and any(leaf.type == "recorded" for leaf in job.judge[name].leaves()):
            raise ConfigError(f"The scores of {name} were given for the dataset's own outputs. Use target=recorded.")
        if lacks_text and judge.schedulers:
            raise ConfigError(f"The judge {name} needs the hits' text: add target.documents=FILE.")


def check_prices(job: Job, judges: dict[str, Built]) -> None:
    for scheduler in (each for judge in judges.values() for each in judge.schedulers):
        if job.run.budget_usd is not None and scheduler.endpoint.prices.cost_usd(NO_USAGE) is None:
            raise ConfigError(
                f"run.budget_usd cannot be kept, as the price of {scheduler.settings.label} is unknown. "
                "Cap the calls with run.max_calls, or give model.price.input and .output, per million tokens."
            )


def check_stored(records: Iterable[Record], run: Run, needs: dict[str, str]) -> None:
    """For judging a stored run's outputs again."""
    for record in records:
        if record.trial is None:
            fix = "It stopped early." if run.settled else f"Finish it first: evalfw resume {run.id}"
            raise ConfigError(f"{run.id} lacks some outputs. {fix}")
        for field in needs.keys() - MAY_BE_BLANK:
            if is_blank(field_value(field, record.case, Output())):
                raise ConfigError(f"The case {record.case.id} has no {field}, which {needs[field]} needs.")
