import ssl

import pytest
import trustme

from evalfw.commands.settings import composer
from tests.helpers import OPENAI, cli, dataset, judge, only, refusal, write
from tests.servers.loopback import closed_port, serving
from tests.servers.model import ModelServer, Refuse


@pytest.mark.parametrize(
    ("provider", "host"),
    [
        ("openai", "api.openai.com"),
        ("deepseek", "api.deepseek.com"),
        ("dashscope", "dashscope.aliyuncs.com"),
        ("openrouter", "openrouter.ai"),
        ("ollama", "localhost:11434"),
    ],
)
def test_each_provider_has_its_own_address_and_key(provider, host):
    [spec] = composer().sweep([f"model={provider}:org/name:7b"]).jobs
    settings = spec.job.model
    assert (settings.name, settings.api_key_env) == ("org/name:7b", f"{provider.upper()}_API_KEY")
    assert settings.base_url.split("/")[2] == host


@pytest.mark.parametrize("name", ["openai:x", "deepseek:x", "anthropic:x"])
def test_a_missing_key_is_named_before_any_call(name):
    assert f"{name[:-2].upper()}_API_KEY" in refusal(dataset(), "judge=relevance", f"model={name}")


@pytest.mark.parametrize("name", ["openai:x", "ollama:x", "langchain:openai:x", "anthropic:x"])
def test_a_providers_key_does_not_follow_a_change_of_address(model, name):
    assert only(judge(1, f"model={name}", f"model.base_url={model.url}/elsewhere"))["status"] == "scored"
    assert "0123456789" not in str(model.requests[0].headers)


def test_keys_and_headers_come_from_the_named_variables(model, monkeypatch):
    monkeypatch.setenv("GATEWAY", "gateway-0123456789")
    write("conf/model/gw.yaml", f"{{name: x, base_url: '{model.url}/v1/?v=2', headers_env: {{X-Key: GATEWAY}}}}")
    judge(1)
    judge(1, "model=gw")
    plain, gateway = model.requests
    assert plain.headers["Authorization"] == "Bearer sk-openai-0123456789"
    assert (gateway.headers["X-Key"], gateway.path) == ("gateway-0123456789", "/v1/chat/completions")
    assert "Authorization" not in gateway.headers


@pytest.mark.parametrize(
    "word",
    ["model.params.api_key=abc", "model.params.user=${oc.env:OPENAI_API_KEY}", "model.base_url=http://me:pw@127.0.0.1"],
)
def test_a_secret_in_the_config_is_refused(model, word):
    assert f"{word.partition('=')[0]} holds a secret" in refusal(dataset(), "judge=relevance", OPENAI, word)


def test_a_redirect_is_not_followed(model):
    model.always(Refuse(307, headers={"Location": f"{model.url}/other"}))
    assert (judge().exit_code, len(model.requests)) == (3, 1)


def test_a_proxy_is_honoured_and_so_is_no_proxy(model, monkeypatch):
    behind = f"127.0.0.1:{closed_port()}"
    monkeypatch.setenv("http_proxy", model.url)
    words = [f"model.base_url=http://{behind}/v1", "model.retries=0", "run.cache=false"]
    assert only(judge(1, *words))["status"] == "judge_error"
    monkeypatch.setenv("no_proxy", "")
    assert only(judge(1, *words))["status"] == "scored"
    assert model.requests[0].headers["Host"] == behind


@pytest.mark.parametrize("way", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "setting"])
def test_a_private_ca_is_trusted_only_when_named(monkeypatch, way):
    authority, server = trustme.CA(), ModelServer()
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").configure_cert(tls := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
    with serving(server.handle, tls) as url:
        assert "model.ca_bundle" in judge(1, f"model.base_url={url}").summary["problems"][0]
        monkeypatch.setenv(way, "ca.pem")
        words = ["model.ca_bundle=ca.pem"] if way == "setting" else []
        assert only(judge(1, f"model.base_url={url}", *words))["status"] == "scored"


def test_secret_headers_have_their_usual_names_and_do_not_follow_a_change_of_address(model, monkeypatch):
    monkeypatch.setenv("AZURE", "azure-0123456789")
    write("conf/model/az.yaml", f"{{name: x, base_url: '{model.url}', headers_env: {{api-key: AZURE}}}}")
    judge(1, "model=az")
    cli("rerun", "latest", f"model.base_url={model.url}/elsewhere")
    judge(1, "model=az", f"model.base_url={model.url}/elsewhere")
    assert [asked.headers.get("api-key") for asked in model.requests] == ["azure-0123456789", None, None]
