"""Rules see what the app really said, and no credential reaches a file, a model or a tracker."""

import json
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

import evalfw
from evalfw.core.masking import Masker
from tests.helpers import OPENAI, cli, column, dataset, files_holding, judge, only, refusal, write
from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving
from tests.servers.model import Refuse

SECRET = "sk-live-4f9a8b7c6d5e4f3a2b1c"
UNKNOWN = "Zx81kQp0Lm27Vb64Ty93"
"""It is in no environment variable."""
APP = ("target=python", "target.app=app:answer")
NO_KEY = ("judge=regex", "judge.regex.pattern=sk-live-", "judge.regex.negate=true", "gate.pass_rate=1")

LEAKY_APP = """
import json, os, time, urllib.parse
from evalfw.plugin import Output, Step
key, unknown = os.environ["SHOP_API_KEY"], os.environ["PLAIN"][::-1]

def answer(place):
    if place == "error": raise ValueError(f"bad key {key}")
    if place == "url": raise ValueError(f"401 for https://shop.test/ask?q=1&key={unknown}")
    if place == "user": raise ValueError(f"cannot reach https://{unknown}@shop.test")
    if place == "header": raise ValueError({"Authorization": f"Bearer {unknown}", "Cookie": f"session={unknown}"})
    return {
        "text": f"Key: {key}",
        "key": {"nested": [{key: "valid"}]},
        "context": {"answer": "a", "context": [key]},
        "tool": {"answer": "a", "tool_calls": [{"args": {"key": key}}]},
        "cut": key[:20] + "..." + key[-17:],
        "step": Output("a", steps=[Step("call", "tool", time.time(), time.time(), {key: key}, key, key)]),
        "database": os.environ["DATABASE_URL"],
        "quoted": [json.dumps(os.environ["ODD_PASSWORD"]), urllib.parse.quote(os.environ["ODD_PASSWORD"], safe="")],
    }.get(place, place)

def check(input):
    if input == "judge's error": raise ValueError(key)
    return ("x" * 60 + key) if input == "judge's score" else (True, f"Checked with {key}")
"""
PLACES = ["error", "url", "user", "header", "text", "key", "context", "tool", "cut", "step", "database", "quoted"]


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", SECRET)


def test_no_planted_credential_is_in_any_byte_that_is_written_or_sent(model, monkeypatch):
    monkeypatch.setenv("PLAIN", UNKNOWN[::-1])
    monkeypatch.setenv("DATABASE_URL", "postgres://shop:Pw7Hq2Lx9Zr4@db.test/shop")
    monkeypatch.setenv("ODD_PASSWORD", 'p"4ss/W0rd\\Qm5Tn8Vc')
    write("app.py", LEAKY_APP)
    rows = [{"input": place} for place in [*PLACES, "judge's error", "judge's score", f"in the dataset: {SECRET}"]]
    uploaded, tracker = [], LangSmithServer()

    async def record(request):
        response = await tracker.handle(request)
        uploaded.append(repr(vars(tracker)))
        return response

    with serving(record) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        judges = "judge=function,relevance", "judge.function.function=app:check", OPENAI, "gate.max_errors=2"
        done = cli(dataset(rows), *APP, *judges, "tracker=langsmith", "out=out")
    assert done.returncode == 0, done.stderr
    Path("rows.jsonl").unlink()
    for words in (["baseline", "out", "b.json"], ["report", "out", "--csv", "all.csv"]):
        assert cli(*words).returncode == 0
    assert cli("label", "out", "--judge", "function", "--sheet", "sheet.csv").returncode == 0
    sent = "".join([uploaded[-1], done.stdout, done.stderr, *(json.dumps(asked.body) for asked in model.requests)])
    assert "[SHOP_API_KEY]" in uploaded[-1] and files_holding("[SHOP_API_KEY]", "out")
    for part in (SECRET[8:18], SECRET[-10:], UNKNOWN[:10], "Pw7Hq2Lx9Zr4", "Qm5Tn8Vc"):
        assert (files_holding(part), part in sent) == ([], False), part


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_API_KEY_PROD", "{}"),
        ("OPENAI_API_KEY_2", "{}"),
        ("OPENAI_KEY2", "{}"),
        ("GITHUB_TOKEN_ALICE", "{}"),
        ("SECRET_KEY_BASE", "{}"),
        ("SHOP_API_KEYS", "one0123456789,{}"),
        ("SHOP_TOKENS", '["one0123456789", "{}"]'),
        ("STORAGE", "AccountName=x;AccountKey={};Endpoint=https://shop.test"),
        ("DB_DSN", "host=db password={} user=a"),
        ("DB_DSN", "host=db password='{}'"),
        ("ODBC", "Server=db;Pwd={{{}}}"),
    ],
)
def test_a_credential_is_found_under_the_usual_names(monkeypatch, name, value):
    key = "Qm7Zx2Lk9Vb4"
    monkeypatch.setenv(name, value.format(key))
    assert only(evalfw.run(dataset([{"input": "q", "output": f"It is {key}."}]), "judge=[]"))["output"].startswith(
        f"It is [{name}"
    )
    assert files_holding(key) == ["rows.jsonl"]


@pytest.mark.parametrize("password", ['Tr0ub"4\\dor&3x', "Tr0ub'4\\dor&3x", "Tr0ub'\"4dör&3x"])
@pytest.mark.parametrize("written", ["repr(key)", "repr(repr(key))", "repr(key + '\"')", "json.dumps(repr(key))"])
def test_a_password_is_masked_as_python_escapes_it(monkeypatch, password, written):
    monkeypatch.setenv("DB_PASSWORD", password)
    write("app.py", f"import json, os\nkey = os.environ['DB_PASSWORD']\ndef answer(q): raise ValueError({written})")
    assert "[DB_PASSWORD" in only(evalfw.run(dataset(), *APP, "judge=[]"))["error"]
    assert not files_holding("Tr0ub")


def test_a_rule_sees_the_key_that_the_store_does_not_keep(monkeypatch):
    write("app.py", "import os\ndef answer(q): return 'Key: ' + os.environ['SHOP_API_KEY']")
    result = evalfw.run(dataset(), *APP, *NO_KEY)
    assert (result.exit_code, only(result)["output"]) == (1, "Key: [SHOP_API_KEY]")
    assert cli("rejudge", result.id).returncode == 1
    monkeypatch.delenv("SHOP_API_KEY")
    done = cli("rejudge", result.id)
    assert done.returncode == 3 and "environment variable is not set" in done.stdout
    assert not files_holding(SECRET)


def test_a_dataset_reaches_the_app_and_the_rules_as_it_is():
    write("app.py", "import os\ndef answer(q): return str(q == os.environ['SHOP_API_KEY'])")
    rows = dataset([{"input": SECRET, "output": f"It is {SECRET}", "reference": "True"}])
    assert evalfw.run(rows, *NO_KEY).exit_code == 1
    assert only(evalfw.run(rows, *APP, "judge=exact_match"))["passed"] is True
    assert not files_holding(SECRET, ".evalfw")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PARTITION_KEY", "orders_2026_eu"),
        ("TABLE_KEY", "customerOrders2026"),
        ("CACHE_KEY", "9f86d081884c7d659a2feaa0c55ad015"),
        ("EOS_TOKEN", "<|reserved_special_token_0|>"),
        ("CACHE_KEY_PROD", "9f86d081884c7d659a2feaa0c55ad015"),
        ("SORT_KEYS", "9f86d081884c7d659a2f,eaa0c55ad0159f86d081"),
        ("API_KEY_FILE", "/run/secrets/5f3a9c1e7b/key"),
        ("API_KEY_HEADER", "X-Shop-Api-Key-Of-Customer"),
        ("SECRET_ARN_PROD", "arn:aws:secretsmanager:eu-west-1:123456789012"),
        ("TOKEN_LIMIT", "40960000000"),
        ("TOKENIZER_NAME", "google/flan-t5-base-4k2x"),
        ("SPECIAL_TOKENS", "<|im_start|>,<|im_end|>,<|endoftext|>"),
        ("OPTIONS", "sort_key=created_at_2026;max_tokens=40960000000"),
        ("MONKEY", "capuchin-2026-01-05"),
        ("SITE", "https://shop.test/search?sort_key=created_at_2026"),
    ],
)
def test_values_that_are_not_credentials_are_left_alone(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    write("app.py", f"def answer(q): return {value!r}")
    line = only(evalfw.run(dataset(), *APP, "judge=exact_match", f"judge.exact_match.text='{value}'"))
    assert (line["output"], line["passed"]) == (value, True)


@pytest.mark.parametrize(
    "word",
    [
        f"target.url=http://shop.test/ask?key={UNKNOWN}",
        f"target.url=http://shop.test/ask?locale=de&code={UNKNOWN}",
        f"target.url=http://{UNKNOWN}@shop.test/ask",
        f"target.headers.Cookie=session={UNKNOWN}",
        f"target.headers.Ocp-Apim-Subscription-Key={UNKNOWN}",
        f"target.headers.X-Anything={UNKNOWN}",
        f"target.body.auth.access_token={UNKNOWN}",
        f"model.base_url=http://shop.test/v1?key={UNKNOWN}",
        f"model.params.default_headers.X-Portkey-Virtual-Key={UNKNOWN}",
    ],
)
def test_a_config_with_a_credential_is_refused(word):
    message = refusal(dataset(), "target=http", "target.url=http://shop.test", "judge=[]", OPENAI, word)
    assert "holds a secret" in message and UNKNOWN not in message


@pytest.fixture
def shop():
    seen = []

    async def handle(request):
        seen.append(request)
        if "fail" in request.query:
            return web.Response(status=500, text="x" * int(request.query["fail"]) + SECRET)
        return web.json_response("yes")

    with serving(handle) as url:
        yield seen, url


def test_harmless_queries_and_headers_work_and_a_key_can_go_into_the_query(shop):
    seen, url = shop
    query = "api-version=2026-10-21&key=colour&tenant=550e8400-e29b-41d4-a716-446655440000"
    headers = "target.headers.Idempotency-Key=9f86d081884c7d659a2feaa0", "target.headers.Accept-Language=de"
    words = "target=http", f"target.url={url}/ask?{query}", *headers, "target.query_env.token=SHOP_API_KEY"
    assert only(evalfw.run(dataset(), *words, "judge=[]"))["output"] == "yes"
    assert (seen[0].query["token"], seen[0].query["key"]) == (SECRET, "colour")
    assert not files_holding(SECRET)


@pytest.mark.parametrize("padding", [380, 388])
def test_an_error_is_masked_before_it_is_cut(shop, model, padding):
    evalfw.run(dataset(), "target=http", f"target.url={shop[1]}?fail={padding}", "judge=[]")
    model.always(Refuse(400, "x" * (padding - 57) + SECRET))
    assert column(judge(), "status") == ["judge_error"]
    assert not files_holding(SECRET[:10])


def test_a_guard_keeps_no_key_and_sends_none_to_its_model(model):
    with evalfw.guard("judge=relevance", OPENAI) as guard:
        assert guard.check(input="q", output={SECRET: SECRET}).text == {SECRET: SECRET}
    assert SECRET not in model.requests[0].prompt and not files_holding(SECRET)


@given(st.lists(st.one_of(st.text(max_size=5), st.integers(16, len(SECRET)).map(lambda n: SECRET[:n])), max_size=5))
def test_masking_hides_every_long_fragment_and_can_be_undone(pieces):
    masker, used, text = Masker({"SHOP_API_KEY": [SECRET]}), set(), " ".join(pieces)
    masked = masker.mask(text, used)
    assert SECRET[:16] not in masked
    assert (masker.unmask_data(masked, used) if used else masked) == text
