"""What each kind of run writes. After a change that is meant, `make test ARGS=--update-snapshots` records it."""

import json
import re

import pytest

from tests.release.figures import by_path, differences, read_json
from tests.release.scenarios import HERE, SCENARIOS

RUN_ID = re.compile(r"r\d{8}-\d{6}-[0-9a-f]{4}")
VARYING = {"seconds", "latency_s", "target_latency_s", "target_seconds", "traceback", "packages", "git", "p95_seconds"}


def steady(value):
    """Without what differs from one run or machine to the next."""
    if isinstance(value, dict) and value.get("measure") == "p95_seconds":
        return {"measure": "p95_seconds", "cases": value["cases"]}
    if isinstance(value, dict):
        return {key: "VARIES" if key in VARYING else steady(item) for key, item in value.items()}
    if isinstance(value, list):
        return [steady(item) for item in value]
    return RUN_ID.sub("RUN", value) if isinstance(value, str) else value


def write_snapshot(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".jsonl":
        lines = [json.dumps(line, ensure_ascii=False) for line in content]
    else:
        lines = [json.dumps(content, ensure_ascii=False, indent=1)]
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_files_equal_their_snapshots(name, request):
    result = SCENARIOS[name]()
    written = {"summary.json": steady(read_json(result.out / "summary.json"))}
    if lines := list(result.results()):
        written["results.jsonl"] = steady(lines)
    folder = HERE / "snapshots" / name
    if request.config.getoption("--update-snapshots"):
        for file, content in written.items():
            write_snapshot(folder / file, content)
    expected = {file.name: read_json(file) for file in folder.iterdir()}
    assert not differences(by_path(expected), by_path(written))
