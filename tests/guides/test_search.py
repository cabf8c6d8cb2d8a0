"""The search guide runs as written, and shows what it says. A stand-in takes the place of the local model."""

import csv
import re
import shlex
from pathlib import Path

from tests.helpers import OPENAI, ROOT, cli, summary_in, write
from tests.servers.model import verdict

PAGE = (ROOT / "docs" / "search.md").read_text()
FILES = re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.DOTALL)
COMMANDS = [line for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL) for line in block.splitlines()]


def run(command):
    words = shlex.split(command)[1:]
    done = cli(*words, OPENAI) if "experiment=weekly" in words else cli(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def listed():
    with Path("judgments.csv").open(encoding="utf-8-sig", newline="") as file:
        return {(row["query"], row["doc_id"]): row for row in csv.DictReader(file)}


def test_the_guide_leads_from_a_log_to_a_comparison(model):
    model.script = lambda asked: verdict(3 if "Cushioned Road Runner" in asked.prompt else 1)
    for name, text in FILES:
        write(name, text)
    grade, keep, sheet, before, after, compare, update = COMMANDS

    assert "sdcg@5" in run(grade)
    run(keep)
    assert len(listed()) == len(model.requests) == 24

    judgments = Path("judgments.csv")
    judgments.write_bytes(judgments.read_bytes().replace(b"every day,P031,1,", b"every day,P031,3,"))
    run(sheet)
    assert Path("sheet.xlsx").exists()

    run(f"{before} run.cache=false")  # The list saves these calls, and not the cache.
    assert len(model.requests) == 24
    run(after)
    assert len(model.requests) == 24 + 7
    assert summary_in("after")["retrieval"]["people_share"] == 0.04

    compared = run(compare)
    assert re.search(r"ndcg@5 +cannot tell", compared)
    assert re.search(r"Win.*running shoes", compared)
    assert list(Path().rglob("changes.jsonl"))

    run(update)
    corrected = listed()["jeans for every day", "P031"]
    assert (len(listed()), corrected["grade"], corrected["source"]) == (31, "3", "person")


def test_a_function_can_take_the_place_of_the_demo(model):
    model.script = lambda asked: verdict(3)
    [target] = re.findall(r"`(\{type: python.*?\})`", PAGE)
    for name, text in FILES:
        write(name, re.sub(r"target: .*", f"target: {target}", text))
    write("my_search.py", "def search(query):\n    return [{'id': n, 'title': f'Hit {n}'} for n in 'ab']\n")

    assert "mrr" in run("evalfw experiment=weekly")
