"""Resolves `${...}` once, and explains it to those who meant it as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

from omegaconf import MISSING, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from evalfw.config.files import Config
from evalfw.core.errors import ConfigError


class _Verbatim(str):
    """Text that OmegaConf is never shown."""


def verbatim(text: str) -> str:
    """Text that `resolve` leaves as it is, though it may look like a reference or like the mark of a missing value."""
    return _Verbatim(text) if "${" in text or text == MISSING else str(text)


def resolve(config: Config) -> Config:
    with explaining_interpolation():
        shown = OmegaConf.create(_without_verbatim(config))
        return cast(Config, _with_verbatim(OmegaConf.to_container(shown, resolve=True, throw_on_missing=True), config))


def _without_verbatim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_verbatim(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_verbatim(item) for item in value]
    return None if isinstance(value, _Verbatim) else value


def _with_verbatim(resolved: Any, written: Any) -> Any:
    if isinstance(written, dict):
        return {key: _with_verbatim(resolved[key], item) for key, item in written.items()}
    if isinstance(written, list):
        return [_with_verbatim(*pair) for pair in zip(resolved, written, strict=True)]
    return str(written) if isinstance(written, _Verbatim) else resolved


@contextmanager
def explaining_interpolation(place: str = "") -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise ConfigError(f"{place}{error.full_key} is not set.") from None
    except OmegaConfBaseException as error:
        raise ConfigError(
            f"{place}{error.full_key}: {str(error).splitlines()[0]}. In a config, ${{...}} refers to another setting. "
            "To keep it as text, write \\${...}; a rubric may also go in a file of its own (rubric: FILE.md)."
        ) from None
