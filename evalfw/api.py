"""Runs and guards from Python, with the same words as on the command line."""

from pathlib import Path

from evalfw.config.compose import Composer
from evalfw.core.background import wait_for
from evalfw.guards.guard import Guard
from evalfw.reporting.result import Result
from evalfw.running.compare import compare_runs
from evalfw.running.execute import execute
from evalfw.running.modes import calibration_order, probe_order
from evalfw.running.progress import Progress
from evalfw.running.standalone import StandaloneJudge, judging_plan


async def arun(*overrides: str) -> Result:
    """Run one job, or with `-m` a sweep. Bad config or input raises `ConfigError`; the rest is in `exit_code`."""
    return await execute(Composer().order(overrides), Progress())


def run(*overrides: str) -> Result:
    """`arun` for sync code. It also works where a loop is already running, as in a notebook."""
    return wait_for(arun(*overrides))


def calibrate(*overrides: str) -> Result:
    """Measure judges against people's labels. The first word may name a run that was labelled with `evalfw label`."""
    return wait_for(execute(calibration_order(overrides), Progress()))


def probe(*overrides: str) -> Result:
    """Measure judges' biases. The first word may name a run whose stored outputs to use."""
    return wait_for(execute(probe_order(overrides), Progress()))


def compare(a: str, b: str, *overrides: str) -> Result:
    """Each of `a` and `b` is a run's id, its out folder, `latest` or a baseline file."""
    return wait_for(compare_runs(a, b, overrides, Progress()))


def load_judge(*overrides: str) -> StandaloneJudge:
    """One judge and its model, to score outputs one at a time."""
    return StandaloneJudge(judging_plan(Composer(), overrides).job)


def guard(*overrides: str, conf: str | Path | None = None) -> Guard:
    """Judges that decide what a live app lets through. `conf` names the config folder, in place of `./conf`."""
    return Guard(overrides, conf)
