import asyncio

import pytest
from aiohttp import web

import evalfw
from tests.helpers import OPENAI, cli, column, dataset, only, refusal, write
from tests.servers.loopback import closed_port, serving


def python(code, rows=1, *words):
    write("app.py", code)
    return evalfw.run(dataset(rows), "target=python", "target.app=app:answer", "judge=[]", *words)


@pytest.mark.parametrize(
    ("code", "output"),
    [
        ("def answer(question): return question.upper()", "Q"),
        ("async def answer(text, shop, tone='calm'): return [text, shop, tone]", ["q", "de", "calm"]),
        ("def answer(text, reference=None): return str(reference)", "None"),
        ("def answer(text):\n yield 'a'\n yield 'b'", "ab"),
        ("async def answer(text):\n yield 'a'\n yield 'b'", "ab"),
        ("def answer(text): return {'answer': 'a', 'took': 3}", "a"),
        ("import datetime\ndef answer(text): return {'day': datetime.date(2026, 1, 2)}", {"day": "2026-01-02"}),
        ("def answer(text): return {'messages': [{'role': 'user'}, {'role': 'assistant', 'content': 'a'}]}", "a"),
    ],
)
def test_a_function_is_a_target(code, output):
    assert only(python(code, [{"input": "q", "shop": "de", "reference": "r"}]))["output"] == output


def streaming(chunks, *words):
    code = f"from langchain_core.messages import AIMessageChunk\ndef answer(text): yield from {chunks}"
    return only(python(code, 1, *words))


@pytest.mark.parametrize(
    ("chunks", "words"),
    [
        ("[None, 'ca', 'fé', None]", []),
        (r"[b'caf\xc3', b'\xa9']", []),
        ("[AIMessageChunk('ca'), AIMessageChunk('fé')]", []),
        ("[AIMessageChunk([{'type': 'text', 'text': 'ca'}]), 'fé']", []),
        ("[{'input': 'q'}, {'answer': 'ca'}, {'answer': 'fé'}, {'answer': None}]", []),
        ("[{'id': 1, 'delta': ['ca']}, {'id': 1, 'delta': ['fé']}, {'id': 1, 'delta': []}]", ["target.answer=delta.0"]),
        ("[{'id': 1, 'delta': 'ca'}, {'id': 2, 'delta': 'fé'}]", ["target.answer=delta"]),
        ("[{'state': 'ca'}, {'state': 'café'}]", ["target.answer=-1.state"]),
    ],
)
def test_a_stream_is_joined_into_one_text(chunks, words):
    assert streaming(chunks, *words)["output"] == "café"


def test_a_stream_may_carry_its_context():
    line = streaming("[{'context': ['one']}, 'a', 'b', {'context': [{'page_content': 'two'}]}]")
    assert (line["output"], line["context"]) == ("ab", ["one", "two"])


@pytest.mark.parametrize("chunks", ["['a', 1]", "[{'bit': 'a'}, {'bit': 'b'}]", "['a', {'error': 'cut'}]"])
def test_a_stream_that_cannot_be_joined_is_an_error(chunks):
    line = streaming(chunks)
    assert line["status"] == "target_error" and "cannot be joined into one text" in line["error"]


def test_a_stream_of_documents_stays_a_list():
    documents = [{"id": "a", "text": "one"}, {"id": "b", "text": "two"}]
    assert streaming(documents)["output"] == documents
    code = f"def answer(text): yield from {documents}"
    found = python(code, 1, "target.hits=.", "judge=contains", "judge.contains.text=two")
    assert [hit["part"] for hit in only(found)["parts"]] == ["a", "b"]


def test_a_functions_columns_are_checked_before_the_run():
    write("app.py", "def answer(text, shop): ...\ndef cheat(text, reference): ...")
    assert "no shop column" in refusal(dataset(), "target=python", "target.app=app:answer", "judge=[]")
    assert "may not see" in refusal(dataset(), "target=python", "target.app=app:cheat", "judge=[]")


def test_context_and_tool_calls_reach_the_judge(model):
    code = "def answer(text): return {'answer': 'a', 'context': 'passage', 'tool_calls': [{'name': 'look'}]}"
    python(code, 1, "judge=faithfulness", OPENAI, "judge.faithfulness.sees=context,tool_calls")
    assert model.requests[0].prompt == '<context>\npassage\n</context>\n<tool_calls>\n[{"name":"look"}]\n</tool_calls>'


def test_an_app_that_gives_no_context_cannot_be_judged_on_it(model):
    assert "gave no context" in only(python("def answer(text): return 'a'", 1, "judge=faithfulness", OPENAI))["error"]
    assert not model.requests


def test_sync_functions_run_side_by_side_up_to_the_targets_concurrency():
    code = "import threading\nall_in = threading.Barrier(40, timeout=2)\ndef answer(text): return str(all_in.wait())"
    assert len(set(column(python(code, 40, "target.concurrency=40"), "output"))) == 40
    assert set(column(python(code, 40, "target.concurrency=39"), "status")) == {"target_error"}


def test_a_sync_function_that_hangs_neither_stalls_the_others_nor_the_exit():
    write("app.py", "import time\ndef answer(text):\n    time.sleep(600 * ('0' in text))\n    return 'question'")
    words = ["target=python", "target.app=app:answer", "target.timeout_s=0.3", "target.concurrency=1"]
    done = cli(dataset(3), *words, "judge=contains", "judge.contains.text=question", timeout=60)
    assert done.returncode == 0 and "66.7%" in done.stdout


def test_a_secret_that_an_app_lets_slip_is_kept_nowhere(model):
    code = "import os\nkey = os.environ['OPENAI_API_KEY']\ndef answer(text):\n assert '0' in text, key\n return key"
    result = python(code, 2, "judge=relevance", OPENAI)
    assert (column(result, "output")[0], column(result, "error")[1]) == (
        "[OPENAI_API_KEY]",
        "AssertionError: [OPENAI_API_KEY]",
    )
    assert not any(b"sk-openai" in file.read_bytes() for file in result.out.parents[1].rglob("*") if file.is_file())


@pytest.fixture
def endpoint():
    seen = []

    async def handle(request):
        seen.append((request.headers, dict(request.query) or await request.json()))
        text = str(seen[-1][1])
        if "busy" in text and len(seen) == 1:
            return web.Response(status=429, headers={"Retry-After": "0.1"})
        if "slow" in text:
            await asyncio.sleep(60)
        if "crash" in text:
            return web.Response(status=500, text="It broke.")
        return web.json_response(
            {"data": {"choices": [{"text": "an answer"}], "found": [{"id": 7, "title": "t", "score": 2}]}}
        )

    with serving(handle) as url:
        yield seen, ["target=http", f"target.url={url}/ask", "judge=[]", "target.answer=data.choices[0].text"]


def test_an_endpoint_gets_the_row_as_data(endpoint, monkeypatch):
    seen, words = endpoint
    monkeypatch.setenv("APP", "app-0123456789")
    rows = dataset([{"input": 'say "{shop}"', "shop": "de", "n": 3}])
    body = ["target.body.text=Q: {input}", "target.body.at.shop={shop}", "target.body.n={n}", "target.api_key_env=APP"]
    assert only(evalfw.run(rows, *words, *body))["output"] == "an answer"
    evalfw.run(rows, *words, "target.method=GET")
    assert [sent for _, sent in seen] == [
        {"text": 'Q: say "{shop}"', "at": {"shop": "de"}, "n": 3},
        {"input": 'say "{shop}"'},
    ]
    assert seen[0][0]["Authorization"] == "Bearer app-0123456789"


def test_an_endpoints_faults_are_each_their_cases(endpoint):
    rows = dataset([{"input": text} for text in ("busy", "crash", "slow")])
    result = evalfw.run(rows, *endpoint[1], "target.concurrency=1", "target.timeout_s=0.5")
    assert column(result, "error") == [
        None,
        "RuntimeError: HTTP 500: It broke.",
        "no output within 0.5 s (target.timeout_s)",
    ]
    assert "there is no 'txt' in" in only(evalfw.run(dataset(), *endpoint[1], "target.answer=data.txt"))["error"]


def test_an_endpoint_may_be_a_search(endpoint):
    [hit] = only(evalfw.run(dataset(), *endpoint[1], "target.hits=data.found"))["parts"]
    assert (hit["part"], hit["output"], hit["search_score"]) == ("7", {"title": "t"}, 2)


def test_an_endpoint_that_cannot_be_reached_is_an_outage():
    result = evalfw.run(dataset(50), "target=http", f"target.url=http://127.0.0.1:{closed_port()}", "judge=[]")
    assert result.exit_code == 3 and "cannot be reached" in result.summary["problems"][0]


def test_an_output_that_only_looks_as_if_it_held_a_secret_is_unchanged(monkeypatch):
    monkeypatch.setenv("SORT_KEY", "created_at")
    output = {"site": "https://shop.example", "by": "created_at", "mail": "a@b.example", "how": "db://user:pass@host"}
    assert only(python(f"def answer(text): return {output}"))["output"] == output


def test_a_cancellation_inside_the_app_is_its_crash():
    code = "import asyncio\nasync def answer(text):\n    if '0' in text: raise asyncio.CancelledError\n    return text"
    assert column(python(code, 2), "error") == ["CancelledError", None]
