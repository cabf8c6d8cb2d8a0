import json
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT, cli, dataset


def test_an_installed_package_adds_a_target_and_its_config(tmp_path, monkeypatch):
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT / "examples" / "plugin"], check=True)
    assert "shouting" not in cli("list").stdout
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    assert "says the input again, louder" in cli("list").stdout
    assert cli(dataset(), "target=shouting", "judge=[]", "out=o").returncode == 0
    assert json.loads(Path("o/results.jsonl").read_bytes())["output"] == "QUESTION 0.!!"
    assert "Did you mean 'marks'?" in cli(dataset(), "target=shouting", "judge=[]", "target.mark=3").stderr
