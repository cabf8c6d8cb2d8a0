"""Writes what a release stores for the project beside this file. A folder that it wrote is never edited.

Run it from the top of the checkout, with the Python of an environment in which the release is installed:

    python -P tests/release/write_fixtures.py tests/release/0.1.0

The labels follow a rule, and are no person's.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import evalfw

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.release.scenarios import SCENARIOS, STORE, SUPPORT, copy_project, model_script, proxy_variables
from tests.servers.loopback import serving
from tests.servers.model import ModelServer

REPORTED = ("run", "search", "sweep", "calibration", "probe", "unfinished")
KEPT = (
    "store/*.sqlite",
    "misread/labels.sqlite",
    "baseline.json",
    "labels.jsonl",
    "conf/judge/*.calibration.json",
    "out/run/config.yaml",
    "out/**/summary.json",
    "out/**/results.jsonl",
)


def command(*words, store=STORE):
    subprocess.run([sys.executable, "-m", "evalfw", *words, store], check=True, capture_output=True)


def label(run, by, store=STORE, passing="3"):
    sheet = Path(f"{by}-{Path(run).name}.csv")
    command("label", run, "--judge", "helpful", "--by", by, "--sheet", sheet, store=store)
    rows = list(csv.reader(sheet.open(encoding="utf-8-sig", newline="")))
    for row in rows:
        if len(row) > 1 and row[0] != "key":
            row[-2] = "1" if "not sure" in " ".join(row) else passing
    with sheet.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    command("label", run, "--judge", "helpful", "--by", by, "--import", sheet, store=store)


def guard():
    words = "judge=helpful,card", "model=first", "guard.on_fail=escalate", "guard.keep_days=36500", STORE
    with evalfw.guard(*words) as live:
        live.check(input="When do you open?", output="At 8 am.")
        live.check(input="Which card did I use?", output="It was 4111-2222-3333.")
        live.check(input=[{"role": "user", "content": "Is it in stock?"}], output={"text": "I am not sure."})


def use_every_file():
    for scenario in SCENARIOS.values():
        scenario()
    evalfw.run(*SUPPORT, "judge=helpful", "model=second", "run.max_calls=4", "run.concurrency=1", "out=out/unfinished")
    command("baseline", "out/run", "baseline.json")
    guard()
    for run, by in [("out/run", "first"), ("out/run", "second"), ("out/search", "first"), ("queue", "first")]:
        label(run, by)
    command("label", "out/run", "--judge", "helpful", "--export", "labels.jsonl")
    for name in REPORTED:
        command("report", f"out/{name}")


def label_misread_results():
    import misread

    Path("misread.json").write_text(json.dumps(misread.ROWS))
    for name, words in [("answers", misread.APP), ("hits", misread.SEARCH)]:
        evalfw.run(*words, f"out=out/{name}", "store=misread")
        label(f"out/{name}", "first", store="store=misread", passing="pass")


def main(destination):
    sys.tracebacklimit = 0  # A stored traceback would hold this machine's paths.
    model = ModelServer()
    model.script = model_script
    with TemporaryDirectory() as folder, chdir(folder), serving(model.handle) as url:
        os.environ.update(proxy_variables(url))
        copy_project()
        use_every_file()
        label_misread_results()
        for file in (file for pattern in KEPT for file in Path().glob(pattern)):
            if file.parts[0] != "out" or file.parts[1] in REPORTED:
                (destination / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, destination / file)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
