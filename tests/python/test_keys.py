"""The command reads `.env`, and reaches Azure OpenAI and Bedrock as the docs say."""

import os
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, files_holding, judge, write

KEY = "sk-from-the-file-0123456789"


@pytest.mark.parametrize("is_set_already", [False, True])
def test_a_key_comes_from_the_file_unless_it_is_set(model, monkeypatch, is_set_already):
    write(".env", f"\ufeffexport OPENAI_API_KEY='{KEY}'\nOPENAI_BASE_URL={model.url}/v1")
    monkeypatch.delenv("OPENAI_BASE_URL")
    if not is_set_already:
        monkeypatch.delenv("OPENAI_API_KEY")
    done = cli(dataset(), "judge=relevance", OPENAI)
    assert done.returncode == 0, done.stderr
    assert model.requests[0].headers["Authorization"] == f"Bearer {os.environ.get('OPENAI_API_KEY', KEY)}"


def test_keys_are_masked_under_any_name_and_plain_settings_are_not():
    plain = {"DEBUG": "1", "LLM": "Qwen2.5-72B-Instruct", "SHOP_HOME": "https://shop.example.com/a1b2c3d4e5"}
    secret = {"SHOP_API_KEY": KEY, "PAYMENTS": "pm_9f8e7d6c5b4a3f2e"}
    write(".env", "\n".join(f"{name}={value}" for name, value in (plain | secret).items()))
    names = list(plain | secret)
    write("app.py", f"import os\ndef answer(question):\n    return ' '.join(os.environ[name] for name in {names})")
    done = cli(dataset(), "target=python", "target.app=app:answer", "judge=[]", "out=out")
    assert done.returncode == 0, done.stderr
    assert " ".join([*plain.values(), "[SHOP_API_KEY]", "[PAYMENTS]"]) in Path("out/results.jsonl").read_text()
    assert [files_holding(value) for value in secret.values()] == [[".env"], [".env"]]


def test_a_folder_is_left_alone_and_an_unreadable_file_is_explained():
    Path(".env").mkdir()
    assert cli("--version").returncode == 0
    Path(".env").rmdir()
    Path(".env").write_text("A=b", encoding="utf-16")
    done = cli("--version")
    assert (done.returncode, "Save it as UTF-8" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "variable"),
    [("my-deployment", "AZURE_OPENAI_API_KEY"), ("openai.gpt-oss-120b-1:0", "AWS_BEARER_TOKEN_BEDROCK")],
)
def test_a_preset_reaches_a_clouds_compatible_api(model, monkeypatch, name, variable):
    monkeypatch.setenv(variable, KEY)
    write("conf/model/cloud.yaml", f"name: {name}\nbase_url: {model.url}/openai/v1\napi_key_env: {variable}")
    assert judge(1, "model=cloud").exit_code == 0
    [asked] = model.requests
    assert (asked.path, asked.body["model"]) == ("/openai/v1/chat/completions", name)
    assert asked.headers["Authorization"] == f"Bearer {KEY}"


def test_azures_dated_api_is_reached_through_langchain(model, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", model.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert judge(1, "model=azure_openai:my-deployment").exit_code == 0
    [asked] = model.requests
    assert (asked.path, asked.headers["api-key"]) == ("/openai/deployments/my-deployment/chat/completions", KEY)


def test_keys_are_masked_where_the_program_loaded_the_file_itself(monkeypatch):
    write(".env", "PAYMENTS=pm_9f8e7d6c5b4a3f2e")
    monkeypatch.setenv("PAYMENTS", "pm_9f8e7d6c5b4a3f2e")
    evalfw.run(dataset=["q"], target=lambda question: os.environ["PAYMENTS"], judge=[])
    assert files_holding("pm_9f8e7d6c5b4a3f2e") == [".env"]
