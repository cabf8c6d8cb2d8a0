"""The CPU that each tracker adds to a case, against the test suite's stand-ins in other processes."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, print_table, server, time_evalfw, write_rows

sys.path.insert(0, str(HERE.parent))

from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving

ROWS = 5000
WEAVE = [HERE.parent / ".venv/weave-server/bin/python", "-P", HERE.parent / "tests/servers/weave_front.py"]


def cpu_ms_per_case(tracker: str, address: str, folder: Path) -> float:
    """Less a run of one row, which pays for the same imports."""
    words = ["judge=relevance", "model=openai:gpt-4.1-mini", f"tracker={tracker}"]
    one, many = (time_evalfw([f"dataset.path={write_rows(n, folder)}", *words], address, folder)[0] for n in (1, ROWS))
    return 1000 * (many.cpu_seconds - one.cpu_seconds) / (ROWS - 1)


def main() -> None:
    with (
        TemporaryDirectory() as folder,
        server() as address,
        serving(LangSmithServer().handle) as langsmith,
        subprocess.Popen(WEAVE, stdout=subprocess.PIPE, text=True) as weave,
    ):
        try:
            weave_url = f"http://127.0.0.1:{int(weave.stdout.readline())}"
            os.environ.update(LANGSMITH_ENDPOINT=langsmith, LANGSMITH_API_KEY=KEY)
            os.environ.update(WANDB_BASE_URL=weave_url, WF_TRACE_SERVER_URL=weave_url, WANDB_API_KEY="w" * 40)
            cpu_ms = {name: cpu_ms_per_case(name, address, Path(folder)) for name in ("none", "langsmith", "weave")}
        finally:
            weave.terminate()
    added = ([name, f"{cpu_ms[name] - cpu_ms['none']:.2f}"] for name in ("langsmith", "weave"))
    print_table([["Tracker", "CPU added per case, ms"], *added])


if __name__ == "__main__":
    main()
