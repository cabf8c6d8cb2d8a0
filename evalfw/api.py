"""Runs and guards from Python, with the same words as on the command line."""

from pathlib import Path

from evalfw.commands.compare import compare_runs
from evalfw.commands.judge_tests import calibration_spec, probe_spec
from evalfw.commands.judging import build_guard, standalone_judge
from evalfw.commands.result import Result
from evalfw.commands.settings import composer
from evalfw.core.background import wait_for
from evalfw.engine.judge_set import StandaloneJudge
from evalfw.engine.progress import Progress
from evalfw.guards.guard import Guard
from evalfw.workflows.evaluate import evaluate


async def arun(*overrides: str) -> Result:
    """Run one job, or with `-m` a sweep. Bad config or input raises `ConfigError`; the rest is in `exit_code`."""
    return Result.of(await evaluate(composer().sweep(overrides), Progress()))


def run(*overrides: str) -> Result:
    """`arun` for sync code. It also works where a loop is already running, as in a notebook."""
    return wait_for(arun(*overrides))


def calibrate(*overrides: str) -> Result:
    """Measure judges against people's labels. The first word may name a run that was labelled with `evalfw label`."""
    return Result.of(wait_for(evaluate(calibration_spec(overrides), Progress())))


def probe(*overrides: str) -> Result:
    """Measure judges' biases. The first word may name a run whose stored outputs to use."""
    return Result.of(wait_for(evaluate(probe_spec(overrides), Progress())))


def compare(a: str, b: str, *overrides: str) -> Result:
    """Each of `a` and `b` is a run's id, its out folder, `latest` or a baseline file."""
    return Result.of(wait_for(compare_runs(a, b, overrides, Progress())))


def load_judge(*overrides: str) -> StandaloneJudge:
    """One judge and its model, to score outputs one at a time."""
    return standalone_judge(overrides)


def guard(*overrides: str, conf: str | Path | None = None) -> Guard:
    """Judges that decide what a live app lets through. `conf` names the config folder, in place of `./conf`."""
    return build_guard(overrides, conf)
