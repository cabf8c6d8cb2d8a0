"""The local model's agreement with people, and its biases. It needs the data that EVALFW_REFERENCE_DATA names."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import evalfw
from evalfw.results.blocks import Figure
from harness import print_table


def main(answers: Path, store: str) -> None:
    words = [f"dataset.path={answers}", "dataset.columns.label=human_correct", "dataset.columns.group=question_id"]
    words += ["judge=correctness", "model=local", "gate.max_errors=0.05", f"store={store}"]
    os.chdir(store)
    summary = evalfw.calibrate(*words, "run.limit=300").summary
    found = summary["judges"]["correctness"]["agreement"]
    table = [["The local model", "95% interval"]]
    shares = {"accuracy": "Agreement", "commonest_answer": 'Always "right"', "good_passed": "Right answers passed"}
    table += [[title, str(Figure(found[key]))] for key, title in (shares | {"bad_caught": "Wrong ones caught"}).items()]
    table += [[title, str(Figure(found[key], ".2f"))] for key, title in {"kappa": "Kappa", "auc": "AUC"}.items()]
    fitted = f"Kappa at a fitted threshold ({found['fitted']['threshold']:g}), cross-validated"
    table += [[fitted, str(Figure(found["fitted"]["kappa"], ".2f"))]]
    print_table([*table, ["Cases a second", f"{300 / summary['seconds']:.1f}"]])

    probes = evalfw.probe(*words, "run.limit=100").summary["judges"]["correctness"]["probes"]
    rows = [
        [name, str(each["cases"]), str(Figure(each["effect"], "+.3f")), str(Figure(each["pass_rate_effect"], "+.1%"))]
        for name, each in probes.items()
    ]
    print_table([["Probe", "Cases", "On the score, 0 to 1", "On the pass rate"], *rows])


if __name__ == "__main__":
    if data := os.environ.get("EVALFW_REFERENCE_DATA"):
        with TemporaryDirectory() as scratch:
            main(Path(data, "evouna_nq/answers.jsonl").resolve(), scratch)
