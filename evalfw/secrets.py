"""Keeps secrets out of what is stored, shown and uploaded."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from evalfw.errors import ConfigError

_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_SECRET_SETTING = re.compile(r"(api[-_]?key|(^|[-_])(authorization|password|secret|token))$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]+@")
_SHORTEST_SECRET = 10  # Anything shorter is a placeholder such as "unused", which ordinary text may hold.

_named_by_settings: set[str] = set()


def read_secret(variable: str) -> str | None:
    """The value of an environment variable, which `redact` hides from then on."""
    _named_by_settings.add(variable)
    return os.environ.get(variable, "").strip() or None


def secret_headers(variables: Mapping[str, str], key: str) -> dict[str, str]:
    """Headers whose values are in the named environment variables."""
    headers = {}
    for header, variable in variables.items():
        if (value := read_secret(variable)) is None:
            raise ConfigError(f"{key}.{header} names the environment variable {variable}, which is not set.")
        headers[header] = value
    return headers


def redact(text: str) -> str:
    for variable, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and (variable in _named_by_settings or _SECRET_VARIABLE.search(variable)):
            text = text.replace(value.strip(), f"[{variable}]")
    return _URL_PASSWORD.sub("[password]@", text)


def keys_holding_secrets(config: Any, key: str = "") -> Iterator[str]:
    """The dotted keys in a resolved config whose values are secrets."""
    if isinstance(config, dict | list):
        for name, value in config.items() if isinstance(config, dict) else enumerate(config):
            yield from keys_holding_secrets(value, f"{key}.{name}" if key else str(name))
    elif isinstance(config, str):
        # A judge's examples and patterns may well speak of passwords.
        is_prose = key.startswith("judge.") and ".model." not in key
        if is_prose:
            config = _URL_PASSWORD.sub("", config)
        if redact(config) != config or (not is_prose and _SECRET_SETTING.search(key.rpartition(".")[2])):
            yield key
