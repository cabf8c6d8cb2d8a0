"""A run with everything that a tracker must show: nested steps, a pass, a fail, a judge error and a crash."""

import subprocess

from tests.helpers import OPENAI, dataset, write
from tests.servers.model import verdict

APP = """
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI

def check(question):
    assert question != "crash", "it broke"
    return question

chain = RunnableLambda(check) | ChatOpenAI(model="app-model")
"""
CASES = ["good", "bad", "unjudged", "crash"]


def mixed_run(model):
    def script(asked):
        if asked.body["model"] == "app-model":
            return f"{asked.prompt} answer"
        return "?" if "unjudged" in asked.prompt else verdict(5 if "good" in asked.prompt else 2, "Reasons.")

    model.script = script
    write("app.py", APP)
    rows = dataset([{"id": name, "input": name, "reference": "r", "email": "private"} for name in CASES])
    words = ["target=langchain", "target.app=app:chain", "judge=relevance_1to5", "gate.max_errors=1", "model.retries=0"]
    return [rows, OPENAI, *words]


def commit():
    """Makes the working folder a repository with one commit, and gives its hash."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--allow-empty", "--no-gpg-sign", "-m", "test"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    return subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
