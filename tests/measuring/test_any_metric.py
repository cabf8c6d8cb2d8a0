"""Gates, comparisons and reports work on a metric that they have never heard of."""

import math
import re
from pathlib import Path

import pytest

import evalfw
from evalfw.features.gate.baseline import write_baseline
from evalfw.results.lookup import find_run
from evalfw.results.metrics import ERROR, RUN, Better, Measurer, Metric
from evalfw.workflows.catalogue import METRICS
from tests.helpers import dataset, write

ARCHITECTURE = Path(__file__).parents[2] / "docs" / "architecture.md"
APP = """
def answer(question, size):
    if not int(size):
        raise ValueError("no answer")
    return "a" * int(size)
"""
USUAL = [100 + number for number in range(40)]


class Length(Measurer):
    def __init__(self, request):
        length = Metric(
            RUN, "length", (0, math.inf), Better.LOWER, form=".1f", title="Length", is_held_to_baseline=True
        )
        self.metrics = [length]

    def measure(self, record):
        return [len(record.output.value) if record.output else ERROR]


@pytest.fixture
def add_metric():
    usual = list(METRICS.measurers)
    yield METRICS.measurers.append
    METRICS.measurers[:] = usual


def run(sizes, *words):
    """The app gives texts of these sizes, and crashes on a size of 0."""
    write("app.py", APP)
    rows = [{"id": str(number), "input": f"question {number}", "size": size} for number, size in enumerate(sizes)]
    return evalfw.run(
        dataset(rows), "target=python", "target.app=app:answer", "judge=regex", "judge.regex.pattern=a", *words
    )


def save_baseline(result, name):
    """In this process, as the command line's would not have the metric."""
    with find_run(result.id, None) as (store, stored):
        write_baseline(stored, store, METRICS, Path(name))


def test_the_example_in_the_docs_works(add_metric):
    example = {}
    exec(re.search(r"```py\n(.*?)```", ARCHITECTURE.read_text(), re.DOTALL)[1], example)
    add_metric(example["EmptyOutputs"])
    result = run([3, 3, 3, -1], "gate.empty_rate=0.2")
    assert (result.summary["metrics"]["empty_rate"]["value"], result.exit_code) == (0.25, 1)
    assert "Empty outputs | 25.0%" in (result.out / "summary.md").read_text()


@pytest.mark.parametrize(("sizes", "code"), [([10, 20, 30], 0), ([10, 20, 31], 1), ([10, 30, 0], 1)])
def test_the_limit_is_a_maximum_where_lower_is_better_and_a_crash_is_the_worst(add_metric, sizes, code):
    add_metric(Length)
    result = run(sizes, "gate.length=20")
    assert (result.exit_code, result.summary["checks"][0]["maximum"]) == (code, 20)


def test_a_comparison_knows_which_way_is_better(add_metric):
    add_metric(Length)
    a, b = run(USUAL), run([size - 50 for size in USUAL])
    save_baseline(a, "a.json")
    save_baseline(b, "b.json")
    for sides in ((a.id, b.id), ("a.json", "b.json")):
        [found] = [each for each in evalfw.compare(*sides).summary["measures"] if each["measure"] == "length"]
        assert (found["conclusion"], found["a"], found["b"]) == ("better", 119.5, 69.5)


@pytest.mark.parametrize(
    ("sizes", "code"),
    [
        ([size + 2 for size in USUAL], 0),
        ([0, *USUAL[1:]], 0),
        ([size * 2 for size in USUAL], 1),
        ([100_000, *(size * 2 for size in USUAL[1:])], 1),
    ],
)
def test_a_tolerance_is_a_share_of_the_baseline_where_the_scale_has_no_top(add_metric, sizes, code):
    add_metric(Length)
    assert run(sizes, f"gate.baseline={run(USUAL).id}", "gate.tolerance=0.05").exit_code == code


def test_a_baseline_from_before_a_held_metric_is_refused(add_metric):
    save_baseline(run(USUAL), "old.json")
    add_metric(Length)
    with pytest.raises(evalfw.ConfigError, match="The baseline has no length"):
        run(USUAL, "gate.baseline=old.json")
