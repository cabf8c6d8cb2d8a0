"""Nothing that the user's code does can end a run quietly, change the record or take other cases with it."""

import asyncio
import json
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, column, dataset, summary_in, write

APP = ("target=python", "target.app=app:answer")
ROWS = [{"id": name, "input": name, "reference": "yes"} for name in ("first", "bad", "last")]
PRELUDE = "import asyncio, json, os, sys, time\n"


def run_app(code, *words, rows=ROWS):
    write("app.py", PRELUDE + code)
    return evalfw.run(dataset(rows), *APP, "judge=exact_match", *words)


def misbehaving(statement, kind="async def"):
    return f"{kind} answer(q):\n    if q == 'bad':\n        {statement}\n    return 'yes'\n"


LEAVE = "async def leave(): sys.exit(0)\n"
MISBEHAVIOURS = {
    "exit": misbehaving("sys.exit(0)"),
    "sync exit": misbehaving("sys.exit(0)", "def"),
    "exit in a stream": "async def answer(q):\n    if q == 'bad':\n        sys.exit(0)\n    yield 'yes'",
    "exit in an awaited task": LEAVE + misbehaving("await asyncio.create_task(leave())"),
    "exit in a loose task": LEAVE + misbehaving("asyncio.create_task(leave()); await asyncio.sleep(0.01)"),
    "exit in a thread": misbehaving("await asyncio.to_thread(sys.exit)"),
    "interrupt": misbehaving("raise KeyboardInterrupt"),
    "sync interrupt": misbehaving("raise KeyboardInterrupt", "def"),
    "base exception": misbehaving("raise BaseException('odd')"),
    "half a surrogate pair": misbehaving(r"raise ValueError('a\ud83d')"),
    "unprintable error": "class Odd(Exception):\n    def __str__(self): return 1\n" + misbehaving("raise Odd"),
    "cycle": misbehaving("loop = []; loop += [loop, loop]; return loop"),
    "endless stream": "def answer(q):\n    while q == 'bad':\n        yield 'x' * 10000\n    yield 'yes'",
    **{f"depth {n}": misbehaving(f"return json.loads('[' * {n} + ']' * {n})") for n in (150, 198, 200, 255, 900)},
    "deep context": misbehaving("return {'answer': 'yes', 'context': json.loads('[' * 198 + ']' * 198)}"),
}


@pytest.mark.parametrize("name", MISBEHAVIOURS)
def test_only_that_case_fails_and_the_gate_is_applied(name):
    result = run_app(MISBEHAVIOURS[name], "gate.pass_rate=1")
    assert column(result, "status") == ["scored", "target_error", "scored"]
    assert result.exit_code == 1


def test_an_exit_is_contained_on_the_command_line_and_on_the_callers_loop():
    write("app.py", PRELUDE + MISBEHAVIOURS["exit in an awaited task"])
    words = dataset(ROWS), *APP, "judge=exact_match", "gate.pass_rate=1"
    assert cli(*words).returncode == 1
    assert asyncio.run(evalfw.arun(*words)).exit_code == 1


@pytest.mark.parametrize("sink", ["io.StringIO()", "open(os.devnull, 'w')"])
def test_an_app_that_leaves_the_streams_redirected_does_not_swallow_the_summary(sink):
    code = f"""
    import contextlib, io, os, threading
    first_is_in, last_is_in, first_is_out = (threading.Event() for _ in range(3))
    def answer(q):
        if q == "last":
            first_is_in.wait()
        with {sink} as sink, contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
            if q == "first":
                first_is_in.set()
                last_is_in.wait()
            else:
                last_is_in.set()
                first_is_out.wait()
        first_is_out.set()
        return "yes"
    """
    write("app.py", code)
    done = cli(dataset([ROWS[0], ROWS[2]]), *APP, "judge=exact_match", "gate.pass_rate=1", timeout=60)
    assert done.returncode == 0 and "100.0%" in done.stdout


def test_a_hard_exit_is_never_exit_0():
    write("app.py", PRELUDE + misbehaving("os._exit(0)", "def"))
    done = cli(dataset(ROWS), *APP, "judge=exact_match")
    assert done.returncode == 3 and "os._exit(0)" in done.stderr


def test_a_langchain_app_that_exits_fails_its_case():
    code = "from langchain_core.runnables import RunnableLambda\n" + misbehaving("sys.exit(0)")
    result = run_app(code + "answer = RunnableLambda(answer)", "target=langchain")
    assert column(result, "status") == ["scored", "target_error", "scored"]


def test_an_app_that_blocks_the_loop_for_good_times_out_alone():
    code = "async def answer(q):\n    await asyncio.sleep(0.01)\n    time.sleep(3600 * (q == 'bad'))\n    return 'yes'"
    result = run_app(code, "target.timeout_s=1", rows=ROWS + [{"input": n, "reference": "yes"} for n in "abcdefghij"])
    assert column(result, "error") == [None, "no output within 1 s (target.timeout_s)"] + [None] * 11


def test_time_in_which_other_cases_block_the_loop_is_not_counted():
    rows = [{"input": name, "reference": "yes"} for name in "abcdefgh"]
    result = run_app("async def answer(q):\n    time.sleep(0.3)\n    return 'yes'", "target.timeout_s=1.5", rows=rows)
    assert column(result, "passed") == [True] * 8


def test_an_async_app_and_an_async_judge_share_one_loop():
    code = """
loops = set()
async def answer(q):
    loops.add(asyncio.get_running_loop())
    return 'yes'
async def check(output):
    return loops == {asyncio.get_running_loop()}
"""
    assert column(run_app(code, "judge=function", "judge.function.function=app:check"), "passed") == [True] * 3


@pytest.mark.parametrize("value", ["Reply()", "{'answer': Reply()}", "{'text': [Reply()]}", "Box(Reply())"])
def test_an_object_with_no_text_is_an_error_that_names_it(value):
    code = "import dataclasses\nclass Reply: text = 'darn'\n@dataclasses.dataclass\nclass Box: inner: object\n"
    result = run_app(code + misbehaving(f"return {value}"))
    assert "a Reply object" in column(result, "error")[1]


def test_an_object_beside_the_answer_does_no_harm():
    assert column(run_app("def answer(q): return {'answer': 'yes', 'client': object()}"), "passed") == [True] * 3


def test_changes_to_the_input_reach_neither_the_judges_nor_the_store(model):
    code = """
def answer(messages, tags):
    messages.append({'role': 'assistant', 'content': 'added'})
    tags.clear()
    return {'words': ['one']}
def meddle(input, output, row):
    input[0]['content'] = output['words'][0] = 'added'
    return row == {'tags': ['kept']}
"""
    rows = [{"input": [{"role": "user", "content": "Hello"}], "tags": ["kept"]}]
    words = "judge=function,relevance", "judge.function.function=app:meddle", OPENAI, "run.repeats=2"
    result = run_app(code, *words, rows=rows)
    assert column(result, "passed") == [True] * 4
    assert "added" not in json.dumps(list(result.results()))


def test_a_change_of_folder_does_not_move_the_runs_files():
    Path("elsewhere").mkdir()
    write("app.py", PRELUDE + misbehaving("os.chdir('elsewhere')", "def"))
    assert cli(dataset(ROWS), *APP, "judge=exact_match", "out=out").returncode == 0
    assert summary_in("out")["cases"] == 3


@pytest.mark.parametrize(
    ("statement", "status"),
    [
        ("sys.exit(0)", "judge_error"),
        ("raise asyncio.CancelledError", "judge_error"),
        ("time.sleep(3600)", "judge_error"),
        (r"return True, 'a\ud83d'", "scored"),
    ],
)
def test_a_function_judge_affects_only_its_case(statement, status):
    write(
        "checks.py", f"{PRELUDE}async def check(input):\n    if input == 'bad':\n        {statement}\n    return True"
    )
    rows = dataset([row | {"output": "yes"} for row in ROWS])
    result = evalfw.run(rows, "judge=function", "judge.function.function=checks:check", "judge.function.timeout_s=1")
    assert column(result, "status") == ["scored", status, "scored"]


@pytest.mark.parametrize("ending", ["jsonl", "json"])
@pytest.mark.parametrize("depth", [150, 198, 200, 100_000])
@pytest.mark.parametrize("field", ["output", "input", "other"])
def test_a_deeply_nested_cell_is_kept_as_text(ending, depth, field):
    plain = {"input": "q", "output": "fine", "other": ""}
    deep = json.dumps(plain | {field: "DEEP"}).replace('"DEEP"', "[" * depth + '"darn"' + "]" * depth)
    write(f"rows.{ending}", f"{json.dumps(plain)}\n{deep}\n")
    result = evalfw.run(f"dataset.path=rows.{ending}", "judge=regex", "judge.regex.pattern=darn")
    assert column(result, "passed") == [False, field == "output"]


def test_a_run_in_which_most_cases_crashed_is_incomplete_and_no_baseline():
    code = "def answer(q):\n    assert q == 'first', 'down'\n    return 'yes'"
    result = run_app(code)
    assert (result.exit_code, result.summary["problems"]) == (
        3,
        ["The target failed on 2 of 3 cases: AssertionError: down"],
    )
    assert "cannot be a baseline" in cli("baseline", "latest", "b.json").stderr


def test_target_errors_are_shown_with_no_judge():
    write("app.py", "def answer(q):\n    assert q != 'bad', 'index is down'\n    return [{'id': 'd1'}, {'id': 'd2'}]")
    write("q.txt", "first 0 d1 1\nbad 0 d1 1\nlast 0 d1 1\n")
    done = cli(dataset(ROWS), *APP, "judge=[]", "target.hits=.", "dataset.qrels=q.txt", "out=out")
    for shown in (done.stdout, Path("out/summary.md").read_text()):
        assert "Target errors: 1 of 3 cases" in shown and "index is down" in shown
