import json
import subprocess
import sys
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, column, dataset, judge, refusal, write
from tests.servers.model import Refuse, Say, verdict

COUNTING_APP = "def answer(text):\n    with open('calls', 'a') as log: log.write('.')\n    return text"
APP = ["target=python", "target.app=app:answer"]


def test_jobs_share_an_endpoints_limit_and_the_cache(model):
    model.always(Say(verdict(1), delay_s=0.03))
    sweep = judge(8, "-m", "judge=relevance,[relevance,conciseness]", "run.concurrency=3")
    assert (model.most_open, len(model.requests)) == (3, 16)
    assert sweep.summary["calls"] == {"made": 16, "cached": 8, "retried": 0}
    assert sweep.summary["cost_usd"] == pytest.approx(16 * 0.00056)


def test_the_target_runs_once_for_each_of_its_configs(model):
    write("app.py", COUNTING_APP)
    assert (
        len(judge(5, "-m", *APP, "target.answer=.,null", "model=openai:a,openai:b", "judge=relevance,conciseness").jobs)
        == 8
    )
    assert Path("calls").read_text() == "." * 10


def test_a_sweep_ends_in_one_table_with_the_judges_agreement(model):
    def script(asked):
        name = asked.body["model"]
        return Refuse(404) if name == "gone" else verdict(int(name != "harsh" or "answer 0." in asked.prompt))

    model.script = script
    done = cli(
        "-m", dataset(4), "judge=relevance", "model=openai:gpt-4.1-mini,openai:kind,openai:harsh,openai:gone", "out=o"
    )
    rows = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert done.returncode == 3 and rows[1].startswith("Job model Judge Scale Scored Errors Skipped Mean")
    assert rows[2].startswith("0 openai:gpt-4.1-mini relevance") and "$0.0022" in rows[2]
    assert "unknown" in rows[3] and rows[5].endswith("stopped") and "Job 3: openai:gone cannot be used" in done.stderr
    jobs = json.loads(Path("o/summary.json").read_bytes())["jobs"]
    assert [job["judges"]["relevance"]["agreement_with_others"]["value"] for job in jobs[:3]] == [0.625, 0.625, 0.25]


def test_an_experiment_holds_a_sweep(model):
    write("conf/experiment/grid.yaml", "sweep:\n  model: [openai:a, openai:b]\n  judge: [relevance, conciseness]")
    assert len(evalfw.run("experiment=grid", dataset()).jobs) == 4
    assert [job.summary["varied"] for job in evalfw.run("experiment=grid", dataset(), OPENAI).jobs] == [
        {"judge": "relevance"},
        {"judge": "conciseness"},
    ]
    assert "cannot be swept" in refusal("-m", "run.budget_usd=1,2")


def test_repeats_are_real_and_give_a_flip_rate(model):
    write("app.py", COUNTING_APP)
    seen = set()

    def script(asked):
        is_first = asked.prompt not in seen
        seen.add(asked.prompt)
        return verdict(int(is_first or "question 0." not in asked.prompt))

    model.script = script
    result = judge(4, *APP, "run.repeats=3")
    assert (len(model.requests), Path("calls").read_text(), column(result, "repeat")[:4]) == (
        12,
        "." * 12,
        [0, 1, 2, 0],
    )
    assert result.summary["judges"]["relevance"]["flip_rate"]["value"] == 0.25


def test_several_processes_share_one_new_store(model):
    command = [sys.executable, "-m", "evalfw", dataset(300), "judge=relevance", OPENAI]
    processes = [subprocess.Popen([*command, f"out=o{n}"], stdout=subprocess.DEVNULL) for n in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert all(len(Path(f"o{n}/results.jsonl").read_bytes().splitlines()) == 300 for n in range(3))
    assert judge(300).summary["calls"]["made"] == 0
