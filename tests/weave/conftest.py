import subprocess
import uuid
from types import SimpleNamespace

import httpx
import pytest

from tests.helpers import ROOT

SERVER_PYTHON = ROOT / ".venv" / "weave-server" / "bin" / "python"


@pytest.fixture(scope="module")
def server_url():
    if not SERVER_PYTHON.exists():
        pytest.skip("`make test` installs Weave's server")
    command = [SERVER_PYTHON, "-P", ROOT / "tests" / "servers" / "weave_front.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        process.terminate()


@pytest.fixture
def wandb(server_url, monkeypatch):
    import weave

    for name in ("WANDB_BASE_URL", "WF_TRACE_SERVER_URL"):
        monkeypatch.setenv(name, server_url)
    monkeypatch.setenv("WANDB_API_KEY", "w" * 40)
    monkeypatch.setenv("WEAVE_USE_SERVER_CACHE", "false")
    monkeypatch.setenv("WEAVE_IMPLICITLY_PATCH_INTEGRATIONS", "false")
    monkeypatch.setattr("weave.trace.init_message.check_available", lambda *_: None)  # It asks the package index.
    project = f"p{uuid.uuid4().hex}"

    def control(**fault):
        return httpx.post(f"{server_url}/control", json=fault).json()

    control()
    words = ["tracker=weave", f"tracker.weave.project={project}"]
    yield SimpleNamespace(sdk=weave, client=weave.init(project), project=project, words=words, control=control)
    weave.finish()
