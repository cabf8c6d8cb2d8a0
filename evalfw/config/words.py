"""Reads `key=value` words as people type them, where Hydra's grammar would want quotes."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Transformer
from hydra.errors import HydraException

from evalfw.config.files import GROUPS, ConfFolders, Config
from evalfw.core.errors import ConfigError
from evalfw.core.yaml_text import Loader

_SWEEP_FUNCTION = re.compile(r"(range|choice|glob|sort|shuffle)\(.*\)")
# A quoted text, a bracketed value or a plain run, up to a comma that is outside of them.
_ALTERNATIVE = re.compile(r"""\s*('[^']*'|"[^"]*"|\[.*?\]|\{.*?\}|[^,]*?)\s*(?:,|$)""", re.DOTALL)
_CONSTANTS = {"null": None, "true": True, "false": False}
DELETE = object()


@dataclass(frozen=True)
class Word:
    key: str
    value: Any

    @property
    def group(self) -> str:
        return self.key.partition(".")[0]

    def apply(self, config: Config) -> None:
        *parents, last = self.key.split(".")
        node: Any = config
        try:
            for name in parents:
                if isinstance(node, list):
                    node = node[int(name)]
                    continue
                if not isinstance(child := node.get(name), dict | list):
                    # `model: fast` and then `model.timeout_s=5` adjusts that model.
                    node[name] = {"use": child} if name == "model" and child else {}
                node = node[name]
            if self.value is DELETE:
                del node[last]
            else:
                node[int(last) if isinstance(node, list) else last] = self.value
        except ValueError, LookupError, TypeError, AttributeError:
            raise ConfigError(f"There is no {self.key} to change.") from None


def read_word(text: str, conf: ConfFolders, is_sweep: bool, list_keys: Sequence[str] = ()) -> list[Word]:
    """The word's one value or, in a sweep, each of its alternatives. Under `list_keys`, commas always make a list."""
    key, equals, value = text.partition("=")
    if key.startswith("~"):
        return [Word(key[1:], [] if key[1:] in GROUPS else DELETE)]
    if not equals or not (key := key.strip().lstrip("+")):
        raise ConfigError(f"{text!r} should look like key=value, such as judge=relevance. See evalfw --help.")
    is_list_key = key in list_keys or any(key.startswith(f"{each}.") for each in list_keys if each not in GROUPS)
    if not is_sweep or is_list_key:
        is_list = key in GROUPS and "," in value and value[0] not in "[{'\""
        if is_list and key == "model":
            raise ConfigError(f"A job has one model. To sweep over several, use -m {text}.")
        return [Word(key, _value(key, f"[{value}]" if is_list else value))]
    if _SWEEP_FUNCTION.fullmatch(value):
        return [Word(key, each) for each in _sweep_function(key, value, conf)]
    return [Word(key, _value(key, each)) for each in _ALTERNATIVE.findall(value)[:-1] or [""]]


def _value(key: str, text: str) -> Any:
    ends = text[0] + text[-1] if len(text) > 1 else ""
    if ends in ("''", '""', "[]") or text == "{}" or (ends == "{}" and ":" in text):  # `{column}` is text.
        with suppress(HydraException):
            return _parser().parse_override(f"key={text}").value()
        with suppress(yaml.YAMLError):
            return yaml.load(text, Loader)
    if key in GROUPS:
        return text
    for number in (int, float):
        # `007` and `1.10` stay as typed, for a setting to convert if it is a number. Nothing converts `params`.
        with suppress(ValueError):
            if re.search(r"\d", text) and (str(number(text)) == text or ".params." in key):
                return number(text)
    return _CONSTANTS.get(text.lower(), text)


def _sweep_function(key: str, text: str, conf: ConfFolders) -> Iterable[Any]:
    try:
        override = _parser().parse_override(f"key={text}")
        if isinstance(glob := override.value(), Glob):
            return glob.filter(list(conf.options(key)))
        return list(override.sweep_iterator(Transformer.encode))
    except HydraException as error:
        lines = str(error).splitlines()
        cause = lines[-2] if len(lines) > 1 else lines[0]  # Hydra ends with a link to its documentation.
        raise ConfigError(f"{key}={text}: {cause}") from None


@cache
def _parser() -> OverridesParser:
    return OverridesParser.create()
