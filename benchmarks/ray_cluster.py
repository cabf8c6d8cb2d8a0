"""A sharded sweep on a local Ray cluster of two nodes, one of whose workers is killed in mid-run.

It needs the `ray` extra. Ray listens on every interface, so run this in a network namespace with only loopback.
"""

import json
import os
import signal
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

from ray.cluster_utils import Cluster

from harness import print_table, server, server_stats, time_evalfw, write_rows

ROWS = 2000
APP = """
import os, ray

def answer(question):
    if ray.is_initialized():
        open(os.path.join({marks!r}, f"{{ray.get_runtime_context().get_node_id()}} {{os.getpid()}}"), "w").close()
    return question[::-1]
"""


def kill_a_worker(address: str, marks: Path) -> None:
    while server_stats(address)["requests"] < ROWS // 4:
        time.sleep(0.05)
    os.kill(int(next(marks.iterdir()).name.split()[1]), signal.SIGKILL)


def scores(folder: Path) -> list:
    lines = (line for job in "01" for line in (folder / "out" / job / "results.jsonl").read_bytes().splitlines())
    return [(line["id"], line["status"], line["score"]) for line in map(json.loads, lines)]


def main(folder: Path, marks: Path) -> None:
    (folder / "app").mkdir()
    for place in (folder, folder / "app"):
        (place / "app.py").write_text(APP.format(marks=str(marks)))
    words = ["-m", f"dataset.path={write_rows(ROWS, folder)}", "target=python", "target.app=app:answer"]
    words += ["judge=relevance,conciseness", "model=openai:gpt-4.1-mini", "run.concurrency=32"]
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 1, "include_dashboard": False})
    try:
        cluster.add_node(num_cpus=1)
        with server("--latency-ms", "100") as address:
            time_evalfw(words, address, folder)
            local, local_calls = scores(folder), server_stats(address)["requests"]
        with server("--latency-ms", "100") as address:
            threading.Thread(target=kill_a_worker, args=(address, marks), daemon=True).start()
            init = "hydra.launcher.ray.init"
            launcher = [
                "hydra/launcher=ray",
                f"{init}.address={cluster.address}",
                f"+{init}.runtime_env.working_dir=app",
            ]
            time_evalfw([*words, "run.shards=8", *launcher], address, folder)
            calls, launched = server_stats(address)["requests"], scores(folder)
    finally:
        cluster.shutdown()
    nodes, workers = ({mark.name.split()[part] for mark in marks.iterdir()} for part in (0, 1))
    figures = [len(nodes), len(workers), launched == local, local_calls, calls]
    print_table(
        [
            ["Nodes used", "Worker processes", "Same results as local", "Calls, local", "Calls, on Ray"],
            list(map(str, figures)),
        ]
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, TemporaryDirectory() as marked:
        main(Path(scratch), Path(marked))
