"""The time and the memory that it takes to judge a project's traces, beside a file of the same cases.

One server plays both services. It makes each trace from its number, so it holds nothing and its searches cost nothing.
"""

import json
import os
import re
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from harness import HERE, print_table, time_evalfw

sys.path.insert(0, str(HERE.parent))
from tests.servers.loopback import serving

SIZES = (10_000, 100_000)
PROJECT = str(uuid.UUID(int=1))
FIRST_START = time.time() - 6 * 86_400
PASSAGE = "Wool socks are warm, and ours are knitted in one piece. " * 36
RULE = ["judge=function", "judge.function.function=rule:is_grounded"]


def trace_id(number: int) -> str:
    return str(uuid.UUID(int=number))


def started(number: int) -> str:
    return datetime.fromtimestamp(FIRST_START + number, UTC).isoformat()


def question(number: int) -> str:
    return f"Are the socks of order {number} warm?"


class Project:
    """Each trace has a retriever's step, whose number is `size` higher, with a passage of 2 kB."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.requests = 0

    async def handle(self, request: web.Request) -> web.Response:
        self.requests += 1
        if request.path == "/api/v2/runs/query":
            return web.json_response(self._runs(await request.json()))
        if request.path == "/calls/stream_query":
            return web.Response(text="\n".join(map(json.dumps, self._calls(await request.json()))))
        return web.json_response([{"id": PROJECT, "tenant_id": PROJECT, "reference_dataset_id": None}])

    def _runs(self, query: dict) -> dict:
        if "ids" in query:
            numbers = [uuid.UUID(each).int for each in query["ids"]]
        elif "filter" in query:
            numbers = [uuid.UUID(each).int + self.size for each in re.findall(r"[0-9a-f-]{36}", query["filter"])]
        else:
            numbers = range(self.size)
        start = int(query.get("cursor", 0))
        end, fields = start + query["page_size"], [field.lower() for field in query["selects"]]
        items = [{field: run.get(field) for field in fields} for run in map(self._run, numbers[start:end])]
        return {"items": items, "next_cursor": str(end) if end < len(numbers) else None}

    def _run(self, number: int) -> dict:
        is_step, root = divmod(number, self.size)
        return {
            "id": trace_id(number),
            "trace_id": trace_id(root),
            "name": "find" if is_step else "answer",
            "run_type": "RETRIEVER" if is_step else "CHAIN",
            "start_time": started(root),
            "end_time": started(root + 1),
            "inputs": {"question": question(root)},
            "outputs": {"output": [PASSAGE] if is_step else "Wool socks are warm"},
        }

    def _calls(self, query: dict) -> list[dict]:
        chosen = query["filter"]
        numbers = [uuid.UUID(each).int for each in chosen.get("call_ids") or chosen.get("trace_ids") or ()]
        if "trace_ids" in chosen:
            numbers += [number + self.size for number in numbers]
        page = (numbers or range(self.size))[query["offset"] :][: query["limit"]]
        return [{column: call.get(column) for column in query["columns"]} for call in map(self._call, page)]

    def _call(self, number: int) -> dict:
        run = self._run(number)
        step = {"parent_id": run["trace_id"], "attributes": {"weave": {"kind": "search"}}}
        times = {"started_at": run["start_time"], "ended_at": run["end_time"]}
        call = run | times | {"op_name": run["name"], "output": run["outputs"]["output"]}
        return call | step if number >= self.size else call


def write_file(size: int, folder: Path) -> Path:
    with (path := folder / "cases.jsonl").open("w") as file:
        for number in range(size):
            row = {"id": trace_id(number), "input": question(number), "time": started(number)}
            print(json.dumps(row | {"output": "Wool socks are warm", "context": [PASSAGE]}), file=file)
    return path


def measure(source: str, size: int, folder: Path) -> list[str]:
    project = Project(size)
    words = [f"dataset={source}", "dataset.project=team/shop", "dataset.since=7d"]
    if source == "file":
        words = [f"dataset.path={write_file(size, folder)}"]
    with serving(project.handle) as url:
        os.environ.update(LANGSMITH_ENDPOINT=url, LANGSMITH_API_KEY="unused")
        os.environ.update(WANDB_BASE_URL=url, WF_TRACE_SERVER_URL=url, WANDB_API_KEY="w" * 40)
        timing, summary = time_evalfw([*words, *RULE], url, folder)
    assert summary["judges"]["function"]["passed"] == size
    figures = [f"{timing.seconds:.0f}", f"{timing.cpu_seconds:.0f}", f"{timing.peak_mb:.0f}", f"{project.requests:,}"]
    return [f"`{source}`", f"{size:,}", *figures]


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "rule.py").write_text("async def is_grounded(output, context):\n    return output in context[0]\n")
        sources = ("file", "langsmith_traces", "weave_traces")
        rows = [measure(source, size, Path(folder)) for source in sources for size in SIZES]
    print_table([["Dataset", "Cases", "Seconds", "CPU seconds", "Peak MB", "Requests"], *rows])


if __name__ == "__main__":
    main()
