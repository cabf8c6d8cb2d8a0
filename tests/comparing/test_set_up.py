"""A comparison calls two set-ups the same only if all that the runs recorded of them is."""

import evalfw
from tests.helpers import cli, dataset, recorded, summary_in, write

APP = ("target=python", "target.app=app:answer", "judge=function", "judge.function.function=checks:is_short")


def run_app(answer, out):
    write("app.py", f"def answer(question):\n    return {answer!r}")
    write("checks.py", "def is_short(output):\n    return len(output) < 5")
    done = cli(dataset(3), *APP, f"out={out}")
    assert done.returncode == 0, done.stderr


def shown(a, b):
    return (evalfw.compare(a, b, "out=compared").out / "summary.md").read_text().replace("\\", "")


def test_an_edit_of_the_app_is_a_difference():
    run_app("Yes.", "before")
    run_app("Yes.", "again")
    run_app("Certainly.", "after")
    assert "The set-up is the same." in shown("before", "again")
    assert "files.app.py: " in shown("before", "after") and "is the same" not in shown("before", "after")
    hashes = [summary_in(out)["files"]["app.py"] for out in ("before", "after")]
    assert summary_in("compared")["versions"] == {"files.app.py": hashes}

    # These outputs are still those of the first version, though they were judged after the edit.
    assert cli("rejudge", "before", "out=rejudged").returncode == 0
    shown("rejudged", "after")
    assert summary_in("compared")["versions"] == {"files.app.py": hashes}

    assert cli("baseline", "before", "baseline.json").returncode == 0
    assert "The settings are the same, but your code may differ" in shown("baseline.json", "after")


def test_an_edit_of_the_dataset_is_a_difference():
    assert "dataset.content: " in shown(recorded([1, 1]).id, recorded([1, 0]).id)
