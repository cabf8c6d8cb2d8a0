"""A small project, a model that always answers alike, and the commands whose results are pinned."""

import shutil
import zlib
from pathlib import Path

import evalfw
from tests.servers.model import verdict

HERE = Path(__file__).parent
STORE = "store=store"
SUPPORT = ("dataset.path=data/support.jsonl", STORE)
LABELLED = ("dataset.path=data/labelled.jsonl", "judge=helpful", "model=first", STORE)
RUN = (*SUPPORT, "judge=helpful,brief,contains", "model=first", "dataset.slices=topic", "gate.pass_rate=0.5")
SEARCH = ("target=shop", "dataset.path=data/queries.csv", "dataset.qrels=data/qrels.txt", "judge=helpful", STORE)
APP = (*SUPPORT, "target=python", "judge=helpful")


def _sweep():
    """Past the cache, or chance would decide which job pays for a prompt that two of them share."""
    swept = "target.app=app:answer,app:hedge", "model=first,second"
    return evalfw.run("-m", *APP, *swept, "run.cache=false", "out=out/sweep")


def _comparison():
    evalfw.run(*APP, "target.app=app:answer", "model=first", "out=out/before")
    evalfw.run(*APP, "target.app=app:hedge", "model=first", "out=out/after")
    return evalfw.compare("out/before", "out/after", "out=out/comparison")


SCENARIOS = {
    "run": lambda: evalfw.run(*RUN, "out=out/run"),
    "search": lambda: evalfw.run(*SEARCH, "model=first", "out=out/search"),
    "sweep": _sweep,
    "comparison": _comparison,
    "calibration": lambda: evalfw.calibrate(*LABELLED, "out=out/calibration"),
    "probe": lambda: evalfw.probe(*LABELLED, "run.limit=6", "out=out/probe"),
}


def copy_project():
    shutil.copytree(HERE / "project", ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))


def model_script(asked):
    """It fails a hedge, and otherwise gives a score that follows from the exact prompt."""
    if "not sure" in asked.prompt:
        return verdict(1, "It hedges.")
    checksum = zlib.crc32(f"{asked.body['model']} {asked.prompt}".encode())
    return verdict([1, 2, 2, 2, 3, 3, 3, 3, 3, 3][checksum % 10], "It answers.")


def proxy_variables(url):
    """A cached verdict belongs to an address, so the models have a fixed one, and the stand-in is its proxy."""
    return {"http_proxy": url, "no_proxy": "127.0.0.1"}
