"""How often `evalfw align` claims a gain where revisions only reshuffle noise, and how often it finds a real one."""

import json
import random
from contextlib import chdir
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

import evalfw
from evalfw.plugin import ModelSettings, Reply
from harness import print_table

LABELS, TRIALS = 200, 100
RULE = "Mind the hard cases."


class SimulatedModel:
    """Its slips are drawn anew for each rubric. One named `learning` also errs on hard cases without the rule."""

    Settings = ModelSettings
    endpoint, small = "simulated", False

    def __init__(self, settings, resources) -> None:
        self._learns = settings.name == "learning"

    async def complete(self, request, unsupported) -> Reply:
        rng = random.Random(request.instructions + request.prompt)
        if "rubric" in request.schema["properties"]:
            return Reply(json.dumps({"reasoning": "", "rubric": f"Wording {rng.random()}. {RULE}"}), "simulated")
        is_wrong = rng.random() < (0.05 if self._learns else 0.2)
        is_wrong |= self._learns and "hard" in request.prompt and RULE not in request.instructions
        return Reply(json.dumps({"reasoning": "", "score": int(("good" in request.prompt) != is_wrong)}), "simulated")


def alignment(model: str, trial: int) -> dict:
    rng = random.Random(trial)
    answers = [f"{rng.choice(['good', 'bad'])} {'hard' * (rng.random() < 0.2)}" for _ in range(LABELS)]
    rows = [
        {"input": f"question {trial}-{number}", "output": answer, "label": "good" in answer}
        for number, answer in enumerate(answers)
    ]
    judge = {"name": "ours", "rubric": "Is it right?", "scale": {"min": 0, "max": 1}, "threshold": 1}
    with TemporaryDirectory() as folder, chdir(folder):
        result = evalfw.align("model.type=__main__:SimulatedModel", f"model.name={model}", dataset=rows, judge=judge)
        return result.summary["judges"]["ours"]["alignment"]


def row(title: str, model: str) -> list[str]:
    found = [alignment(model, trial) for trial in range(TRIALS)]
    gains = [each["gain"]["value"] for each in found]
    chosen = [max(tried["kappa"] for tried in each["candidates"]) - each["candidates"][0]["kappa"] for each in found]
    mean_gain = f"{fmean(gains):+.3f} (±{1.96 * stdev(gains) / TRIALS**0.5:.3f})"
    return [title, f"{fmean(each['improved'] for each in found):.0%}", mean_gain, f"{fmean(chosen):+.3f}"]


if __name__ == "__main__":
    header = ["Revisions", "Says it improved", "Mean gain reported", "Mean gain on the part to choose on"]
    print_table([header, row("only reshuffle noise", "noisy"), row("mend a fifth of the verdicts", "learning")])
