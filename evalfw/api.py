"""Runs and guards from Python, with the same words as on the command line."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from evalfw.commands.compare import compare_runs
from evalfw.commands.drift import drift as find_drift
from evalfw.commands.judge_tests import alignment_spec, calibration_spec, probe_spec
from evalfw.commands.judging import build_guard, standalone_judge
from evalfw.commands.keywords import Judges, Keywords, read_keywords
from evalfw.commands.out_folder import replacing_results
from evalfw.commands.result import Result
from evalfw.commands.settings import composer
from evalfw.commands.stored import rerun_run, resume_run
from evalfw.commands.words import split_folder
from evalfw.core.background import wait_for
from evalfw.core.live import lending
from evalfw.engine.judge_set import StandaloneJudge
from evalfw.engine.progress import Progress
from evalfw.guards.guard import Guard
from evalfw.workflows.evaluate import evaluate
from evalfw.workflows.recap import Recap


def run(*overrides: str, dataset: object = None, target: object = None, judge: Judges | None = None) -> Result:
    """Run one job, or with `-m` a sweep. Bad config or input raises `ConfigError`; the rest is in the result.

    `dataset` is an iterable of dicts, a pandas, Polars or Arrow table, or a path. `target` is a function of the input,
    or a LangChain Runnable. `judge` is a name, a function, a dict with a judge file's fields, or a list of these.
    It also works where an event loop is already running, as in a notebook.
    """
    with replacing_results(overrides):
        return wait_for(_run(overrides, read_keywords(overrides, dataset, target, judge)))


async def arun(*overrides: str, dataset: object = None, target: object = None, judge: Judges | None = None) -> Result:
    """`run` on the caller's event loop, where an async target then runs too."""
    with replacing_results(overrides):
        return await _run(overrides, read_keywords(overrides, dataset, target, judge))


def calibrate(*overrides: str, dataset: object = None, target: object = None, judge: Judges | None = None) -> Result:
    """Measure judges against people's labels. The first word may name a run that was labelled with `evalfw label`.

    The keywords are those of `run`. The target is never called, as each label is about an output that was given before.
    """
    with replacing_results(overrides):
        keywords = read_keywords(overrides, dataset, target, judge)
        words = [*keywords.words, *overrides]
        return wait_for(_result(keywords, lambda: evaluate(calibration_spec(words, keywords.judges), Progress())))


def align(*overrides: str, dataset: object = None, judge: Judges | None = None) -> Result:
    """Improve a judge from people's labels, and write it to a new file if it does better on those held out."""
    with replacing_results(overrides):
        keywords = read_keywords(overrides, dataset, None, judge)
        words = [*keywords.words, *overrides]
        return wait_for(_result(keywords, lambda: evaluate(alignment_spec(words, keywords.judges), Progress())))


def resume(run: str, *overrides: str, target: object = None, judge: Judges | None = None) -> Result:
    """Finish a stored run, or retry its errors. The keywords give it its live functions again."""
    keywords = read_keywords(overrides, None, target, judge)
    store, words = split_folder("store", overrides)
    return wait_for(_result(keywords, lambda: resume_run(run, store, words, Progress(), keywords)))


def rerun(
    run: str, *overrides: str, dataset: object = None, target: object = None, judge: Judges | None = None
) -> Result:
    """Repeat a stored run past the cache, and show what differs. The keywords give it its live objects again."""
    with replacing_results(overrides):
        keywords = read_keywords(overrides, dataset, target, judge)
        store, words = split_folder("store", overrides)
        words += [word for word in keywords.words if word.startswith("dataset.path=")]
        return wait_for(_result(keywords, lambda: rerun_run(run, store, words, Progress(), keywords)))


def probe(*overrides: str) -> Result:
    """Measure judges' biases. The first word may name a run whose stored outputs to use."""
    with replacing_results(overrides):
        return Result.of(wait_for(evaluate(probe_spec(overrides), Progress())))


def drift(*overrides: str, dataset: object = None, judge: Judges | None = None) -> Result:
    """Look for a fall in quality among cases that have a time. The first word may name a stored run."""
    with replacing_results(overrides):
        keywords = read_keywords(overrides, dataset, None, judge)
        return wait_for(_result(keywords, lambda: find_drift(overrides, Progress(), keywords)))


def compare(a: str, b: str, *overrides: str) -> Result:
    """Each of `a` and `b` is a run's id, its out folder, `latest` or a baseline file."""
    with replacing_results(overrides):
        return Result.of(wait_for(compare_runs(a, b, overrides, Progress())))


def load_judge(*overrides: str) -> StandaloneJudge:
    """One judge and its model, to score outputs one at a time."""
    return standalone_judge(overrides)


def guard(*overrides: str, conf: str | Path | None = None) -> Guard:
    """Judges that decide what a live app lets through. `conf` names the config folder, in place of `./conf`."""
    return build_guard(overrides, conf)


async def _run(overrides: tuple[str, ...], keywords: Keywords) -> Result:
    compose = composer(judges=keywords.judges).sweep
    return await _result(keywords, lambda: evaluate(compose([*keywords.words, *overrides]), Progress()))


async def _result(keywords: Keywords, command: Callable[[], Awaitable[Recap]]) -> Result:
    with lending(keywords.objects):
        return Result.of(await command())
