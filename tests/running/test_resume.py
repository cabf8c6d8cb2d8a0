import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.helpers import OPENAI, cli, dataset, judge, write
from tests.servers.model import Refuse, Say, verdict

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")
APP = ["target=python", "target.app=app:answer"]
FLAKY_APP = """
import os
def answer(text):
    with open("calls", "a") as log: log.write(text + "\\n")
    assert not (os.path.exists("broken") and "2" in text)
    return text
"""


def by_prompt(asked):
    return verdict(sum(asked.prompt.encode()) % 10 / 10)


def outcomes(out):
    lines = map(json.loads, Path(out, "results.jsonl").read_bytes().splitlines())
    return [(line["id"], line["judge"], line["status"], line["score"]) for line in lines]


def summary(out):
    return json.loads(Path(out, "summary.json").read_bytes())


def start_and_hold(model, answered, *words):
    """Starts a run, and gives its process once it has stored what was answered and is waiting for the rest."""
    model.script = lambda asked: Say(by_prompt(asked), delay_s=600 if len(model.requests) > answered else 0)
    process = subprocess.Popen([sys.executable, "-m", "evalfw", *words], stderr=subprocess.DEVNULL)
    while len(model.requests) <= answered and process.poll() is None:
        time.sleep(0.02)
    time.sleep(1)
    return process


@posix_only
@pytest.mark.parametrize("ending", [signal.SIGINT, getattr(signal, "SIGKILL", None)])
@pytest.mark.parametrize("answered", [0, 37])
def test_a_killed_run_resumes_to_the_results_of_an_unbroken_one(model, ending, answered):
    write("app.py", FLAKY_APP)
    words = [dataset(50), *APP, "judge=relevance,conciseness", OPENAI, "run.concurrency=4"]
    process = start_and_hold(model, answered, *words, "out=broken_off")
    assert "Another process" in cli("resume", "latest").stderr and "running" in cli("runs").stdout
    process.send_signal(ending)
    process.wait()
    model.script = by_prompt
    assert "interrupted" in cli("runs").stdout
    Path("rows.jsonl").unlink()
    assert cli("resume", "latest").returncode == 0
    assert len(model.requests) <= 100 + 4 and set(Counter(Path("calls").read_text().splitlines()).values()) == {1}
    dataset(50)
    cli(*words, "out=unbroken", "store=other")
    assert outcomes("broken_off") == outcomes("unbroken")


def test_a_sweep_resumes_after_an_outage(model):
    write("app.py", FLAKY_APP)
    model.script = lambda asked: Refuse(401) if asked.body["model"] == "b" and "5" in asked.prompt else by_prompt(asked)
    done = cli(
        "-m", dataset(20), *APP, "judge=relevance", "model=openai:a,openai:b,deepseek:c", "run.concurrency=1", "out=o"
    )
    assert f"To go on: evalfw resume {summary('o')['run']}" in done.stderr
    model.script = by_prompt
    cli("resume", "o")
    assert [job["status"] for job in summary("o")["jobs"]] == ["finished", "finished", "refused"]
    assert outcomes("o/0") == outcomes("o/1") and len(Path("calls").read_text().splitlines()) == 20
    assert (len(model.requests), summary("o")["calls"]["made"]) == (41, 41)


def test_the_errors_that_an_outage_made_before_it_was_known_are_retried(model):
    model.script = lambda asked: Refuse(503) if len(model.requests) > 10 else verdict(1)
    stopped = judge(40, "model.retries=0", "run.concurrency=2", "out=o").summary
    assert (stopped["status"], stopped["judges"]["relevance"]["errors"] > 0) == ("stopped", True)
    model.always(verdict(1))
    assert cli("resume", "latest").returncode == 0
    assert summary("o")["run"] == stopped["run"]


def test_a_finished_runs_errors_are_retried_in_a_child(model):
    write("app.py", FLAKY_APP)
    write("broken", "")
    model.script = lambda asked: "?" if "question 3." in asked.prompt else verdict(1)
    parent = judge(5, *APP, "model.retries=0", "run.cache=false")
    Path("broken").unlink()
    model.always(verdict(0))
    assert cli("resume", parent.id).returncode == 0
    [child] = set(parent.out.parent.iterdir()) - {parent.out}
    assert [score for *_, score in outcomes(child)] == [1, 1, 0, 0, 1]
    assert (summary(child)["parent"], summary(child)["calls"]["made"], len(Path("calls").read_text().splitlines())) == (
        parent.id,
        2,
        6,
    )
    assert [status for _, _, status, _ in outcomes(parent.out)][2:4] == ["target_error", "judge_error"]
    assert "no errors to retry" in cli("resume", "latest").stderr and len(model.requests) == 6


def test_a_resume_cannot_change_what_is_measured(model):
    judge()
    assert "would change what the run measures" in cli("resume", "latest", "judge.relevance.threshold=1").stderr
    assert "No run 'r1'" in cli("resume", "r1").stderr


@posix_only
def test_a_full_disk_is_named_and_loses_nothing_that_was_stored(model):
    import resource

    model.script = by_prompt
    earlier = judge(3)

    def fill_up():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    done = cli(dataset(2000), "judge=relevance", OPENAI, "out=o", preexec_fn=fill_up)
    assert done.returncode == 3 and "Is the disk full?" in done.stderr and "Traceback" not in done.stderr
    assert cli("resume", "latest").returncode == 0 and summary("o")["judges"]["relevance"]["scored"] == 2000
    assert cli("rejudge", earlier.id, "out=again").returncode == 0 and outcomes("again") == outcomes(earlier.out)


@posix_only
def test_a_verdict_is_kept_while_another_judge_of_its_case_is_waiting(model):
    model.script = lambda asked: Say(verdict(1), delay_s=600 if "as short as" in asked.instructions else 0)
    words = ["judge=relevance,conciseness", OPENAI, "run.cache=false", "out=o"]
    judge(1, "out=o")
    with subprocess.Popen([sys.executable, "-m", "evalfw", dataset(5), *words]) as process:
        while len(model.requests) < 11 and process.poll() is None:
            time.sleep(0.02)
        time.sleep(1)
        process.kill()
    assert not Path("o/summary.json").exists()
    model.always(verdict(1))
    assert (cli("resume", "o").returncode, len(model.requests), summary("o")["cases"]) == (0, 16, 5)


def test_a_resume_says_when_the_app_has_changed_and_works_from_another_folder(model):
    write("app.py", "def answer(text): return 'old'")
    judge(4, *APP, "run.max_calls=1", "run.concurrency=1", "out=o")
    write("app.py", "def answer(text): return 'newer'")
    assert "app.py changed before this run was resumed" in cli("resume", "o", "run.max_calls=9").stdout
    Path("below").mkdir()
    assert cli("resume", "../o", cwd="below").stdout.endswith(f"Files: {Path('../o')}\n")
    assert cli("resume", "o", "out=moved").returncode == 0 and outcomes("moved") == outcomes("o")


def test_a_job_that_could_not_start_is_started_by_resume_and_by_rerun(model, monkeypatch):
    write("app.py", FLAKY_APP)
    write("conf/model/gw.yaml", f"{{name: x, base_url: '{model.url}', headers_env: {{X-Key: GATEWAY}}}}")
    assert judge(3, "-m", *APP, "model=gw,openai:a", "out=o").exit_code == 2
    assert cli("rerun", "o").returncode == 2
    Path("calls").unlink()
    monkeypatch.setenv("GATEWAY", "key")
    assert cli("resume", "o").returncode == 0
    assert outcomes("o/0") == outcomes("o/1") and not Path("calls").exists()
    judge(3, "out=o")
    assert not Path("o/0").exists()
