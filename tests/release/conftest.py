import pytest

from tests.release.scenarios import copy_project, model_script, proxy_variables


@pytest.fixture(autouse=True)
def project(model, monkeypatch):
    copy_project()
    model.script = model_script
    for name, value in proxy_variables(model.url).items():
        monkeypatch.setenv(name, value)
