"""Starts the simulated server, and times whole processes against it."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    stdout: str


@contextmanager
def server(*flags: str) -> Iterator[str]:
    """The address of a fresh simulated model."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen(
        [sys.executable, HERE / "judge_server.py", "--port", str(port), *flags], stdout=subprocess.DEVNULL
    ) as process:
        try:
            for _ in range(200):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def trackers() -> Iterator[None]:
    """Points LangSmith and Weave at the test suite's stand-ins."""
    sys.path.insert(0, str(HERE.parent))
    from tests.servers.langsmith import KEY, LangSmithServer
    from tests.servers.loopback import serving

    command = [HERE.parent / ".venv/weave-server/bin/python", "-P", HERE.parent / "tests/servers/weave_front.py"]
    with serving(LangSmithServer().handle) as langsmith, subprocess.Popen(command, stdout=subprocess.PIPE) as weave:
        try:
            weave_url = f"http://127.0.0.1:{int(weave.stdout.readline())}"
            os.environ.update(LANGSMITH_ENDPOINT=langsmith, LANGSMITH_API_KEY=KEY)
            os.environ.update(WANDB_BASE_URL=weave_url, WF_TRACE_SERVER_URL=weave_url, WANDB_API_KEY="w" * 40)
            yield
        finally:
            weave.terminate()


def server_stats(address: str, route: str = "stats") -> dict:
    with urllib.request.urlopen(f"{address}/{route}") as response:
        return json.load(response)


def write_rows(count: int, folder: Path) -> Path:
    path = folder / f"rows-{count}.jsonl"
    if not path.exists():
        with path.open("wb") as file:
            subprocess.run([sys.executable, HERE / "make_rows.py", str(count)], stdout=file, check=True)
    return path


def timed(command: list, cwd: Path, **env: str) -> Timing:
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | env, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} exited with {process.returncode}:\n{stderr.read()[-2000:]}")
        return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stdout.read())


def time_evalfw(words: list[str], address: str, folder: Path, *, empty_store: bool = True) -> tuple[Timing, dict]:
    """One command as a user would type it, and its summary."""
    if empty_store:
        shutil.rmtree(folder / ".evalfw", ignore_errors=True)
    command = [sys.executable, "-m", "evalfw", *words, "out=out"]
    keys = {"OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}
    timing = timed(command, folder, OPENAI_BASE_URL=f"{address}/v1", ANTHROPIC_BASE_URL=address, **keys)
    return timing, json.loads((folder / "out" / "summary.json").read_bytes())


def print_table(rows: list[list[str]]) -> None:
    header, *body = rows
    for row in [header, ["---", *["--:"] * (len(header) - 1)], *body]:
        print("| " + " | ".join(row) + " |", flush=True)
    print()
