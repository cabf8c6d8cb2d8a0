import subprocess
import sys
import time
from pathlib import Path

from evalfw.store.decisions import read_decisions
from tests.helpers import OPENAI, write
from tests.servers.model import verdict

RELEVANCE = ("judge=relevance", OPENAI, "model.retries=0")
CARD = "4111-2222-3333"


def fail_bad(asked):
    return verdict(0, "It is off the point.") if "bad" in asked.prompt else verdict(1)


def kept(guard=None, store=".evalfw"):
    if guard:
        guard.close()
    return list(read_decisions(Path(store)))


def stored_bytes():
    return b"".join(file.read_bytes() for file in Path(".evalfw").rglob("*") if file.is_file())


def eventually(holds):
    for _ in range(3000):
        if holds():
            return True
        time.sleep(0.01)
    return False


def script(code):
    """What a program prints, which must end cleanly."""
    done = subprocess.run([sys.executable, write("program.py", code)], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout
