import pytest
from langsmith.utils import get_env_var

from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving


@pytest.fixture
def langsmith(monkeypatch):
    server = LangSmithServer()
    with serving(server.handle) as server.url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", server.url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        get_env_var.cache_clear()
        yield server
    get_env_var.cache_clear()
