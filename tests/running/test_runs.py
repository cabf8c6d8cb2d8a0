import asyncio
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, column, dataset, judge, only, refusal, write
from tests.servers.model import Refuse, Say, verdict

TARGET = """
import asyncio
from evalfw.plugin import Hit, Output, TargetSettings

class App:
    class Settings(TargetSettings):
        crash_from: int = 99

    gives = {"output"}
    calls = 0

    def __init__(self, settings, resources):
        self.crash_from = settings.crash_from

    async def run(self, case):
        App.calls += 1
        if case.input == "hang":
            await asyncio.sleep(60)
        if case.input == "hits":
            return Output(hits=[Hit(name, {"name": name}) for name in ("bad", "good", "broken")])
        if int(case.id[4:]) >= self.crash_from:
            raise KeyError("boom")
        return Output(f"answer {App.calls}")
"""


@pytest.fixture
def app():
    write("app.py", TARGET)
    write("conf/target/app.yaml", "type: app:App")
    return "target=app"


def test_results_are_in_dataset_order_whatever_order_replies_come_in(model):
    model.script = lambda asked: Say(verdict(1), delay_s=0.1 if "answer 1." in asked.prompt else 0)
    result = judge(4, "judge=relevance,conciseness")
    assert [(line["id"], line["judge"]) for line in result.results()] == [
        (f"row-{n}", name) for n in range(4) for name in ("relevance", "conciseness")
    ]
    assert json.loads((result.out / "summary.json").read_bytes()) == result.summary


def test_a_crash_fails_its_case_and_counts_as_the_minimum(model, app):
    model.always(verdict(5))
    result = judge(10, app, "target.crash_from=5", "judge=relevance_1to5")
    summary = result.summary["judges"]["relevance_1to5"]
    assert (summary["scored"], summary["target_errors"], summary["errors"], result.exit_code) == (5, 5, 0, 0)
    assert (summary["pass_rate"]["value"], summary["mean"]["value"]) == (0.5, 3)
    *_, last = result.results()
    assert (last["status"], last["score"], last["passed"]) == ("target_error", None, False)
    assert 'raise KeyError("boom")' in last["traceback"]


def test_a_target_that_crashes_on_every_case_is_an_outage(model, app):
    result = judge(3, app, "target.crash_from=0")
    assert (result.exit_code, result.summary["problems"]) == (3, ["The target failed on every case: KeyError: 'boom'"])


def test_a_target_has_a_timeout(model, app):
    result = judge([{"id": "row-0", "input": "hang"}, {"id": "row-1", "input": "q"}], app, "target.timeout_s=0.1")
    assert column(result, "error") == ["no output within 0.1 s (target.timeout_s)", None]


@pytest.mark.parametrize("output", ["", " \n", None, []])
def test_an_empty_output_fails_with_no_call(model, output):
    line = only(judge([{"input": "q", "output": output}], "judge=relevance_1to5"))
    assert (line["score"], line["passed"], model.requests) == (1, False, [])


def test_each_hit_is_judged_alone_and_the_top_one_decides(model, app):
    model.script = lambda asked: "?" if "broken" in asked.prompt else verdict(int("good" in asked.prompt))
    result = judge([{"input": "hits"}], app, "model.retries=0")
    line = only(result)
    assert (line["output"], line["passed"]) == ({"name": "bad"}, False)
    assert [(part["rank"], part["part"], part["score"]) for part in line["parts"]] == [
        (1, "bad", 0),
        (2, "good", 1),
        (3, "broken", None),
    ]
    assert (result.summary["judges"]["relevance"]["lower_hit_errors"], result.exit_code) == (1, 3)


@pytest.mark.parametrize(("allowed", "exit_code"), [(1, 3), (2, 0), (0.19, 3), (0.2, 0)])
def test_max_errors_is_a_count_or_a_share(model, allowed, exit_code):
    model.script = lambda asked: "?" if "answer 1." in asked.prompt or "answer 2." in asked.prompt else verdict(1)
    assert judge(10, f"gate.max_errors={allowed}").exit_code == exit_code


def test_a_run_with_nothing_scored_is_incomplete_whatever_is_allowed(model):
    model.always("?")
    result = judge(2, "gate.max_errors=5")
    assert result.exit_code == 3 and "mean" not in result.summary["judges"]["relevance"]


def test_groups_and_repeats_do_not_narrow_the_interval(model):
    model.script = lambda asked: verdict(int("good" in asked.prompt))
    rows = [{"input": f"q{n}", "output": "good" if n % 2 else "bad", "group": f"g{n}"} for n in range(10)]
    rate = judge(rows).summary["judges"]["relevance"]["pass_rate"]
    assert judge(rows * 5).summary["judges"]["relevance"]["pass_rate"] == pytest.approx(rate)
    ungrouped = [{"input": row["input"], "output": row["output"]} for row in rows]
    assert judge(ungrouped, "run.repeats=3").summary["judges"]["relevance"]["pass_rate"] == pytest.approx(rate)
    distinct = [row | {"input": f"q{n}"} for n, row in enumerate(ungrouped * 5)]
    assert judge(distinct).summary["judges"]["relevance"]["pass_rate"]["low"] > rate["low"] + 0.1


def test_outputs_are_shared_within_a_sweep_and_never_between_runs(model, app):
    sweep = judge(2, "-m", app, "model=openai:a,openai:b")
    assert [column(job, "output") for job in sweep.jobs] == [["answer 1", "answer 2"]] * 2
    assert column(judge(2, app), "output") == ["answer 3", "answer 4"]


def test_failed_jobs_do_not_stop_a_sweep(model):
    model.script = lambda asked: Refuse(404) if asked.body["model"] == "org/gone" else verdict(1)
    sweep = judge(3, "-m", "model=deepseek:keyless,openai:org/gone,openai:org/fine", "out=sweep")
    assert [(job.summary["status"], job.exit_code) for job in sweep.jobs] == [
        ("refused", 2),
        ("stopped", 3),
        ("finished", 0),
    ]
    assert sweep.exit_code == 2 and Path("sweep/2/results.jsonl").is_file()


def test_only_our_own_files_are_overwritten(model):
    judge(1, "out=report")
    assert judge(2, "out=report").summary["cases"] == 2
    write("report/config.yaml", "mine: true")
    assert "left alone" in refusal(dataset(3), "judge=relevance", OPENAI, "out=report")
    assert (Path("report/config.yaml").read_text(), len(model.requests)) == ("mine: true", 2)


def test_the_store_ignores_itself_in_git_but_hides_nothing_else(model):
    judge()
    assert Path(".evalfw/.gitignore").read_text() == "*\n"
    judge(1, "store=.")
    assert not Path(".gitignore").exists()


def test_a_store_from_a_newer_version_is_refused(model):
    judge()
    with closing(sqlite3.connect(".evalfw/store.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "newer evalfw" in refusal(dataset(), "judge=[]")


@pytest.mark.parametrize("library", ["asyncio", "uvloop"])
def test_it_can_be_called_where_a_loop_is_running(model, library):
    async def handler():
        return judge(2), await evalfw.arun(dataset(2), "judge=relevance", OPENAI)

    runner = asyncio if library == "asyncio" else pytest.importorskip("uvloop")
    assert [column(result, "score") for result in runner.run(handler())] == [[1, 1], [1, 1]]
