"""What, besides its config, a run depended on."""

import os
import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from evalfw.core.code_reading import files_reached_from
from evalfw.core.files import checksum
from evalfw.core.loaded_modules import outdated_versions, own_modules

# By module: only those that a run imported are recorded.
_PACKAGES = {
    "evalfw": "evalfw",
    "hydra": "hydra-core",
    "pydantic": "pydantic",
    "aiohttp": "aiohttp",
    "anthropic": "anthropic",
    "openai": "openai",
    "langchain_core": "langchain-core",
    "langchain_openai": "langchain-openai",
    "langchain_anthropic": "langchain-anthropic",
    "langgraph": "langgraph",
    "langsmith": "langsmith",
    "weave": "weave",
    "weaviate": "weaviate-client",
    "evalfw_local.t5": "ctranslate2",
    "evalfw_local.embeddings": "onnxruntime",
}


def git_state() -> dict[str, Any]:
    """The commit of the working folder and whether anything differs from it; nothing outside a repository."""
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch"]
    try:
        lines = subprocess.run(command, capture_output=True, check=True, timeout=10).stdout.splitlines()
    except OSError, subprocess.SubprocessError:
        return {}
    commit = lines[0].split()[-1].decode()
    has_commit = commit.isalnum()  # Before the first commit, git writes "(initial)".
    has_changes = not lines[-1].startswith(b"#")  # The changed files follow the headers, which start with #.
    return {"commit": commit if has_commit else None, "dirty": has_changes}


def own_files(target: dict[str, Any]) -> dict[str, str]:
    """A hash of each of the user's modules, of each file that they read, and of each that the target names."""
    files = set(own_modules())
    outdated = outdated_versions()
    files |= files_reached_from({file for file in files if file.suffix == ".py"})
    named = (value for settings in (target, target.get("search") or {}) for value in settings.values())
    files |= {Path(value) for value in named if isinstance(value, str)}
    existing = sorted(filter(os.path.isfile, files))
    return {file.as_posix(): outdated.get(file) or checksum(file)[:12] for file in existing}


def outdated_notes() -> list[str]:
    return [
        f"{file.as_posix()} differs from what Python has in memory, which is what this run used. "
        "For an edit to take effect, reload the module and import its names again, or restart Python."
        for file in outdated_versions()
    ]


_version = cache(version)


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for module in _PACKAGES.keys() & sys.modules.keys():
        with suppress(PackageNotFoundError):
            versions[_PACKAGES[module]] = _version(_PACKAGES[module])
    return dict(sorted(versions.items()))
