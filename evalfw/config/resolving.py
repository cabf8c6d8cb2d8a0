"""Resolves `${...}` once, and explains it to those who meant it as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from evalfw.config.files import Config
from evalfw.core.errors import ConfigError


def resolve(config: Config) -> Config:
    with explaining_interpolation():
        return cast(Config, OmegaConf.to_container(OmegaConf.create(config), resolve=True, throw_on_missing=True))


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
