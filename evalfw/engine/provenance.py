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
    return {"commit": commit if commit.isalnum() else None, "dirty": not lines[-1].startswith(b"#")}


def own_files(target: dict[str, Any]) -> dict[str, str]:
    """A hash of each of the user's modules, of each file that they read, and of each that the target names."""
    here = Path.cwd()
    loaded = (
        getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
        if not name.startswith(("evalfw", "__"))
    )
    files = {
        Path(file).relative_to(here)
        for file in loaded
        if isinstance(file, str) and file.startswith(f"{here}{os.sep}") and "-packages" not in file
    }
    files |= files_reached_from({file for file in files if file.suffix == ".py"})
    named = (value for settings in (target, target.get("search") or {}) for value in settings.values())
    files |= {Path(value) for value in named if isinstance(value, str)}
    return {file.as_posix(): checksum(file)[:12] for file in sorted(files) if os.path.isfile(file)}  # noqa: PTH113


_version = cache(version)


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for module in _PACKAGES.keys() & sys.modules.keys():
        with suppress(PackageNotFoundError):
            versions[_PACKAGES[module]] = _version(_PACKAGES[module])
    return dict(sorted(versions.items()))
