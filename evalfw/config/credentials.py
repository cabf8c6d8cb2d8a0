"""Refuses a config that holds a credential, since a config is stored, uploaded and committed."""

from collections.abc import Iterator
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.masking import current_masker
from evalfw.core.secrets import credentials_in_urls, is_existing_path, is_name_of_credential, is_sent_credential

_SENT_WITH_REQUESTS = ("headers", "query")
"""The endings of keys whose members go into a request, such as `headers` and `params.default_query`."""


def refuse_credentials(config: dict[str, Any]) -> None:
    for path, text in _texts(config, ()):
        if current_masker().mask(text) != text or _is_credential(path, text):
            raise ConfigError(
                f"{'.'.join(path)} holds a secret, which would be stored with the run. Keep it in an environment "
                "variable, and give the variable's name in api_key_env, headers_env or query_env."
            )


def _is_credential(path: tuple[str, ...], text: str) -> bool:
    *parents, name = path
    # A judge's examples and patterns may well speak of passwords.
    is_judges_text = path[0] == "judge" and "model" not in parents and "params" not in parents
    names_a_variable = any(key.endswith("_env") for key in path)
    if is_judges_text or names_a_variable:
        return False
    if "://" in text and any(credentials_in_urls(text)):
        return True
    is_filled_in_by_rows = text.startswith("{") and text.endswith("}")
    if is_filled_in_by_rows or is_existing_path(text):
        return False
    if parents and parents[-1].endswith(_SENT_WITH_REQUESTS):
        return is_sent_credential(name, text)
    if "body" in parents or "args" in parents or "params" in parents:
        return is_name_of_credential(name) or (name.lower() == "key" and is_sent_credential(name, text))
    return is_name_of_credential(name)


def _texts(config: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(config, dict):
        for name, value in config.items():
            yield from _texts(value, (*path, str(name)))
    elif isinstance(config, list):
        for number, value in enumerate(config):
            yield from _texts(value, (*path, str(number)))
    elif isinstance(config, str):
        yield path, config
