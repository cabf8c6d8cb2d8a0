"""`target=` and `judge=` take live objects."""

import asyncio
import re
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest
from langchain_core.runnables import RunnableLambda

import evalfw
from tests.helpers import OPENAI, cli, column, only, write

ROW = [{"input": "q", "reference": "Q"}]
ROWS = [{"id": n, "input": f"q{n}", "output": f"a{n}"} for n in range(4)]


def shout(question, ending=""):
    return question.upper() + ending


async def shout_later(question):
    return question.upper()


class Bot:
    def __init__(self, ending="", client=None):
        self.ending, self.client = ending, client

    def __call__(self, question):
        return shout(question, self.ending)

    async def answer(self, question):
        return self(question)


def is_polite(output):
    return "please" in output


def closure(value):
    return lambda output: bool(value)


def recorded_target(target):
    result = evalfw.run(dataset=ROW, target=target, judge=[])
    return re.search(r"app: (.*)", (result.out / "config.yaml").read_text())[1]


def fingerprint(function):
    [judge] = evalfw.run(dataset=ROWS, judge=function).summary["judges"].values()
    return judge["fingerprint"]


@pytest.mark.parametrize(
    "target",
    [
        lambda q: shout(q),
        shout_later,
        partial(shout, ending=""),
        Bot(),
        Bot().answer,
        str.upper,
        Mock(return_value="Q"),
        RunnableLambda(shout),
    ],
)
def test_any_callable_or_runnable_is_a_target(target):
    assert only(evalfw.run(dataset=ROW, target=target, judge="exact_match"))["passed"] is True


def test_words_adjust_a_live_target_and_its_judges():
    words = ["target.answer=said.text", "judge.is_polite.threshold=1", "gate.judges.is_polite.pass_rate=1"]
    result = evalfw.run(*words, dataset=ROW, target=lambda q: {"said": {"text": "please"}}, judge=is_polite)
    assert (only(result)["output"], result.summary["judges"]["is_polite"]["threshold"]) == ("please", 1)
    assert result.summary["gate"] == "passed"


def test_judges_are_named_after_themselves_in_the_order_given():
    judges = [is_polite, "exact_match", lambda output: 1, lambda output: 0, partial(is_polite)]
    judges.append({"name": "lambda_2", "function": is_polite})
    result = evalfw.run(dataset=ROW, target=shout, judge=judges)
    assert column(result, "judge") == ["is_polite", "exact_match", "lambda", "lambda_3", "is_polite_2", "lambda_2"]
    assert column(result, "score") == [0, 1, 1, 0, 0, 0]


def test_a_dict_is_a_judges_file_whose_text_stays_text(model):
    rubric = r"Is ${run.seed} or \${price} or ${ stated?"
    examples = [{"output": "???", "score": 0}]
    judge = {"name": "priced", "sees": ["output"], "rubric": rubric, "scale": {"min": 0, "max": 1}, "threshold": 1}
    result = evalfw.run(OPENAI, dataset=ROWS[:1], judge=judge | {"examples": examples})
    assert only(result)["judge"] == "priced"
    assert rubric in model.requests[0].instructions
    assert "???" in model.requests[0].instructions
    assert evalfw.rerun(result.id).exit_code == 0
    assert model.requests[1].instructions == model.requests[0].instructions


def test_a_dict_extends_a_judge_and_a_panel_takes_functions(model):
    strict = {"extends": "correctness", "threshold": 0.9}
    panel = {"type": "panel", "members": [is_polite, "exact_match"]}
    result = evalfw.run(OPENAI, dataset=ROW, target=shout, judge=[strict, panel])
    assert result.summary["judges"]["correctness"]["threshold"] == 0.9
    assert column(result, "score") == [1, 0.5]
    assert strict == {"extends": "correctness", "threshold": 0.9}


@pytest.mark.parametrize(
    ("words", "keywords", "message"),
    [
        (["dataset.path=a.csv"], {}, "keyword dataset= and the word 'dataset.path=a.csv'"),
        (["target=http"], {"target": shout}, "keyword target= and the word 'target=http'"),
        (["+target.app=a:b"], {"target": shout}, "keyword target= and"),
        (["judge=contains"], {}, "keyword judge= and"),
        (["judge.is_polite.function=a:b"], {}, "both give it"),
        ([ROWS], {}, "Pass objects by keyword"),
        ([], {"target": "app:answer"}, "target= takes a function"),
        ([], {"judge": 3}, "judge= takes names, functions and dicts"),
        ([], {"judge": ["contains", {"name": "contains", "type": "regex"}]}, "two judges named 'contains'"),
        ([], {"judge": {"name": "../up", "function": is_polite}}, "only letters"),
        ([], {"judge": {"rubric": object()}}, "rubric cannot hold"),
        ([], {"judge": lambda answer: 1}, "unknown argument 'answer'"),
        (["-m", "hydra/launcher=joblib"], {}, "a live function cannot reach"),
    ],
)
def test_mistakes_are_explained(words, keywords, message):
    with pytest.raises(evalfw.ConfigError, match=re.escape(message)):
        evalfw.run(*words, **{"dataset": ROWS, "judge": is_polite} | keywords)


def test_a_sweep_calls_a_live_target_once_for_all_its_jobs():
    asked = []
    words = ["-m", "judge.lambda.threshold=0.2,0.8"]
    result = evalfw.run(*words, dataset=ROW, target=lambda q: asked.append(q) or q, judge=lambda output: 0.5)
    assert (column(result, "passed"), asked) == ([True, False], ["q"])


def test_runs_at_the_same_time_keep_their_own_objects():
    async def both():
        runs = (evalfw.arun(dataset=[name], target=Bot(name), judge=[]) for name in "ab")
        return await asyncio.gather(*runs)

    assert [only(result)["output"] for result in asyncio.run(both())] == ["Aa", "Bb"]


def test_run_works_inside_a_running_loop():
    async def cell():
        return evalfw.run(dataset=ROW, target=shout_later, judge="exact_match")

    assert only(asyncio.run(cell()))["passed"] is True


def without_source(text, **names):
    return eval(text, names)


def popping(replies):
    return lambda output: replies.pop()


@pytest.mark.parametrize(
    "pair",
    [
        (lambda output: 0, lambda output: 1),
        (closure(0), closure(1)),
        (closure((None, 1)), closure((1, None))),
        (closure(threading.Lock()), closure(threading.Lock())),
        (closure(RunnableLambda(shout)), closure(RunnableLambda(is_polite))),
        (closure(re.compile("a").match), closure(re.compile("b").match)),
        (popping([0] * 9), popping([1] * 9)),
        [lambda output, score=score: score for score in (0, 1)],
        [without_source(f"lambda output: len(output) > {limit}") for limit in (1, 2)],
        [without_source("lambda output: LIMIT", LIMIT=limit) for limit in (0, 1)],
        (Bot("!"), Bot("?")),
        (Bot("!").answer, Bot("?").answer),
        (partial(shout, ending="!"), partial(shout, ending="?")),
    ],
)
def test_different_functions_are_recorded_as_different(pair):
    first, second = pair
    assert recorded_target(first) == recorded_target(first) != recorded_target(second)


def test_runs_are_compared_only_by_the_same_judge():
    calls = []

    def counting(output):
        calls.append(output)
        return True

    assert fingerprint(counting) == fingerprint(counting)
    runs = [evalfw.run(dataset=ROWS, judge=[counting, closure(value)]) for value in (0, 1)]
    assert list(evalfw.compare(*(run.id for run in runs)).summary["not_compared"]) == ["lambda"]


def test_a_judge_is_the_same_in_every_process_until_what_it_reads_changes():
    write("banned.txt", "rude")
    write(
        "check.py",
        """
        import dataclasses, functools, logging, re, evalfw
        from pathlib import Path
        log, WORDS, seen = logging.getLogger("check"), {"a", "b", "c"}, {}

        @dataclasses.dataclass
        class Rule:
            pattern: re.Pattern

        RULE = Rule(re.compile("a"))

        @functools.cache
        def banned():
            return Path("banned.txt").read_text()

        def clean(output):
            log.debug(output)
            seen[output] = True
            return output not in WORDS and banned() not in output and bool(RULE.pattern.match(output))

        result = evalfw.run(dataset=[{"input": "q", "output": "a1"}], judge=clean)
        print(result.summary["judges"]["clean"]["fingerprint"])
        """,
    )

    def printed():
        return subprocess.run([sys.executable, "check.py"], capture_output=True, check=True).stdout

    first = printed()
    assert printed() == first
    Path("banned.txt").write_text("crude")
    assert printed() != first


def test_resume_needs_no_object_whose_work_is_done(model):
    model.always("no verdict")
    first = evalfw.run(OPENAI, "model.retries=0", dataset=ROWS, target=shout, judge=["relevance", is_polite])
    assert first.exit_code == 3
    model.always('{"reasoning": "", "score": 1}')
    done = cli("resume", first.id)
    assert done.returncode == 0, done.stderr
    assert "mix two versions" not in done.stdout


def test_resume_and_rerun_ask_for_a_function_and_take_it():
    def flaky(question):
        return 1 / 0 if question == "q1" and Path("down").exists() else "please"

    write("down", "")
    first = evalfw.run("gate.pass_rate=1", dataset=ROWS, target=flaky, judge=is_polite)
    for verb in ("resume", "rerun"):
        done = cli(verb, first.id)
        assert done.returncode == 2
        assert "again, which was passed from Python" in done.stderr
    assert cli("runs").stdout.count("r20") == 1
    Path("down").unlink()
    evalfw.resume(first.id, target=flaky, judge=is_polite).assert_passed()
    evalfw.rerun(first.id, target=flaky, judge=is_polite).assert_passed()
    with pytest.raises(AssertionError, match="mix two versions"):
        evalfw.resume(first.id, target=lambda question: "please", judge=is_polite).assert_passed()
    with pytest.raises(evalfw.ConfigError, match="no judge named 'lambda'"):
        evalfw.rerun(first.id, target=flaky, judge=lambda output: 1)


def test_the_command_rejudges_and_labels_a_run_of_live_objects():
    first = evalfw.run(dataset=ROW, target=shout, judge=is_polite)
    assert cli("rejudge", first.id, "judge=exact_match", "gate.pass_rate=1").returncode == 0
    assert cli("label", first.id, "--sheet", "sheet.csv").returncode == 0
    assert "Q" in Path("sheet.csv").read_text()
