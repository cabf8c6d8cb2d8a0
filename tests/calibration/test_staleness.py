"""A calibration holds for one version of a judge's code and data, and a gate needs enough labels."""

import shutil
import sys
from pathlib import Path

import pytest

import evalfw
from tests.helpers import cli, dataset, write

FUNCTION = ("judge=function", "judge.function.function=checks:polite")
CHECK = "def polite(output):\n    return not any(word in output for word in {})\n"
PATHS = "import os\nfrom pathlib import Path\nHERE = os.path.dirname(__file__)\nLANGUAGE = 'en'\n"
PROJECTS = {
    "list": {"checks.py": "BANNED = ['darn']\n" + CHECK.format("BANNED")},
    "nested": {"checks.py": "RULES = {'en': ({'darn', 'drat'},)}\n" + CHECK.format("RULES['en'][0]")},
    "imported": {"checks.py": "from words import BANNED\n" + CHECK.format("BANNED"), "words.py": "BANNED = ['darn']"},
    "attribute": {"checks.py": "import words\n" + CHECK.format("words.BANNED"), "words.py": "BANNED = ['darn']"},
    "imported helper": {
        "checks.py": "from words import banned\n" + CHECK.format("banned()"),
        "words.py": "def banned(): return ['darn']",
    },
    "imported late": {
        "checks.py": "def polite(output):\n    from words import WORD\n    return WORD not in output",
        "words.py": "WORD = 'darn'",
    },
    "read at import": {
        "checks.py": "BANNED = open('words.txt').read().split()\n" + CHECK.format("BANNED"),
        "words.txt": "darn",
    },
    "read at each call": {"checks.py": CHECK.format("open('words.txt').read().split()"), "words.txt": "darn"},
    **{
        name: {"checks.py": PATHS + CHECK.format(words), "lists/en.txt": "darn"}
        for name, words in {
            "pathlib": "(Path(__file__).parent / 'lists' / 'en.txt').read_text().split()",
            "joined path": "open(os.path.join(HERE, 'lists', 'en.txt')).read().split()",
            "f-string": "open(f'lists/{LANGUAGE}.txt').read().split()",
            "pattern": "[file.read_text() for file in Path('lists').glob('*.txt')]",
            "read beside a log": "[open('lists/en.txt').read(), str(open('calls.log', 'a').write('called'))]",
        }.items()
    },
    "submodule imported late": {
        "checks.py": "def polite(output):\n    from words import en\n    return en.WORD not in output",
        "words/__init__.py": "",
        "words/en.py": "WORD = 'darn'",
    },
    "singledispatch": {
        "checks.py": "import functools\n@functools.singledispatch\ndef words(text): return []\n"
        "@words.register\ndef _(text: str): return ['darn']\n" + CHECK.format("words(output)")
    },
    "closure": {"checks.py": "def make(word):\n    return lambda output: word not in output\npolite = make('darn')"},
    "partial": {
        "checks.py": "import functools\ndef lacks(word, output): return word not in output\n"
        "polite = functools.partial(lacks, 'darn')"
    },
    "instance": {
        "checks.py": "class Lacks:\n    def __init__(self, word): self.word = word\n"
        "    def __call__(self, output): return self.word not in output\npolite = Lacks('darn')"
    },
    "a library's object": {
        "checks.py": "from string import Template\nWORD = Template('darn')\n" + CHECK.format("[WORD.template]")
    },
}


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """An edit within the same second would not be noticed by Python."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def labelled(passes=20, fails=20):
    outputs = [("fine", "pass")] * passes + [("darn", "fail")] * fails
    return dataset([{"input": str(n), "output": text, "label": label} for n, (text, label) in enumerate(outputs)])


def gated(*words):
    """As a new process would run it."""
    for name in ("checks", "words", "words.en"):
        sys.modules.pop(name, None)
    return evalfw.run("dataset.path=rows.jsonl", *words, "gate.kappa=0.6").exit_code


@pytest.mark.parametrize("name", PROJECTS)
def test_a_change_to_code_or_data_voids_the_calibration(name):
    for file, text in PROJECTS[name].items():
        write(file, text)
    assert cli("calibrate", labelled(), *FUNCTION).returncode == 0
    assert gated(*FUNCTION) == 0
    for file, text in PROJECTS[name].items():
        write(file, text.replace("darn", "blast"))
    assert gated(*FUNCTION) == 1


def test_a_variable_voids_the_calibration_unless_it_is_a_credential(monkeypatch):
    code = """
    import os
    KEY = os.environ["SHOP_API_KEY"]
    def polite(output):
        return bool(KEY and os.getenv("DB_PASS")) and os.environ["BANNED"] not in output
    """
    write("checks.py", code)
    monkeypatch.setenv("BANNED", "darn")
    monkeypatch.setenv("SHOP_API_KEY", "first-0123456789")
    monkeypatch.setenv("DB_PASS", "first")
    evalfw.calibrate(labelled(), *FUNCTION)
    monkeypatch.setenv("SHOP_API_KEY", "second-0123456789")
    monkeypatch.setenv("DB_PASS", "second")
    assert gated(*FUNCTION) == 0
    monkeypatch.setenv("BANNED", "blast")
    assert gated(*FUNCTION) == 1


def test_another_folder_and_another_start_time_void_nothing(tmp_path_factory):
    code = """
    import os, pathlib, time
    HERE = os.path.dirname(__file__)
    FOLDER = pathlib.Path(__file__).parent
    STARTED = time.time()
    WORDS = os.path.join(HERE, "words.txt")
    def polite(output):
        return open(WORDS).read() not in output, f"{time.time() - STARTED} s in {HERE} {FOLDER}"
    """
    write("checks.py", code)
    write("words.txt", "darn")
    assert cli("calibrate", labelled(), *FUNCTION).returncode == 0
    moved = shutil.copytree(".", tmp_path_factory.mktemp("elsewhere") / "moved")
    words = "dataset.path=rows.jsonl", *FUNCTION, "gate.kappa=0.6"
    assert cli(*words, cwd=moved).returncode == 0
    write(moved / "words.txt", "blast")
    assert cli(*words, cwd=moved).returncode == 1


def test_a_judges_class_in_the_working_folder_is_covered_too():
    code = """
    from evalfw.plugin import Verdict
    class Polite:
        needs, bounds, threshold = {"output"}, (0, 1), 1
        def __init__(self, settings, resources): pass
        async def judge(self, case, output): return Verdict(int("darn" not in output.value))
    """
    write("checks.py", code)
    evalfw.calibrate(labelled(), "judge.own.type=checks:Polite")
    assert gated("judge.own.type=checks:Polite") == 0
    write("checks.py", code.replace("darn", "blast"))
    assert gated("judge.own.type=checks:Polite") == 1


def test_a_cache_a_log_and_other_code_in_the_module_void_nothing():
    code = """
    SEEN = {}
    def polite(output):
        with open("calls.log", "a") as log: log.write(output)
        SEEN[output] = "darn" not in output
        return SEEN[output]
    """
    write("checks.py", code)
    evalfw.calibrate(labelled(), *FUNCTION)
    assert evalfw.run("dataset.path=rows.jsonl", *FUNCTION, "gate.kappa=0.6").exit_code == 0
    write("checks.py", Path("checks.py").read_text() + "\nOTHER = 1\n")
    assert gated(*FUNCTION) == 0


@pytest.mark.parametrize(("passes", "fails"), [(1, 1), (12, 12), (100, 3), (40, 0)])
def test_too_few_labels_pass_no_gate(passes, fails):
    write("checks.py", PROJECTS["list"]["checks.py"])
    result = evalfw.calibrate(labelled(passes, fails), *FUNCTION, "gate.kappa=0.6")
    assert result.exit_code == 1 and "too few labels to show" in (result.out / "summary.md").read_text()
    assert gated(*FUNCTION) == 1


@pytest.mark.parametrize("word", ["gate.pass_rate=0.9", "gate.baseline=b.json", "gate.judges.other.kappa=0.6"])
def test_a_gate_that_a_calibration_would_not_check_is_refused(word):
    with pytest.raises(evalfw.ConfigError, match="gate"):
        evalfw.calibrate(labelled(), "judge=contains", "judge.contains.text=fine", word)
