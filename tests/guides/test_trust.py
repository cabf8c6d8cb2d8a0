"""The guide to trusting a judge runs as written, and shows what it says. A stand-in plays the local model."""

import re
import runpy
import shlex
from pathlib import Path

from tests.helpers import ROOT, cli, write
from tests.servers.model import verdict

PAGE = (ROOT / "docs" / "trust.md").read_text()
HEDGED = {"lamp": 0.64, "chair": 0.9, "sofa": 0.83, "rug": 0.79, "mirror": 0.72, "kettle": 0.91, "toaster": 0.86}
HEDGED |= {"blender": 0.79, "fan": 0.71, "bed": 0.88, "shelf": 0.8, "vase": 0.75, "oven": 0.72}
"""What flan-t5-large gives the hedged answer about each item."""


def like_the_local_model(asked):
    if "Either" in asked.prompt:
        return verdict(next(score for item, score in HEDGED.items() if f"the {item}" in asked.prompt))
    return verdict(0.01 if re.search("six months|white|Poland|Friday", asked.prompt) else 0.99)


def run(command):
    program, *words = shlex.split(command)
    if program == "python":
        runpy.run_path(*words)
        return ""
    # A chat model would also be asked to revise the rubric, which the local one cannot do.
    done = cli(*words, "align.proposals=0") if words[0] == "align" else cli(*words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow_the_guide():
    """What each command printed, by the number of its step."""
    printed = {}
    for step, text in re.findall(r"^## (\d)\.(.*?)(?=^## )", PAGE, re.DOTALL | re.MULTILINE):
        for language, code in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
            if named := re.match(r"# (\S+)\n", code):
                write(named[1], code[named.end() :])
            elif language == "console":
                shown = "".join(run(line.removeprefix("$ ")) for line in code.splitlines())
                printed[int(step)] = printed.get(int(step), "") + shown
    return printed


def test_the_guide_leads_from_labels_to_a_trusted_judge(model):
    model.script = like_the_local_model
    write("conf/model/local.yaml", "name: openai:gpt-4.1-mini\n")
    printed = follow_the_guide()

    assert "79.7%" in printed[1] and "not calibrated" in printed[1]
    assert "Corrected pass rate: 59%" in printed[2]
    assert "0.543 (0.317-0.734)" in printed[3] and "threshold=0.95" in printed[3]
    assert "Trusted" in printed[5]
    assert re.search(r"Before +0\.67", printed[6]) and not Path("conf/judge/right_answer_aligned.yaml").exists()
    assert printed[7].count("none found") == 4
    assert "59.4%" in printed[8] and "Gate passed" in printed[8]

    gated = ["dataset.path=answers.csv", "judge=right_answer", "model=local", "gate.kappa=0.6", "store=elsewhere"]
    assert cli(*gated).returncode == 0
    assert cli(*gated, "judge.right_answer.threshold=0.93").returncode == 1
    assert "Trusted" in run("evalfw calibrate dataset.path=labels.jsonl judge=right_answer store=elsewhere")
