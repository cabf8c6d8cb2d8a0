import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, write
from tests.servers.model import verdict

JOBLIB = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]


def outcomes(out):
    lines = map(json.loads, Path(out, "results.jsonl").read_bytes().splitlines())
    return [(line["id"], line["output"], line["status"], line["score"]) for line in lines]


def table(done):
    return [line.rsplit(None, 2)[0] for line in done.stdout.splitlines()[1:4]]


@pytest.mark.parametrize("launcher", [JOBLIB, ["hydra/launcher=submitit_local"]])
def test_a_sharded_sweep_gives_the_table_and_exit_code_of_a_local_one(model, launcher):
    write("app.py", "def answer(text):\n    with open('calls', 'a') as log: log.write('.')\n    return text")
    model.script = lambda asked: "?" if "7." in asked.prompt else verdict(sum(asked.prompt.encode()) % 10 / 10)
    words = ["-m", dataset(10), "target=python", "target.app=app:answer", "judge=relevance,conciseness", OPENAI]
    local = cli(*words, "out=local", "store=local_store")
    launched = cli(*words, "out=launched", "run.shards=3", *launcher)
    assert (launched.returncode, table(launched)) == (local.returncode, table(local)) and local.returncode == 3
    assert outcomes("launched/1") == outcomes("local/1") and Path("calls").read_text() == "." * 20

    model.requests.clear()
    model.always(verdict(1))
    assert cli("resume", "latest", *launcher).returncode == 0 and len(model.requests) == 2


def test_a_launcher_that_stays_in_the_process_works_from_python(model):
    result = evalfw.run(dataset(4), "judge=relevance", OPENAI, "hydra/launcher=joblib", "hydra.launcher.n_jobs=1")
    assert (result.exit_code, len(model.requests)) == (0, 4)


def test_workers_use_the_drivers_cache_and_add_to_it(model):
    cli(dataset(4), "judge=relevance", OPENAI)
    for _ in range(2):
        assert cli(dataset(10), "judge=relevance", OPENAI, "run.shards=2", *JOBLIB).returncode == 0
        assert len(model.requests) == 10


def test_the_budget_and_stated_limits_are_divided_among_workers(model):
    words = [dataset(30), "judge=relevance", OPENAI, "run.shards=2", "model.limits.requests_per_minute=1200"]
    assert cli(*words, "run.max_calls=11", *JOBLIB).returncode == 3
    assert len(model.requests) == 11
    first_shard = [asked.time for asked in model.requests if int(asked.prompt.split()[2][:-1]) < 15]
    assert first_shard[-1] - first_shard[0] > 0.06 * (len(first_shard) - 1) > 0.2
    assert cli("resume", "latest", "run.max_calls=null").returncode == 0 and len(model.requests) == 30


def test_a_launcher_that_is_missing_is_named_before_anything_runs():
    done = cli(dataset(), "judge=[]", "hydra/launcher=nowhere")
    assert done.returncode == 2 and "ray, joblib or submitit extra" in done.stderr
    assert not Path(".evalfw").exists()


def test_each_waves_results_are_stored_before_the_next_starts(model):
    stored_at_call = []

    def script(asked):
        with closing(sqlite3.connect(store)) as database:
            stored_at_call.extend(database.execute("SELECT count(*) FROM judgments").fetchone())
        return verdict(1)

    model.script, store = script, Path(".evalfw/store.sqlite").absolute()
    words = ["run.shards=3", "hydra/launcher=joblib", "hydra.launcher.n_jobs=1"]
    assert cli(dataset(6), "judge=relevance", OPENAI, *words).returncode == 0
    assert stored_at_call == [0, 0, 2, 2, 4, 4]
