"""Runs from Python, with the same words as on the command line."""

from evalfw.config.compose import Composer
from evalfw.reporting.result import Result
from evalfw.running.background import wait_for
from evalfw.running.execute import execute
from evalfw.running.progress import Progress
from evalfw.running.standalone import StandaloneJudge

_SWEEP_FLAGS = ("-m", "--multirun")


async def arun(*overrides: str) -> Result:
    """Run one job, or with `-m` a sweep. Bad config or input raises `ConfigError`; the rest is in `exit_code`."""
    sweeping = any(word in _SWEEP_FLAGS for word in overrides)
    plans = Composer().plans([word for word in overrides if word not in _SWEEP_FLAGS], sweeping)
    return await execute(plans, Progress(), sweeping=sweeping)


def run(*overrides: str) -> Result:
    """`arun` for sync code. It also works where a loop is already running, as in a notebook."""
    return wait_for(arun(*overrides))


def load_judge(*overrides: str) -> StandaloneJudge:
    """One judge and its model, to score outputs one at a time."""
    [plan] = Composer().plans(["target=recorded", "dataset.path=unread", *overrides], sweeping=False)
    return StandaloneJudge(plan.job)
