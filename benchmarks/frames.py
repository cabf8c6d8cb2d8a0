"""What 100,000 rows cost as a data frame, beside the same rows from JSON Lines.

Every row is read and made a case, and only one is judged: from there on, it makes no difference where a case came from.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table, timed, write_rows

# Each has a process of its own. The clock starts once the rows are as a user would have them, and evalfw is loaded.
PROGRAM = """
import json, sys, time, evalfw
path, run = sys.argv[1], evalfw.run
{set_up}
started = time.process_time()
run("run.limit=1", dataset=rows, judge={{"type": "regex", "pattern": "cache"}})
print(time.process_time() - started)
"""
SET_UPS = {
    "JSON Lines": "rows = path",
    "list of dicts": "rows = list(map(json.loads, open(path)))",
    "pandas": "import pandas; rows = pandas.read_json(path, lines=True)",
    "Polars": "import polars; rows = polars.read_ndjson(path)",
    "Arrow": "import pyarrow.json; rows = pyarrow.json.read_json(path)",
}
ROUNDS = 5


def cpu_seconds(set_up: str, rows: Path) -> float:
    shutil.rmtree(rows.parent / ".evalfw", ignore_errors=True)
    return float(timed([sys.executable, "-c", PROGRAM.format(set_up=set_up), rows], rows.parent).stdout)


if __name__ == "__main__":
    table = [["100,000 rows from", "CPU seconds"]]
    with TemporaryDirectory() as scratch:
        rows = write_rows(100_000, Path(scratch))
        times = {name: [] for name in SET_UPS}
        for _ in range(ROUNDS):  # In turns, so that a busy spell of the machine's is shared.
            for name, set_up in SET_UPS.items():
                times[name].append(cpu_seconds(set_up, rows))
        for name in SET_UPS:
            table.append([name, f"{min(times[name]):.2f}"])
    print_table(table)
